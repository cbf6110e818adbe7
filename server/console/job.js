// A job is {steps, options, files}. This sends one, and writes the curl line that does the same.
import { call, hasKey } from "./api.js";

function path({ options }) {
  const query = new URLSearchParams(Object.entries(options).filter(([, value]) => value !== undefined));
  return `v1/pipeline${query.toString() && "?"}${query}`;
}

export function send(job, signal) {
  const body = new FormData();
  body.append("ops", JSON.stringify(job.steps));
  for (const [part, file] of Object.entries(job.files)) body.append(part, file, part);
  return call(path(job), { method: "POST", body, signal });
}

const forShell = (word) => (/^[\w@=:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** curl reads `;`, `,` and quotes in a file's name, and takes `-` for standard input. */
function forCurl(name) {
  if (name === "-") return "./-";
  return /^[\w.-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
}

/** The key is left to a variable, so that the line is safe to share. */
export function curlLine(job, outputName) {
  return [
    `curl ${forShell(new URL(path(job), location.href).href)}`,
    hasKey() && '-H "Authorization: Bearer $KEY"',
    ...Object.entries(job.files).map(([part, file]) => `-F ${forShell(`${part}=@${forCurl(file.name)}`)}`),
    `--form-string ${forShell(`ops=${JSON.stringify(job.steps)}`)}`,
    outputName && `-o ${forShell(outputName)}`,
  ].filter(Boolean).join(" \\\n  ");
}
