// The page's address, `#view?name=value`. It holds what a link should bring back, and never a key.

/** @returns {{view: string, params: URLSearchParams}} */
export function readAddress() {
  const [, view, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash);
  return { view, params: new URLSearchParams(query) };
}

/**
 * Leaves out what is undefined or empty.
 * @param {Record<string, unknown>} values
 * @returns {string} with its `?`, or nothing
 */
export function queryOf(values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== "")));
  return query && `?${query}`;
}

/** @type {(view: string, params?: Record<string, unknown>) => string} */
export const linkTo = (view, params = {}) => `#${view}${queryOf(params)}`;

/**
 * Records a view's state without a step in the history, unless the user has left the view.
 * @param {string} view
 * @param {Record<string, unknown>} params
 */
export function writeAddress(view, params) {
  if (!document.getElementById(view).hidden) history.replaceState(null, "", linkTo(view, params));
}
