// Runs a job, and shows its before and after.
import { byId, html, say } from "./dom.js";
import { bytes } from "./format.js";
import { save } from "./forms.js";
import { curlLine, send } from "./job.js";
import { drawHistogram, drawMarks, drawTiming, summarise } from "./results.js";

const MAX_JSON_CHARS = 20000;
const EXTENSIONS = { jpeg: "jpg", "x-npy": "npy" };

let shown = {}; // holds the input file that is on show

function load(blob, alt) {
  const image = html("img", { alt, src: URL.createObjectURL(blob) });
  return new Promise((resolve, reject) => {
    image.onload = () => resolve(image);
    image.onerror = reject;
  }).finally(() => URL.revokeObjectURL(image.src));
}

/** The server converts what the browser cannot show, such as TIFF and npy. */
async function picture(image, alt) {
  try {
    return await load(image, alt);
  } catch {
    const reply = await send({ steps: [{ op: "convert" }], options: { format: "png" }, files: { image } });
    return load(await reply.blob(), alt);
  }
}

const size = (image) => `${image.naturalWidth} × ${image.naturalHeight}`;
const placeholder = (text) => html("p", { class: "note" }, text);

async function showInput(file) {
  if (shown.file === file) return;
  const mine = (shown = { file });
  const image = await picture(file, "The input").catch(() => undefined);
  if (shown !== mine) return;
  if (!image) shown = {};
  byId("before").replaceChildren(image ?? placeholder("No preview"));
  byId("before-note").textContent = [image && size(image), bytes(file.size)].filter(Boolean).join(" · ");
}

/** The image that the analyses saw, which takes a second job if steps came before them. */
async function analysedImage({ imageJob, files }, signal) {
  return imageJob.steps.length > 0 ? (await send(imageJob, signal)).blob() : files.image;
}

function showResult({ layers, note, headers, file, results }) {
  byId("after").replaceChildren(...layers);
  byId("after-note").textContent = note;
  byId("histograms").replaceChildren(...(results ?? []).filter((one) => one.counts).map(drawHistogram));
  byId("timing").replaceChildren(...(headers ? drawTiming(headers) : []));
  byId("timing").hidden = !headers;
  Object.assign(byId("save-result"), { hidden: !file, href: "#try", onclick: (event) => save(event, file) });
  const json = results ? JSON.stringify({ results }, null, 2) : "";
  byId("json").textContent = json.length > MAX_JSON_CHARS ? `${json.slice(0, MAX_JSON_CHARS)}\n… Save has the rest.` : json;
  byId("reply").hidden = !results;
}

async function fetchResult(job, signal) {
  const reply = await send(job, signal);
  const blob = await reply.blob();
  const subtype = blob.type.split("/")[1];
  const file = new File([blob], `result.${EXTENSIONS[subtype] ?? subtype}`, { type: blob.type });
  const results = subtype === "json" ? JSON.parse(await blob.text()).results : undefined;
  const image = await picture(results ? await analysedImage(job, signal) : blob, "The result");
  const facts = results?.map(summarise) ?? [`${subtype.replace("x-", "")} · ${bytes(blob.size)}`];
  const layers = [image, ...(results ?? []).map(drawMarks).filter(Boolean)];
  return { layers, note: [size(image), ...facts].join(" · "), headers: reply.headers, file, results };
}

/** Resolves to the error, if the job failed. An aborted job changes nothing more. */
export async function runJob(job, signal) {
  byId("outcome").ariaBusy = "true";
  showInput(job.files.image);
  const outcome = await fetchResult(job, signal).catch((error) => ({ error }));
  if (signal.aborted) return undefined;
  showResult(outcome.error ? { layers: [placeholder("No result")], note: "" } : outcome);
  say(byId("job-error"), outcome.error && (outcome.error.message ?? "The browser cannot show the result."));
  byId("curl").textContent = curlLine(job, outcome.results ? undefined : outcome.file?.name);
  byId("outcome").ariaBusy = "false";
  return outcome.error;
}
