// The places in an analysis's result, as marks over the picture. Pixel centres are on integers.
import { svg } from "./dom.js";

/**
 * @typedef {object} Analysis
 * @property {Record<string, any>} result
 * @property {object[]} fields its table from /v1/ops
 * @property {{width: number, height: number}} [template] if it takes that part
 */
/**
 * @typedef {object} Mark
 * @property {string} name its place in the result, such as `frames[1].tracks[7]`
 * @property {Record<string, unknown>} item
 * @property {"points" | "lines" | "arrows" | "lost" | "boxes"} kind
 * @property {number[]} at the item's first members
 */

const dot = (x, y) => `M${x},${y}h0`;
const line = ([x, y, toX, toY]) => `M${x},${y}L${toX},${toY}`;
const ring = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;

/** A point with a size and an angle, in degrees, is a ring of that size with a spoke. */
function pointPath({ at: [x, y], item: { size, angle } }, radius) {
  const r = size ? size / 2 : radius;
  const turn = (angle * Math.PI) / 180;
  return ring(x, y, r) + (Number.isFinite(turn) ? line([x, y, x + r * Math.cos(turn), y + r * Math.sin(turn)]) : dot(x, y));
}

const toPoint = ([x, y], point) => Math.hypot(point.x - x, point.y - y);

/** To the point, or to the ring that shows its size. */
function toRing(at, point, { size = 0 }) {
  const distance = toPoint(at, point);
  return Math.min(distance, Math.abs(distance - size / 2));
}

function toLine([x, y, toX, toY], point) {
  const [dx, dy] = [toX - x, toY - y];
  const along = Math.min(Math.max(((point.x - x) * dx + (point.y - y) * dy) / (dx * dx + dy * dy || 1), 0), 1);
  return toPoint([x + along * dx, y + along * dy], point);
}

/** Inside a box it is nearly 0, and less for a smaller box, so that the innermost is picked. */
function toBox([x, y, width, height], point) {
  const beyond = (value, start, size) => Math.max(start - 0.5 - value, value - (start - 0.5 + size), 0);
  return Math.hypot(beyond(point.x, x, width), beyond(point.y, y, height)) + width * height * 1e-12;
}

const KINDS = {
  points: { path: pointPath, distance: toRing },
  lost: { path: ({ at: [x, y] }, radius) => ring(x, y, radius), distance: toPoint },
  lines: { path: ({ at }) => line(at), distance: toLine },
  arrows: { path: ({ at }, radius) => ring(at[2], at[3], radius / 4) + line(at), distance: toLine },
  boxes: { path: ({ at: [x, y, width, height] }) => `M${x - 0.5},${y - 0.5}h${width}v${height}h${-width}z`, distance: toBox },
};

/** Of a clip's result only its frames are drawn, since its own lists repeat the last frame's. */
function marksIn(record, fields, prefix) {
  const lists = fields.filter(({ name, items }) => items?.fields && record[name]);
  const nested = lists.filter(({ figure }) => !figure);
  return (nested.length > 0 ? nested : lists).flatMap(({ name, figure, items }) =>
    record[name].flatMap((item, index) => {
      const place = `${prefix}${name}[${index}]`;
      if (!figure) return marksIn(item, items.fields, `${place}.`);
      const at = items.fields.map((member) => item[member.name]);
      return { name: place, item, at, kind: figure === "arrows" && !at[4] ? "lost" : figure };
    }));
}

/**
 * A point that was found with a template is the corner of a box of the template's size.
 * @type {(analysis: Analysis) => Mark[]}
 */
export function marksOf({ result, fields, template }) {
  const marks = marksIn(result, fields, "");
  if (!template) return marks;
  return marks.map((mark) => ({ ...mark, kind: "boxes", at: [mark.at[0], mark.at[1], template.width, template.height] }));
}

/**
 * @param {Mark[]} marks
 * @param {number} radius of a point's ring, in the picture's pixels
 * @returns {SVGElement[]} a path for each kind
 */
export const drawMarks = (marks, radius) =>
  [...Map.groupBy(marks, ({ kind }) => kind)].map(([kind, group]) =>
    svg("path", { class: kind, d: group.map((mark) => KINDS[kind].path(mark, radius)).join("") }));

/** @type {(marks: Mark[], point: {x: number, y: number}, reach: number) => Mark | undefined} */
export function nearestMark(marks, point, reach) {
  let nearest;
  for (const mark of marks) {
    const distance = KINDS[mark.kind].distance(mark.at, point, mark.item);
    if (distance < reach) [nearest, reach] = [mark, distance];
  }
  return nearest;
}
