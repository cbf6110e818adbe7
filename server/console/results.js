// Drawing what a job gave: marks over the picture, histograms, and the time of each stage.
import { html, svg } from "./dom.js";
import { count, milliseconds, number } from "./format.js";
import { plot } from "./plot.js";

const ring = ({ x, y }, radius) =>
  `M${x - radius},${y}a${radius},${radius} 0 1 0 ${2 * radius},0a${radius},${radius} 0 1 0 ${-2 * radius},0`;

/** A layer for the picture, or undefined if the result has no places in it. */
export function drawMarks({ width, height, corners, segments, tracks }) {
  const radius = Math.max(width, height) / 160;
  const arrow = (track) => `${ring(track, radius / 4)}M${track.x},${track.y}L${track.to_x},${track.to_y}`;
  const paths = Object.entries({
    corners: corners?.map((corner) => ring(corner, radius)),
    segments: segments?.map(({ x1, y1, x2, y2 }) => `M${x1},${y1}L${x2},${y2}`),
    tracks: tracks?.filter((track) => track.found).map(arrow),
    lost: tracks?.filter((track) => !track.found).map((track) => ring(track, radius)),
  }).filter(([, marks]) => marks);
  if (paths.length === 0) return undefined;
  // Pixel centres are on integers.
  return svg("svg", { viewBox: `-0.5 -0.5 ${width} ${height}`, "aria-hidden": "true" },
    paths.map(([kind, marks]) => svg("path", { class: kind, d: marks.join("") })));
}

export function summarise({ op, corners, segments, tracks, counts, depth, channels, truncated }) {
  const cut = truncated ? " (the limit)" : "";
  if (corners) return count(corners.length, "corner") + cut;
  if (segments) return count(segments.length, "segment") + cut;
  if (tracks) return `${number(tracks.filter((track) => track.found).length)} of ${count(tracks.length, "point")} found`;
  if (counts) return count(counts[0].length, "bin");
  return depth ? `${count(channels, "channel")} of ${depth}` : op;
}

export function drawHistogram({ counts, min, max }) {
  const tones = counts.length < 3 ? ["accent"] : ["red", "green", "blue"]; // alpha would dwarf them
  const series = tones.map((tone, channel) => ({
    tone,
    points: counts[channel].flatMap((y, bin, bins) => [[bin / bins.length, y], [(bin + 1) / bins.length, y]]),
  }));
  const scale = { label: "Histogram", unit: (top) => count(top, "pixel"), from: String(min), to: String(max) };
  return html("section", { class: "card" }, html("h2", {}, "Histogram"), plot(series, scale));
}

function readStages(header) {
  const stages = [...header.matchAll(/(\w+);(?:desc="(\w+)";)?dur=([\d.]+)/g)]
    .map(([, name, place, ms]) => ({ name, place, ms: Number(ms) }));
  const total = stages.find(({ name }) => name === "total")?.ms ?? 0;
  const parts = stages.filter(({ name }) => name !== "total");
  const rest = Math.max(total - parts.reduce((sum, { ms }) => sum + ms, 0), 0);
  return { total, parts: [{ name: "transfer", label: "upload and other", ms: rest }, ...parts] };
}

export function drawTiming(headers) {
  const { total, parts } = readStages(headers.get("Server-Timing") ?? "");
  const piece = ({ name, ms }) => {
    const node = html("span", { class: name });
    node.style.flexGrow = (100 * ms) / total;
    return node;
  };
  const entry = ({ name, label, place, ms }) =>
    html("li", { class: `dot ${name}` }, label ?? name, place && ` (${place})`, " ", html("b", {}, milliseconds(ms)));
  return [
    html("div", { class: "row" },
      html("h2", { class: "grow" }, `${milliseconds(total)} in the server`),
      html("span", { class: "note" }, `${headers.get("Kiln-Device")} · ${headers.get("Kiln-Context")}`)),
    html("div", { class: "bar" }, parts.map(piece)),
    html("ul", { class: "row legend note" }, parts.map(entry)),
  ];
}
