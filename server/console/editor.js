// The pipeline's editor, made from /v1/ops.
import { linkTo } from "./address.js";
import { byId, html, replace } from "./dom.js";
import { EXAMPLES, STARTING_VALUES } from "./examples.js";
import { makeFields } from "./forms.js";
import { pipeline } from "./pipeline.js";

const MAIN_OPTIONS = ["format", "quality", "effort"];

let catalogue;
let onChange;

const opOf = (step) => catalogue.ops.find(({ name }) => name === step.op);

/**
 * @param {import("./job.js").Step[]} steps
 * @returns {import("./job.js").Step[]} all but the analyses at their end
 */
export const imageSteps = (steps) => steps.slice(0, steps.findLastIndex((step) => opOf(step).kind !== "analysis") + 1);

/**
 * The parts that the steps take besides the image. Where they differ, the strictest rules.
 * @param {import("./job.js").Step[]} steps
 * @returns {import("./inputs.js").Part[]}
 */
export function partsOf(steps) {
  const all = steps.flatMap((step) => opOf(step).parts).filter(({ name }) => name !== "image");
  return [...Map.groupBy(all, ({ name }) => name)].map(([name, uses]) => ({
    name,
    required: uses.some((use) => use.required),
    most: Math.min(...uses.map((use) => use.max_count ?? 1)),
  }));
}

function setSteps(steps) {
  pipeline.steps = steps;
  drawSteps();
  onChange();
}

function moveStep(index, by) {
  const { steps } = pipeline;
  setSteps(steps.with(index, steps[index + by]).with(index + by, steps[index]));
  byId("steps").children[index + by].querySelectorAll("button")[by < 0 ? 0 : 1].focus();
}

function removeStep(index) {
  setSteps(pipeline.steps.toSpliced(index, 1));
  byId("op").focus();
}

/** An image step goes before the analyses, where it nearly always belongs. */
function addStep() {
  const op = byId("op").value;
  const step = { op, ...STARTING_VALUES[op] };
  const index = (opOf(step).kind === "analysis" ? pipeline.steps : imageSteps(pipeline.steps)).length;
  setSteps(pipeline.steps.toSpliced(index, 0, step));
  byId("steps").children[index].querySelector("input, select")?.focus();
}

function drawStep(step, index, steps) {
  const op = opOf(step);
  const button = (text, title, click) =>
    html("button", {
      type: "button", class: "small icon", title, "aria-label": `${title} ${op.name}`, "aria-disabled": !click, click,
    }, text);
  return html("li", { class: "step stack", "data-op": op.name },
    html("div", { class: "row" },
      html("h3", { class: "grow" }, html("a", { href: linkTo("reference", { route: op.name }), title: "Its reference" }, op.name)),
      button("↑", "Move up", index > 0 && (() => moveStep(index, -1))),
      button("↓", "Move down", index + 1 < steps.length && (() => moveStep(index, 1))),
      button("×", "Remove", () => removeStep(index))),
    html("p", { class: "note" }, op.summary),
    op.params.length > 0 && html("div", { class: "fields" }, makeFields(op.params, step)));
}

const drawSteps = () => replace(byId("steps"), pipeline.steps.map(drawStep));

/** After the pipeline has been changed from outside. */
export function drawEditor() {
  const fields = (isMain) =>
    makeFields(catalogue.options.filter(({ name }) => MAIN_OPTIONS.includes(name) === isMain), pipeline.options);
  drawSteps();
  replace(byId("main-options"), fields(true));
  replace(byId("options"), fields(false));
  if (Object.keys(pipeline.options).some((name) => !MAIN_OPTIONS.includes(name))) byId("options").parentElement.open = true;
}

/**
 * Outlines the field that a job's error names.
 * @param {import("./api.js").CallError} [error]
 */
export function markFault(error) {
  for (const input of byId("job").querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  if (!error?.param) return;
  const step = /^Step (\d+)/.exec(error.message);
  const find = (scope) => scope?.querySelector(`[name="${CSS.escape(error.param)}"]`);
  const input = find(step ? byId("steps").children[step[1] - 1] : byId("output")) ?? find(byId("parts"));
  if (!input) return;
  input.ariaInvalid = "true";
  input.closest("details")?.setAttribute("open", "");
}

/**
 * @param {object} opsReply of /v1/ops
 * @param {() => void} listener called when steps are added, moved or removed
 */
export function startEditor(opsReply, listener) {
  [catalogue, onChange] = [opsReply, listener];
  const names = (kind) => catalogue.ops.filter((op) => op.kind === kind).map(({ name }) => name).sort();
  const group = (label, kind) => html("optgroup", { label }, names(kind).map((name) => html("option", {}, name)));
  replace(byId("op"), group("Image operations", "image"), group("Analyses", "analysis"));
  byId("op").value = "blur";
  replace(byId("examples"), Object.entries(EXAMPLES).map(([name, steps]) =>
    html("button", { type: "button", class: "small chip", click: () => setSteps(structuredClone(steps)) }, name)));
  byId("add").onclick = addStep;
  byId("pipeline").hidden = byId("output").hidden = false;
}
