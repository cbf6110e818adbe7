// Forms made from the descriptions in /v1/ops. The server alone judges the values.
import { html } from "./dom.js";

const JSON_NUMBER = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i;

function control(param, value) {
  if (param.type === "boolean") {
    return html("input", { type: "checkbox", checked: value ?? param.default ?? false });
  }
  if (param.type === "choice") {
    const choices = param.default === undefined ? ["", ...param.choices] : param.choices;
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
  const value = param.type === "boolean" ? input.checked : typed;
  return value === "" || value === param.default ? undefined : value;
}

/** A labelled control for each parameter. Each keeps its member of `values` current. */
export function makeFields(params, values) {
  return params.map((param) => {
    const input = control(param, values[param.name]);
    input.name = param.name;
    for (const type of ["input", "change"]) {
      input.addEventListener(type, () => (values[param.name] = read(param, input)));
    }
    const range = param.min === undefined ? "" : ` (${param.min} to ${param.max})`;
    const attributes = { title: param.description + range, class: param.type === "numbers" && "wide" };
    return html("label", attributes, html("span", {}, param.name), input);
  });
}

/** `move` gets -1 or 1, and `remove` nothing. */
export function makeStep(op, step, { move, remove }) {
  const button = (text, action, click) =>
    html("button", { type: "button", class: "small", "aria-label": `${action} ${op.name}`, title: action, click }, text);
  return html("li", { class: "step stack", "data-op": op.name },
    html("div", { class: "row" },
      html("h3", { class: "grow" }, op.name),
      button("↑", "Move up", () => move(-1)),
      button("↓", "Move down", () => move(1)),
      button("×", "Remove", remove)),
    html("p", { class: "note" }, op.summary),
    op.params.length > 0 && html("div", { class: "fields" }, makeFields(op.params, step)));
}

/** `choose` gets a file, or undefined to leave the part out. */
export function makePart({ name, required }, file, choose) {
  const input = html("input", { type: "file", class: "unseen", name, change: () => choose(input.files[0]) });
  const hint = required ? "choose a file" : "optional";
  return html("div", { class: "row" },
    html("label", { class: "drop part grow" }, input, html("span", {}, `${name}: ${file?.name ?? hint}`)),
    file && html("a", { href: "#try", click: (event) => save(event, file) }, "Save"),
    file && html("button", { type: "button", class: "small", "aria-label": `Remove ${name}`, click: () => choose() }, "×"));
}

/** Handles a link's click by downloading the file. As a download it is never shown as a page. */
export function save(event, file) {
  event.preventDefault();
  const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
  html("a", { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
