// Building the page. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, unknown>} Attributes */

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => document.getElementById(id);

/** @type {(children: Child[]) => (Node | string)[]} */
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[`on${name}`] = value;
    else if (name === "style") Object.assign(node.style, value); // the policy forbids the attribute
    else if (value !== undefined && value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/**
 * An attribute whose value is a function is a listener. Empty children are left out.
 * @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement}
 */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(parent: Element, ...children: Child[]) => void} */
export const replace = (parent, ...children) => parent.replaceChildren(...present(children));

const keyOf = (node) => node?.dataset?.key;

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  update(old, [...fresh.childNodes]);
}

/**
 * As `replace`, but reuses the parent's nodes, so that focus and selection survive. Nodes with a
 * `data-key` are matched by it. Of the listeners, only `click` is carried over.
 * @param {Element} parent
 * @param {...Child} children
 */
export function update(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map([...parent.children].filter(keyOf).map((old) => [keyOf(old), old]));
  for (const [key, old] of keyed) if (!keys.has(key)) old.remove();

  let next = parent.firstChild;
  for (const fresh of wanted) {
    const old = keyOf(fresh) ? keyed.get(keyOf(fresh)) : !keyOf(next) && next;
    const node = old && old.nodeName === fresh.nodeName ? old : fresh;
    if (node !== fresh) patch(node, fresh);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

/**
 * Shows the text, or hides the node if there is none.
 * @param {HTMLElement} node
 * @param {string} [text]
 */
export function say(node, text = "") {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}
