// An analysis's result in words, numbers and plots. Its table in /v1/ops says what each field is.
import { html } from "./dom.js";
import { count, number, reading } from "./format.js";
import { marksOf } from "./marks.js";
import { Plot } from "./plot.js";
import { facts } from "./widgets.js";

/** @typedef {import("./marks.js").Analysis} Analysis */

const CHANNELS = [{ grey: "accent" }, { red: "red", green: "green", blue: "blue" }];

const presentFields = ({ result, fields }) => fields.filter(({ name }) => result[name] !== undefined);

function countList({ name, figure }, list) {
  if (figure === "histogram") return count(list[0].length, "bin");
  return `${number(list.length)} ${list.length === 1 ? name.replace(/(?<=ch)es$|s$/, "") : name}`;
}

/**
 * The lengths of its lists, and a warning if they were cut.
 * @type {(analysis: Analysis) => string}
 */
export function summarise(analysis) {
  const { result } = analysis;
  const lists = presentFields(analysis).filter(({ figure, items }) => figure || items?.fields);
  const lost = marksOf(analysis).filter(({ kind }) => kind === "lost").length;
  const words = [
    ...lists.map((field) => countList(field, result[field.name])),
    lost && `${number(lost)} lost`,
    result.truncated && "truncated",
  ];
  return words.filter(Boolean).join(", ") || result.op;
}

function drawHistogram(counts, { min, max }) {
  const tones = Object.entries(CHANNELS[counts.length < 3 ? 0 : 1]); // alpha would dwarf them
  const edge = (bin) => reading(min + ((max - min) * bin) / counts[0].length);
  const plot = new Plot("Histogram");
  plot.draw({
    kind: "steps",
    series: tones.map(([name, tone], channel) => ({ name, tone, values: counts[channel] })),
    labels: counts[0].map((_, bin) => `From ${edge(bin)}, below ${edge(bin + 1)}`),
    format: number,
    ends: [reading(min), reading(max)],
  });
  return plot.node;
}

function drawValue({ name, items }, value) {
  if (items?.fields) return number(value.length);
  if (name === "matrix" && value?.length === 9) {
    return html("span", { class: "matrix" }, value.map((one) => html("span", {}, reading(one))));
  }
  const isColor = name === "color" && /^#?([\da-f]{2}){3,4}$/i.test(value);
  return [isColor && html("i", { class: "swatch", style: { background: value.replace(/^#?/, "#") } }), reading(value)];
}

/** @type {(analysis: Analysis) => HTMLElement} */
export function drawAnalysis(analysis) {
  const { result } = analysis;
  const fields = presentFields(analysis);
  const isHistogram = ({ figure }) => figure === "histogram";
  const values = fields.filter((field) => !isHistogram(field)).map((field) => [field.name, drawValue(field, result[field.name])]);
  return html("section", { class: "card", "data-op": result.op },
    html("h2", { class: "title" }, result.op),
    fields.filter(isHistogram).map(({ name }) => drawHistogram(result[name], result)),
    facts({ width: result.width, height: result.height, ...Object.fromEntries(values) }));
}
