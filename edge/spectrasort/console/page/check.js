// The check sample: measuring it, and each of its measures against the control limits.

import { change } from "./api.js";
import { chart, timeTicks } from "./chart.js";
import { $, badge, button, fill, html, note, row } from "./dom.js";
import { knows, say } from "./words.js";

export const slow = ["checks"];

export const actions = {
  check: (sample) => change("check", sample ? { sample } : {}),
};

export function show({ status, checks: { sample, measures, in_control }, busy }) {
  const charted = Object.entries(measures).filter(([, { points }]) => points.length);
  const limited = charted.some(([, { low }]) => low !== null);
  const mark = in_control !== null && (in_control ? badge(say("check.within"), "good") : badge(say("check.outside"), "bad"));
  fill("#check-sample",
    row([say("check.title"), mark], say("check.how"),
      button(say(busy.has("check") ? "working" : "check.do"), "check", { value: sample, primary: true, disabled: Boolean(busy.size || status.task) })),
    !limited && note(say("check.too-few")));
  const cards = (draw) => charted.map(([name, measure]) => {
    const title = knows(`measure.${name}`) ? say(`measure.${name}`) : name;
    return html("article", { class: "card" }, html("h2", {}, title), html("div", {}, draw(title, measure)));
  });
  if (!$("#check-charts div")) fill("#check-charts", cards(() => null)); // to learn a card's width
  fill("#check-charts", cards(controlChart));
}

// Points are evenly spaced, as on a paper chart, however long it was between them.
function controlChart(title, { points, centre, low, high }) {
  const x = points.map((_, index) => index), level = (value) => x.map(() => value), limited = low !== null;
  const values = points.map((point) => point.value);
  const dots = values.map((value) => (limited && (value < low || value > high) ? "bad" : "tone-0"));
  return chart({
    title, width: $("#check-charts div").clientWidth, x, xTicks: timeTicks(points.map((point) => point.time), x),
    lines: [...(limited ? [{ name: say("check.centre"), values: level(centre), tone: "idle" }] : []), { name: say("check.value"), values, tone: "tone-0", dots }],
    band: limited ? { name: say("check.limits"), low: level(low), high: level(high) } : null,
  });
}
