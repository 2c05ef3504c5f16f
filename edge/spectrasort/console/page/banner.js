// What is always in view: the state, what to do about it, and the alarms.

import { change } from "./api.js";
import { $, badge, button, fill, html, note } from "./dom.js";
import { duration, knows, say } from "./words.js";

const TONES = { sorting: "good", shadow: "busy", collecting: "busy", capturing: "busy", "needs references": "warn", fault: "bad" };
const SIGNS = { sorting: "✓", paused: "Ⅱ", "needs references": "!", fault: "✕" };
const DOUBLE_TAP_MS = 1000;
let stoppedAt = -Infinity;

// Start takes the place of Pause and Cancel, so a second tap must not start the feeder.
function stop(command) {
  stoppedAt = performance.now();
  return change(command);
}

export const actions = {
  pause: () => stop("pause"),
  resume: () => performance.now() - stoppedAt > DOUBLE_TAP_MS && change("resume"),
  cancel: () => stop("cancel"),
  open: (tab) => (location.hash = tab),
};

export function show({ status }, tab) {
  const { state, task, shadow } = status;
  document.title = `${say(`state.${state}`)} · ${status.name}`;
  fill("#name", status.name);
  fill("#about", [["product", status.product], ["lot", status.lot]].map(([key, name]) =>
    name && html("span", {}, html("small", {}, say(key)), name)));
  const shown = shadow && state === "sorting" ? "shadow" : state;
  headline(TONES[shown] ?? "idle", SIGNS[shown] ?? "…", say(`state.${shown}`), advice(status, shown));
  const needed = status.needs && !status.warming_s && state !== "fault";
  fill("#next",
    needed && tab !== "references" && button(say("take-references"), "open", { value: "references", primary: true }),
    task && task.kind !== "adapt" ? button(say("cancel"), "cancel")
      : state === "paused" ? button(say("resume"), "resume", { primary: !needed })
      : button(say("pause"), "pause"));
  fill("#alarms", Object.entries(status.alarms).map(alarm));
}

export function showOffline() {
  document.title = say("state.offline");
  headline("bad", "✕", say("state.offline"), say("advice.offline"));
  fill("#next");
}

function headline(tone, sign, title, text) {
  $("#banner").className = tone;
  fill("#state", html("i", { "aria-hidden": "true" }, sign), html("div", {}, html("h2", {}, title), html("p", {}, text)));
}

function advice({ task, needs, warming_s, alarms }, state) {
  if (task && state !== "fault") return say(task.waiting ? "task.waiting" : `task.${task.kind}`, task);
  if (state === "paused" && Object.keys(alarms).length) return say("advice.paused.alarm");
  if (["needs references", "paused"].includes(state) && needs) return say(`advice.needs.${needs}`);
  return say(`advice.${state}`, { time: duration(warming_s ?? 0) });
}

function alarm([name, detail]) {
  const [, kind, which] = name.match(/^(\S*) ?(.*)$/s);
  const known = knows(`alarm.${kind}`);
  return html("li", {},
    badge(known ? say(`alarm.${kind}`, { which }) : name, "bad"),
    known ? html("details", {}, html("summary", {}, say(`remedy.${kind}`)), note(detail)) : note(detail));
}
