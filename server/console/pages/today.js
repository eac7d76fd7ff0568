// A past answer beside the one that its question would get today.

import { el } from "../dom.js";
import { documentLink } from "../passages.js";
import { badge, notice } from "../widgets.js";
import { count, sentence, stages } from "../words.js";

const changes = {
  added: ["good", "Shown only today"],
  removed: ["bad", "No longer shown"],
  revised: ["warn", "Revised since"],
  other_text: ["info", "Other parts shown"],
};

/** Sets the passages of then beside the API's diff. */
export function comparison(then, diff) {
  if (diff.same) return notice("good", "The same today", "This person would be shown exactly the same text now.");
  const extent = diff.changes.length > 0 && `The answer changes in ${count(diff.changes.length, "document")}. `;
  return [
    notice("warn", "Different today", extent, diff.causes.map((cause) => `${sentence(cause)} `)),
    diff.changes.map((change) => sideBySide(change, textOf(then, change.document), textOf(diff.passages, change.document))),
  ];
}

const textOf = (passages, id) => passages.filter((p) => p.document === id).map((p) => p.text).join("\n\n");

function sideBySide({ document, change, then, today }, was, is) {
  const side = (name, { revision, stage, reason }, text) =>
    el("div",
      el("h4", name, revision && el("span.quiet", ` · version ${revision}`)),
      text.length ? el("blockquote", { dir: "auto" }, text) : el("p.quiet", `Not shown. ${stages[stage] ?? reason}.`));
  return el("div.change",
    el("div.title", el("h3", documentLink(document)), badge(...changes[change])),
    el("div.pair", side("Then", then, marked(was, is, "del")), side("Today", today, marked(is, was, "ins"))));
}

const sentences = (text) => text.split(/(?<=[.!?]\s|[。\n])/).filter(Boolean);

/** Returns text, with tag around each sentence that other lacks, if there is another. */
function marked(text, other, tag) {
  const shared = new Set(sentences(other).map((s) => s.trim()));
  return sentences(text).map((s) => (!other || !s.trim() || shared.has(s.trim()) ? s : el(tag, s)));
}
