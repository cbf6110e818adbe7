// The view "URLs": builds and signs an image's URL. The signing key stays in its field: it is
// never sent, stored or put in the page's address.
import { callPublic, getJson, hasKey } from "./api.js";
import { byId, html, replace, say } from "./dom.js";
import { bytes, dimensions, formatName } from "./format.js";
import { makeFields } from "./forms.js";
import { option, signature, sourceSegment, stepsOption, typedOptions } from "./imgproxy.js";
import { loadPicture } from "./picture.js";
import { pipeline } from "./pipeline.js";
import { copyOnClick, empty } from "./widgets.js";

const TYPING_PAUSE_MS = 300;
const ACCEPT = "image/avif,image/webp,image/*,*/*;q=0.8"; // as an <img> asks
const PLACES = {
  center: "ce", smart: "sm", north: "no", south: "so", east: "ea", west: "we",
  northeast: "noea", northwest: "nowe", southeast: "soea", southwest: "sowe",
};
const FIELDS = [
  { name: "width", type: "integer", description: "In pixels; without it, it follows from the height" },
  { name: "height", type: "integer", description: "In pixels; without it, it follows from the width" },
  {
    name: "resize", type: "choice", choices: ["fit", "fill", "fill-down", "force", "auto"], default: "fit",
    description: "fit keeps all of the image, fill crops it to the size, and force stretches it",
  },
  { name: "gravity", type: "choice", choices: Object.keys(PLACES), default: "center", description: "What a fill keeps" },
  {
    name: "format", type: "choice", choices: ["jpg", "png", "webp", "avif", "jxl", "gif", "tiff"],
    description: "Without it, the tenant's settings and the browser decide",
  },
  { name: "quality", type: "integer", min: 1, max: 100, description: "Of a lossy format" },
  { name: "blur", type: "number", placeholder: "none", description: "Sigma, in pixels" },
  { name: "sharpen", type: "number", placeholder: "none", description: "Sigma, in pixels" },
  { name: "background", type: "color", placeholder: "none", description: "Six hexadecimal digits, to flatten transparency on" },
  { name: "dpr", type: "number", default: 1, description: "Multiplies the size, for a dense screen" },
  { name: "preset", type: "string", placeholder: "none", description: "The name of one of the tenant's presets" },
  { name: "enlarge", type: "boolean", default: false, description: "Whether a small source may grow" },
];

const values = { width: 640 };
let previewing;
let timer;

const typed = (name) => byId(`url-${name}`).value.trim();

function optionsOf({ preset, resize, width, height, enlarge, dpr, gravity, blur, sharpen, background, format, quality }) {
  const given = (name, value) => value !== undefined && option(name, value);
  return [
    given("pr", preset),
    (resize ?? width ?? height) !== undefined && option("rs", resize ?? "fit", width ?? 0, height ?? 0),
    enlarge && "el:1",
    given("dpr", dpr), given("g", PLACES[gravity]), given("bl", blur), given("sh", sharpen),
    given("bg", background?.replace(/^#/, "")), given("f", format), given("q", quality),
    typed("expires") && option("exp", Math.floor(new Date(typed("expires")) / 1000)),
    ...typedOptions(typed("more")),
    byId("url-steps").checked && pipeline.steps.length > 0 && stepsOption(pipeline.steps),
  ].filter(Boolean);
}

/** The URL's pieces after its base, each from its slash on. */
function piecesOf(chosen) {
  const options = optionsOf(chosen).map((one) => `/${one}`).join("");
  const source = `/${sourceSegment(typed("source"), byId("url-plain").checked)}`;
  const signing = { key: typed("key"), salt: typed("salt"), bytes: Number(typed("bytes") || 32) };
  return { signature: `/${signature(options + source, signing)}`, options, source };
}

const pathOf = (pieces) => Object.values(pieces).join("");
const ownBase = () => new URL(`img/${encodeURIComponent(typed("tenant"))}`, location.href).href;
const base = () => typed("base").replace(/\/+$/, "") || ownBase();

function imageTag() {
  const url = (density) => (base() + pathOf(piecesOf({ ...values, dpr: density > 1 ? density : undefined })))
    .replaceAll("&", "&amp;").replaceAll('"', "&quot;");
  return `<img src="${url(1)}"\n     srcset="${url(2)} 2x"\n     alt="">`;
}

async function fetchPreview(path, signal) {
  const reply = await callPublic(ownBase() + path, { signal, cache: "no-store", headers: { Accept: ACCEPT } });
  const blob = await reply.blob();
  const picture = await loadPicture(blob, "The image at that URL").catch(() => undefined);
  const note = [picture && dimensions(picture), formatName(blob.type), bytes(blob.size)].filter(Boolean).join(" · ");
  return { node: picture?.node ?? empty("No preview", "The URL works, but this browser cannot show its format."), note };
}

function showPreview({ node, note = "", error }) {
  replace(byId("url-picture"), node);
  byId("url-note").textContent = note;
  say(byId("url-error"), error && [error.status, error.message].filter(Boolean).join(" · "));
}

/** Always from this server, whatever the base: the page may reach no other host. */
async function preview(path) {
  const { signal } = (previewing = new AbortController());
  const outcome = await fetchPreview(path, signal).catch((error) => ({ error }));
  if (!signal.aborted) showPreview(outcome);
}

function build() {
  clearTimeout(timer);
  previewing?.abort();
  byId("url-base").placeholder = ownBase();
  byId("url-outputs").hidden = true;
  if (!typed("source") || !typed("tenant")) {
    const advice = hasKey() ? "The tenant's delivery settings must allow its source." : "To serve a folder, start Kiln with --images.";
    return showPreview({ node: empty("Name a tenant and an image", `The URL and its image then appear here. ${advice}`) });
  }
  try {
    const pieces = piecesOf(values);
    replace(byId("url"), base(), Object.entries(pieces).map(([name, text]) => html("span", { class: `url-${name}` }, text)));
    byId("url-tag").textContent = imageTag();
    byId("url-outputs").hidden = false;
    timer = setTimeout(preview, TYPING_PAUSE_MS, pathOf(pieces));
  } catch (error) {
    showPreview({ error });
  }
}

/** Signing needs no API key, so this asks for none. */
async function suggestTenant(signal) {
  const own = hasKey() ? getJson("v1/usage", signal) : callPublic("v1/usage", { signal }).then((reply) => reply.json());
  const { id } = await own.catch(() => ({}));
  if (!id || id === "admin" || typed("tenant")) return;
  byId("url-tenant").value = id;
  build();
}

/** @type {(params: URLSearchParams, signal: AbortSignal) => void} */
export function show(params, signal) {
  if (params.has("tenant")) byId("url-tenant").value = params.get("tenant");
  byId("url-step-names").textContent = pipeline.steps.map(({ op }) => op).join(", ") || "none";
  suggestTenant(signal);
  build();
}

replace(byId("url-fields"), makeFields(FIELDS, values));
byId("url-form").oninput = build;
copyOnClick(byId("url-copy"), byId("url"));
copyOnClick(byId("url-copy-tag"), byId("url-tag"));
