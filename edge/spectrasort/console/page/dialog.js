// Questions and refusals, which stay until they are answered.

import { $, fill, html, note } from "./dom.js";
import { say } from "./words.js";

function show(text, detail, ...choices) {
  const dialog = $("#dialog");
  const buttons = choices.map((value) => html("button", { value, class: value !== "no" && "primary" }, say(value)));
  fill("#dialog form", html("h2", {}, text), note(detail), html("div", { class: "buttons" }, buttons));
  dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export const agreed = (question) => show(question, "", "no", "yes");

export const tell = (text, detail) => show(text, detail, "close");
