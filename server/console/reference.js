// The view "API": the reference, made from /openapi.json.
import { linkTo } from "./address.js";
import { callPublic } from "./api.js";
import { byId, html, replace, say } from "./dom.js";
import { inline, markdown } from "./markdown.js";
import { drawRoute, methodBadge } from "./route.js";
import { drawSchema, resolve } from "./schema.js";
import { empty } from "./widgets.js";

let spec;
let routes;
let chosen;

const linkOf = (route) => linkTo("reference", { route: route.operationId });

function matches(route, words) {
  const names = (route.parameters ?? []).map(({ name }) => name);
  const text = [route.method, route.path, route.summary, ...route.tags, ...names].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** The tags that have any of the routes, each with those that it has. */
const byTag = (some) =>
  spec.tags.map((tag) => ({ ...tag, routes: some.filter(({ tags }) => tags.includes(tag.name)) }))
    .filter((tag) => tag.routes.length > 0);

function drawIndex() {
  const words = byId("route-search").value.toLowerCase().split(/\s+/);
  const tags = byTag(routes.filter((route) => matches(route, words)));
  const link = (route) =>
    html("li", {}, html("a", { href: linkOf(route), title: route.summary, "aria-current": route === chosen && "page" },
      methodBadge(route), route.path));
  replace(byId("route-index"), tags.length > 0
    ? tags.map((tag) => [html("h3", {}, tag.name), html("ul", {}, tag.routes.map(link))])
    : empty("No such route", "Try an operation, a path or a parameter."));
}

function drawOverview() {
  const { title, version, summary, description } = spec.info;
  const entry = (route) =>
    html("div", {},
      html("dt", {}, html("a", { href: linkOf(route) }, methodBadge(route), route.path)),
      html("dd", {}, inline(route.summary)));
  const part = (heading, text, content) =>
    html("section", { class: "stack" }, html("h3", {}, heading), html("p", {}, inline(text)), content);
  return [
    html("div", { class: "row" },
      html("h2", { class: "title grow" }, `${title} ${version}`),
      html("a", { class: "chip", href: "openapi.json" }, "openapi.json")),
    html("p", { class: "lead" }, summary),
    markdown(`A key travels as \`Authorization: Bearer KEY\`.\n\n${description}`),
    byTag(routes).map((tag) => part(tag.name, tag.description, html("dl", { class: "members routes" }, tag.routes.map(entry)))),
    part("Errors", "Every error is `application/problem+json`, with these fields.",
      drawSchema(spec, resolve(spec, spec.components.schemas.Problem))),
  ];
}

async function load() {
  spec = await (await callPublic("openapi.json")).json();
  routes = Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).filter(([, one]) => one.responses).map(([method, one]) => ({ ...one, method, path })));
  byId("route-search").oninput = drawIndex;
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => Promise<void>} */
export async function show(params, signal) {
  try {
    if (!spec) await load();
  } catch (error) {
    return say(byId("reference-error"), error.message);
  }
  if (signal.aborted) return;
  const name = params.get("route");
  const cameByLink = document.activeElement.closest("#reference a");
  chosen = routes.find(({ operationId }) => operationId === name);
  say(byId("reference-error"), name && !chosen ? `The API has no route '${name}'.` : "");
  drawIndex();
  replace(byId("route"), chosen ? drawRoute(spec, chosen) : drawOverview());
  scrollTo(0, 0);
  if (cameByLink) byId("route").focus({ preventScroll: true });
}
