// Writes and signs the paths of images by URL, in imgproxy's protocol.
import { hmacSha256 } from "./hmac.js";

/** @typedef {{key: string, salt: string, bytes: number}} Signing the key and the salt are in hex */

const utf8 = (text) => new TextEncoder().encode(text);

const base64url = (bytes) =>
  btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")).replace(/=+$/, "").replaceAll("+", "-").replaceAll("/", "_");

function fromHex(text, name) {
  if (!/^([\da-f]{2})+$/i.test(text)) throw new Error(`The ${name} must be pairs of hexadecimal digits, as in the tenant's settings.`);
  return Uint8Array.from(text.match(/../g), (pair) => parseInt(pair, 16));
}

/** @type {(name: string, ...values: unknown[]) => string} */
export const option = (name, ...values) => [name, ...values.map((value) => encodeURIComponent(value ?? ""))].join(":");

/** @type {(steps: import("./job.js").Step[]) => string} */
export const stepsOption = (steps) => option("ops", base64url(utf8(JSON.stringify(steps))));

/**
 * Options as a user typed them. Whatever a browser or the server would rewrite is rewritten here,
 * before it is signed.
 * @type {(text: string) => string[]}
 */
export const typedOptions = (text) =>
  text.split("/").map((one) => one.trim()).filter(Boolean)
    .map((one) => encodeURIComponent(one).replace(/%25([\da-f]{2})/gi, "%$1").replace(/%3A/gi, ":"));

/** @type {(source: string, isPlain: boolean) => string} */
export function sourceSegment(source, isPlain) {
  if (!isPlain) return base64url(utf8(source));
  const escaped = encodeURIComponent(source);
  const wouldBeResolved = /(^|\/)\.\.?(\/|$)|^\w+:\/[^/]/.test(source);
  return `plain/${wouldBeResolved ? escaped : escaped.replaceAll("%2F", "/").replaceAll("%3A", ":")}`;
}

/**
 * Throws if the signing is malformed.
 * @param {string} path all that follows the signature, from its slash on
 * @param {Signing} signing
 * @returns {string} `_` without a key and a salt
 */
export function signature(path, { key, salt, bytes }) {
  if (!key && !salt) return "_";
  if (!Number.isInteger(bytes) || bytes < 1 || bytes > 32) throw new Error("A signature has 1 to 32 bytes.");
  const digest = hmacSha256(fromHex(key, "signing key"), Uint8Array.from([...fromHex(salt, "salt"), ...utf8(path)]));
  return base64url(digest.slice(0, bytes));
}
