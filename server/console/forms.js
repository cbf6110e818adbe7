// Forms made from the descriptions in /v1/ops. The server alone judges the values.
import { html } from "./dom.js";

const JSON_NUMBER = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i;
const NO_LIMIT = 2 ** 31 - 1; // the image or the server's limits bound it instead

// A flag without a default has a third state, which leaves the choice to the server.
const isCheckbox = (param) => param.type === "boolean" && param.default !== undefined;

function control(param, value) {
  if (isCheckbox(param)) return html("input", { type: "checkbox", checked: value ?? param.default });
  if (param.type === "choice" || param.type === "boolean") {
    const named = param.choices ?? ["true", "false"];
    const choices = param.default === undefined ? ["", ...named] : named;
    const option = (choice) =>
      html("option", { value: choice, selected: choice === (value ?? param.default) }, choice || "auto");
    return html("select", {}, choices.map(option));
  }
  const placeholder = param.default ?? (param.required ? "required" : "auto");
  return html("input", { value, placeholder, required: param.required, autocomplete: "off", spellcheck: "false" });
}

/** Undefined if the default applies. */
function read(param, input) {
  const text = input.value.trim();
  const isNumber = ["integer", "number"].includes(param.type) && JSON_NUMBER.test(text);
  const typed = isNumber && Number.isFinite(Number(text)) ? Number(text) : text;
  const value = isCheckbox(param) ? input.checked : typed;
  return value === "" || value === param.default ? undefined : value;
}

function describe({ description, min, max }) {
  if (min === undefined) return description;
  return `${description} (${max === NO_LIMIT ? `from ${min}` : `${min} to ${max}`})`;
}

/** A labelled control for each parameter. Each keeps its member of `values` current. */
export function makeFields(params, values) {
  // It outlasts the focus, or buttons below would move in the middle of a click.
  const help = html("p", { class: "note wide", "aria-hidden": "true" });
  const fields = params.map((param) => {
    const input = control(param, values[param.name]);
    input.name = param.name;
    for (const type of ["input", "change"]) {
      input.addEventListener(type, () => (values[param.name] = read(param, input)));
    }
    input.title = describe(param);
    input.addEventListener("focus", () => (help.textContent = `${param.name}: ${input.title}`));
    const isLong = param.choices?.some((choice) => choice.length > 8);
    const width = param.type === "numbers" ? "wide" : isLong && "double";
    return html("label", { class: width }, html("span", {}, param.name), input);
  });
  return [...fields, help];
}

/** The button of an action that is left out is disabled. */
export function makeStep(op, step, { moveUp, moveDown, remove }) {
  const button = (text, action, click) =>
    html("button", {
      type: "button", class: "small", title: action, "aria-label": `${action} ${op.name}`, "aria-disabled": !click, click,
    }, text);
  return html("li", { class: "step stack", "data-op": op.name },
    html("div", { class: "row" },
      html("h3", { class: "grow" }, op.name),
      button("↑", "Move up", moveUp),
      button("↓", "Move down", moveDown),
      button("×", "Remove", remove)),
    html("p", { class: "note" }, op.summary),
    op.params.length > 0 && html("div", { class: "fields" }, makeFields(op.params, step)));
}

/** `choose` gets a file, or undefined to leave the part out. */
export function makePart({ name, required }, file, choose) {
  const input = html("input", { type: "file", class: "unseen", name, change: () => choose(input.files[0]) });
  const hint = required ? "choose a file" : "optional";
  return html("div", { class: "row" },
    html("label", { class: "drop part grow", "data-part": name }, input, html("span", {}, `${name}: ${file?.name ?? hint}`)),
    file && html("button", { type: "button", class: "small", "aria-label": `Leave out ${file.name}`, click: () => choose() }, "×"));
}
