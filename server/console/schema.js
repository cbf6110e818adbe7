// JSON Schemas of the OpenAPI document, as lists of named fields.
import { html } from "./dom.js";
import { inline } from "./markdown.js";

/** @typedef {Record<string, any>} Schema */

const NO_LIMIT = 2 ** 31 - 1;

/**
 * Follows a `$ref`, and merges an `allOf`. The name of a referred schema becomes its `title`.
 * @type {(spec: object, node?: Schema) => Schema}
 */
export function resolve(spec, { $ref, allOf, ...own } = {}) {
  const path = $ref?.split("/").slice(1);
  const referred = path && { title: path.at(-1), ...resolve(spec, path.reduce((node, name) => node[name], spec)) };
  return [referred, ...(allOf ?? []).map((part) => resolve(spec, part)), own].filter(Boolean).reduce((merged, part) => {
    const properties = merged.properties && part.properties && { ...merged.properties, ...part.properties };
    return { ...merged, ...part, ...(properties && { properties }) };
  });
}

const variantsOf = (spec, schema) => (schema.oneOf ?? schema.anyOf)?.map((one) => resolve(spec, one));

/** @type {(spec: object, schema: Schema) => string} */
export function typeName(spec, schema) {
  const variants = variantsOf(spec, schema);
  if (variants) return schema.title ?? [...new Set(variants.map((one) => typeName(spec, one)))].join(" or ");
  if (schema.items) return `list of ${typeName(spec, resolve(spec, schema.items))}`;
  if (schema.format === "binary") return "file";
  if (schema.properties && schema.title) return schema.title;
  return [schema.type ?? []].flat().map((type) => (type === "string" && schema.format) || type).join(" or ");
}

function drawRules({ enum: choices, const: constant, minimum, maximum, default: usual }) {
  const code = (value) => html("code", {}, String(value));
  const values = choices ?? (constant === undefined ? [] : [constant]);
  const rules = [
    values.length > 0 && values.flatMap((value) => [" ", code(value)]).slice(1),
    minimum !== undefined && (maximum === undefined || maximum >= NO_LIMIT ? `from ${minimum}` : `${minimum} to ${maximum}`),
    usual !== undefined && ["default ", code(usual)],
  ].filter(Boolean);
  return rules.length > 0 && html("p", { class: "note" }, rules.flatMap((rule) => [" · ", rule]).slice(1));
}

/**
 * A disclosure that is filled when first opened, since schemas are many and may hold themselves.
 * @type {(summary: import("./dom.js").Child, fill: () => Node) => HTMLElement}
 */
export function folded(summary, fill) {
  const toggle = ({ target }) => void (target.childElementCount === 1 && target.append(fill()));
  return html("details", { class: "fold", toggle }, html("summary", {}, summary));
}

/** The objects that a value may be or hold. */
function objectsIn(spec, schema) {
  if (schema.items) return objectsIn(spec, resolve(spec, schema.items));
  return variantsOf(spec, schema)?.flatMap((one) => objectsIn(spec, one)) ?? (schema.properties ? [schema] : []);
}

function drawInner(spec, schema) {
  const objects = objectsIn(spec, schema);
  const fold = (object) => folded(object.title ?? "Fields", () => drawMembers(spec, object));
  return objects.length > 1 ? folded(`One of ${objects.length}`, () => html("div", {}, objects.map(fold))) : objects.map(fold);
}

/**
 * @param {object} spec
 * @param {{name: string, schema?: Schema, required?: boolean, description?: string, in?: string}[]} fields
 */
export function drawFields(spec, fields) {
  return html("dl", { class: "members" }, fields.map((field) => {
    const schema = resolve(spec, field.schema);
    const kind = [typeName(spec, schema), field.in !== "query" && field.in].filter(Boolean).join(", ");
    return html("div", {},
      html("dt", {},
        html("code", {}, field.name),
        html("span", { class: "note" }, kind, field.required && html("b", {}, " required"))),
      html("dd", {}, html("p", {}, inline(field.description ?? schema.description)), drawRules(schema), drawInner(spec, schema)));
  }));
}

const drawMembers = (spec, { properties, required = [] }) =>
  drawFields(spec, Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) })));

/** @type {(spec: object, schema: Schema) => import("./dom.js").Child} */
export const drawSchema = (spec, schema) =>
  schema.properties
    ? drawMembers(spec, schema)
    : [schema.description && html("p", {}, inline(schema.description)), drawInner(spec, schema)];
