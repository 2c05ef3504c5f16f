// Teaching a new variety: capture each class, adapt, read the estimate, activate.

import { change } from "./api.js";
import { agreed } from "./dialog.js";
import { $, badge, bar, button, fill, html, note, row } from "./dom.js";
import { percent, say } from "./words.js";

export const slow = ["captured", "taught"];

// Whatever the feeder holds gets this label, so ask before it starts.
async function capture(label) {
  const by_hand = $("#by-hand").checked, count = Number($("#count").value);
  if (by_hand || (await agreed(say("teach.capture.sure", { label })))) await change("capture", { label, count, by_hand });
}

export const actions = {
  capture,
  async captureNamed(form) {
    await capture(form.elements.label.value.trim());
    form.reset();
  },
  forget: async () => (await agreed(say("teach.forget.sure"))) && change("forget_captures"),
  async adapt(form) {
    await change("adapt", { product: form.elements.product.value.trim() || null });
    form.reset();
  },
  activate: (name) => change("activate", { name }),
};

export function show({ status, captured, taught, busy }) {
  const disabled = Boolean(busy.size || status.task), counts = new Map(Object.entries(captured.counts));
  const classes = status.model ? status.classes : [...counts.keys()], complete = classes.every((name) => counts.has(name));
  const current = taught?.model ? "estimate" : complete && status.model ? "adapt" : "capture";
  for (const step of ["capture", "adapt", "estimate"]) $(`#${step}-step`).classList.toggle("current", step === current);
  // A line that has no model yet has no classes either, and nothing to adapt.
  $("#new-class").hidden = Boolean(status.model);
  $("#adapt-step").hidden = $("#estimate-step").hidden = !status.model;

  fill("#captures",
    classes.map((name) => row(name, say("teach.captured", { count: counts.get(name) ?? 0 }),
      button(say("teach.capture.do"), "capture", { value: name, primary: !counts.has(name), disabled }))),
    counts.size > 0 && row("", say("teach.forget.how"), button(say("teach.forget"), "forget", { disabled })));
  fill("#adapt", html("button", { class: current === "adapt" && "primary", disabled: disabled || !counts.size },
    say(busy.has("adapt") ? "working" : "teach.adapt.do")));
  fill("#estimate", taught ? estimate(taught, status, disabled) : note(say("teach.estimate.none")));
}

function estimate({ before, after, model, product, more_labels }, status, disabled) {
  const error = (name, { value, low, high }, tone) =>
    bar(say(name), value, tone, percent(value, 0), say("teach.interval", { low: percent(low, 0), high: percent(high, 0) }));
  const more = more_labels > 0 && say("teach.more", { count: more_labels });
  return [
    html("div", { class: "bars" }, error("teach.before", before, "idle"), error("teach.after", after, model ? "good" : "warn")),
    note(say("teach.estimate.how")),
    !model ? row(say("teach.kept"), more)
      : model === status.model ? row([say("teach.active"), badge(product, "good")], more, button(say("rollback"), "rollback", { disabled }))
      : row([say("teach.ready"), badge(product, "idle")], more, button(say("teach.activate"), "activate", { value: model, primary: true, disabled })),
  ];
}
