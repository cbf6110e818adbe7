// The little Markdown that the API's descriptions use: paragraphs, lists, tables, code and links.
import { html } from "./dom.js";

/** Only a link to another site is kept: the manual's pages are not served. */
function drawToken(token) {
  if (/^`.+`$/s.test(token)) return html("code", {}, token.slice(1, -1));
  const [, text, href] = /^\[([^\]]+)\]\(([^)]+)\)$/.exec(token) ?? [];
  if (!text) return token;
  return href.startsWith("https://") ? html("a", { href, rel: "noreferrer" }, inline(text)) : inline(text);
}

/** @type {(text?: string) => import("./dom.js").Child[]} */
export const inline = (text = "") => text.split(/(`[^`]+`|\[[^\]]+\]\([^)]+\))/).map(drawToken);

function drawTable([head, , ...body]) {
  const row = (line, tag) => html("tr", {}, line.split("|").slice(1, -1).map((cell) => html(tag, {}, inline(cell.trim()))));
  return html("div", { class: "scroll" },
    html("table", {}, html("thead", {}, row(head, "th")), html("tbody", {}, body.map((line) => row(line, "td")))));
}

function drawBlock(block) {
  if (block.startsWith("|")) return drawTable(block.split("\n"));
  if (block.startsWith("```")) return html("pre", {}, block.split("\n").slice(1, -1).join("\n"));
  if (block.startsWith("- ")) return html("ul", {}, block.slice(2).split("\n- ").map((item) => html("li", {}, inline(item))));
  return html("p", {}, inline(block));
}

/** @type {(text?: string) => HTMLElement | undefined} */
export const markdown = (text) => text && html("div", { class: "prose" }, text.trim().split(/\n{2,}/).map(drawBlock));
