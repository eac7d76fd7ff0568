// The two reports that compare a migration's bundles.

import { may, me } from "../api.js";
import { el } from "../dom.js";
import { interval } from "../figures.js";
import { address, link } from "../links.js";
import { badge, card, facts, notice, table } from "../widgets.js";
import { count, modes, number, percent, sentence } from "../words.js";

const verdicts = {
  passed: ["good", "Passed", "The new setup finds documents about as well as the old, or better"],
  inconclusive: ["warn", "Cannot tell", "The comparison cannot tell"],
  failed: ["bad", "Worse", "The new setup is worse"],
};

const measures = { "ndcg@10": "Ranks the right document high", "recall@10": "Has it in the first ten" };

const signed = (n) => n.toLocaleString("en-GB", { signDisplay: "exceptZero", minimumFractionDigits: 3 }).replace("-", "−");

export function validationReport(validation) {
  const title = "Comparison of quality";
  if (!validation) return card(title, el("p.quiet", "Not made yet. Once the new setup is built, both can be given the same questions, and scored."));
  const { verdict, reason, judged, queries, tolerance } = validation;
  const comparisons = validation.comparisons ?? [];
  const reach = 1.2 * Math.max(0.01, tolerance, ...comparisons.flatMap(({ change }) => [-change.low, change.high]));
  const row = (c) => {
    const [tone, word] = verdicts[c.verdict];
    return [
      [measures[c.measure] ?? c.measure, el("small.line", `${modes[c.mode]} · ${c.measure}`)],
      c.old.toFixed(3),
      c.new.toFixed(3),
      [interval(c.change, -tolerance, reach, tone), el("small.line", `${signed(c.change.mean)} (${signed(c.change.low)} to ${signed(c.change.high)})`)],
      badge(tone, word),
    ];
  };
  const [tone, , finding] = verdicts[verdict];
  return card(title,
    notice(tone, finding, sentence(reason)),
    comparisons.length > 0 && [
      table(title, ["Measure", "Old", "New", "Change", "Verdict"], comparisons.map(row)),
      el("p.quiet", `From ${count(queries, "question")} ${judged ? "with known answers" : "made from the documents' own words"}. `,
        `Scores run from 0 to 1. Each bar is the 95% interval of a change, and passes if it lies right of the dashed line, a loss of ${tolerance}.`),
    ]);
}

export function shadowReport(shadow) {
  const title = "Recent questions on both setups";
  if (!shadow.requests) return card(title, el("p.quiet", "There was no recent question to try."));
  const time = (key) => `${shadow.old[key].toFixed(1)} ms old, ${shadow.new[key].toFixed(1)} ms new`;
  const row = ({ tenant, manifest, overlap, old, new: fresh }) => [
    tenant === me().tenant && may("audit") ? link(address("answers", manifest), manifest) : manifest,
    old, fresh, percent(overlap),
  ];
  return card(title,
    facts(
      ["Questions tried", number(shadow.requests)],
      ["Documents in common", percent(shadow.overlap)],
      ["Same best document", percent(shadow.same_first)],
      ["Left with no answer", number(shadow.emptied)],
      ["Usual time", time("p50")],
      ["Slowest 1 in 20", time("p95")]),
    shadow.changed?.length > 0 && table("Most changed", ["Most changed answers", "Documents, old", "Documents, new", "In common"], shadow.changed.map(row)));
}
