// The line at work: counts, timing, the live spectrum and the drift.

import { chart, timeTicks } from "./chart.js";
import { $, bar, button, fill, html, note, row } from "./dom.js";
import { number, percent, say } from "./words.js";

const MOST_PERCENT = 200; // novelty has no bound, and would flatten the other lines

export const live = ["spectrum"];
export const slow = ["drift"];

export function show({ status, spectrum, drift }) {
  const share = (count) => count / (status.items || 1);
  const counted = (name, count, tone) => bar(name, share(count), tone, number(count), percent(share(count)));
  const lanes = Object.entries(status.lanes);
  const reasons = Object.entries(status.verdicts).filter(([verdict, count]) => verdict !== "ok" && count);
  fill("#figures",
    figure(say(status.lot ? "items.lot" : "items"), number(status.items)),
    figure(say("rate"), number(status.items_per_second, 1)),
    figure(say("sure"), status.items ? percent(share(status.verdicts.ok ?? 0)) : "–"),
    margin(status));
  fill("#lanes", lanes.map(([name, count], index) => counted(name, count, index < lanes.length - 1 ? `tone-${index % 6}` : "idle")));
  fill("#reasons",
    reasons.sort((a, b) => b[1] - a[1]).map(([verdict, count]) => counted(say(`verdict.${verdict}`), count, "warn")),
    !reasons.length && note(say("reasons.none")));
  fill("#spectrum", spectrumChart(spectrum));
  fill("#drift", driftChart(drift));
}

const figure = (name, value, detail, tone) =>
  html("div", { class: `card ${tone ?? ""}` }, html("dt", {}, name), html("dd", {}, value, note(detail)));

function margin({ timing: { decision_us, valve_late_us, budget_us }, realtime }) {
  if (decision_us === null || !budget_us) return figure(say("margin"), "–");
  const left = 1 - decision_us / budget_us, ms = (us) => (us === null ? "–" : number(us / 1000, us < 1000 ? 2 : 1));
  const detail = say("margin.detail", { used: ms(decision_us), budget: number(budget_us / 1000), late: ms(valve_late_us) });
  return figure(say("margin"), percent(left, 0), realtime ? detail : say("margin.ordinary"), left < 0.2 || !realtime ? "warn" : "");
}

function spectrumChart({ wavelengths, unit, signal, latest, low, high }) {
  if (!latest && !low) return note(say("spectrum.none"));
  const name = say("spectrum.latest", { signal: say(`signal.${signal}`), unit });
  return chart({
    title: say("spectrum"), width: $("#spectrum").clientWidth, x: wavelengths,
    lines: latest ? [{ name, values: latest, tone: "tone-0" }] : [],
    band: low && { name: say("spectrum.range"), low, high },
  });
}

function driftChart({ advice, points }) {
  if (!points.length) return note(say("drift.none"));
  const times = points.map((point) => point.time), tab = advice === "adapt" ? "teach" : "references";
  const lines = ["confidence", "novelty", "uncertain", "unknown"].map((name, index) => ({
    name: say(`drift.${name}`), values: points.map((point) => Math.min(100 * point[name], MOST_PERCENT)), tone: `tone-${index}`,
  }));
  return [
    chart({ title: say("drift"), width: $("#drift").clientWidth, x: times, xTicks: timeTicks(times), lines, include: [0, 100], suffix: "%" }),
    advice && row(say(`drift.advice.${advice}`), "", button(say(`tab.${tab}`), "open", { value: tab, primary: true })),
  ];
}
