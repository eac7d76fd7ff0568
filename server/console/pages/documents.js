// Finding a document.

import { get, may } from "../api.js";
import { el, own } from "../dom.js";
import { address, link } from "../links.js";
import { empty, field, form, heading, loading, pager, submit, table } from "../widgets.js";
import { day } from "../words.js";

export const documentsPage = (fields) => [
  heading("Documents", "Each document's history, and who may read each of its sections."),
  el("div.card", form(({ id }) => location.assign(address("documents", id)), field("Document name", { name: "id", required: true }, "wide"), submit("Open"))),
  may("write")
    ? loading("Listing documents…", () => browse(fields))
    : empty("Open a document by its name", "Listing them takes a key that may write documents."),
];

async function browse(fields) {
  const { source, after } = fields;
  const { documents, next } = await get("documents", { source, after, limit: 50 });
  if (!documents.length) return empty(after ? "No more documents" : "No documents", "This list has those that your key may change.");
  const row = (d) => [
    link(address("documents", d.id), d.id),
    d.source ? link(address("documents", "", { source: d.source }), d.source) : el("span.quiet", "None"),
    d.revision,
    d.valid_from ? day(d.valid_from) : el("span.quiet", "Undated"),
  ];
  return el("section.card",
    el("div.title", el("h2", source ? ["From ", own(source)] : "By name"), source && link(address("documents"), "Show every source")),
    table("Documents", ["Document", "Source", "Latest version", "In force from"], documents.map(row)),
    pager("documents", fields, next));
}
