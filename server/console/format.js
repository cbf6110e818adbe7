// Numbers, times and names of formats, for people.

/** @typedef {(value: number) => string} Format */

const MAX_EXCERPT_CHARS = 20000;
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @type {Format} */
export const number = (value) => (Math.abs(value) < 100 ? SMALL : WHOLE).format(value);

/** @type {Format} */
export function milliseconds(ms) {
  if (ms >= 3600e3) return `${number(ms / 3600e3)} h`;
  return ms < 1000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`;
}

/** @type {Format} */
export const seconds = (value) => milliseconds(value * 1000);

/** @type {(value: number, noun: string) => string} */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {Format} */
export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${number(size / 1024 ** power)} ${units[power]}`;
}

/**
 * A value of a result, with the digits that are worth reading.
 * @type {(value: unknown) => string}
 */
export function reading(value) {
  if (Array.isArray(value)) return value.slice(0, 4).map(reading).join(", ") + (value.length > 4 ? ", …" : "");
  return String(typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(6)) : value);
}

/**
 * In the reader's time zone.
 * @type {(time: string | number) => string}
 */
export const moment = (time) => MOMENT.format(new Date(time));

/** @type {(picture: {width: number, height: number}) => string} */
export const dimensions = ({ width, height }) => `${width} × ${height}`;

/** @type {(mediaType: string) => string} */
export const formatName = (mediaType) =>
  mediaType.split(";")[0].split("/").at(-1).replace("x-portable-anymap", "pnm").replace(/^x-/, "");

/** @type {(mediaType: string) => string} */
export const extensionOf = (mediaType) => formatName(mediaType).replace("jpeg", "jpg");

/** @type {(text: string) => string} */
export const excerpt = (text) =>
  (text.length > MAX_EXCERPT_CHARS ? `${text.slice(0, MAX_EXCERPT_CHARS)}\n… Save has the rest.` : text);
