// The session, and every request to the server.
//
// The credential is held in this module's memory and nowhere else. It leaves only
// in an Authorization header, which no other site can make a browser send.

const root = new URL("..", import.meta.url);

/** Null, or the credential, the reply of /whoami, and what pages keep between visits. */
let session = null;

/** Fires "change" on signing in and out. The detail is the refusal that ended a session, if one did. */
export const sessions = new EventTarget();

/** A Refusal has the API's code, or one of the console's own. */
export class Refusal extends Error {
  constructor(code, detail = "") {
    super(detail);
    this.code = code;
  }
}

export const me = () => session?.self;

/** Whether the credential has any of the scopes. It decides what to offer; the server decides what is allowed. */
export const may = (...scopes) => scopes.some((scope) => me().scopes.includes(scope));

/** A Map for what must not be in a URL, and must not outlast the session. */
export const memory = () => session.memory;

export async function signIn(credential) {
  if (!/^[!-~]+$/.test(credential)) throw new Refusal("unauthenticated"); // no header could carry it
  const next = { credential, memory: new Map(), ended: new AbortController() };
  next.self = await (await send(next, "GET", "whoami")).json();
  session = next;
  sessions.dispatchEvent(new CustomEvent("change"));
}

export function signOut(refusal) {
  if (!session) return;
  session.ended.abort();
  session = null;
  sessions.dispatchEvent(new CustomEvent("change", { detail: refusal }));
}

/** Ends the session if its credential has been revoked, so that an idle page does not go on showing text. */
export async function recheck() {
  try {
    if (session) await get("whoami");
  } catch (refusal) {
    if (refusal.code === "forbidden") signOut(refusal); // any scope admits to this route, so the user is shut out
  }
}

/** A template tag that makes each value one segment of a path. */
export function path(literals, ...values) {
  if (values.some((value) => value === "." || value === "..")) {
    throw new Refusal("invalid_request", "a browser cannot send a name that is only dots; use the command line");
  }
  return String.raw(literals, ...values.map(encodeURIComponent));
}

/** Returns "?…" for the fields that have a value, or "" if none has. */
export function search(fields = {}) {
  const given = Object.entries(fields).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const get = async (route, fields) => (await call("GET", route + search(fields))).json();
export const post = async (route, body) => (await call("POST", route, body)).json();

/** Returns a reply's own bytes: parsing would round its 64-bit numbers. */
export const bytes = async (route) => (await call("GET", route)).blob();

async function call(method, route, body) {
  try {
    return await send(session, method, route, body);
  } catch (refusal) {
    if (refusal.code === "unauthenticated") signOut(refusal);
    throw refusal;
  }
}

async function send(from, method, route, body) {
  let response = await request(from, method, route, body);
  // A page may make two requests in a row, of which a key with a low rate would never get the second.
  for (let tries = 1; response.status === 429 && tries < 4; tries++) {
    await new Promise((resume) => setTimeout(resume, 1000 * Math.min(response.headers.get("Retry-After"), 5)));
    response = await request(from, method, route, body);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ code: "unreachable", detail: `the reply had status ${response.status}` }));
  throw new Refusal(problem.code, problem.detail);
}

function request({ credential, ended }, method, route, body) {
  return fetch(new URL(route, root), {
    method,
    headers: { Authorization: `Bearer ${credential}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    redirect: "error",
    signal: ended.signal,
  }).catch(() => {
    throw new Refusal("unreachable");
  });
}
