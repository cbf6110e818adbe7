// Calls to the server, and the key that they carry. Paths are relative, to work behind a proxy.
import { ask } from "./dialogs.js";
import { byId } from "./dom.js";

/** @typedef {Error & {status?: number, param?: string}} CallError */

let key = "";
let asking = false; // lasts until the answer is applied, which is after the dialog closes
let declined = false; // after a cancel, only the Key button asks again
try {
  key = sessionStorage.getItem("key") ?? "";
} catch {
  // Storage is off, so the key lasts until a reload.
}

/** @type {() => boolean} */
export const hasKey = () => key !== "";

/**
 * A new key is announced by the event "keychange" on the window.
 * @param {string} reason
 */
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

/**
 * Sends no key.
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<Response>} a successful one; otherwise it throws a CallError
 */
export async function callPublic(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it running?");
  });
  if (response.ok) return response;
  const { status } = response;
  const { detail, param } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The server answered ${status}.`), { status, param });
}

/**
 * The same with the key. It asks for one if the server wants another.
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<Response>}
 */
export async function call(path, options = {}) {
  const sent = key;
  const headers = { ...options.headers, ...(sent && { Authorization: `Bearer ${sent}` }) };
  try {
    return await callPublic(path, { ...options, headers });
  } catch (error) {
    if (error.status === 401) {
      error.message = sent ? "The server does not know that key." : "This server needs a key.";
      if (!declined && sent === key) askForKey(error.message);
      error.message += " Enter one with the Key button.";
    }
    throw error;
  }
}

/** @type {(path: string, signal?: AbortSignal) => Promise<any>} */
export const getJson = async (path, signal) => (await call(path, { signal })).json();

/** @type {(method: string, path: string, body: object) => Promise<any>} */
export const sendJson = async (method, path, body) =>
  (await call(path, { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } })).json();

/** @type {(id: string) => string} */
export const tenantPath = (id) => `v1/tenants/${encodeURIComponent(id)}`;
