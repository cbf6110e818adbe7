// Form fields made from descriptions like those in /v1/ops. The server alone judges the values.
import { html } from "./dom.js";

/**
 * @typedef {object} Param
 * @property {string} name
 * @property {"integer" | "number" | "boolean" | "choice" | "color" | "numbers" | "string"} type
 * @property {string} description
 * @property {boolean} [required]
 * @property {unknown} [default]
 * @property {string[]} [choices]
 * @property {number} [min]
 * @property {number} [max]
 * @property {number} [max_count] of a list's numbers, or of a text's bytes
 * @property {string} [placeholder]
 */

const JSON_NUMBER = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i;
const NO_LIMIT = 2 ** 31 - 1; // the image or the server's limits bound it instead
const FLAG_WORDS = new Map([
  ...["true", "1", "yes", "on"].map((word) => [word, true]),
  ...["false", "0", "no", "off"].map((word) => [word, false]),
]);

// A flag without a default has a third state, which leaves the choice to the server.
const isCheckbox = (param) => param.type === "boolean" && param.default !== undefined;

const textOf = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value ?? ""));

/** Text that is not of the parameter's type stays text, for the server to refuse. */
function typed(param, text) {
  if (param.type === "boolean") return FLAG_WORDS.get(text.toLowerCase()) ?? text;
  const isNumber = ["integer", "number"].includes(param.type) && JSON_NUMBER.test(text);
  return isNumber && Number.isFinite(Number(text)) ? Number(text) : text;
}

function control(param, value) {
  const text = textOf(value ?? (param.type === "choice" || isCheckbox(param) ? param.default : undefined));
  if (isCheckbox(param)) return html("input", { type: "checkbox", checked: typed(param, text) === true });
  if (param.type === "choice" || param.type === "boolean") {
    // A link may bring a value that is none of the choices. It is shown, since it is sent.
    const choices = new Set([...(param.default === undefined ? [""] : []), ...(param.choices ?? ["true", "false"]), text]);
    return html("select", {}, [...choices].map((choice) =>
      html("option", { value: choice, selected: choice === text }, choice || "auto")));
  }
  const placeholder = param.placeholder ?? param.default ?? (param.required ? "required" : "auto");
  return html("input", {
    value: text, placeholder, required: param.required, autocomplete: "off", autocapitalize: "off", spellcheck: "false",
  });
}

/** Undefined if the default applies. */
function read(param, input) {
  const value = isCheckbox(param) ? input.checked : typed(param, input.value.trim());
  return value === "" || value === param.default ? undefined : value;
}

function describe({ description, min, max }) {
  if (min === undefined) return description;
  return `${description} (${max === NO_LIMIT ? `from ${min}` : `${min} to ${max}`})`;
}

function widthOf({ name, type, choices, max_count: most }) {
  if (most > (type === "numbers" ? 2 : 64)) return "wide";
  return (name.length > 13 || choices?.some((choice) => choice.length > 9)) && "double";
}

/**
 * A labelled control for each parameter. Each keeps its member of `values` current.
 * @param {Param[]} params
 * @param {Record<string, unknown>} values
 * @returns {HTMLElement[]} for a node of the class `fields`
 */
export function makeFields(params, values) {
  // It outlasts the focus, or buttons below would move in the middle of a click.
  const help = html("p", { class: "note wide", "aria-hidden": "true" });
  const fields = params.map((param) => {
    const input = control(param, values[param.name]);
    input.name = param.name;
    input.title = describe(param);
    input.oninput = input.onchange = () => void (values[param.name] = read(param, input));
    input.onfocus = () => void (help.textContent = `${param.name}: ${input.title}`);
    return html("label", { class: widthOf(param) }, html("span", {}, param.name), input);
  });
  return [...fields, help];
}
