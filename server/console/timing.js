// Where a job's time went, from its Server-Timing header.
import { html } from "./dom.js";
import { milliseconds } from "./format.js";

function readStages(header) {
  const stages = [...header.matchAll(/(\w+);(?:desc="(\w+)";)?dur=([\d.]+)/g)]
    .map(([, name, place, ms]) => ({ name, label: place ? `${name} (${place})` : name, ms: Number(ms) }));
  const total = stages.find(({ name }) => name === "total")?.ms ?? 0;
  const parts = stages.filter(({ name }) => name !== "total");
  const rest = Math.max(total - parts.reduce((sum, { ms }) => sum + ms, 0), 0);
  return { total, parts: [{ name: "transfer", label: "upload and other", ms: rest }, ...parts] };
}

/** @type {(headers: Headers) => HTMLElement[]} */
export function drawTiming(headers) {
  const { total, parts } = readStages(headers.get("Server-Timing") ?? "");
  const piece = ({ name, label, ms }) =>
    html("span", { class: name, title: `${label} ${milliseconds(ms)}`, style: { flexGrow: (100 * ms) / total } });
  const entry = ({ name, label, ms }) => html("li", { class: `dot ${name}` }, label, " ", html("b", {}, milliseconds(ms)));
  return [
    html("div", { class: "row" },
      html("h2", { class: "grow" }, `${milliseconds(total)} in the server`),
      html("span", { class: "note" }, `${headers.get("Kiln-Device")} · ${headers.get("Kiln-Context")}`)),
    html("div", { class: "bar", "aria-hidden": "true" }, parts.map(piece)),
    html("ul", { class: "row legend note" }, parts.map(entry)),
  ];
}
