// The one tooltip, for the values of pixels, marks and plots.
import { byId, html, replace } from "./dom.js";

/** @typedef {{name: string, value: string, tone?: string, color?: string}} TipRow */
/** @typedef {{title: string, rows: TipRow[]}} TipPart */

const GAP = 16;

const drawRow = ({ name, value, tone, color }) => [
  html("dt", { class: tone && `dot ${tone}` }, color && html("i", { class: "swatch", style: { background: color } }), name),
  html("dd", {}, value),
];

/**
 * @param {{x: number, y: number}} at in the window
 * @param {TipPart[]} parts
 * @param {boolean} isSpoken by a screen reader; a moving pointer would make it chatter
 */
export function showTip({ x, y }, parts, isSpoken) {
  const tip = byId("tip");
  replace(tip, parts.map(({ title, rows }) => [html("strong", {}, title), html("dl", {}, rows.map(drawRow))]));
  tip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const place = (at, size, room) => Math.max(at + GAP + size > room ? at - GAP - size : at + GAP, 4);
  tip.style.translate = `${place(x, tip.offsetWidth, clientWidth)}px ${place(y, tip.offsetHeight, clientHeight)}px`;
  if (isSpoken) byId("spoken").textContent = tip.innerText;
}

export function hideTip() {
  byId("tip").hidden = true;
}

addEventListener("scroll", hideTip);
addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
