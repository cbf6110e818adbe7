// The view "Jobs": the key's stored jobs, their results, and why they failed.
import { linkTo, queryOf } from "./address.js";
import { call, getJson } from "./api.js";
import { ask, confirmed } from "./dialogs.js";
import { byId, html, replace, update } from "./dom.js";
import { bytes, count, excerpt, extensionOf, formatName, milliseconds } from "./format.js";
import { report } from "./notices.js";
import { anyPicture } from "./picture.js";
import { watch } from "./watch.js";
import { action, badge, empty, facts, save, table, time } from "./widgets.js";

const PAGE_JOBS = 25;
const MAX_PREVIEW_BYTES = 32 << 20;

let refresh;

const shortId = (job) => job.id.slice(0, 8);
const pathOf = (job) => `v1/jobs/${encodeURIComponent(job.id)}`;
const fetchResult = async (job) => (await call(`${pathOf(job)}/result`)).blob();

/** A form cannot be read without its boundary, so its parts are saved one by one. */
async function saveResult(job) {
  const reply = await call(`${pathOf(job)}/result`);
  const type = reply.headers.get("Content-Type");
  if (!type.startsWith("multipart/")) return save(await reply.blob(), `${job.id}.${extensionOf(type)}`);
  for (const file of (await reply.formData()).values()) save(file, `${job.id}-${file.name}`);
}

/** DELETE removes a job that has ended meanwhile, so a cancel asks first too. */
async function discard(job, label) {
  const [verbs, warning] = label === "Cancel"
    ? [["Cancelling", "Cancelled"], "It will have no result, even if it ends meanwhile."]
    : [["Deleting", "Deleted"], "Its record and its result are removed for good."];
  if (!(await confirmed(`${label} job ${shortId(job)}?`, warning))) return;
  await report(`job ${shortId(job)}`, verbs, call(pathOf(job), { method: "DELETE" }));
  refresh();
}

async function drawPreview(job) {
  const { content_type: type, bytes: size } = job.result;
  if (size > MAX_PREVIEW_BYTES || !/^image\/|json/.test(type)) return html("p", { class: "note" }, "Save the result to see it.");
  const blob = await fetchResult(job);
  if (type.includes("json")) return html("pre", { tabindex: 0 }, excerpt(await blob.text()));
  return html("div", { class: "preview" }, (await anyPicture(blob, "The job's result")).node);
}

async function open(job) {
  const { result, error } = job;
  const preview = html("div");
  byId("job-title").textContent = `Job ${shortId(job)}`;
  replace(byId("job-details"),
    error && html("p", { class: "error" }, `${error.status} ${error.code}: ${error.detail}`),
    preview,
    facts({
      Id: html("code", {}, job.id), State: job.state, Route: job.route,
      Sent: time(job.created_at), Ended: time(job.finished_at), Expires: time(job.expires_at),
      Attempts: job.attempts, Interruptions: job.interruptions, Replica: job.replica ?? "–", Device: result?.device ?? "–",
    }));
  ask(byId("job-dialog"));
  if (result) replace(preview, await drawPreview(job).catch(({ message }) => html("p", { class: "error" }, message)));
}

function drawActions(job) {
  const label = job.finished_at ? "Delete" : "Cancel";
  return [
    job.result && action("Save", shortId(job), () => report(`job ${shortId(job)}`, ["Saving", "Saved"], saveResult(job))),
    action("Open", shortId(job), () => open(job)),
    action(label, shortId(job), () => discard(job, label)),
  ];
}

function describeEnd({ result, error }) {
  if (!result) return error?.detail ?? "–";
  return [formatName(result.content_type), bytes(result.bytes), result.failed && `${count(result.failed, "image")} failed`]
    .filter(Boolean).join(" · ");
}

const COLUMNS = {
  Job: (job) => html("code", { title: job.id }, shortId(job)),
  State: (job) => badge(job.state),
  Route: (job) => job.route,
  Sent: (job) => time(job.created_at),
  Took: (job) => (job.finished_at ? milliseconds(new Date(job.finished_at) - new Date(job.created_at)) : "–"),
  Outcome: describeEnd,
  Actions: drawActions,
};

function draw({ jobs, next_cursor, stored_bytes }, { state, cursor }) {
  const nothing = state || cursor
    ? empty("No such jobs", "Choose another state, or go to another page.")
    : empty("No stored jobs", "Send a job with the header Prefer: respond-async, or press Store as a job in ",
      html("a", { href: "#try" }, "Try it"), ".");
  update(byId("job-list"), jobs.length > 0 ? table(COLUMNS, jobs, { numeric: ["Took"], wide: ["Outcome"] }) : nothing);
  update(byId("job-pages"),
    html("span", { class: "note grow" }, `${bytes(stored_bytes)} stored`),
    cursor && html("a", { href: linkTo("jobs", { state }) }, "Newest"),
    next_cursor && html("a", { href: linkTo("jobs", { state, cursor: next_cursor }) }, "Older"));
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => void} */
export function show(params, signal) {
  const page = { state: params.get("state"), cursor: params.get("cursor") };
  byId("job-state").value = page.state ?? "";
  refresh = watch(byId("jobs"), signal, {
    everyMs: 2000,
    read: (timeout) => getJson(`v1/jobs${queryOf({ ...page, limit: PAGE_JOBS })}`, timeout),
    draw: (list) => draw(list, page),
  });
}

byId("job-state").onchange = ({ target }) => void (location.hash = linkTo("jobs", { state: target.value }));
