// Small pieces that several views share.
import { html } from "./dom.js";
import { moment } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = text) => html("span", { class: `badge dot ${tone}` }, text);

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
export const empty = (title, ...advice) =>
  html("div", { class: "empty", "data-key": "empty" }, html("strong", {}, title), html("p", {}, advice));

/** @type {(at: string | null, otherwise?: string) => Child} */
export const time = (at, otherwise = "–") => (at ? html("time", { datetime: at, title: at }, moment(at)) : otherwise);

/** @type {(values: Record<string, Child>, kind?: string) => HTMLElement} */
export const facts = (values, kind = "") =>
  html("dl", { class: `facts ${kind}` },
    Object.entries(values).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));

/**
 * A row's button. Its accessible name adds what it acts on. Without `click` it is disabled.
 * @type {(label: string, subject: string, click?: (() => unknown) | false) => HTMLElement}
 */
export const action = (label, subject, click) =>
  html("button", {
    type: "button", class: "small", "aria-label": `${label} ${subject}`, "aria-disabled": !click, "data-key": label, click,
  }, label);

/**
 * On a narrow screen, each row becomes a block of labelled cells.
 * @template Row
 * @param {Record<string, (row: Row) => Child>} columns by heading; the first names the row
 * @param {Row[]} rows
 * @param {{key?: (row: Row) => string, numeric?: string[], wide?: string[]}} [layout] lists of headings
 */
export function table(columns, rows, { key = (row) => row.id, numeric = [], wide = [] } = {}) {
  const kind = (label) => (numeric.includes(label) ? "numeric" : wide.includes(label) && "wide");
  const line = (row) =>
    html("tr", { "data-key": key(row) }, Object.entries(columns).map(([label, cell], index) =>
      html(index ? "td" : "th", { scope: !index && "row", "data-label": label, class: kind(label) }, cell(row))));
  return html("div", { class: "scroll", "data-key": "table" },
    html("table", { class: "rows" },
      html("thead", {}, html("tr", {}, Object.keys(columns).map((label) => html("th", { scope: "col", class: kind(label) }, label)))),
      html("tbody", {}, rows.map(line))));
}

/**
 * Downloads it as bytes, so that it is never shown as a page.
 * @param {Blob} blob
 * @param {string} name
 */
export function save(blob, name) {
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/**
 * Makes a button copy the text of a node.
 * @param {HTMLElement} button
 * @param {HTMLElement} source
 */
export function copyOnClick(button, source) {
  const label = button.textContent;
  button.onclick = () => {
    getSelection().selectAllChildren(source);
    // Unlike navigator.clipboard, this also works on plain HTTP.
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (button.textContent = label), 2000);
  };
}
