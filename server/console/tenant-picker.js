// The list from which an admin picks whose usage or failures to see.
import { getJson } from "./api.js";
import { html, update } from "./dom.js";

/**
 * Its label stays hidden for a tenant's key, which may list no others.
 * @param {HTMLSelectElement} select
 * @param {{blank: string, chosen?: string | null}} choices `blank` is the text for no tenant
 * @param {AbortSignal} signal
 */
export async function fillTenantPicker(select, { blank, chosen }, signal) {
  const fill = (ids) => {
    // A deleted tenant is in no list, but still has its usage.
    const all = new Set(["", ...ids, chosen ?? ""]);
    update(select, [...all].map((id) => html("option", { value: id, "data-key": id }, id || blank)));
    select.value = chosen ?? "";
  };
  fill([...select.options].map(({ value }) => value));
  const { tenants } = await getJson("v1/tenants", signal).catch(() => ({}));
  if (signal.aborted) return;
  select.closest("label").hidden = !tenants;
  fill(tenants?.map(({ id }) => id).sort() ?? []);
}
