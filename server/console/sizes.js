// The same job in each format of the web, side by side. Each is a request of its own, so its size is exact.
import { byId, html, replace } from "./dom.js";
import { bytes, number } from "./format.js";
import { send } from "./job.js";
import { loadPicture } from "./picture.js";

const WEB_FORMATS = ["jpeg", "webp", "avif", "jxl", "png", "gif"];

let formats;
let onChoose;
let latest = {}; // {job, mediaType}
let measured; // the job that the tiles are of
let running;

/** Two jobs that differ only in their format have the same tiles. */
function isSame(a, b) {
  const text = ({ steps, options }) => JSON.stringify([steps, { ...options, format: undefined }]);
  return a && b && text(a) === text(b) && a.files.length === b.files.length &&
    a.files.every(([, file], index) => file === b.files[index][1]);
}

const makeTile = ({ name, media_type }) =>
  html("button", { type: "button", class: "tile", "data-format": name, "data-type": media_type, click: () => onChoose(name) },
    html("span", { class: "detail note" }), html("b", {}, name), html("span", { class: "size" }, "…"),
    html("span", { class: "meter" }, html("span")), html("span", { class: "share note" }));

async function fillTile(tile, job, signal) {
  const find = (selector) => tile.querySelector(selector);
  const inputBytes = job.files[0][1].size;
  try {
    const blob = await (await send({ ...job, options: { ...job.options, format: tile.dataset.format } }, { signal })).blob();
    tile.dataset.bytes = blob.size;
    tile.title = `${number(blob.size)} bytes`;
    find(".size").textContent = bytes(blob.size);
    find(".share").textContent = `${number(Math.ceil((100 * blob.size) / inputBytes))}% of the input`;
    replace(find(".detail"), await loadPicture(blob, "").then(({ node }) => node, () => "No preview"));
  } catch (error) {
    find(".size").textContent = "–";
    find(".share").textContent = error.message;
    const mayPassLater = !error.status || error.status >= 429;
    if (mayPassLater && !signal.aborted) measured = undefined;
  }
}

function drawMeters(tiles) {
  const sizes = tiles.map(({ dataset }) => Number(dataset.bytes));
  const known = sizes.filter(Boolean);
  tiles.forEach((tile, index) => {
    tile.querySelector(".meter span").style.width = `${(100 * (sizes[index] || 0)) / Math.max(...known)}%`;
    tile.classList.toggle("smallest", sizes[index] === Math.min(...known));
  });
}

/** One at a time, to go easy on the tenant's rate. */
async function measure(job) {
  running?.abort();
  const { signal } = (running = new AbortController());
  const tiles = job ? formats.map(makeTile) : [];
  measured = job;
  replace(byId("tiles"), tiles);
  for (const tile of tiles) {
    await fillTile(tile, job, signal);
    if (signal.aborted) return;
    drawMeters(tiles);
  }
}

/**
 * @param {import("./job.js").Job} [job] if it gave an image
 * @param {string} [mediaType] of that image
 */
export function compareFormats(job, mediaType) {
  latest = { job, mediaType };
  byId("formats").hidden = !job;
  const wanted = byId("formats").open ? job : undefined;
  if (!isSame(wanted, measured)) measure(wanted);
  for (const tile of byId("tiles").children) tile.ariaPressed = String(tile.dataset.type === mediaType);
}

/**
 * @param {{name: string, media_type: string, writable: boolean}[]} all from /v1/ops
 * @param {(format: string) => void} listener called when a tile is chosen
 */
export function startFormats(all, listener) {
  formats = WEB_FORMATS.flatMap((wanted) => all.filter(({ name, writable }) => name === wanted && writable));
  onChoose = listener;
  byId("formats").ontoggle = () => compareFormats(latest.job, latest.mediaType);
}
