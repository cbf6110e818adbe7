import { html, svg } from "./dom.js";

/** The next of 1, 2, 5, 10, 20 and so on. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

function trace({ tone, points }, top) {
  const runs = [[]]; // a y that is not a number leaves a gap
  for (const [x, y] of points) {
    if (Number.isFinite(y)) runs.at(-1).push([x * 100, 100 - (y / top) * 100]);
    else runs.push([]);
  }
  const drawn = runs.filter((run) => run.length > 0);
  const line = drawn.map((run) => `M${run.join("L")}h0`).join("");
  const area = drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100z`).join("");
  return svg("g", { class: tone }, svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line }));
}

/** Each series is {tone, points}, with x from 0 to 1. `unit` formats the top of the scale. */
export function plot(series, { label, unit, from, to }) {
  const values = series.flatMap(({ points }) => points.map(([, y]) => y || 0));
  const top = roundUp(values.reduce((most, y) => Math.max(most, y), 1));
  const frame = { class: "plot", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label };
  return html("div", {},
    html("div", { class: "axis" }, unit(top)),
    svg("svg", frame, series.map((one) => trace(one, top))),
    html("div", { class: "axis" }, html("span", {}, from), html("span", {}, to)));
}
