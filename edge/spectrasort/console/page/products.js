// Switching the product, rolling back, and trying things out.

import { change, read } from "./api.js";
import { agreed, tell } from "./dialog.js";
import { badge, button, fill, note, row } from "./dom.js";
import { moment, say } from "./words.js";

export const slow = ["models"];

export const actions = {
  switchTo: async (name) => (await agreed(say("product.switch.sure", { name }))) && change("activate", { name }),
  async rollback() {
    const { products } = await read("models");
    const model = products.find(({ previous }) => previous)?.previous;
    const name = products.find(({ models }) => models.some(({ id }) => id === model))?.name;
    if (!model || (await agreed(say("rollback.sure", { name, model })))) await change("rollback");
  },
  shadow: async (on) => (on === "no" || (await agreed(say("shadow.sure")))) && change("shadow", { on: on === "yes" }),
  async step() {
    const { lane, verdict } = await change("step");
    tell(say("step.done", { lane, verdict: say(`verdict.${verdict}`) }));
  },
};

export function show({ status, models: { active, products }, busy }) {
  const disabled = Boolean(busy.size || status.task);
  fill("#products", products.map(({ name, model, previous, models }) => {
    const detail = say("product.model", { model, time: moment(models.find(({ id }) => id === model).added) });
    return name === active
      ? row([name, badge(say("product.active"), "good")], detail, button(say("rollback"), "rollback", { disabled: disabled || !previous }))
      : row(name, detail, button(say("product.switch"), "switchTo", { value: name, primary: true, disabled }));
  }), !products.length && note(say("product.no-model")));
  fill("#trying",
    row([say("shadow"), status.shadow && badge(say("on"), "busy")], say("shadow.how"),
      button(say(status.shadow ? "shadow.end" : "shadow.begin"), "shadow", { value: status.shadow ? "no" : "yes", disabled })),
    row(say("step"), say("step.how"), button(say("step.do"), "step", { disabled })));
}
