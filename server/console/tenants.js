// The view "Tenants": the list of all, or one tenant with its limits and keys.
import { linkTo } from "./address.js";
import { call, getJson, tenantPath } from "./api.js";
import { confirmed } from "./dialogs.js";
import { byId, html, update } from "./dom.js";
import { number, seconds } from "./format.js";
import { drawLimits } from "./limits.js";
import { report } from "./notices.js";
import { editTenant } from "./tenant-form.js";
import { addKey, drawKeys } from "./tenant-keys.js";
import { watch } from "./watch.js";
import { action, badge, empty, table } from "./widgets.js";

const MAX_ROWS = 100;

let refresh;
let listed = [];

const origin = ({ source }) => (source === "api" ? badge("API", "blue") : badge("config file", "grey"));

const COLUMNS = {
  Tenant: ({ id }) => html("a", { href: linkTo("tenants", { id }) }, id),
  From: (tenant) => [origin(tenant), tenant.problem && [" ", badge("problem", "red")]],
  Weight: ({ limits }) => number(limits.weight),
  Rate: ({ limits }) => (limits.rate_per_second ? `${number(limits.rate_per_second)}/s` : "no limit"),
  Succeeded: ({ usage }) => number(usage.succeeded),
  Failed: ({ usage }) => number(usage.failed),
  Refused: ({ usage }) => number(usage.refused),
  Queued: ({ usage }) => number(usage.queued),
  Running: ({ usage }) => number(usage.running),
  "Workers' time": ({ usage }) => seconds(usage.worker_seconds),
  Faults: ({ usage }) => number(usage.faults) + (usage.slowed ? ", slowed" : ""),
};

function drawList() {
  const wanted = byId("tenant-search").value.trim().toLowerCase();
  const found = listed.filter(({ id }) => id.toLowerCase().includes(wanted)).sort((a, b) => a.id.localeCompare(b.id));
  const more = found.length > MAX_ROWS ? `These are the first ${MAX_ROWS} of ${number(found.length)}. Search for the others. ` : "";
  update(byId("tenant-body"), html("section", { class: "card", "data-key": "list" },
    found.length > 0
      ? table(COLUMNS, found.slice(0, MAX_ROWS), { numeric: Object.keys(COLUMNS).slice(2) })
      : empty("No such tenant", "No id holds that text."),
    html("p", { class: "note" }, `${more}The counts are this replica's, since it started. Usage has the days of all replicas.`)));
}

async function remove(id) {
  const warning = "Its keys, stored jobs and contexts are removed for good. Its usage stays.";
  if (!(await confirmed(`Delete the tenant ${id}?`, warning))) return;
  if (await report(`tenant ${id}`, ["Deleting", "Deleted"], call(tenantPath(id), { method: "DELETE" }))) location.hash = "#tenants";
}

async function purge(id) {
  const warning = "They are removed for good with their results, whether they wait, run or have ended.";
  if (!(await confirmed(`Delete all stored jobs of ${id}?`, warning))) return;
  await report(`the stored jobs of ${id}`, ["Deleting", "Deleted"], call(`${tenantPath(id)}/jobs`, { method: "DELETE" }));
}

const card = (title, buttons, ...content) =>
  html("section", { class: "card", "data-key": title },
    html("div", { class: "row" }, html("h3", { class: "grow" }, title), buttons),
    content);

function drawTenant({ tenant, keys }) {
  const { id, settings, problem } = tenant;
  const isEditable = tenant.source === "api";
  const { delivery, dedicated } = settings ?? {};
  const link = (view, text) => html("a", { class: "chip", href: linkTo(view, { tenant: id }) }, text);
  update(byId("tenant-body"),
    html("div", { class: "row" }, origin(tenant),
      html("span", { class: "note grow" }, !isEditable && "It is read-only here. Change it in the config file."),
      link("usage", "Usage"), link("failures", "Failures"), link("urls", "Build a URL")),
    problem && html("p", { class: "error" }, problem),
    card("Keys", isEditable && action("New key", `for ${id}`, () => addKey(id).then(refresh)),
      keys.error ? html("p", { class: "error" }, keys.error.message) : drawKeys(tenant, keys, refresh)),
    card("Settings", isEditable && action("Edit", id, () => editTenant(tenant).then(refresh)),
      drawLimits(tenant.limits),
      (delivery || dedicated) && html("pre", { tabindex: 0 }, JSON.stringify({ delivery, dedicated }, null, 2))),
    html("p", { class: "row" },
      action("Delete stored jobs", `of ${id}`, () => purge(id)), isEditable && action("Delete tenant", id, () => remove(id))));
}

/** The keys need the store, and the tenant is worth showing without it. */
async function readTenant(id, signal) {
  const tenant = await getJson(tenantPath(id), signal);
  return { tenant, keys: await getJson(`${tenantPath(id)}/keys`, signal).then(({ keys }) => keys, (error) => ({ error })) };
}

function showList({ tenants }) {
  listed = tenants;
  byId("tenant-tools").hidden = false;
  drawList();
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => void} */
export function show(params, signal) {
  const id = params.get("id");
  update(byId("tenant-title"), id ? [html("a", { href: "#tenants" }, "Tenants"), ` / ${id}`] : "Tenants");
  byId("tenant-tools").hidden = true;
  refresh = watch(byId("tenants"), signal, id
    ? { everyMs: 5000, read: (timeout) => readTenant(id, timeout), draw: drawTenant }
    : { everyMs: 10000, read: (timeout) => getJson("v1/tenants", timeout), draw: showList });
}

byId("tenant-search").oninput = drawList;
byId("tenant-new").onclick = async () => {
  const tenant = await editTenant();
  if (tenant) location.hash = linkTo("tenants", { id: tenant.id });
};
