// Building the page. Text is only ever appended as text, so no name can become markup.

export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes only what differs, so that a button is not replaced under a finger and keeps the focus.
export function fill(selector, ...children) {
  update($(selector), html("div", {}, children));
}

function update(node, wanted) {
  const olds = [...node.childNodes];
  const news = [...wanted.childNodes];
  news.forEach((child, index) => {
    const old = olds[index];
    if (old?.open) child.open = true; // the reader has unfolded it
    if (!old) node.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) update(old, child);
    else old.replaceWith(child);
  });
  olds.slice(news.length).forEach((old) => old.remove());
}

// `action` names an entry of some view's `actions`, which is called with `value`.
export const button = (label, action, { value, primary, disabled } = {}) =>
  html("button", { type: "button", "data-do": action, "data-value": value, class: primary && "primary", disabled }, label);

export const note = (text) => text && html("p", { class: "note" }, text);

export const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);

export const row = (title, detail, ...buttons) =>
  html("div", { class: "row" }, html("div", {}, html("strong", {}, title), note(detail)), html("div", { class: "buttons" }, buttons));

export const bar = (name, share, tone, ...figures) =>
  html("div", { class: `bar ${tone}` },
    html("span", {}, name),
    figures.map((figure) => html("b", {}, figure)),
    html("progress", { value: share.toFixed(3), "aria-hidden": "true" }));
