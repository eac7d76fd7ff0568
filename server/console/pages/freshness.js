// How current each source is, and how old the text served from it has been.

import { get, may } from "../api.js";
import { el, own } from "../dom.js";
import { division, histogram } from "../figures.js";
import { address, link } from "../links.js";
import { badge, empty, facts, heading, loading } from "../widgets.js";
import { count, duration, instant, number, period } from "../words.js";

export const freshnessPage = () => [
  heading("Freshness", "How current each source is, and how old the text given to agents has been."),
  loading("Counting…", survey),
];

async function survey() {
  const { sources, age_bounds: bounds } = may("operate") ? (await get("status")).freshness : await get("sources");
  if (!sources.length) return empty("No sources yet", "Each will have its charts here once it has documents.");
  return sources.map((source) =>
    el("section.card",
      el("div.title",
        el("h2", source.name ? own(source.name) : "Documents with no source"),
        source.overdue > 0 && badge("warn", `${number(source.overdue)} overdue`),
        source.untrusted && badge("warn", "Untrusted"),
        source.name !== "" && may("write") && link(address("documents", "", { source: source.name }), "Its documents")),
      el("div.pair", stock(source), served(source.served, bounds))));
}

function stock({ documents, overdue, review_after, half_life, synced }) {
  const parts = review_after
    ? [{ value: documents - overdue, colour: "series-0", label: "In date" }, { value: overdue, colour: "late", label: "Overdue for review" }]
    : [{ value: documents, colour: "unused", label: "With no review date" }];
  return el("div.stack",
    el("h3", `${count(documents, "document")} in force`),
    documents > 0 && division(parts),
    facts(
      ["Due for review", review_after ? `After ${period(review_after)}` : "Never"],
      ["Newer text preferred", half_life ? `Half-life of ${period(half_life)}` : "No"],
      ["Last synchronised", synced ? instant(synced) : "Never"]));
}

function served(counts, bounds) {
  const title = el("h3", "Age of the passages served");
  if (!counts) return el("div.stack", title, el("p.quiet", "This chart takes a key that may operate the server."));
  const { passages, dated, overdue, older_version, ages } = counts;
  const within = [0, ...ages, dated]; // the API's buckets are cumulative
  const labels = [...bounds.map((bound) => `Up to ${duration(bound).replace(" ", "\u00a0")}`), "Older"];
  const buckets = labels.map((label, i) => ({ label, value: within[i + 1] - within[i] }));
  const remarks = [[passages - dated, "undated"], [overdue, "overdue"], [older_version, "with a newer version"]];
  return el("div.stack",
    title,
    dated > 0 && histogram("Passages served, by age", buckets),
    el("p.quiet", `${count(passages, "passage")} since the server started`, remarks.map(([n, what]) => n > 0 && `, ${number(n)} ${what}`), "."));
}
