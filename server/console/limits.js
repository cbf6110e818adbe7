// A tenant's limits: their names and meanings, for reading and for editing.
import { bytes, milliseconds, number } from "./format.js";
import { facts } from "./widgets.js";

const limit = (name, label, format, description, type = "integer") => ({ name, label, format, description, type });

/** @type {(import("./forms.js").Param & {label: string, format: import("./format.js").Format})[]} */
export const LIMITS = [
  limit("weight", "Weight", number, "Its share of the workers' time while others wait too", "number"),
  limit("rate_per_second", "Rate", (rate) => `${number(rate)}/s`, "Jobs a second, over all replicas", "number"),
  limit("burst", "Burst", number, "How many jobs may come at once, under a rate"),
  limit("max_queued", "Jobs waiting", number, "The most jobs that may wait"),
  limit("max_requests", "Requests in flight", number, "The most requests under way"),
  limit("max_bytes_in_flight", "Bytes in flight", bytes, "The most bytes of bodies and replies in memory"),
  limit("max_body_bytes", "Largest upload", bytes, "The largest request, in bytes"),
  limit("max_pixels", "Largest image", (pixels) => `${number(pixels / 1e6)} megapixels`, "The most pixels in an image"),
  limit("max_timeout_ms", "Longest deadline", milliseconds, "The longest deadline, in milliseconds"),
  limit("max_stored_bytes", "Stored jobs", bytes, "The most bytes of stored jobs and their results"),
];

/** @type {(limits: Record<string, number | null>) => HTMLElement} */
export const drawLimits = (limits) =>
  facts(Object.fromEntries(LIMITS.map(({ name, label, format }) =>
    [label, limits[name] === null ? "no limit" : format(limits[name])])));
