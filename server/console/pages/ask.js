// Asking a question, as oneself or for someone else.

import { get, may, me, memory, path, post } from "../api.js";
import { el, own } from "../dom.js";
import { division } from "../figures.js";
import { address, link } from "../links.js";
import { colourOf, leftOut, nameOfPassage, passageList } from "../passages.js";
import { choice, empty, field, form, heading, slot, submit } from "../widgets.js";
import { count, modes, nameOf, number, principalOf } from "../words.js";

export function askPage() {
  const kept = memory();
  if (!kept.has("ask")) kept.set("ask", build()); // so that Back finds the answer, without asking again
  return kept.get("ask");
}

function build() {
  const result = slot();
  const hint = "You will see the passages that an agent would be given, and why. Each question goes on record, as an agent's does.";
  result.node.append(empty("Nothing asked yet", hint));
  return [
    heading("Ask", "See what an agent would be shown for a question."),
    el("div.card",
      form((values) => result.load("Searching…", () => ask(values)),
        field("Question", { name: "query", required: true }, "whole"),
        may("delegate") && field("On behalf of", { name: "person", placeholder: nameOf(me().principal) }),
        field("Budget, in tokens", { name: "budget", type: "number", value: 2000, min: 1, required: true }),
        choice("Search by", "mode", modes),
        field("As things stood on", { name: "day", type: "date", max: new Date().toISOString().slice(0, 10) }),
        submit("Ask"))),
    result.node,
  ];
}

async function ask({ query, person, budget, mode, day }) {
  const dayEnd = new Date(`${day}T23:59:59.999Z`);
  const request = {
    query, mode, budget: Number(budget),
    on_behalf_of: principalOf(person) || undefined,
    as_of: dayEnd < Date.now() ? dayEnd : undefined, // today has not ended, and means now
  };
  const reply = await post("context", request);
  const manifest = await get(path`manifests/${reply.manifest}`);
  const { passages } = reply;
  const reader = own(nameOf(manifest.caller.principal));
  return [
    el("section.card",
      el("div.title",
        el("h2", passages.length ? count(passages.length, "passage") : "Nothing relevant", " for ", reader),
        link(address("answers", reply.manifest), "Open the record of this answer")),
      passages.length ? spending(reply, request.budget) : el("p.quiet", "The search worked. Nothing that this person may read was a good enough match.")),
    passages.length > 0 && passageList(passages, manifest),
    leftOut(manifest, true),
  ];
}

function spending({ passages, tokens }, budget) {
  const part = (p) => ({ value: p.tokens, colour: colourOf(p.n), mark: p.n, label: nameOfPassage(p) });
  return [
    el("p.quiet", `They take ${number(tokens)} of the ${number(budget)} tokens in the budget. A token is a short word, or part of a long one.`),
    division([...passages.map(part), { value: budget - tokens, colour: "unused", label: "Unused" }]),
  ];
}
