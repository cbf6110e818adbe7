// Runs a job, and shows all that came of it.
import { hasKey } from "./api.js";
import { byId, html, replace, say } from "./dom.js";
import { bytes, dimensions, excerpt, extensionOf, formatName } from "./format.js";
import { curlLine, send } from "./job.js";
import { marksOf } from "./marks.js";
import { arrayPicture } from "./npy.js";
import { anyPicture, inputPicture, looksAlike } from "./picture.js";
import { drawAnalysis, summarise } from "./results.js";
import { drawTiming } from "./timing.js";
import { showPictures } from "./viewer.js";
import { copyOnClick, save } from "./widgets.js";

/** @typedef {import("./job.js").Job} Job */

let input = {}; // the latest file, and the promise of its picture

const imageOf = (job) => job.files[0][1];

function pictureOfInput(file) {
  if (input.file !== file) input = { file, picture: inputPicture(file, "The input") };
  const mine = input;
  return mine.picture.catch(() => void (mine.file = undefined)); // the next run tries again
}

const transformOf = (reply) => reply.headers.get("Kiln-Transform")?.split(",").map(Number);

/** The image that the analyses saw. It takes a second job, unless the input will do. */
async function analysedImage(imageJob, signal) {
  if (imageJob.steps.length === 0 && looksAlike(imageOf(imageJob))) return { blob: imageOf(imageJob) };
  const reply = await send(imageJob, { signal });
  return { blob: await reply.blob(), transform: transformOf(reply) };
}

/** A result may be dropped in as the next input, and then curl must not write over it. */
function resultName({ files }, extension) {
  const taken = files.map(([, { name }]) => name.toLowerCase());
  let name = `result.${extension}`;
  for (let n = 2; taken.includes(name); n++) name = `result-${n}.${extension}`;
  return name;
}

async function analysisOf(result, { job, ops }) {
  const op = ops.find(({ name }) => name === result.op);
  const file = op.parts.some(({ name }) => name === "template") && new Map(job.files).get("template");
  return { result, fields: op.results, template: file ? await inputPicture(file, "") : undefined };
}

async function readAnalyses(file, request, signal) {
  const { results } = JSON.parse(await file.text());
  const analyses = await Promise.all(results.map((result) => analysisOf(result, request)));
  const { blob, transform } = await analysedImage(request.imageJob, signal);
  return { after: await anyPicture(blob, "The result"), transform, results, analyses, summary: analyses.map(summarise) };
}

async function readImage(file, reply, job) {
  const format = formatName(file.type);
  const after = await (format === "npy" ? arrayPicture(file, job.steps.at(-1)) : anyPicture(file, "The result"));
  const frames = reply.headers.get("Kiln-Frames")?.replace("/", " of ").concat(" frames");
  return { after, transform: transformOf(reply), isImage: true, summary: [format, bytes(file.size), frames] };
}

async function fetchResult(request, signal) {
  const reply = await send(request.job, { signal });
  const blob = await reply.blob();
  const file = new File([blob], resultName(request.job, extensionOf(blob.type)), { type: blob.type });
  const read = formatName(file.type) === "json" ? readAnalyses(file, request, signal) : readImage(file, reply, request.job);
  return { file, headers: reply.headers, ...(await read) };
}

function showCurl(job, outputName) {
  const link = ([, file]) =>
    html("button", { type: "button", class: "link", title: `Save ${file.name}`, click: () => save(file, file.name) }, file.name);
  byId("curl").textContent = curlLine(job, outputName);
  replace(byId("curl-needs"), "Run it in the folder that holds ", job.files.flatMap((file) => [", ", link(file)]).slice(1),
    hasKey() ? ", with your key in $KEY." : ".", " A name saves its file.");
}

function showJson(results) {
  byId("json").textContent = results ? excerpt(JSON.stringify({ results }, null, 2)) : "";
  byId("reply").hidden = !results;
}

function showOutcome({ before, after, transform, summary = [], headers, file, results, analyses = [], error }) {
  showPictures({ before, after, transform, marks: analyses.flatMap(marksOf) });
  byId("after-note").textContent = after ? [dimensions(after), ...summary].filter(Boolean).join(" · ") : "No result";
  say(byId("job-error"), error?.message);
  replace(byId("analyses"), analyses.map(drawAnalysis));
  replace(byId("timing"), headers && drawTiming(headers));
  byId("save").hidden = !file;
  byId("save").onclick = () => save(file, file.name);
  showJson(results);
  byId("outcome").ariaBusy = "false";
}

/** @type {(error: Error) => void} */
export const showFailure = (error) => showOutcome({ error });

/**
 * An aborted job changes nothing more.
 * @param {{job: Job, imageJob: Job, ops: object[]}} request `imageJob` gives the picture under an analysis
 * @param {AbortSignal} signal
 * @returns {Promise<{error?: Error, file?: File, isImage?: boolean}>}
 */
export async function runJob(request, signal) {
  const image = imageOf(request.job);
  byId("outcome").ariaBusy = "true";
  const [before, outcome] = await Promise.all([pictureOfInput(image), fetchResult(request, signal).catch((error) => ({ error }))]);
  if (signal.aborted) return {};
  byId("before-note").textContent = [before && dimensions(before), bytes(image.size)].filter(Boolean).join(" · ");
  showOutcome({ before, ...outcome });
  showCurl(request.job, outcome.isImage ? outcome.file.name : undefined);
  return outcome;
}

copyOnClick(byId("copy"), byId("curl"));
