// Sends a job, and writes the curl line that does the same.
import { queryOf } from "./address.js";
import { call, hasKey } from "./api.js";

/** @typedef {{op: string} & Record<string, unknown>} Step */
/**
 * @typedef {object} Job
 * @property {Step[]} steps
 * @property {Record<string, unknown>} options
 * @property {[string, File][]} files by part, the image first; a part may repeat
 */

const pathOf = ({ options }) => `v1/pipeline${queryOf(options)}`;
const opsOf = ({ steps }) => JSON.stringify(steps.length > 0 ? steps : [{ op: "convert" }]);

/** @type {(job: Job, options?: RequestInit) => Promise<Response>} */
export function send(job, options) {
  const body = new FormData();
  body.append("ops", opsOf(job));
  for (const [part, file] of job.files) body.append(part, file, part);
  return call(pathOf(job), { ...options, method: "POST", body });
}

const forShell = (word) => (/^[\w@=:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** curl reads `;`, `,` and quotes in a file's name, and takes `-` for standard input. */
function forCurl(name) {
  if (name === "-") return "./-";
  return /^[\w.-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
}

/**
 * The key is left to a variable, so that the line is safe to share.
 * @type {(job: Job, outputName?: string) => string}
 */
export function curlLine(job, outputName) {
  return [
    `curl --fail ${forShell(new URL(pathOf(job), location.href).href)}`,
    hasKey() && '-H "Authorization: Bearer $KEY"',
    ...job.files.map(([part, file]) => `-F ${forShell(`${part}=@${forCurl(file.name)}`)}`),
    `--form-string ${forShell(`ops=${opsOf(job)}`)}`,
    outputName && `-o ${forShell(outputName)}`,
  ].filter(Boolean).join(" \\\n  ");
}
