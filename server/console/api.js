// Calls to the server, and the key that they carry. Paths are relative, to work behind a proxy.
import { ask, byId } from "./dom.js";

let key = "";
let asking = false; // lasts until the answer is applied, which is after the dialog closes
let declined = false; // after a cancel, only the Key button asks again
try {
  key = sessionStorage.getItem("key") ?? "";
} catch {
  // Storage is off, so the key lasts until a reload.
}

export const hasKey = () => key !== "";

/** A new key is announced by the event "keychange" on the window. */
export async function askForKey(reason) {
  if (asking) return;
  asking = true;
  byId("key-reason").textContent = reason;
  declined = !(await ask(byId("key-dialog")));
  asking = false;
  const typed = byId("key").value.trim();
  byId("key").value = "";
  if (declined) return;
  key = typed;
  try {
    sessionStorage.setItem("key", key);
  } catch {
    // As above.
  }
  dispatchEvent(new Event("keychange"));
}

/** Resolves to a successful response, or throws an Error with `status` and the problem's `param`. */
export async function call(path, options = {}) {
  const sent = key;
  let response;
  try {
    response = await fetch(path, { ...options, headers: sent ? { Authorization: `Bearer ${sent}` } : {} });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it running?");
  }
  if (response.ok) return response;
  const { status } = response;
  const problem = await response.json().catch(() => ({}));
  let message = problem.detail ?? `The server answered ${status}.`;
  if (status === 401) {
    message = sent ? "The server does not know that key." : "This server needs a key.";
    if (!declined && sent === key) askForKey(message);
    message += " Enter one with the Key button.";
  }
  throw Object.assign(new Error(message), { status, param: problem.param });
}

export const getJson = async (path) => (await call(path)).json();
