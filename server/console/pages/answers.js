// Finding manifests by person, document and date.

import { get, may, Refusal } from "../api.js";
import { el, own } from "../dom.js";
import { address, arrive, link } from "../links.js";
import { empty, field, form, heading, pager, slot, submit, table } from "../widgets.js";
import { instant, nameOf, principalOf } from "../words.js";

export function answersPage(fields) {
  const lead = may("audit")
    ? "What agents were shown, for whom and when. Your own searches and readings go on record too."
    : "The answers that were given to you, or through you.";
  const result = slot();
  const show = (wanted) => result.load("Finding answers…", () => find(wanted));
  function search(wanted) {
    arrive(address("answers", "", wanted));
    show(wanted);
  }
  show(fields);
  return [
    heading("Past answers", lead),
    el("div.card",
      form(search,
        may("audit", "delegate") && field("Person", { name: "person", value: fields.person, placeholder: "Anyone" }),
        field("Document shown", { name: "document", value: fields.document, placeholder: "Any" }),
        field("From (UTC)", { name: "from", type: "date", value: fields.from }),
        field("Up to and including", { name: "to", type: "date", value: fields.to }),
        submit("Find"))),
    result.node,
  ];
}

async function find(fields) {
  const { person, document, from, to, after } = fields;
  if (to && from > to) throw new Refusal("invalid_request", "the first day is after the last"); // the API's advice is for its own `to`
  const { manifests, next } = await get("manifests", {
    principal: principalOf(person), document, from: midnight(from, 0), to: midnight(to, 1), after, limit: 25,
  });
  if (!manifests.length) {
    return person || document || from || to || after
      ? empty("No answers match", "Names must be exact. Try a longer period, or leave a field empty.")
      : empty("No answers yet", "Each one will be listed here as soon as it is given.");
  }
  const row = (m) => [
    el("span.unbroken", link(address("answers", m.id), instant(m.recorded))),
    own(nameOf(m.principal)),
    m.agent ? own(nameOf(m.agent)) : el("span.quiet", "Asked directly"),
    m.documents.length ? el("ul.names", m.documents.map((id) => el("li", own(id)))) : el("span.quiet", "None"),
  ];
  return el("section.card",
    el("h2", "Answers, newest first"),
    table("Answers", ["When", "Person", "Agent", "Documents shown"], manifests.map(row)),
    pager("answers", fields, next));
}

/** The start of the day that is some days after a date, if one is given. */
function midnight(date, days) {
  if (!date) return undefined;
  const time = Date.parse(`${date}T00:00:00Z`);
  if (Number.isNaN(time)) throw new Refusal("invalid_request", "a date in this link is not a date");
  return new Date(time + days * 86_400_000).toISOString();
}
