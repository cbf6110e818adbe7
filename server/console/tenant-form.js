// The dialog that creates a tenant, or changes its settings.
import { sendJson, tenantPath } from "./api.js";
import { askAndSend } from "./dialogs.js";
import { byId, replace, say } from "./dom.js";
import { makeFields } from "./forms.js";
import { LIMITS } from "./limits.js";

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isLimit = (key) => LIMITS.some(({ name }) => name === key);
const only = (settings, test) =>
  Object.fromEntries(Object.entries(settings).filter(([key, value]) => test(key) && value !== undefined));

/** The JSON merge patch from one object to another. Secrets are in neither, so they stay. */
function mergePatch(from, to) {
  const changed = Object.keys({ ...from, ...to }).filter((key) => JSON.stringify(from[key]) !== JSON.stringify(to[key]));
  return Object.fromEntries(changed.map((key) =>
    [key, isObject(from[key]) && isObject(to[key]) ? mergePatch(from[key], to[key]) : to[key] ?? null]));
}

function readJson() {
  let more;
  try {
    more = JSON.parse(byId("tenant-json").value.trim() || "{}");
  } catch (error) {
    throw new Error(`The other settings are not JSON: ${error.message}`);
  }
  if (!isObject(more)) throw new Error("The other settings must be a JSON object, in braces.");
  return more;
}

/**
 * @param {object} [tenant] as the API describes it; without it, a new one
 * @returns {Promise<object | undefined>} the tenant, if it was saved
 */
export async function editTenant(tenant) {
  const settings = tenant?.settings ?? {};
  const limits = only(settings, isLimit);
  const more = only(settings, (key) => !isLimit(key));
  byId("tenant-form-title").textContent = tenant ? `Settings of ${tenant.id}` : "New tenant";
  Object.assign(byId("tenant-id"), { value: tenant?.id ?? "", disabled: Boolean(tenant) });
  byId("tenant-json").value = Object.keys(more).length > 0 ? JSON.stringify(more, null, 2) : "";
  const secrets = tenant?.secrets.join(", ");
  say(byId("tenant-secrets"), secrets && `Set but never shown, and kept unless you give new ones: ${secrets}.`);
  replace(byId("tenant-limits"), makeFields(LIMITS.map((one) => ({ ...one, placeholder: "default" })), limits));

  const saved = await askAndSend(byId("tenant-dialog"), async () => {
    const wanted = { ...only(limits, isLimit), ...readJson() };
    if (!tenant) return sendJson("POST", "v1/tenants", { ...wanted, id: byId("tenant-id").value.trim() });
    return sendJson("PATCH", tenantPath(tenant.id), { ...mergePatch(settings, wanted), version: tenant.version });
  });
  byId("tenant-json").value = ""; // it may hold a secret
  return saved;
}
