// Before and after under one slider, with the values of the pixel and the mark under the pointer.
import { Camera } from "./camera.js";
import { byId, replace } from "./dom.js";
import { number, reading } from "./format.js";
import { drawMarks, nearestMark } from "./marks.js";
import { colorAt } from "./picture.js";
import { hideTip, showTip } from "./tip.js";

/** @typedef {import("./picture.js").Picture} Picture */

const GRID_SCALE = 16; // from which the pixels' borders are drawn
const REACH_PIXELS = 10; // from the pointer to a mark, on the screen
const SAME_PLACE = { x: 0, y: 0, scaleX: 1, scaleY: 1 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": () => camera.zoomStep(1), "-": () => camera.zoomStep(-1), 0: () => camera.fit(), 1: () => camera.zoomTo(1) };

const stage = byId("stage");
const camera = new Camera(stage, layOut);
let layers = []; // {name, picture, place}; a place maps the picture's points to the result's
let marks = [];
let cursor; // the keyboard's point in the result

/**
 * The input lines up with the result if the steps only scaled, cut or padded it. After others,
 * such as a flip, lining it up would hide what they did, so it is only fitted to the result.
 */
function placeOf(before, after, transform = []) {
  const [a, b, c, d, e, f, g, h] = transform;
  if (a > 0 && Math.abs(a / e - 1) < 0.05 && [b, d, g, h].every((value) => value === 0)) {
    return { x: c + (1 - a) / 2, y: f + (1 - e) / 2, scaleX: a, scaleY: e }; // the header's are pixel centres
  }
  const scale = Math.min(after.width / before.width, after.height / before.height);
  return { x: (after.width - before.width * scale) / 2, y: (after.height - before.height * scale) / 2, scaleX: scale, scaleY: scale };
}

function layOut() {
  const { scale } = camera;
  for (const { picture: { node }, place } of layers) {
    const { x, y } = camera.toStage(place);
    node.style.transform = `matrix(${place.scaleX * scale},0,0,${place.scaleY * scale},${x},${y})`;
    node.classList.toggle("pixels", place.scaleX * scale >= 2);
  }
  const corner = camera.toPicture({ x: 0, y: 0 });
  byId("marks").setAttribute("viewBox",
    [corner.x - 0.5, corner.y - 0.5, stage.clientWidth / scale, stage.clientHeight / scale].join(" "));
  const origin = camera.toStage({ x: 0, y: 0 });
  const { width = 0, height = 0 } = layers.at(-1)?.picture ?? {};
  const clipPath = `xywh(${origin.x}px ${origin.y}px ${width * scale}px ${height * scale}px)`;
  byId("backdrop").style.clipPath = clipPath;
  byId("grid").hidden = scale < GRID_SCALE;
  Object.assign(byId("grid").style,
    { clipPath, backgroundSize: `${scale}px ${scale}px`, backgroundPosition: `${origin.x}px ${origin.y}px` });
  byId("zoom").textContent = layers.length > 0 ? `${number(Math.round(scale * 100))}%` : "";
  endProbe();
}

function pixelRow({ name, picture, place }, point) {
  const [x, y] = [Math.floor((point.x - place.x) / place.scaleX), Math.floor((point.y - place.y) / place.scaleY)];
  if (x < 0 || y < 0 || x >= picture.width || y >= picture.height) return [];
  const [red, green, blue, alpha] = colorAt(picture, x, y);
  const hex = [red, green, blue].map((value) => value.toString(16).padStart(2, "0")).join("");
  const shown = `${red} ${green} ${blue}${alpha < 255 ? ` / ${alpha}` : ""} #${hex}`;
  const value = picture.samplesAt ? reading(picture.samplesAt(x, y)) : shown;
  return { name: `${name} ${x}, ${y}`, value, color: `rgb(${red} ${green} ${blue} / ${alpha / 255})` };
}

const markPart = ({ name: title, item }) =>
  ({ title, rows: Object.entries(item).map(([name, value]) => ({ name, value: reading(value) })) });

const ringRadius = () => Math.max(layers.at(-1).picture.width, layers.at(-1).picture.height) / 160;

function probe(point, isSpoken) {
  const rows = layers.flatMap((layer) => pixelRow(layer, point));
  if (rows.length === 0) return endProbe();
  const parts = [{ title: "Pixel", rows }];
  const mark = nearestMark(marks, { x: point.x - 0.5, y: point.y - 0.5 }, Math.max(REACH_PIXELS / camera.scale, 1));
  if (mark) parts.push(markPart(mark));
  replace(byId("picked"), mark && drawMarks([mark], ringRadius()));

  const pixel = camera.toStage({ x: Math.floor(point.x) + 0.5, y: Math.floor(point.y) + 0.5 });
  const side = `${Math.max(camera.scale, 7)}px`;
  Object.assign(byId("pixel").style, { left: `${pixel.x}px`, top: `${pixel.y}px`, width: side, height: side });
  byId("pixel").hidden = !isSpoken && camera.scale < 4;
  const { left, top } = stage.getBoundingClientRect();
  const at = camera.toStage(point);
  showTip({ x: left + at.x, y: top + at.y }, parts, isSpoken);
}

function endProbe() {
  byId("pixel").hidden = true;
  replace(byId("picked"));
  hideTip();
}

function moveCursor([dx, dy], pixels) {
  const { width, height } = layers.at(-1).picture;
  const from = cursor ?? camera.centre;
  const along = (start, by, size) => Math.min(Math.max(Math.floor(start) + by * pixels, 0), size - 1) + 0.5;
  cursor = { x: along(from.x, dx, width), y: along(from.y, dy, height) };
  camera.lookAt(cursor);
  probe(cursor, true);
}

function onKey(event) {
  const zoom = ZOOMS[event.key === "=" ? "+" : event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || layers.length === 0 || !(zoom || ARROWS[event.key])) return;
  event.preventDefault();
  if (!zoom) return moveCursor(ARROWS[event.key], event.shiftKey ? 10 : 1);
  zoom();
  if (cursor) moveCursor([0, 0], 0);
}

function onPointer(event) {
  cursor = undefined;
  if (!camera.isDragging) probe(camera.toPicture(camera.stagePoint(event)), false);
}

function setSplit(percent) {
  byId("split").value = percent;
  byId("split").ariaValueText = `${Math.round(percent)}% before`;
  byId("compare").style.setProperty("--split", `${percent}%`);
}

/**
 * @param {object} shown
 * @param {Picture} [shown.before]
 * @param {Picture} [shown.after]
 * @param {number[]} [shown.transform] as in Kiln-Transform
 * @param {import("./marks.js").Mark[]} shown.marks
 */
export function showPictures({ before, after, transform, marks: newMarks }) {
  layers = [
    before && { name: "Before", picture: before, place: after ? placeOf(before, after, transform) : SAME_PLACE },
    after && { name: "After", picture: after, place: SAME_PLACE },
  ].filter(Boolean);
  // Marks belong to the result, so the slider moves aside when they come, and back when they go.
  if (newMarks.length > 0 !== marks.length > 0) setSplit(newMarks.length > 0 ? 0 : 50);
  marks = newMarks;
  replace(byId("before"), before?.node);
  replace(byId("after"), after?.node);
  replace(byId("found"), after && drawMarks(marks, ringRadius()));
  byId("compare").dataset.shows = layers.map(({ name }) => name.toLowerCase()).join(" ");
  if (layers.length > 0) camera.frame(layers.at(-1).picture);
  else layOut();
}

stage.onkeydown = onKey;
stage.onpointermove = stage.onpointerdown = onPointer;
stage.onpointerleave = ({ pointerType }) => void (pointerType === "touch" || endProbe());
stage.onblur = endProbe;
byId("split").oninput = ({ target }) => setSplit(target.valueAsNumber);
for (const button of document.querySelectorAll("[data-zoom]")) button.onclick = ZOOMS[button.dataset.zoom];
setSplit(50);
