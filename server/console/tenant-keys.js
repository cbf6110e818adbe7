// A tenant's keys: their list, a new one, and revoking.
import { call, sendJson, tenantPath } from "./api.js";
import { ask, askAndSend, confirmed } from "./dialogs.js";
import { byId, html } from "./dom.js";
import { report } from "./notices.js";
import { action, badge, copyOnClick, empty, table, time } from "./widgets.js";

/**
 * The key is on the page only while its dialog is open.
 * @param {string} tenantId
 */
export async function addKey(tenantId) {
  const [label, expiry] = [byId("new-key-label"), byId("new-key-expiry")];
  label.form.reset();
  const made = await askAndSend(byId("new-key-dialog"), async () =>
    sendJson("POST", `${tenantPath(tenantId)}/keys`, {
      label: label.value.trim() || undefined,
      expires_at: expiry.value ? new Date(expiry.value).toISOString().replace(".000", "") : undefined,
    }));
  if (!made) return;
  byId("secret").textContent = made.key;
  await ask(byId("secret-dialog"));
  byId("secret").textContent = "";
}

async function revoke(tenantId, { id, label }) {
  const warning = "Within seconds, every replica refuses it. This cannot be undone.";
  if (!(await confirmed(`Revoke the key ${label ?? id}?`, warning))) return;
  const path = `${tenantPath(tenantId)}/keys/${encodeURIComponent(id)}`;
  await report(`key ${id}`, ["Revoking", "Revoked"], call(path, { method: "DELETE" }));
}

/**
 * @param {{id: string, source: string}} tenant
 * @param {object[]} keys
 * @param {() => void} onChange
 */
export function drawKeys(tenant, keys, onChange) {
  if (keys.length === 0) return empty("No keys", "Without one, the tenant can only serve images by URL.");
  const hasExpired = (key) => key.expires_at && new Date(key.expires_at) < Date.now();
  return table({
    Key: (key) => html("code", {}, key.id),
    Label: (key) => key.label ?? "–",
    Created: (key) => time(key.created_at),
    Expires: (key) => (hasExpired(key) ? badge("expired", "red") : time(key.expires_at, "never")),
    "Last used": (key) => time(key.last_used_at, "never"),
    ...(tenant.source === "api" && { Actions: (key) => action("Revoke", key.id, () => revoke(tenant.id, key).then(onChange)) }),
  }, keys, { wide: ["Label"] });
}

copyOnClick(byId("secret-copy"), byId("secret"));
