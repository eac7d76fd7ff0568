// One document: who may read each section of a revision, and its timeline.

import { get, may, path } from "../api.js";
import { el, own } from "../dom.js";
import { address, arrive, link } from "../links.js";
import { badge, card, facts, field, form, heading, loading, slot, submit, table } from "../widgets.js";
import { count, day, instant, nameOf, number, principalOf } from "../words.js";

export const documentPage = (fields, id) => [heading(own(id)), loading("Opening the document…", () => open(id, fields))];

async function open(id, fields) {
  const found = await get(path`documents/${id}/access`, { revision: fields.revision });
  const edition = found.timeline.find(({ revision }) => revision === found.revision);
  return [
    el("section.card",
      el("div.title",
        el("h2", `Version ${edition.revision}`, edition.title && [" · ", own(edition.title)]),
        badge(...states[edition.state]),
        may("audit", "read") && link(address("answers", "", { document: id }), "Answers that showed it")),
      facts(
        ["In force from", day(edition.valid_from)],
        ["Until", edition.valid_to && day(edition.valid_to)],
        ["Source", edition.source && own(edition.source)],
        ["Owner", own(nameOf(found.owner))])),
    readers(found, fields),
    card("Timeline", el("ol.timeline", found.timeline.toReversed().map((e) => event(e, found)))),
  ];
}

function readers(found, fields) {
  const result = slot();
  const judge = (person) => get(path`documents/${found.id}/access/${principalOf(person)}`, { revision: found.revision });
  const show = (person) => result.load("Checking…", async () => sections(person ? await judge(person) : found, person));
  function check({ person }) {
    arrive(address("documents", found.id, { ...fields, person }));
    show(person);
  }
  show(fields.person);
  return card("Who may read each section",
    el("p.quiet", "A reader must meet every condition on a section."),
    may("admin") && form(check, field("Check a person, or group:NAME", { name: "person", value: fields.person }, "wide"), submit("Check", "plain")),
    result.node);
}

function sections({ sections }, person) {
  const row = (s) => [
    [s.headings ? own(s.headings.join(" › ")) : "Before any heading", s.labels.some((layer) => layer.range) && el("small", ` ${extent(s)}`)],
    el("ul.conditions", s.labels.map((layer, i) => el("li", i > 0 && el("span.quiet", layer.today ? "And today: " : "And: "), condition(layer.access)))),
    ...(person ? [decision(s)] : []),
  ];
  const readable = sections.filter((s) => s.readable).length;
  return [
    Boolean(person) && el("strong", own(person), ` may read ${number(readable)} of ${count(sections.length, "section")}.`),
    table("Sections", ["Section", "Conditions", ...(person ? ["May they read it?"] : [])], sections.map(row)),
  ];
}

const extent = ({ range }) => `bytes ${number(range.start)} to ${number(range.end)}`;

/** A label, as a sentence. */
function condition({ allow, deny, classification }) {
  if (allow?.length === 0) return "Nobody";
  const chips = (principals, joint) => principals.map((principal, i) => [i > 0 && joint, chip(principal)]);
  const admitted = !allow || allow.includes("everyone") ? "Everyone" : ["Only ", chips(allow, " or ")];
  return [admitted, ` with ${classification ?? "internal"} clearance`, deny && [", except ", chips(deny, " and ")]];
}

function chip(principal) {
  if (principal === "everyone") return "everyone";
  const [, kind, name] = principal.match(/^(\w+):(.*)$/s);
  return el("span.chip", el("small", kind === "user" ? "person " : "group "), own(name));
}

const denials = {
  deny: (entry) => ["Excluded as ", chip(entry)],
  allow: () => "Not among those admitted",
  clearance: (entry) => `Lacks ${entry} clearance`,
};

function decision({ readable, labels }) {
  if (readable) return badge("good", "Yes");
  const denial = labels.map(({ verdict }) => verdict).find(({ allowed }) => !allowed);
  return [badge("bad", "No"), " ", denial && denials[denial.cause](denial.entry)];
}

const states = {
  current: ["good", "In force"],
  past: ["plain", "Earlier version"],
  scheduled: ["info", "Scheduled"],
  superseded: ["warn", "Replaced by another document"],
  ended: ["warn", "No longer in force"],
};

function event({ revision, state, title, recorded, valid_from, valid_to, labels = [] }, found) {
  const chosen = revision === found.revision;
  const version = `Version ${revision}`;
  const name = !revision ? "Withdrawn" : chosen ? version : link(address("documents", found.id, { revision }), version);
  const rule = (r) => el("li", r.range ? extent(r) : el("q", own(r.heading)), ": ", condition(r.access));
  const relabelling = (set, i) =>
    el("li", el("span.quiet", `${i ? "Access changed" : "Access set"} ${instant(set.recorded)}: `), condition(set.access),
      set.sections && el("ul", set.sections.map(rule)));
  return el("li", { "aria-current": chosen && "true" },
    el("div.title", el("h3", name, title && [" · ", own(title)]), badge(...states[state])),
    el("p.quiet", `From ${day(valid_from)}`, valid_to && ` until ${day(valid_to)}`, ` · recorded ${instant(recorded)}`),
    labels.length > 0 && el("ul.conditions", labels.map(relabelling)));
}
