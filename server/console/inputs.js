// A job's files: chosen, dropped, pasted, or from the sample.
import { byId, html, update } from "./dom.js";
import { count } from "./format.js";
import { makeSample } from "./sample.js";

/** @typedef {{name: string, required: boolean, most: number}} Part */

const chosen = new Map(); // File[] by part; empty if the user has left the part out
const samples = new Map(); // Promise<File[]> by part
let seed = 2024;
let onChange;

/** The sample's other parts go only with its own image, but its mark suits any. */
function filesOf(part) {
  if (chosen.has(part)) return chosen.get(part);
  if (chosen.has("image") && part !== "overlay") return [];
  if (!samples.has(part)) samples.set(part, makeSample(seed, part));
  return samples.get(part);
}

/** Frames are in the order of their names, since a file dialog keeps no order. */
function choose(part, files) {
  chosen.set(part, [...files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })));
  onChange();
}

/** Files from two folders may share a name, which the curl line could not tell apart. */
function withOwnName(earlier, part, file) {
  const isTaken = earlier.some(([, { name, size, lastModified }]) =>
    name === file.name && (size !== file.size || lastModified !== file.lastModified));
  return isTaken ? new File([file], `${part}-${file.name}`, { lastModified: file.lastModified }) : file;
}

/**
 * @param {Part[]} parts
 * @returns {Promise<[string, File][]>} the image and those parts
 */
export async function gatherFiles(parts) {
  const gathered = [];
  for (const { name, most } of [{ name: "image", most: 1 }, ...parts]) {
    for (const file of (await filesOf(name)).slice(0, most)) gathered.push([name, withOwnName(gathered, name, file)]);
  }
  return gathered;
}

function drawPart({ name, required, most }, files) {
  const hint = [required ? "needed" : "optional", most > 1 && `up to ${most} files`].filter(Boolean).join(", ");
  const held = files.length > 1 ? `${count(files.length, "file")}, from ${files[0].name}` : files[0]?.name;
  const leaveOut = ({ target }) => {
    target.parentElement.querySelector("input").focus();
    choose(name, []);
  };
  return html("div", { class: "row", "data-key": name },
    html("label", { class: "drop part grow", "data-part": name },
      html("input", { type: "file", class: "unseen", name, multiple: most > 1 }),
      html("span", {}, html("b", {}, name), ` ${held ?? `(${hint})`}`)),
    held && html("button", { type: "button", class: "small icon", "aria-label": `Leave out ${name}`, click: leaveOut }, "×"));
}

/**
 * @param {Part[]} parts
 * @param {[string, File][]} files as gathered
 */
export function drawInputs(parts, files) {
  const ofPart = (name) => files.filter(([part]) => part === name).map(([, file]) => file);
  byId("file-name").textContent = ofPart("image")[0].name;
  update(byId("parts"), parts.map((part) => drawPart(part, ofPart(part.name))));
}

function onDrag(event) {
  if (byId("try").hidden || !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  const box = event.target.closest?.(".drop") ?? byId("file").parentElement;
  box.classList.toggle("target", event.type === "dragover");
  const { files } = event.dataTransfer;
  if (event.type === "drop" && files.length > 0) choose(box.dataset.part, files);
}

function useNewSample() {
  seed = 1 + Math.floor(Math.random() * 1e9);
  samples.clear();
  chosen.clear();
  onChange();
}

/** @param {() => void} listener called when a file changes */
export function startInputs(listener) {
  onChange = listener;
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
  addEventListener("paste", ({ clipboardData: { files } }) => {
    if (!byId("try").hidden && files.length > 0) choose("image", files);
  });
  byId("inputs").onchange = ({ target }) => {
    if (target.files.length > 0) choose(target.name, target.files);
    target.value = ""; // so that the same file can be chosen again
  };
  byId("sample").onclick = useNewSample;
}
