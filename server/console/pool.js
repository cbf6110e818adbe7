// The view "Pool": devices and contexts, read every second, and the changes to them.
import { call, sendJson } from "./api.js";
import { confirmed } from "./dialogs.js";
import { byId, html, say, update } from "./dom.js";
import { bytes, number } from "./format.js";
import { plotNodes, plotReading } from "./history.js";
import { isBusy, report } from "./notices.js";
import { watch } from "./watch.js";
import { action, badge, facts, table } from "./widgets.js";

const RECENT_MS = 10000;
const post = (verb) => (path) => call(`${path}/${verb}`, { method: "POST" });
const CHANGES = {
  Attach: { verbs: ["Attaching", "Attached"], send: post("attach") },
  Recycle: { verbs: ["Recycling", "Recycled"], send: post("recycle") },
  Detach: {
    verbs: ["Detaching", "Detached"],
    send: post("detach"),
    warning: "Its jobs finish first. Then it takes none until it is attached again.",
  },
  "Add context": {
    verbs: ["Adding a context to", "Added a context to"],
    send: (_, id) => sendJson("POST", "v1/contexts", { devices: [id] }),
  },
  Remove: {
    verbs: ["Removing", "Removed"],
    send: (path) => call(path, { method: "DELETE" }),
    warning: "Its jobs finish first. Then it is gone.",
  },
};

const replicas = new Map(); // when each last answered, by name
let refresh;

async function change(label, kind, id) {
  const { verbs, send, warning } = CHANGES[label];
  if (isBusy(id) || (warning && !(await confirmed(`${label} ${id}?`, warning)))) return;
  await report(id, verbs, send(`v1/${kind}/${encodeURIComponent(id)}`, id));
  refresh();
}

const buttons = (labels, kind, id) => labels.map((label) => action(label, id, () => change(label, kind, id)));

const CONTEXT_COLUMNS = {
  Context: (context) => context.id,
  State: (context) => badge(context.state),
  Tenant: (context) => context.tenant ?? "shared",
  Generation: (context) => context.generation,
  "Host pid": (context) => context.pid ?? "–",
  Workers: (context) => context.workers,
  Streams: (context) => context.streams,
  Pooled: (context) => bytes(context.pooled_bytes),
  Running: (context) => context.jobs_running,
  Done: (context) => number(context.jobs_done),
  Actions: (context) => buttons(["Recycle", "Remove"], "contexts", context.id),
};

function drawDevice(device, allContexts) {
  const contexts = allContexts.filter((context) => context.devices.includes(device.id));
  return html("section", { class: "card", "data-key": device.id },
    html("div", { class: "row" },
      html("h3", { class: "title" }, device.id), badge(device.state),
      html("span", { class: "note grow device-name" }, [device.name, device.driver].filter(Boolean).join(" · ")),
      buttons(contexts.length > 0 ? ["Add context", "Recycle", "Detach"] : ["Attach"], "devices", device.id)),
    facts({
      Memory: bytes(device.memory_bytes), Pooled: bytes(device.pooled_bytes),
      "Compute units": device.capabilities.compute_units,
      "Jobs done": number(device.jobs_done), Faults: device.faults, Recycles: device.recycles,
    }),
    contexts.length > 0 && table(CONTEXT_COLUMNS, contexts, { numeric: Object.keys(CONTEXT_COLUMNS).slice(3, -1) }),
    device.last_error && html("p", { class: "error" }, `Last error: ${device.last_error}`));
}

function drawDevices({ devices, contexts, backends }) {
  const focused = document.activeElement;
  const focusedCard = focused.closest("#devices .card");
  const attachedFirst = devices.toSorted((a, b) => (a.state === "available") - (b.state === "available"));
  update(byId("devices"),
    attachedFirst.map((device) => drawDevice(device, contexts)),
    backends.filter(({ available }) => !available)
      .map(({ name, reason }) => html("p", { class: "note" }, `${name} is unavailable: ${reason}`)));
  // A change may take away the button that asked for it.
  if (focused !== document.activeElement) focusedCard?.querySelector("button").focus();
}

function drawReplicas() {
  const names = [...replicas].filter(([, time]) => time > performance.now() - RECENT_MS).map(([name]) => name).sort();
  const warning = "Replicas take turns to answer here, and each has its own pool. Open one at its own address.";
  say(byId("replica"), `Read every second from ${names.join(", ")}.`);
  say(byId("replica-warning"), names.length > 1 ? warning : "");
}

async function read(signal) {
  const replies = await Promise.all(["v1/devices", "v1/contexts", "metrics"].map((path) => call(path, { signal })));
  const names = replies.map(({ headers }) => headers.get("Kiln-Replica"));
  for (const name of names) replicas.set(name, performance.now());
  const [devices, contexts, metrics] = replies;
  return { ...(await devices.json()), ...(await contexts.json()), metrics: await metrics.text(), replica: names[2] };
}

function draw(pool) {
  plotReading(pool.metrics, pool.replica);
  drawDevices(pool);
  drawReplicas();
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => void} */
export function show(_, signal) {
  refresh = watch(byId("pool"), signal, { everyMs: 1000, read, draw });
}

byId("pool-plots").append(...plotNodes);
