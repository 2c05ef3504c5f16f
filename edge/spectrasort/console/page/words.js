// The two languages, and numbers and times in each.

let words = {};
export let language = localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export async function speak(wanted = language) {
  words = await (await fetch(`${wanted}.json`)).json();
  language = localStorage.language = wanted;
  document.documentElement.lang = wanted === "zh" ? "zh-CN" : "en";
  for (const node of document.querySelectorAll("[data-word]")) node.textContent = say(node.dataset.word);
}

export const knows = (key) => Object.hasOwn(words, key);

export const say = (key, values = {}) => (words[key] ?? key).replace(/\{(\w+)\}/g, (_, name) => values[name]);

const locale = () => (language === "zh" ? "zh-CN" : "en-GB");

export const number = (value, digits = 0) =>
  value.toLocaleString(locale(), { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const percent = (share, digits = 1) => `${number(100 * share, digits)}%`;

export const clock = (unix, seconds = false) =>
  new Date(1000 * unix).toLocaleTimeString(locale(), { timeStyle: seconds ? "medium" : "short" });

export const day = (unix) => new Date(1000 * unix).toLocaleDateString(locale(), { month: "short", day: "numeric" });

export const moment = (unix) => `${day(unix)} ${clock(unix)}`;

export function duration(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return Math.round(seconds / size).toLocaleString(locale(), { style: "unit", unit, unitDisplay: "long" });
}
