// Shows the view that the address names. Each view is a module with `show(params, signal)`, and
// the element of the same name. The signal aborts when the view is left, or shown afresh.
import { readAddress } from "./address.js";
import { askForKey, hasKey } from "./api.js";
import { byId, say } from "./dom.js";
import { hideTip } from "./tip.js";

const links = new Map([...document.querySelectorAll(".top nav a")].map((link) => [link.hash.slice(1), link]));
let visit;
let current;

function reveal(view) {
  for (const [name, link] of links) {
    byId(name).hidden = name !== view;
    link.ariaCurrent = name === view ? "page" : null;
  }
  document.title = `${links.get(view).textContent} · Kiln`;
  if (view !== current) scrollTo(0, 0);
  current = view;
}

async function route() {
  const address = readAddress();
  const view = links.has(address.view) ? address.view : "try";
  visit?.abort();
  const { signal } = (visit = new AbortController());
  hideTip();
  reveal(view);
  byId("key-open").classList.toggle("dot", hasKey());
  const module = await import(`./${view}.js`).catch(() => undefined);
  if (signal.aborted) return;
  say(byId("page-error"), module ? "" : "This view could not be loaded. Check that the server is running, and reload.");
  module?.show(address.params, signal);
}

byId("key-open").onclick = () =>
  askForKey("A tenant's key runs jobs and shows its own usage. An admin key also manages tenants and the pool.");
byId("skip").onclick = () => document.querySelector("main").focus();
addEventListener("hashchange", route);
addEventListener("keychange", route);
route();
