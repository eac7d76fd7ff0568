// The only way that the console makes elements. A string is always text, never markup.

/**
 * el("p.note.wide", {id: "x", onclick: f}, "text", node, [more]) makes an element.
 * Attributes are optional; one named "--x" sets that CSS property. Attributes and
 * children that are false, null or undefined are left out.
 */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes).filter(([, value]) => present(value))) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** Replaces node's children, and returns it. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

const present = (value) => value !== false && value !== null && value !== undefined;

/** Someone's own words within ours. Direction marks in them cannot reorder the rest of the line. */
export const own = (text) => el("bdi", text);

/** Has a screen reader say what has just happened. */
export const announce = (text) => fill(document.getElementById("announcer"), text);

let ids = 0;
export const newID = () => `e${++ids}`;
