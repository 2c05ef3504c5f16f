// Keeps the open tab up to date, and carries out what is pressed.
// A view has `show(known)`, the readings that it wants each second (`live`) or now and then (`slow`), and `actions`.

import { Refusal, read, signIn } from "./api.js";
import * as banner from "./banner.js";
import * as check from "./check.js";
import { tell } from "./dialog.js";
import { $ } from "./dom.js";
import * as line from "./line.js";
import * as lots from "./lots.js";
import * as products from "./products.js";
import * as references from "./references.js";
import * as teach from "./teach.js";
import { knows, language, say, speak } from "./words.js";

const PERIOD_MS = 1000, SLOW_EVERY = 5;
const VIEWS = { line, references, teach, products, lots, check };

const actions = Object.assign({}, ...[banner, ...Object.values(VIEWS)].map((view) => view.actions), {
  language: () => speak(language === "en" ? "zh" : "en"),
  async signIn(form) {
    await signIn(form.elements.password.value.trim());
    form.reset();
  },
});
const known = { busy: new Set() }; // the readings, and this page's actions that await an answer
let asked = 0, shown = 0, reachable = false;

const openTab = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "line");

async function refresh(everything = true) {
  const { live = [], slow = [] } = VIEWS[openTab()], turn = ++asked;
  const names = ["status", ...live, ...slow.filter((name) => everything || !reachable || !(name in known))];
  const answers = await Promise.allSettled(names.map(read));
  if (turn < shown) return;
  shown = turn;
  answers.forEach(({ status, value }, index) => {
    if (status === "fulfilled") known[names[index]] = value;
  });
  const trouble = answers[0].reason?.code, locked = ["password", "wrong-password", "guesses"].includes(trouble);
  reachable = answers[0].status === "fulfilled";
  $("#sign-in").hidden = !locked;
  $("main").hidden = locked;
  draw();
}

function draw() {
  const tab = openTab(), { live = [], slow = [], show } = VIEWS[tab];
  for (const section of document.querySelectorAll("[data-tab]")) section.hidden = section.dataset.tab !== tab;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${tab}`);
  $("main").classList.toggle("stale", !reachable);
  if ($("main").hidden) return;
  if (!reachable) return banner.showOffline();
  banner.show(known, tab);
  if ([...live, ...slow].every((name) => name in known)) show(known);
}

async function act(name, value) {
  if (known.busy.has(name)) return;
  try {
    known.busy.add(name);
    draw();
    await actions[name](value);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!["refused", "failed"].includes(error.code)) tell(say(`error.${error.code}`));
    else tell(say(knows(`refused.${name}`) ? `refused.${name}` : "refused"), error.message);
  } finally {
    known.busy.delete(name);
    await refresh();
  }
}

document.addEventListener("click", ({ target }) => {
  const pressed = target.closest("button[data-do]");
  if (pressed) act(pressed.dataset.do, pressed.dataset.value);
});
document.addEventListener("submit", (event) => {
  if (!event.target.dataset.do) return;
  event.preventDefault();
  act(event.target.dataset.do, event.target);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", () => (draw(), refresh()));
addEventListener("resize", draw);

await speak();
for (let turn = 0; ; turn++) {
  if (!document.hidden) await refresh(turn % SLOW_EVERY === 0).catch(console.error);
  await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
}
