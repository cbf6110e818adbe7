// The view "Failures": the latest failed and refused jobs, each with its cause.
import { linkTo } from "./address.js";
import { call, tenantPath } from "./api.js";
import { byId, html, update } from "./dom.js";
import { number } from "./format.js";
import { fillTenantPicker } from "./tenant-picker.js";
import { watch } from "./watch.js";
import { badge, empty, table, time } from "./widgets.js";

/** Amber for a refusal that a retry may pass, grey for the client's fault, and red for the server's. */
const toneOf = ({ status }) => ([429, 503].includes(status) ? "amber" : status < 500 ? "grey" : "red");

const COLUMNS = {
  Error: (failure) => badge(`${failure.status} ${failure.code}`, toneOf(failure)),
  Cause: ({ detail, request_id, job_id }) =>
    [html("p", {}, detail), html("p", { class: "note" }, job_id ? "Stored job " : "Request ", html("code", {}, job_id ?? request_id))],
  Tenant: (failure) => failure.tenant,
  Operation: (failure) => failure.op ?? "–",
  Times: (failure) => number(failure.count),
  Last: (failure) => time(failure.time),
};

const keyOf = ({ tenant, op, code, detail, job_id }) => JSON.stringify([tenant, op, code, detail, !job_id]);

function drawCodes(failures, { tenant, code }) {
  const chip = (name, group) =>
    html("a", {
      class: "chip", href: linkTo("failures", { tenant, code: name }), "aria-current": name === code, "data-key": name ?? "all",
    }, name ?? "All", " ", html("b", {}, number(group.reduce((sum, { count }) => sum + count, 0))));
  const groups = [...Map.groupBy(failures, (failure) => failure.code)].sort(([a], [b]) => a.localeCompare(b));
  update(byId("failure-codes"), failures.length > 0 && [chip(null, failures), groups.map(([name, group]) => chip(name, group))]);
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => void} */
export function show(params, signal) {
  const [tenant, code] = [params.get("tenant"), params.get("code")];
  const read = async (timeout) => {
    const reply = await call(tenant ? `${tenantPath(tenant)}/failures` : "v1/failures", { signal: timeout });
    return { ...(await reply.json()), replica: reply.headers.get("Kiln-Replica") };
  };
  const draw = ({ failures, replica }) => {
    const shown = failures.filter((failure) => !code || failure.code === code);
    drawCodes(failures, { tenant, code });
    update(byId("failure-list"), shown.length > 0
      ? table(COLUMNS, shown, { key: keyOf, numeric: ["Times"], wide: ["Cause"] })
      : empty("No failures", "A job that fails or is refused appears here, with its cause."));
    update(byId("failure-note"), `From the replica ${replica}, since it started. It keeps each tenant's last 50 causes.`);
  };
  fillTenantPicker(byId("failure-tenant"), { blank: "All", chosen: tenant }, signal);
  watch(byId("failures"), signal, { everyMs: 3000, read, draw });
}

byId("failure-tenant").onchange = ({ target }) => void (location.hash = linkTo("failures", { tenant: target.value }));
