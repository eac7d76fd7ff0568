// The pieces that pages are made of.

import { announce, el, fill, newID } from "./dom.js";
import { address, link } from "./links.js";
import { advice, refusals, sentence, setbacks } from "./words.js";

export const brand = () => el("p.brand", el("img", { src: "ui/icon.svg", alt: "" }), "dossier");

/** A page's title, which takes the focus when the page opens. */
export const heading = (title, lead) => el("div.heading", el("h1", { tabindex: -1 }, title), lead && el("p.quiet", lead));

export const card = (title, ...content) => el("section.card", el("h2", title), content);

/** A tone is "good", "info", "warn" or "bad". The words always say what the colour does. */
export const badge = (tone, ...text) => el(`span.badge.${tone}`, text);
export const notice = (tone, title, ...text) => el(`div.notice.${tone}`, el("strong", title), text.some(Boolean) && el("p", text));
export const empty = (title, ...text) => el("div.empty", el("strong", title), el("p.quiet", text));

export const button = (text, onclick, kind = "plain") => el(`button.${kind}`, { type: "button", onclick }, text);
export const submit = (text, kind = "primary") => el(`button.${kind}`, text);

/** Rows of [name, value]. Those without a value are left out. */
export const facts = (...rows) =>
  el("dl.facts", rows.filter(([, value]) => value).map(([name, value]) => el("div", el("dt", name), el("dd", value))));

/** On a narrow window each row becomes a block, and each cell shows its column's name. */
export const table = (name, columns, rows) =>
  el("table", { "aria-label": name },
    el("thead", el("tr", columns.map((column) => el("th", { scope: "col" }, column)))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell, i) => el("td", { "data-column": columns[i] }, el("div", cell)))))));

/** Passes the form's trimmed values, by name, to onsubmit. The browser itself sends nothing. */
export function form(onsubmit, ...content) {
  const send = (event) => {
    event.preventDefault();
    onsubmit(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])));
  };
  return el("form", { onsubmit: send, autocomplete: "off" }, content);
}

/** A labelled input. The browser neither remembers what is typed, nor sends it to a spelling service. */
export const field = (label, attributes, width = "medium") =>
  el(`label.field.${width}`, el("span", label), el("input", { spellcheck: "false", ...attributes }));

/** A labelled choice among the keys of options. */
export const choice = (label, name, options, chosen) =>
  el("label.field.medium", el("span", label),
    el("select", { name }, Object.entries(options).map(([value, text]) => el("option", { value, selected: value === chosen }, text))));

/** Says why something failed, and offers retry if trying again may help. */
export function refused(error, retry) {
  const setback = setbacks[error.code];
  const title = setback ?? refusals[error.code] ?? "Something went wrong";
  const node = notice(setback ? "warn" : "bad", title, advice[error.code] ?? sentence(error.message));
  node.setAttribute("role", "alert");
  if (setback && retry) node.append(button("Try again", retry));
  return node;
}

/**
 * A place for content that takes a request. load(waiting, make) shows the words
 * waiting, then what make resolves to or why it could not. The latest load wins.
 */
export function slot() {
  const node = el("div.slot");
  let latest;
  async function load(waiting, make) {
    const mine = (latest = Symbol());
    fill(node, el("p.waiting", waiting)).setAttribute("aria-busy", "true");
    announce(waiting);
    const content = await make().catch((error) => refused(error, () => load(waiting, make)));
    if (mine !== latest) return;
    fill(node, content).removeAttribute("aria-busy");
    if (node.isConnected) announce(node.querySelector("[role=alert]") ? "" : (node.querySelector("h2, strong")?.textContent ?? "Done"));
  }
  return { node, load };
}

/** A slot that loads at once. */
export function loading(waiting, make) {
  const { node, load } = slot();
  load(waiting, make);
  return node;
}

/**
 * Resolves to whether the user agrees to act. If there is a waiver, they must
 * tick it first. The focus starts on the way out.
 */
export function agree({ question, consequence, act, waiver }) {
  const [title, text] = [newID(), newID()];
  const dialog = el("dialog", { "aria-labelledby": title, "aria-describedby": text },
    form(() => dialog.close("agreed"),
      el("h2", { id: title }, question),
      el("p", { id: text }, consequence),
      waiver && el("label.waiver", el("input", { type: "checkbox", required: true }), waiver),
      el("div.actions", el("button.plain", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Not now"), submit(act))));
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    });
  });
}

/** Links to the first and the next part of a page's list, where there are such. */
export function pager(page, fields, next) {
  const to = (after, text) => link(address(page, "", { ...fields, after }), text);
  return (fields.after || next) && el("p.actions", fields.after && to("", "Back to the start"), next && to(next, "Next page"));
}
