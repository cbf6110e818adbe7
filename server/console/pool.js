// The view "Pool": devices, contexts and tenants, read every second, and the changes to them.
import { call, getJson } from "./api.js";
import { ask, byId, html, say, update } from "./dom.js";
import { bytes, milliseconds, number } from "./format.js";
import { drawPlots, record } from "./history.js";

const POLL_MS = 1000;
const NOTICE_MS = 6000;
const ACTIONS = {
  attach: { label: "Attach", doing: "Attaching", done: "Attached" },
  recycle: { label: "Recycle", doing: "Recycling", done: "Recycled" },
  detach: { label: "Detach", doing: "Detaching", done: "Detached", warning: "Its jobs finish first. Then it takes none until it is attached again." },
  add: { label: "Add context", doing: "Adding a context to", done: "Added a context to" },
  remove: { label: "Remove", doing: "Removing", done: "Removed", warning: "Its jobs finish first. Then it is gone." },
};

const changes = new Map(); // by the id of the device or context: {text, state}
let pool = { devices: [], backends: [], contexts: [], tenants: [] };
let timer;
let latestPoll = 0;

const badge = (state) => html("span", { class: `badge dot ${state}` }, state);

function button(action, kind, id) {
  const { label } = ACTIONS[action];
  return html("button", {
    class: "small", "aria-label": `${label} ${id}`, "aria-disabled": String(changes.get(id)?.state === "draining"),
    "data-key": action, "data-kind": kind, "data-id": id,
  }, label);
}

/** `columns` maps each heading to a function of a row. The first cell of a row is its id. */
function table(heading, columns, rows) {
  const line = (row) =>
    html("tr", { "data-key": row.id },
      html("th", { scope: "row" }, row.id),
      Object.entries(columns).map(([label, cell]) => html("td", { "data-label": label }, cell(row))));
  return html("div", { class: "scroll" },
    html("table", {},
      html("thead", {}, html("tr", {}, [heading, ...Object.keys(columns)].map((text) => html("th", { scope: "col" }, text)))),
      html("tbody", {}, rows.map(line))));
}

const CONTEXT_COLUMNS = {
  State: (context) => badge(context.state),
  Tenant: (context) => context.tenant ?? "shared",
  Generation: (context) => context.generation,
  "Host pid": (context) => context.pid ?? "–",
  Workers: (context) => context.workers,
  Streams: (context) => context.streams,
  Pooled: (context) => bytes(context.pooled_bytes),
  Running: (context) => context.jobs_running,
  Done: (context) => number(context.jobs_done),
  Change: (context) => ["recycle", "remove"].map((action) => button(action, "contexts", context.id)),
};

const TENANT_COLUMNS = {
  Weight: ({ limits }) => number(limits.weight),
  "Rate limit": ({ limits }) => (limits.rate_per_second ? `${number(limits.rate_per_second)}/s` : "none"),
  Requests: ({ usage }) => number(usage.requests),
  Succeeded: ({ usage }) => number(usage.succeeded),
  Refused: ({ usage }) => number(usage.refused),
  Queued: ({ usage }) => number(usage.queued),
  Running: ({ usage }) => number(usage.running),
  "Workers' time": ({ usage }) => milliseconds(usage.worker_seconds * 1000),
  In: ({ usage }) => bytes(usage.bytes_in),
  Out: ({ usage }) => bytes(usage.bytes_out),
  Faults: ({ usage }) => number(usage.faults) + (usage.slowed ? ", slowed" : ""),
};

function drawDevice(device) {
  const contexts = pool.contexts.filter((context) => context.devices.includes(device.id));
  const actions = contexts.length > 0 ? ["add", "recycle", "detach"] : ["attach"];
  const facts = {
    Memory: bytes(device.memory_bytes), Pooled: bytes(device.pooled_bytes),
    "Compute units": device.capabilities.compute_units,
    "Jobs done": number(device.jobs_done), Faults: device.faults, Recycles: device.recycles,
  };
  return html("section", { class: "card", "data-key": device.id },
    html("div", { class: "row" },
      html("h2", { class: "title" }, device.id), badge(device.state),
      html("span", { class: "note grow device-name" }, [device.name, device.driver].filter(Boolean).join(" · ")),
      actions.map((action) => button(action, "devices", device.id))),
    html("dl", { class: "facts" },
      Object.entries(facts).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)))),
    contexts.length > 0 && table("Context", CONTEXT_COLUMNS, contexts),
    device.last_error && html("p", { class: "error" }, `Last error: ${device.last_error}`));
}

function draw() {
  const attachedFirst = pool.devices.toSorted((a, b) => (a.state === "available") - (b.state === "available"));
  const missing = pool.backends.filter((backend) => !backend.available)
    .map(({ name, reason }) => html("p", { class: "note" }, `${name} is unavailable: ${reason}`));
  update(byId("devices"), [...attachedFirst.map(drawDevice), ...missing]);
  const usage = html("section", { class: "card" }, html("h2", {}, "Usage by tenant"), table("Tenant", TENANT_COLUMNS, pool.tenants));
  update(byId("tenants"), pool.tenants.length > 0 ? [usage] : []);
  const notice = ([id, { text, state }]) =>
    html("p", { class: state === "failed" ? "error row" : `card dot ${state}`, "data-key": id }, text,
      state === "failed" && html("button", { class: "small", "data-key": "dismiss", "data-id": id }, "Dismiss"));
  update(byId("changes"), [...changes].map(notice));
}

async function read() {
  try {
    const lists = await Promise.all(["devices", "contexts", "tenants"].map((name) => getJson(`v1/${name}`)));
    return { lists: Object.assign({}, ...lists), metrics: await (await call("metrics")).text() };
  } catch (error) {
    if (error.status !== 401 && error.status !== 403) return { lists: pool, problem: error.message };
    const own = error.status === 403 && (await getJson("v1/usage").catch(() => undefined));
    return {
      lists: { devices: [], backends: [], contexts: [], tenants: own ? [own] : [] },
      problem: `${own ? "Devices and plots need an admin key." : error.message} Enter one with the Key button.`,
      isRefused: true,
    };
  }
}

export async function showPool() {
  clearTimeout(timer);
  if (byId("pool").hidden) return;
  const poll = ++latestPoll;
  const { lists, metrics, problem, isRefused } = await read();
  if (poll !== latestPoll) return;
  pool = lists;
  say(byId("pool-error"), problem);
  if (metrics) record(metrics);
  if (metrics || isRefused) update(byId("plots"), metrics ? drawPlots() : []);
  draw();
  if (!isRefused) timer = setTimeout(showPool, POLL_MS);
}

function request(action, kind, id) {
  if (action === "add") return call("v1/contexts", { method: "POST", body: JSON.stringify({ devices: [id] }) });
  const path = `v1/${kind}/${encodeURIComponent(id)}`;
  return action === "remove" ? call(path, { method: "DELETE" }) : call(`${path}/${action}`, { method: "POST" });
}

function dismiss(id, notice = changes.get(id)) {
  if (changes.get(id) === notice) changes.delete(id);
  draw();
}

async function change({ key: action, kind, id }) {
  const { label, doing, done, warning } = ACTIONS[action];
  if (warning) {
    byId("confirm-title").textContent = `${label} ${id}?`;
    byId("confirm-text").textContent = warning;
    if (!(await ask(byId("confirm-dialog")))) return;
  }
  const began = performance.now();
  changes.set(id, { text: `${doing} ${id}…`, state: "draining" });
  draw();
  try {
    await request(action, kind, id);
    const notice = { text: `${done} ${id} in ${milliseconds(performance.now() - began)}.`, state: "ready" };
    changes.set(id, notice);
    setTimeout(() => dismiss(id, notice), NOTICE_MS);
  } catch (error) {
    changes.set(id, { text: `${doing} ${id} failed. ${error.message}`, state: "failed" });
  }
  showPool();
}

byId("pool").addEventListener("click", ({ target }) => {
  if (!target.matches("button") || target.ariaDisabled === "true") return;
  if (target.dataset.key === "dismiss") dismiss(target.dataset.id);
  else change({ ...target.dataset });
});
