// The view "Usage": a tenant's days, over all replicas, as plots, a table and CSV.
import { linkTo, queryOf } from "./address.js";
import { call, getJson, tenantPath } from "./api.js";
import { byId, update } from "./dom.js";
import { bytes, number, seconds } from "./format.js";
import { drawLimits } from "./limits.js";
import { report } from "./notices.js";
import { PlotCard } from "./plot.js";
import { fillTenantPicker } from "./tenant-picker.js";
import { watch } from "./watch.js";
import { empty, save, table } from "./widgets.js";

const DAY_MS = 86400000;

/** Each series is a day's field, with its name and its tone. */
const PLOTS = [
  {
    card: new PlotCard("Jobs"), format: number,
    fields: { succeeded: ["succeeded", "green"], failed: ["failed", "red"], refused: ["refused", "amber"] },
  },
  { card: new PlotCard("Traffic"), format: bytes, base: 1024, fields: { bytes_in: ["in", "blue"], bytes_out: ["out", "accent"] } },
  { card: new PlotCard("Workers' time"), format: seconds, fields: { worker_seconds: ["in all", "blue"] } },
];

const COLUMNS = {
  Date: (day) => day.date,
  Succeeded: (day) => number(day.succeeded),
  Failed: (day) => number(day.failed),
  Refused: (day) => number(day.refused),
  In: (day) => bytes(day.bytes_in),
  Out: (day) => bytes(day.bytes_out),
  "Workers' time": (day) => seconds(day.worker_seconds),
};

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dateOf = (ms) => new Date(ms).toISOString().slice(0, 10);

/** The reply leaves out days without use. */
function everyDate({ from, to }) {
  const first = Date.parse(from);
  return Array.from({ length: (Date.parse(to) - first) / DAY_MS + 1 }, (_, index) => dateOf(first + index * DAY_MS));
}

function drawPlots(usage) {
  const labels = everyDate(usage);
  const byDate = new Map(usage.days.map((day) => [day.date, day]));
  for (const { card, fields, format, base } of PLOTS) {
    const series = Object.entries(fields).map(([field, [name, tone]]) =>
      ({ name, tone, values: labels.map((date) => byDate.get(date)?.[field] ?? 0) }));
    card.draw({ kind: "bars", series, labels, format, base, ends: [usage.from, usage.to] }, sum);
  }
}

/** Setting a field's value would undo the typing that is under way in it. */
function drawDates(range) {
  for (const field of [byId("usage-from"), byId("usage-to")]) {
    if (field !== document.activeElement) field.value = range[field.name] ?? "";
  }
}

function draw({ usage, limits, path }) {
  const name = `usage-${usage.id}-${usage.from}-${usage.to}.csv`;
  const saveCsv = async () => save(await (await call(path, { headers: { Accept: "text/csv" } })).blob(), name);
  drawDates(usage);
  byId("usage-title").textContent = `Days of ${usage.id}`;
  byId("usage-csv").onclick = () => report(name, ["Saving", "Saved"], saveCsv());
  drawPlots(usage);
  update(byId("usage-days"), usage.days.length > 0
    ? table(COLUMNS, usage.days.toReversed(), { key: (day) => day.date, numeric: Object.keys(COLUMNS).slice(1) })
    : empty("No use on these days", "A job is counted here within a few seconds."));
  byId("usage-limits").parentElement.hidden = !limits;
  update(byId("usage-limits"), limits && drawLimits(limits));
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => void} */
export function show(params, signal) {
  const { tenant, from, to } = Object.fromEntries(params);
  const path = (tenant ? `${tenantPath(tenant)}/usage` : "v1/usage/days") + queryOf({ from, to });
  const read = async (timeout) => {
    const usage = await getJson(path, timeout);
    const { limits } = await getJson(tenant ? tenantPath(tenant) : "v1/usage", timeout).catch(() => ({})); // it may be deleted
    return { usage, limits, path };
  };
  drawDates({ from, to });
  fillTenantPicker(byId("usage-tenant"), { blank: "This key's own", chosen: tenant }, signal);
  watch(byId("usage"), signal, { everyMs: 5000, read, draw });
}

byId("usage-plots").append(...PLOTS.map(({ card }) => card.node));
byId("usage-filter").onchange = ({ currentTarget: form }) => {
  if (form.checkValidity()) location.replace(linkTo("usage", Object.fromEntries(new FormData(form))));
};
