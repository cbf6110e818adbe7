// The view "Try it": the inputs and the pipeline's editor. Each change runs the job again.
import { getJson } from "./api.js";
import { byId, html, say } from "./dom.js";
import { makeFields, makePart, makeStep } from "./forms.js";
import { runJob, showInput } from "./outcome.js";
import { makeSample } from "./sample.js";

const TYPING_PAUSE_MS = 300;
const PRESETS = {
  Corners: [{ op: "resize", width: 800 }, { op: "corners", min_distance: 20 }],
  Thumbnail: [{ op: "resize", width: 320, height: 320, fit: "cover" }, { op: "sharpen" }],
  Edges: [{ op: "canny" }],
  Segments: [{ op: "segments", min_length: 40 }],
  Track: [{ op: "track", min_distance: 20 }],
  Histogram: [{ op: "histogram", bins: 64 }],
  Watermark: [{ op: "overlay", gravity: "southeast", opacity: 0.7 }],
};
const STARTING_VALUES = {
  resize: { width: 640 },
  crop: { width: 200, height: 200 },
  pad: { top: 20, right: 20, bottom: 20, left: 20 },
  rotate: { angle: 15 },
  warp: { matrix: "1,0.2,0,0,1,0" },
};

let ops; // by name, once /v1/ops has answered
let steps = structuredClone(PRESETS.Corners);
let files = {};
let sample = {};
let running;
let timer;
const options = {};

const isAnalysis = (step) => ops.get(step.op).kind === "analysis";

function partsOf(someSteps) {
  const parts = someSteps.flatMap((step) => ops.get(step.op).parts);
  return new Map(parts.map((part) => [part.name, part]));
}

function jobOf(someSteps, someOptions) {
  const sent = { image: files.image };
  for (const part of partsOf(someSteps).keys()) {
    const file = files[part];
    if (!file || part in sent) continue;
    // Files from two folders may share a name, which the curl line could not tell apart.
    const isTaken = Object.values(sent).some(({ name, size, lastModified }) =>
      name === file.name && (size !== file.size || lastModified !== file.lastModified));
    sent[part] = isTaken ? new File([file], `${part}-${file.name}`) : file;
  }
  return {
    steps: someSteps.length > 0 ? structuredClone(someSteps) : [{ op: "convert" }],
    options: { ...someOptions },
    files: sent,
  };
}

function markFault(error) {
  for (const input of byId("job").querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  if (!error?.param) return;
  const step = /^Step (\d+)/.exec(error.message);
  const find = (scope) => scope?.querySelector(`[name="${CSS.escape(error.param)}"]`);
  const input = find(step ? byId("steps").children[step[1] - 1] : byId("options")) ?? find(byId("parts"));
  if (!input) return;
  input.ariaInvalid = "true";
  input.closest("details")?.setAttribute("open", "");
}

async function run() {
  clearTimeout(timer);
  if (!files.image) return;
  showInput(files.image);
  if (!ops) return;
  running?.abort();
  const { signal } = (running = new AbortController());
  const job = jobOf(steps, options);
  job.ops = ops;
  const plainPng = { format: "png", draw: undefined, lossless: undefined, max_bytes: undefined };
  job.imageJob = jobOf(steps.filter((step) => !isAnalysis(step)), { ...options, ...plainPng });
  const error = await runJob(job, signal);
  if (!signal.aborted) markFault(error);
}

function setPart(name, file) {
  files[name] = file;
  showParts();
  byId("parts").querySelector(`[name="${name}"]`).focus();
  run();
}

function showParts() {
  const parts = [...partsOf(steps).values()].filter(({ name }) => name !== "image");
  const item = (part) => makePart(part, files[part.name], (file) => setPart(part.name, file));
  byId("parts").replaceChildren(...parts.map(item));
}

function moveStep(index, by) {
  setSteps(steps.with(index, steps[index + by]).with(index + by, steps[index]));
  byId("steps").children[index + by].querySelectorAll("button")[by < 0 ? 0 : 1].focus();
}

function removeStep(index) {
  setSteps(steps.toSpliced(index, 1));
  byId("op").focus();
}

function setSteps(newSteps) {
  steps = newSteps;
  const item = (step, index) => {
    // Analyses must stay last, so a step changes places only with its own kind.
    const mover = (by) =>
      steps[index + by] && isAnalysis(steps[index + by]) === isAnalysis(step) && (() => moveStep(index, by));
    return makeStep(ops.get(step.op), step, { moveUp: mover(-1), moveDown: mover(1), remove: () => removeStep(index) });
  };
  byId("steps").replaceChildren(...steps.map(item));
  showParts();
  run();
}

/** An image step goes before the analyses, as it must. */
function addStep() {
  const op = byId("op").value;
  const step = { op, ...STARTING_VALUES[op] };
  const index = isAnalysis(step) || !steps.some(isAnalysis) ? steps.length : steps.findIndex(isAnalysis);
  setSteps(steps.toSpliced(index, 0, step));
  byId("steps").children[index].querySelector("input, select")?.focus();
}

function setImage(image) {
  if (!image) return;
  files.image = image;
  if (image !== sample.image && files.next === sample.next) files.next = undefined;
  byId("file-name").textContent = image.name;
  if (ops) showParts();
  run();
}

async function useSample(seed) {
  const before = files.image;
  const made = await makeSample(seed);
  if (files.image !== before) return; // the user chose a file meanwhile
  sample = made;
  files = { ...sample };
  setImage(sample.image);
}

function buildEditor(catalogue) {
  ops = new Map(catalogue.ops.map((op) => [op.name, op]));
  const group = (label, kind) =>
    html("optgroup", { label }, catalogue.ops.filter((op) => op.kind === kind).map((op) => html("option", {}, op.name)));
  byId("op").append(group("Image operations", "image"), group("Analyses", "analysis"));
  byId("op").value = "blur";
  byId("options").append(...makeFields(catalogue.options, options));
  for (const [name, preset] of Object.entries(PRESETS)) {
    const click = () => setSteps(structuredClone(preset));
    byId("presets").append(html("button", { type: "button", class: "small", click }, name));
  }
  byId("pipeline").hidden = false;
  setSteps(steps);
}

export async function showTry() {
  if (!files.image) useSample(2024);
  if (ops) return run();
  try {
    const catalogue = await getJson("v1/ops");
    if (!ops) buildEditor(catalogue);
  } catch (error) {
    say(byId("job-error"), error.message);
  }
}

async function copyCurl() {
  getSelection().selectAllChildren(byId("curl"));
  try {
    await navigator.clipboard.writeText(byId("curl").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    byId("copy").textContent = "Press Ctrl+C"; // the clipboard needs HTTPS or localhost
  }
  setTimeout(() => (byId("copy").textContent = "Copy"), 2000);
}

function onDrag(event) {
  if (byId("try").hidden || !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  const target = event.target.closest?.(".part") ?? byId("file").parentElement;
  target.classList.toggle("target", event.type === "dragover");
  const [file] = event.dataTransfer.files;
  if (event.type !== "drop" || !file) return;
  if (target.dataset.part) setPart(target.dataset.part, file);
  else setImage(file);
}

for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
addEventListener("paste", (event) => byId("try").hidden || setImage(event.clipboardData.files[0]));
byId("file").addEventListener("change", ({ target }) => {
  setImage(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
byId("sample").addEventListener("click", () => useSample(1 + Math.floor(Math.random() * 1e9)));
byId("add").addEventListener("click", addStep);
byId("copy").addEventListener("click", copyCurl);
byId("job").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
byId("run").addEventListener("click", () => {
  // On a narrow screen the result is far above. Enter in a field clicks too, and must not scroll.
  if (!document.activeElement.closest(".fields")) byId("pair").scrollIntoView({ block: "nearest" });
});
byId("job").addEventListener("input", ({ target }) => {
  if (!target.closest(".fields")) return;
  clearTimeout(timer);
  timer = setTimeout(run, TYPING_PAUSE_MS);
});
