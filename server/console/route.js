// One route's page in the API reference.
import { linkTo } from "./address.js";
import { html } from "./dom.js";
import { STARTING_VALUES } from "./examples.js";
import { inline, markdown } from "./markdown.js";
import { drawFields, drawSchema, folded, resolve } from "./schema.js";
import { badge } from "./widgets.js";

/** @typedef {{method: string, path: string} & Record<string, any>} Route an operation of OpenAPI's */

const MAX_OPEN_PARAMETERS = 12;

const section = (title, ...content) => html("section", { class: "stack" }, html("h3", {}, title), content);

/** @type {(route: Route) => HTMLElement} */
export const methodBadge = ({ method }) => html("span", { class: `method ${method}` }, method.toUpperCase());

function keyBadge({ security = [] }) {
  if (security.length === 0) return badge("no key", "grey");
  return "adminKey" in security[0] ? badge("admin key", "red") : badge("any key", "green");
}

/** A job has some twenty options that all jobs share, which would bury its own parameters. */
function drawParameters(spec, parameters) {
  const isShared = ({ $ref }) => $ref && parameters.length > MAX_OPEN_PARAMETERS && !/\/(ops|outputs)$/.test($ref);
  const draw = (list) => drawFields(spec, list.map((one) => resolve(spec, one)).map((one) =>
    ({ ...one, schema: one.schema ?? Object.values(one.content)[0].schema })));
  const shared = parameters.filter(isShared);
  return section("Parameters", draw(parameters.filter((one) => !isShared(one))),
    shared.length > 0 && folded(`${shared.length} options and headers that jobs share`, () => draw(shared)));
}

/** Media types without a schema are listed together. */
function drawContent(spec, content = {}) {
  const types = (names) => html("p", { class: "note" }, names.join(", "));
  const bare = Object.keys(content).filter((type) => !content[type].schema);
  return [
    Object.entries(content).filter(([, { schema }]) => schema)
      .map(([type, { schema }]) => [types([type]), drawSchema(spec, resolve(spec, schema))]),
    bare.length > 0 && types(bare),
  ];
}

function drawReplies(spec, responses) {
  const all = Object.entries(responses).map(([status, one]) => ({ status, ...resolve(spec, one) }));
  const drawHeaders = (headers) => drawFields(spec, Object.entries(headers).map(([name, one]) => ({ name, ...resolve(spec, one) })));
  const success = ({ status, description, content, headers }) =>
    section(`Reply ${status}`, html("p", {}, inline(description)),
      status === "202" ? folded("Body", () => html("div", {}, drawContent(spec, content))) : drawContent(spec, content),
      headers && folded("Headers", () => drawHeaders(headers)));
  const failure = ({ status, description, content = {} }) => {
    const codes = resolve(spec, Object.values(content)[0]?.schema).properties?.code?.enum ?? [];
    return html("div", {},
      html("dt", {}, html("code", {}, status), html("span", { class: "note" }, codes.join(", "))),
      html("dd", {}, inline(description)));
  };
  const errors = all.filter(({ status }) => status >= 400);
  return [
    all.filter(({ status }) => status < 400).map(success),
    errors.length > 0 && section("Errors", html("dl", { class: "members" }, errors.map(failure))),
  ];
}

/** @type {(spec: object, route: Route) => import("./dom.js").Child[]} */
export function drawRoute(spec, route) {
  const op = /^\/v1\/ops\/(\w+)$/.exec(route.path)?.[1];
  return [
    html("div", { class: "row" }, methodBadge(route), html("h2", { class: "title grow" }, route.path), keyBadge(route),
      op && html("a", { class: "chip", href: linkTo("try", { ops: JSON.stringify([{ op, ...STARTING_VALUES[op] }]) }) }, "Try it")),
    html("p", { class: "lead" }, inline(route.summary)),
    markdown(route.description),
    route.parameters && drawParameters(spec, route.parameters),
    route.requestBody && section("Body", drawContent(spec, resolve(spec, route.requestBody).content)),
    drawReplies(spec, route.responses),
  ];
}
