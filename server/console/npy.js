// Shows an npy reply, and keeps its own values for the pointer to read.
import { html } from "./dom.js";

/** By the header's `descr`: the typed array, and the value of white. */
const TYPES = {
  u1: [Uint8Array, 255], u2: [Uint16Array, 65535], i2: [Int16Array, 32767], f2: [Uint16Array, 1], f4: [Float32Array, 1],
};

function fromHalf(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

/** Kiln writes version 1: little-endian, and in C's order. */
function parse(buffer, isPlanar) {
  const start = 10 + new DataView(buffer).getUint16(8, true);
  const header = new TextDecoder().decode(buffer.slice(10, start));
  const type = /'descr': '.(\w+)'/.exec(header)[1];
  const shape = /'shape': \((.*)\)/.exec(header)[1].match(/\d+/g).map(Number);
  const [height, width, channels = 1] = isPlanar ? [shape[1], shape[2], shape[0]] : shape;
  const [Samples, white] = TYPES[type];
  const stored = new Samples(buffer.slice(start));
  const samples = type === "f2" ? Float32Array.from(stored, fromHalf) : stored;
  const [pixelStride, channelStride] = isPlanar ? [1, width * height] : [channels, 1];
  const at = (pixel, channel) => samples[pixel * pixelStride + channel * channelStride];
  return { width, height, channels, white, samples, at };
}

/** From black to white, and wider if the values are, as in a normalised tensor. */
function rangeOf({ samples, white }) {
  let [low, high] = [0, white];
  for (const value of samples) {
    if (value < low && value > -Infinity) low = value;
    if (value > high && value < Infinity) high = value;
  }
  return [low, high];
}

function paintLevels(array, rgba, isBgr) {
  const [low, high] = rangeOf(array);
  const order = array.channels < 3 ? [0, 0, 0] : isBgr ? [2, 1, 0] : [0, 1, 2];
  if (array.white === 255 && array.channels % 2 === 0) order.push(array.channels - 1); // alpha
  for (let pixel = 0; pixel < rgba.length / 4; pixel++) {
    for (let i = 0; i < order.length; i++) rgba[4 * pixel + i] = (255 * (array.at(pixel, order[i]) - low)) / (high - low);
  }
}

/** Hue is the direction, and saturation the length. */
function paintVectors(array, rgba) {
  // A few times the mean, rather than the longest, or one stray vector would bleach all the others.
  const full = (5 * array.samples.reduce((sum, value) => sum + Math.abs(value), 0)) / array.samples.length || 1;
  for (let pixel = 0; pixel < rgba.length / 4; pixel++) {
    const [dx, dy] = [array.at(pixel, 0), array.at(pixel, 1)];
    const motion = Math.sqrt(dx * dx + dy * dy);
    const scale = 1 / Math.max(motion, full);
    const [x, y, length] = [dx * scale, dy * scale, motion * scale];
    rgba[4 * pixel] = 255 - 128 * (length - x);
    rgba[4 * pixel + 1] = 255 - 128 * (length + 0.5 * x - 0.866 * y);
    rgba[4 * pixel + 2] = 255 - 128 * (length + 0.5 * x + 0.866 * y);
  }
}

/**
 * @param {Blob} blob
 * @param {import("./job.js").Step} [lastStep] which says what the axes mean
 * @returns {Promise<import("./picture.js").Picture>}
 */
export async function arrayPicture(blob, lastStep) {
  const asked = (name) => String(lastStep?.[name]).toLowerCase();
  const isTensor = lastStep?.op === "tensor";
  const array = parse(await blob.arrayBuffer(), isTensor && asked("layout") !== "hwc");
  const { width, height, channels } = array;
  const pixels = new ImageData(width, height);
  pixels.data.fill(255);
  if (lastStep?.op === "flow" && channels === 2) paintVectors(array, pixels.data);
  else paintLevels(array, pixels.data, isTensor && asked("channels") === "bgr");
  const node = html("canvas", { width, height, role: "img", "aria-label": "The result" });
  node.getContext("2d").putImageData(pixels, 0, 0);
  const samplesAt = (x, y) => Array.from({ length: channels }, (_, channel) => array.at(y * width + x, channel));
  return { node, width, height, samplesAt };
}
