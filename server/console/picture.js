// Turns files into pictures that the page can show and probe.
import { html } from "./dom.js";
import { send } from "./job.js";

/**
 * @typedef {object} Picture
 * @property {HTMLImageElement | HTMLCanvasElement} node
 * @property {number} width
 * @property {number} height
 * @property {(x: number, y: number) => number[]} [samplesAt] an array's own values
 */

const probe = html("canvas", { width: 1, height: 1 }).getContext("2d", { willReadFrequently: true });

/**
 * Rejects if the browser cannot show the file.
 * @type {(blob: Blob, alt: string) => Promise<Picture>}
 */
export function loadPicture(blob, alt) {
  const node = html("img", { alt, src: URL.createObjectURL(blob), draggable: "false" });
  return new Promise((resolve, reject) => {
    node.onload = () => resolve({ node, width: node.naturalWidth, height: node.naturalHeight });
    node.onerror = () => reject(new Error("The browser cannot show this file."));
  }).finally(() => URL.revokeObjectURL(node.src));
}

async function loadConverted(blob, alt) {
  const reply = await send({ steps: [], options: { format: "png" }, files: [["image", blob]] });
  return loadPicture(await reply.blob(), alt);
}

/**
 * The server converts what the browser cannot show, such as TIFF.
 * @type {(blob: Blob, alt: string) => Promise<Picture>}
 */
export const anyPicture = (blob, alt) => loadPicture(blob, alt).catch(() => loadConverted(blob, alt));

/**
 * Whether the browser shows it as Kiln sees it. In other formats than JPEG, a browser may ignore
 * the orientation or play an animation.
 * @type {(file: Blob) => boolean}
 */
export const looksAlike = (file) => file.type === "image/jpeg";

/**
 * As Kiln sees it; failing that, as the browser does.
 * @type {(file: File, alt: string) => Promise<Picture>}
 */
export const inputPicture = (file, alt) =>
  looksAlike(file) ? anyPicture(file, alt) : loadConverted(file, alt).catch(() => loadPicture(file, alt));

/**
 * @type {(picture: Picture, x: number, y: number) => number[]} red, green, blue and alpha as shown,
 * in 8-bit sRGB
 */
export function colorAt({ node }, x, y) {
  probe.clearRect(0, 0, 1, 1);
  probe.drawImage(node, -x, -y);
  return [...probe.getImageData(0, 0, 1, 1).data];
}
