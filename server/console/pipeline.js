// The steps and options that are being edited, and their form in the page's address.
import { EXAMPLES } from "./examples.js";

/** @type {{steps: import("./job.js").Step[], options: Record<string, unknown>}} */
export const pipeline = { steps: structuredClone(EXAMPLES.Enhance), options: {} };

/** @type {() => Record<string, unknown>} */
export const pipelineParams = () => ({ ops: JSON.stringify(pipeline.steps), ...pipeline.options });

function parseSteps(text, { ops }) {
  let steps;
  try {
    steps = JSON.parse(text);
  } catch {
    throw new Error("its steps are not JSON. It may have been cut short");
  }
  if (!Array.isArray(steps) || !steps.every((step) => typeof step?.op === "string")) {
    throw new Error("its steps are not a list of operations");
  }
  const unknown = steps.find((step) => !ops.some(({ name }) => name === step.op));
  if (unknown) throw new Error(`this server has no operation '${unknown.op}'`);
  return steps;
}

/**
 * Takes the pipeline from an address, or throws and changes nothing. An address without one
 * changes nothing either.
 * @param {URLSearchParams} params
 * @param {{ops: {name: string}[], options: {name: string}[]}} catalogue
 */
export function readPipeline(params, catalogue) {
  if (params.size === 0) return;
  const { ops = "[]", ...options } = Object.fromEntries(params);
  const steps = parseSteps(ops, catalogue);
  const unknown = Object.keys(options).find((given) => !catalogue.options.some(({ name }) => name === given));
  if (unknown !== undefined) throw new Error(`this server has no job option '${unknown}'`);
  Object.assign(pipeline, { steps, options });
}
