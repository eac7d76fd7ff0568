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

/** Shows an address, afresh if it is the present one. */
export function go(to) {
  if (location.hash === to) dispatchEvent(new Event("hashchange"));
  else location.hash = to;
}

export const link = (to, text) => el("a", { href: to }, own(text));
