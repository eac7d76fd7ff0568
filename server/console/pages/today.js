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
    el("div.pair", side("Then", then, marked(was, is, "del.bad")), side("Today", today, marked(is, was, "ins.good"))));
}

const sentences = (text) => text.split(/(?<=[.!?]\s|[。\n])/).filter(Boolean);
const words = (text) => text.split(/(?<=\s)|(?=\s)/);

/** Returns a test for the pieces that are not among others, white space aside. */
function absentFrom(others) {
  const present = new Set(["", ...others.map((other) => other.trim())]);
  return (piece) => !present.has(piece.trim());
}

/** Returns text with each sentence that other lacks in a tag, and in those the new words in bold. */
function marked(text, other, tag) {
  const [ours, theirs] = [sentences(text), sentences(other)];
  if (!other) return ours;
  const newSentence = absentFrom(theirs);
  const newWord = absentFrom(theirs.filter(absentFrom(ours)).flatMap(words));
  return ours.map((s) => (newSentence(s) ? el(tag, words(s).map((word) => (newWord(word) ? el("b", word) : word))) : s));
}
