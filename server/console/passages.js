// What an answer showed and what it left out, from its manifest.

import { may, path, post } from "./api.js";
import { el, own } from "./dom.js";
import { meter } from "./figures.js";
import { address, link } from "./links.js";
import { badge, card, field, form, notice, slot, submit, table } from "./widgets.js";
import { capital, count, day, flags, ordinal, percent, stages } from "./words.js";

/** The colour of passage n, in its number and in the budget's bar. */
export const colourOf = (n) => `series-${(n - 1) % 4}`;

/** A document's name, as a link if the credential opens its page. */
export const documentLink = (id, revision) => (may("admin", "write") ? link(address("documents", id, { revision }), id) : own(id));

export const nameOfPassage = ({ title, heading, document }) =>
  title && heading ? [own(title), " › ", own(heading)] : own(title || heading || document);

/** Lists passages, best first. Those of a manifest have no title or text until it is replayed. */
export const passageList = (passages, manifest) => el("ol.passages", passages.map((p) => passage(p, manifest)));

function passage(p, manifest) {
  const shown = manifest.shown.find(({ n }) => n === p.n);
  const candidate = manifest.candidates[shown?.candidate];
  return el("li.card.passage",
    el("div.title",
      el(`span.swatch.${colourOf(p.n)}`, p.n),
      el("h3", p.title || p.heading ? nameOfPassage(p) : `Passage ${p.n}`),
      p.flags?.map((flag) => badge(flag === "excerpt" ? "info" : "warn", flags[flag] ?? flag)),
      ["confidential", "restricted"].includes(shown?.classification) && badge("warn", capital(shown.classification))),
    el("p.origin", documentLink(p.document, p.revision), ` · version ${p.revision}`,
      p.page && ` · page ${p.page}`, p.valid_from && ` · in force from ${day(p.valid_from)}`),
    p.text && el("blockquote", { dir: "auto" }, p.text),
    candidate && reasons(candidate, manifest));
}

/** Why a candidate ranked as it did: its score, and its place among the others in each kind of search. */
function reasons(candidate, { candidates, ranking }) {
  const reason = (name, value) => el("div", el("dt", name), el("dd", value));
  const place = (measure, label) => {
    const value = candidate[measure] ?? 0;
    const all = candidates.map((other) => other[measure] ?? 0);
    const ahead = all.filter((other) => other > value).length;
    return meter(value / Math.max(...all), ahead ? `${ordinal(ahead + 1)} best` : "Best match", el("small", ` ${label} ${value.toFixed(2)}`));
  };
  return el("dl.reasons", { "aria-label": "Why it ranked here" },
    reason("Relevance", meter(candidate.score, el("b", percent(candidate.score)))),
    ranking.lexical > 0 && reason("Wording", candidate.bm25 > 0 ? place("bm25", "BM25") : "None of the question's terms"),
    ranking.lexical < 1 && reason("Meaning", place("cosine", "cosine")),
    ranking.reranker && reason("Second reading", place("rerank", "score")));
}

/** The candidates that were not shown, by document and reason. Only an answer's own asker can have it explain. */
export function leftOut(manifest, explains) {
  const left = manifest.candidates.filter(({ fate }) => fate !== "kept" && fate !== "joined");
  const rows = [...Map.groupBy(left, (c) => `${c.fate} ${c.entry}`).values()].map((pieces) => {
    const [{ document, revision, fate, score }] = pieces;
    const part = manifest.shown.some((shown) => shown.document === document) ? "other part" : "part";
    return [[documentLink(document, revision), el("small", ` ${count(pieces.length, part)}`)], stages[fate] ?? fate, meter(score, percent(score))];
  });
  const floor = manifest.ranking.floor > 0 && `A passage needed a relevance of ${percent(manifest.ranking.floor)}, or an exact identifier. `;
  return card("Left out",
    el("p.quiet", floor, "Text that the person may not read is never searched, so it is not listed."),
    rows.length ? table("Left out", ["Document", "Why", "Relevance"], rows) : el("p", "The search found nothing else."),
    explains && explainer(manifest.id));
}

function explainer(id) {
  const result = slot();
  const explain = ({ document }) =>
    result.load("Looking…", async () => {
      const { stage, reason, candidates: [best] } = await post(path`manifests/${id}/explain`, { document });
      return notice("info", stages[stage] ?? reason, documentLink(document), best && ` had a relevance of ${percent(best.score)} at best.`);
    });
  const name = field("Expected another document? Give its name", { name: "document", required: true }, "wide");
  return [form(explain, name, submit("Explain", "plain")), result.node];
}

const entities = { "&quot;": '"', "&lt;": "<", "&gt;": ">" };

/**
 * Returns a manifest's passages with the text that a replay reproduced. The server
 * escapes anything in a text that looks like a frame, so every frame here is its own.
 */
export function replayed(manifest, { context, remains = [] }) {
  const found = new Map(remains.map(({ n, spans }) => [n, { text: spans.join(" … ") }]));
  for (const [, opening, text] of context.matchAll(/<passage ([^>]*)>\n(.*?)\n<\/passage>\n/gs)) {
    const pairs = [...opening.matchAll(/(\w+)="([^"]*)"/g)];
    const { n, title, heading, page, date } = Object.fromEntries(
      pairs.map(([, name, value]) => [name, value.replace(/&(quot|lt|gt);/g, (entity) => entities[entity])]));
    found.set(Number(n), { title, heading, page, valid_from: date, text });
  }
  return manifest.shown.map((shown) => ({ ...shown, ...found.get(shown.n) }));
}
