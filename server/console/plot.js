// Plots of lines, steps and stacked bars. A pointer or the arrow keys read their values.
import { html, replace, svg } from "./dom.js";
import { hideTip, showTip } from "./tip.js";

/** @typedef {{name: string, tone: string, values: (number | undefined)[]}} Series */
/**
 * @typedef {object} PlotData
 * @property {"lines" | "steps" | "bars"} kind
 * @property {Series[]} series a value that is not a number leaves a gap
 * @property {string[]} labels one for each index of the values
 * @property {number[]} [places] of each index, from 0 to 1; evenly spread by default
 * @property {import("./format.js").Format} format
 * @property {[string, string]} ends the labels of the horizontal axis
 * @property {number} [base] of the units: 1024 for bytes
 */

/** The next round number that has a round half. */
function roundUp(value, base) {
  const unit = base ** Math.floor(Math.log(value) / Math.log(base));
  const power = unit * 10 ** Math.floor(Math.log10(value / unit));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

const sumAt = (series, index) => series.reduce((sum, { values }) => sum + (values[index] || 0), 0);

function highest({ kind, series, labels }) {
  const heights = kind === "bars" ? labels.map((_, index) => sumAt(series, index)) : series.flatMap(({ values }) => values);
  return heights.reduce((most, value) => Math.max(most, value || 0), 0);
}

function drawBars({ series, places }, height) {
  const width = 75 / places.length;
  return series.map(({ tone, values }, layer) => {
    const bar = (value, index) => {
      const below = sumAt(series.slice(0, layer), index);
      return value ? `M${places[index] * 100 - width / 2},${height(below)}V${height(below + value)}h${width}V${height(below)}z` : "";
    };
    return svg("path", { class: `bars ${tone}`, d: values.map(bar).join("") });
  });
}

function drawLines({ kind, series, places }, height) {
  const offsets = kind === "steps" ? [-50 / places.length, 50 / places.length] : [0];
  return series.map(({ tone, values }) => {
    const runs = [[]];
    values.forEach((value, index) => {
      if (Number.isFinite(value)) runs.at(-1).push(...offsets.map((offset) => [places[index] * 100 + offset, height(value)]));
      else runs.push([]);
    });
    const drawn = runs.filter((run) => run.length > 0);
    return svg("g", { class: tone },
      svg("path", { class: "area", d: drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100z`).join("") }),
      svg("path", { class: "line", d: drawn.map((run) => `M${run.join("L")}h0`).join("") }));
  });
}

export class Plot {
  #data;
  #place; // of the cursor, from 0 to 1; undefined without one
  #index = 0;
  #tipY;
  #scale = html("div", { class: "scale", "aria-hidden": "true" });
  #ends = html("div", { class: "ends", "aria-hidden": "true" });
  #picture = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" });
  #cursor = html("div", { class: "cursor", hidden: true });
  #field;

  /** @param {string} title for screen readers */
  constructor(title) {
    const point = (event) => this.#pointAt(event);
    this.#field = html("div", {
      class: "field", tabindex: 0, role: "application", "aria-roledescription": "plot",
      "aria-label": `${title}. The arrow keys read its values.`,
      pointermove: point, pointerdown: point, keydown: (event) => this.#step(event),
      pointerleave: ({ pointerType }) => pointerType === "touch" || this.#leave(), blur: () => this.#leave(),
    }, this.#picture, this.#cursor);
    this.node = html("div", { class: "plot" }, this.#scale, this.#field, this.#ends);
  }

  /** @param {PlotData} data */
  draw(data) {
    const places = data.places ?? data.labels.map((_, index, all) => (index + 0.5) / all.length);
    this.#data = { ...data, places };
    const top = roundUp(highest(data) || 1, data.base ?? 1000);
    const height = (value) => 100 - (value / top) * 100;
    replace(this.#picture, (data.kind === "bars" ? drawBars : drawLines)(this.#data, height));
    replace(this.#scale, [top, top / 2, 0].map((value) => html("span", {}, value ? data.format(value) : "0")));
    replace(this.#ends, data.ends.map((text) => html("span", {}, text)));
    if (this.#place !== undefined && this.node.checkVisibility()) this.#read(false);
  }

  #pointAt({ clientX, clientY }) {
    const { left, width } = this.#field.getBoundingClientRect();
    this.#place = (clientX - left) / width;
    this.#tipY = clientY;
    this.#read(false);
  }

  #step(event) {
    const { places } = this.#data;
    const last = places.length - 1;
    const [before, after] = this.#place === undefined ? [last, 0] : [this.#index - 1, this.#index + 1];
    const index = { ArrowLeft: before, ArrowRight: after, Home: 0, End: last }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    this.#place = places[Math.min(Math.max(index, 0), last)];
    this.#tipY = this.#field.getBoundingClientRect().top;
    this.#read(true);
  }

  #read(isSpoken) {
    const { places, labels, series, format } = this.#data;
    const distance = (index) => Math.abs(places[index] - this.#place);
    const index = (this.#index = places.reduce((best, _, other) => (distance(other) < distance(best) ? other : best), 0));
    const rows = series.map(({ name, tone, values }) =>
      ({ name, tone, value: Number.isFinite(values[index]) ? format(values[index]) : "–" }));
    const { left, width } = this.#field.getBoundingClientRect();
    this.#cursor.hidden = false;
    this.#cursor.style.left = `${places[index] * 100}%`;
    showTip({ x: left + places[index] * width, y: this.#tipY }, [{ title: labels[index], rows }], isSpoken);
  }

  #leave() {
    this.#place = undefined;
    this.#cursor.hidden = true;
    hideTip();
  }
}

/** A plot under its title, with a large figure for each series. */
export class PlotCard {
  #plot;
  #legend = html("ul", { class: "row legend" });

  /** @param {string} title */
  constructor(title) {
    this.#plot = new Plot(title);
    this.node = html("section", { class: "card" }, html("h3", {}, title), this.#legend, this.#plot.node);
  }

  /**
   * @param {PlotData} data
   * @param {(values: number[]) => number} summary such as the sum, or the last
   */
  draw(data, summary) {
    replace(this.#legend, data.series.map(({ name, tone, values }) => {
      const figure = summary(values);
      return html("li", { class: `dot ${tone}` },
        html("b", {}, Number.isFinite(figure) ? data.format(figure) : "–"), " ", html("span", { class: "note" }, name));
    }));
    this.#plot.draw(data);
  }
}
