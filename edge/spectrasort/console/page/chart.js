// A line chart in SVG, drawn at the width that it is shown at so that its text keeps its size.

import { html, svg } from "./dom.js";
import { clock, day, number } from "./words.js";

const HEIGHT = 145, LEFT = 52, RIGHT = 12, TOP = 8, BOTTOM = 24;

function extent(values) {
  const known = values.filter(Number.isFinite);
  const low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0), high = known.reduce((a, b) => Math.max(a, b), low);
  const margin = high > low ? 0 : Math.abs(low) / 100 || 1;
  return [low - margin, high + margin];
}

// Round numbers, about `count` of them.
function numberTicks([low, high], count, suffix = "") {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step), digits = Math.min(Math.max(-Math.floor(Math.log10(step)), 0), 8);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => {
    const value = (first + index) * step + 0;
    return [value, number(value, digits) + suffix];
  });
}

export function timeTicks(times, places = times) {
  const span = times.at(-1) - times[0], label = (time) => (span > 86400 ? day(time) : clock(time, span < 600));
  const picked = new Set([0, 0.5, 1].map((share) => Math.round(share * (times.length - 1))));
  const apart = (index) => [0, times.length - 1].every((end) =>
    index === end || Math.abs(places[index] - places[end]) > (places.at(-1) - places[0]) / 4);
  return [...picked].filter(apart).map((index) => [places[index], label(times[index])]);
}

// `lines` are {name, values, tone, dots}, where `dots` gives each point's tone. `band` is {name, low, high}.
export function chart({ title, width, x, xTicks, lines, band, include = [], suffix }) {
  const [xLow, xHigh] = extent(x);
  const [least, most] = extent([lines.map((line) => line.values), band?.low, band?.high, include].flat(2));
  const yLow = least - (most - least) / 20, yHigh = most + (most - least) / 20;
  const across = (value) => (LEFT + ((value - xLow) / (xHigh - xLow)) * (width - LEFT - RIGHT)).toFixed(1);
  const up = (value) => (TOP + ((yHigh - value) / (yHigh - yLow)) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const points = (values) => values.flatMap((value, index) => (value === null ? [] : `${across(x[index])},${up(value)}`));
  const anchor = (place) => (place < LEFT + 20 ? "start" : place > width - RIGHT - 20 ? "end" : "middle");

  const picture = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title },
    numberTicks([yLow, yHigh], 6, suffix).map(([value, label]) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: up(value), y2: up(value) }),
      svg("text", { x: LEFT - 6, y: up(value), dy: "0.35em", "text-anchor": "end" }, label),
    ]),
    (xTicks ?? numberTicks([xLow, xHigh], width / 70)).map(([value, label]) =>
      svg("text", { x: across(value), y: HEIGHT - 5, "text-anchor": anchor(across(value)) }, label)),
    band && svg("polygon", { class: "band", points: [...points(band.low), ...points(band.high).reverse()].join(" ") }),
    lines.map(({ values, tone, dots }) => [
      svg("polyline", { class: tone, points: points(values).join(" ") }),
      (dots ?? (x.length === 1 ? [tone] : [])).map((dot, index) =>
        values[index] !== null && svg("circle", { class: dot, cx: across(x[index]), cy: up(values[index]), r: 4.5 })),
    ]));
  const keys = [...lines, { ...band, tone: "band" }].filter(({ name }) => name);
  return [picture, html("ul", { class: "legend" }, keys.map(({ name, tone }) => html("li", { class: tone }, name)))];
}
