// The view "Try it": the inputs and the pipeline's editor. Each change runs the job again.
import { getJson } from "./api.js";
import { byId, html, say } from "./dom.js";
import { makeFields, makePart, makeStep, save } from "./forms.js";
import { runJob } from "./outcome.js";
import { makeSample } from "./sample.js";

const TYPING_PAUSE_MS = 300;
const PRESETS = {
  Corners: [{ op: "resize", width: 800 }, { op: "corners", min_distance: 20 }],
  Thumbnail: [{ op: "resize", width: 320, height: 320, fit: "cover" }, { op: "sharpen" }],
  Edges: [{ op: "canny" }],
  Segments: [{ op: "segments", threshold: 40, min_length: 40 }],
  Track: [{ op: "track", min_distance: 20 }],
  Histogram: [{ op: "histogram", bins: 64 }],
  Watermark: [{ op: "overlay", gravity: "southeast", opacity: 0.7 }],
};
const STARTING_VALUES = { resize: { width: 640 }, rotate: { angle: 15 }, warp: { matrix: "1,0.2,0,0,1,0" } };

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
  const sent = [...partsOf(someSteps).keys()].filter((name) => files[name]).map((name) => [name, files[name]]);
  return { steps: structuredClone(someSteps), options: { ...someOptions }, files: Object.fromEntries(sent) };
}

function markFault(error) {
  for (const input of byId("job").querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  if (!error?.param) return;
  const step = /^Step (\d+)/.exec(error.message);
  const scope = step ? byId("steps").children[step[1] - 1] : byId("options");
  scope?.querySelector(`[name="${CSS.escape(error.param)}"]`)?.setAttribute("aria-invalid", "true");
}

async function run() {
  clearTimeout(timer);
  if (!ops || !files.image) return;
  running?.abort();
  const { signal } = (running = new AbortController());
  const job = jobOf(steps.length > 0 ? steps : [{ op: "convert" }], options);
  job.imageJob = jobOf(steps.filter((step) => !isAnalysis(step)), { ...options, format: "png", draw: undefined });
  const error = await runJob(job, signal);
  if (!signal.aborted) markFault(error);
}

function showParts() {
  const choose = (name) => (file) => {
    files[name] = file;
    showParts();
    byId("parts").querySelector(`[name="${name}"]`).focus();
    run();
  };
  const parts = [...partsOf(steps).values()].filter(({ name }) => name !== "image");
  byId("parts").replaceChildren(...parts.map((part) => makePart(part, files[part.name], choose(part.name))));
}

function moveStep(index, by) {
  if (!steps[index + by]) return;
  setSteps(steps.with(index, steps[index + by]).with(index + by, steps[index]));
  byId("steps").children[index + by].querySelectorAll("button")[by < 0 ? 0 : 1].focus();
}

function removeStep(index) {
  setSteps(steps.toSpliced(index, 1));
  byId("op").focus();
}

function setSteps(newSteps) {
  steps = newSteps;
  const item = (step, index) =>
    makeStep(ops.get(step.op), step, { move: (by) => moveStep(index, by), remove: () => removeStep(index) });
  byId("steps").replaceChildren(...steps.map(item));
  showParts();
  run();
}

/** An image step goes before the analyses, as it must. */
function addStep() {
  const op = byId("op").value;
  if (!op) return;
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
  byId("save-input").href = "#try";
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
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") setImage(event.dataTransfer.files[0]);
}

for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
addEventListener("paste", (event) => byId("try").hidden || setImage(event.clipboardData.files[0]));
byId("file").addEventListener("change", ({ target }) => {
  setImage(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
byId("sample").addEventListener("click", () => useSample(1 + Math.floor(Math.random() * 1e9)));
byId("save-input").addEventListener("click", (event) => save(event, files.image));
byId("add").addEventListener("click", addStep);
byId("copy").addEventListener("click", copyCurl);
byId("job").addEventListener("submit", (event) => {
  event.preventDefault();
  showTry();
});
byId("job").addEventListener("input", ({ target }) => {
  if (!target.closest(".fields")) return;
  clearTimeout(timer);
  timer = setTimeout(run, TYPING_PAUSE_MS);
});
