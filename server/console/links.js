// The console's addresses. They are fragments, which a browser sends to no server,
// and hold only names, ids and dates: never a credential or a question.

import { search } from "./api.js";
import { el, own } from "./dom.js";

/** Returns "#/page/id?fields". */
export const address = (page, id, fields) => `#/${page}${id ? `/${encodeURIComponent(id)}` : ""}${search(fields)}`;

/** The inverse of address, for the window's own. A malformed one has no page. */
export function here() {
  const [, page, id, query] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  try {
    return { page, id: id && decodeURIComponent(id), fields: Object.fromEntries(new URLSearchParams(query)) };
  } catch {
    return { fields: {} };
  }
}

/** Makes an address the window's without opening it: for a page that updates itself, and leaves the focus in its form. */
export function arrive(to) {
  if (location.hash !== to) history.pushState(null, "", to);
}

export const link = (to, text) => el("a", { href: to }, own(text));
