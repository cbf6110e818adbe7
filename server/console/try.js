// The view "Try it". Each change to the files or the pipeline runs the job again.
import { writeAddress } from "./address.js";
import { getJson } from "./api.js";
import { byId, say } from "./dom.js";
import { drawEditor, imageSteps, markFault, partsOf, startEditor } from "./editor.js";
import { drawInputs, gatherFiles, startInputs } from "./inputs.js";
import { send } from "./job.js";
import { report } from "./notices.js";
import { runJob, showFailure } from "./outcome.js";
import { pipeline, pipelineParams, readPipeline } from "./pipeline.js";
import { compareFormats, startFormats } from "./sizes.js";

const TYPING_PAUSE_MS = 300;
const PLAIN_PNG = { format: "png", draw: undefined, lossless: undefined, max_bytes: undefined, palette: undefined };

let catalogue;
let running;
let timer;

const jobOf = async (steps, options) =>
  ({ steps: structuredClone(steps), options: { ...options }, files: await gatherFiles(partsOf(steps)) });

async function run() {
  clearTimeout(timer);
  if (!catalogue) return;
  say(byId("link-error"));
  running?.abort();
  const { signal } = (running = new AbortController());
  const { steps, options } = pipeline;
  writeAddress("try", pipelineParams());
  const [job, imageJob] = await Promise.all([jobOf(steps, options), jobOf(imageSteps(steps), { ...options, ...PLAIN_PNG })]);
  if (signal.aborted) return;
  drawInputs(partsOf(job.steps), job.files);
  const outcome = await runJob({ job, imageJob, ops: catalogue.ops }, signal);
  if (signal.aborted) return;
  markFault(outcome.error);
  // An array that nobody asked for comes from a step such as `tensor`, which has no other format.
  const hasFormats = outcome.isImage && (job.options.format || !outcome.file.name.endsWith(".npy"));
  compareFormats(hasFormats ? job : undefined, outcome.file?.type);
}

function chooseFormat(format) {
  pipeline.options.format = format;
  drawEditor();
  run();
}

function start(opsReply) {
  catalogue = opsReply;
  startEditor(catalogue, run);
  startFormats(catalogue.formats, chooseFormat);
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => Promise<void>} */
export async function show(params, signal) {
  try {
    if (!catalogue) start(await getJson("v1/ops", signal));
  } catch (error) {
    if (!signal.aborted) showFailure(error);
    return;
  }
  let problem;
  try {
    readPipeline(params, catalogue);
  } catch (error) {
    problem = `The link's pipeline was not loaded: ${error.message}.`;
  }
  drawEditor();
  run();
  say(byId("link-error"), problem);
}

startInputs(run);
byId("job").onsubmit = (event) => {
  event.preventDefault();
  run();
};
byId("job").oninput = ({ target }) => {
  if (!target.closest(".fields")) return;
  clearTimeout(timer);
  timer = setTimeout(run, TYPING_PAUSE_MS);
};
byId("store").onclick = async () => {
  const job = await jobOf(pipeline.steps, pipeline.options);
  if (await report("the job", ["Storing", "Stored"], send(job, { headers: { Prefer: "respond-async" } }))) location.hash = "#jobs";
};
