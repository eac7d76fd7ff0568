// What the API's codes and numbers mean, in words.

export const scopes = {
  read: "read documents",
  write: "write documents",
  audit: "audit past answers",
  admin: "administer access",
  operate: "operate the server",
};

/** Why a piece of text, or a whole document, is in an answer or is not. */
export const stages = {
  kept: "Shown",
  joined: "Shown",
  not_valid: "No version of it was in force",
  not_allowed: "The person was not allowed to read it",
  superseded: "Another document had replaced it",
  filter: "The request's filter ruled it out",
  not_a_candidate: "Other text matched the question better",
  below_floor: "Not relevant enough",
  older_version: "A newer document seemed to reword it",
  duplicate: "A better match had the same text",
  already_held: "An earlier answer had shown it",
  over_cap: "Better matches took all the places",
  over_budget: "Better matches used up the budget",
};

export const flags = {
  excerpt: "Shortened to fit",
  older_version: "A newer version seems to exist",
  overdue: "Overdue for review",
  untrusted: "From an untrusted source",
};

export const modes = { hybrid: "Wording and meaning", lexical: "Wording only", vector: "Meaning only" };

export const refusals = {
  unauthenticated: "That key or token is not accepted",
  forbidden: "Your key does not allow this",
  not_found: "Not found, or not yours to see",
  too_large: "That is too large",
  invalid_request: "That request cannot be made",
  budget_too_small: "The budget is too small for any passage",
  unknown_principal: "Nobody has that name",
  conflict: "That cannot be done as things stand",
  bundle_mismatch: "The search model does not match the index",
  not_validated: "The new setup has not passed its comparison",
};

/** In place of the server's advice, where that is for programmers. */
export const advice = {
  unauthenticated: "Check that all of it was pasted. If it has expired or been revoked, ask an administrator for another.",
  unknown_principal: "Names must be exact. Check the spelling, or ask an administrator to add the person.",
};

/** The refusals that trying again may cure. */
export const setbacks = {
  unreachable: "The server cannot be reached",
  rate_limited: "Your key has made too many requests",
  overloaded: "The server is too busy",
  index_behind: "The search index is catching up",
  embedder_unavailable: "The search model is not available",
  ledger_unavailable: "The server's records are not available",
  issuer_unavailable: "The sign-in service is not available",
  qdrant_unavailable: "The search index is not available",
  internal_error: "The server failed",
};

/** Turns what someone typed, such as "alice", into a principal. */
export const principalOf = (name) => (!name || /^(user|group):/.test(name) ? name : `user:${name}`);
export const nameOf = (principal) => principal.replace(/^user:(?!user:|group:)/, "");

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => text && capital(text).replace(/[^.!?]$/, "$&.");
export const list = (items, type = "conjunction") => new Intl.ListFormat("en-GB", { type }).format(items);

export const number = (n) => n.toLocaleString("en-GB");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

const suffixes = { one: "st", two: "nd", few: "rd", other: "th" };
export const ordinal = (n) => n + suffixes[new Intl.PluralRules("en", { type: "ordinal" }).select(n)];

// Times are in UTC, as in the evidence, so that a link means the same to everyone who opens it.
const inUTC = (time, options) => new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...options });
export const day = (time) => inUTC(time, { dateStyle: "medium" });
export const instant = (time) => `${inUTC(time, { dateStyle: "medium", timeStyle: "medium" })} UTC`;

const units = { year: 365 * 86400, month: 30 * 86400, week: 7 * 86400, day: 86400, hour: 3600, minute: 60, second: 1 };

/** A length of time, rounded to the largest unit that fits. */
export function duration(seconds) {
  const [unit, size] = Object.entries(units).find(([, size]) => seconds >= size) ?? ["second", 1];
  return count(Math.round(seconds / size), unit);
}

const letters = { y: "year", w: "week", d: "day", h: "hour", m: "minute", s: "second", ms: "millisecond" };

/** Spells out a period of the API's, such as "1y30d". */
export const period = (text) => list([...text.matchAll(/(\d+)([a-z]+)/g)].map(([, n, unit]) => count(Number(n), letters[unit])));
