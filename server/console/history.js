// The pool's live plots, from the differences between readings of /metrics.
import { milliseconds, moment, number } from "./format.js";
import { PlotCard } from "./plot.js";

const SPAN_MS = 60000;
const PLOTS = [
  { card: new PlotCard("Jobs a second"), tones: { done: "green", failed: "red" }, format: number },
  { card: new PlotCard("Latency"), tones: { median: "accent", p99: "blue" }, format: milliseconds },
  { card: new PlotCard("Queue"), tones: { queued: "accent", running: "blue" }, format: number },
];
const samples = [];
let previous;

function parse(text) {
  const reading = { time: performance.now(), buckets: new Map(), done: 0, failed: 0 };
  for (const [, name, labels = "", digits] of text.matchAll(/^(\w+)(\{.*\})? (\S+)$/gm)) {
    const value = Number(digits);
    if (name === "kiln_queued_jobs") reading.queued = value;
    else if (name === "kiln_running_jobs") reading.running = value;
    else if (name === "kiln_requests_total" && /route="\/(v1\/(ops\/|pipeline|batch)|img\/)/.test(labels)) {
      reading[labels.includes('code="ok"') ? "done" : "failed"] += value;
    } else if (name === "kiln_request_duration_seconds_bucket") {
      const boundMs = 1000 * Number(/\ble="([^"]+)"/.exec(labels)[1].replace("Inf", "Infinity"));
      reading.buckets.set(boundMs, (reading.buckets.get(boundMs) ?? 0) + value);
    }
  }
  return reading;
}

/** Interpolates within cumulative [bound, count] buckets, as Prometheus does. NaN if all are empty. */
function quantile(buckets, share) {
  const rank = share * (buckets.at(-1)?.[1] ?? 0);
  if (rank <= 0) return NaN;
  const index = buckets.findIndex(([, count]) => count >= rank);
  const [low, below] = buckets[index - 1] ?? [0, 0];
  const [high, upTo] = buckets[index];
  return high === Infinity ? low : low + ((high - low) * (rank - below)) / (upTo - below);
}

function record(metricsText, replica) {
  const now = { ...parse(metricsText), replica };
  const sample = { time: now.time, queued: now.queued, running: now.running };
  // Counters are one replica's, and fall when it restarts.
  if (previous && replica === previous.replica && now.done >= previous.done && now.failed >= previous.failed) {
    const seconds = (now.time - previous.time) / 1000;
    const buckets = [...now.buckets].map(([bound, count]) => [bound, count - (previous.buckets.get(bound) ?? 0)]);
    sample.done = (now.done - previous.done) / seconds;
    sample.failed = (now.failed - previous.failed) / seconds;
    sample.median = quantile(buckets, 0.5);
    sample.p99 = quantile(buckets, 0.99);
  }
  previous = now;
  samples.push(sample);
  while (samples[0].time < now.time - SPAN_MS) samples.shift();
}

/** @type {HTMLElement[]} */
export const plotNodes = PLOTS.map(({ card }) => card.node);

/**
 * @param {string} metricsText
 * @param {string} replica that gave it
 */
export function plotReading(metricsText, replica) {
  record(metricsText, replica);
  const ages = samples.map(({ time }) => samples.at(-1).time - time);
  const places = ages.map((age) => 1 - age / SPAN_MS);
  const labels = ages.map((age) => moment(Date.now() - age));
  for (const { card, tones, format } of PLOTS) {
    const series = Object.entries(tones).map(([name, tone]) => ({ name, tone, values: samples.map((sample) => sample[name]) }));
    card.draw({ kind: "lines", series, places, labels, format, ends: ["a minute ago", "now"] }, (values) => values.at(-1));
  }
}
