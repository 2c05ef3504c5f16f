// Taking references, step by step. The line is paused first, or it would start with the white tile still in the beam.

import { change } from "./api.js";
import { badge, button, fill, html } from "./dom.js";
import { duration, percent, say } from "./words.js";

const STEPS = ["dark", "white", "start"];
let next = "dark", light = null;

async function take(kind) {
  await change("pause");
  light = (await change(kind)).light;
  next = STEPS[STEPS.indexOf(kind) + 1];
}

export const actions = {
  dark: () => take("dark"),
  white: () => take("white"),
  async finish() {
    await change("resume");
    [next, light, location.hash] = ["dark", null, "line"];
  },
};

export function show({ status, busy }) {
  const current = status.needs ?? next, occupied = Boolean(busy.size || status.task);
  const step = (name, action, text, mark, disabled) =>
    html("li", { class: `card ${name === current ? "current" : ""}` },
      html("h2", {}, say(`references.${name}`), mark),
      html("div", { class: "row" },
        html("p", {}, text),
        button(say(busy.has(action) ? "working" : `references.${name}.do`), action, { primary: name === current, disabled: occupied || disabled })));
  const age = (kind, seconds = status[`${kind}_age_s`]) =>
    status.needs === kind ? badge(say("references.needed"), "warn")
      : seconds !== null && badge(say("references.age", { time: duration(seconds) }), "good");
  const white = status.warming_s ? say("advice.warming up", { time: duration(status.warming_s) }) : say("references.white.how");
  fill("#reference-steps",
    step("dark", "dark", say(status.can_darken ? "references.dark.how" : "references.dark.by-hand"), age("dark")),
    step("white", "white", white, [age("white"), light && badge(say("references.light", { share: percent(light, 0) }), "idle")],
      status.needs === "dark" || status.warming_s > 0),
    step("start", "finish", say("references.start.how"), null, Boolean(status.needs) || status.state !== "paused"));
}
