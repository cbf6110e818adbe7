// Building the page. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

/** An attribute whose value is a function is a listener. Empty children are left out. */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Gives `parent` these children, reusing its nodes so that focus and scrolling survive. A node
 * with another `data-key` is never reused. Listeners are not copied, so listen on `parent`. */
export function update(parent, children) {
  children.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
      old.replaceWith(fresh);
    } else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
    } else {
      for (const name of old.getAttributeNames()) {
        if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
      update(old, [...fresh.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

/** Shows the text, or hides the node if there is none. */
export function say(node, text = "") {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

/** A link that downloads the file, as bytes, so that it is never shown as a page. */
export function saveLink(file, text) {
  const click = (event) => {
    event.preventDefault();
    const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
    html("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  return html("a", { href: "#try", title: `Save ${file.name}`, click }, text);
}

/** Resolves to whether the dialog was accepted. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
