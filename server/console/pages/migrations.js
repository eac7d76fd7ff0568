// A migration's progress, and the steps that can be taken from where it stands.

import { get, path, post, Refusal } from "../api.js";
import { announce, el, fill, own } from "../dom.js";
import { address, link } from "../links.js";
import { agree, badge, button, card, empty, heading, loading, notice, refused, slot, table } from "../widgets.js";
import { duration, instant, nameOf, number } from "../words.js";
import { shadowReport, validationReport } from "./reports.js";

export const migrationsPage = (_, id) => [
  heading("Migrations", "A new search setup is built beside the old one, compared with it, and switched to without a pause in service."),
  loading("Looking for migrations…", () => open(id)),
];

// Each state's tone and name, what it means for answers, and the steps that it offers.
const states = {
  backfilling: ["info", "Building", "The old setup is answering while the new one is built.", ["pause", "cancel"]],
  paused: ["warn", "Paused", "The old setup is answering. The new one is not being built.", ["resume", "cancel"]],
  failed: ["bad", "Stuck", "The old setup is answering. The new one keeps trying.", ["resume", "pause", "cancel"]],
  ready: ["info", "Ready", "The new setup is built. The old one is still answering.", ["cutover", "validate", "shadow", "cancel"]],
  live: ["good", "Live", "The new setup is answering. The old one is kept up to date, so you can go back.", ["rollback", "validate", "shadow", "retire"]],
  rolled_back: ["warn", "Rolled back", "The old setup is answering again. The new one is kept up to date.", ["cutover", "validate", "shadow", "retire"]],
  retired: ["plain", "Finished", "The setup that was not answering has been removed.", []],
  cancelled: ["plain", "Cancelled", "The new setup has been removed.", []],
};

// Each step's name, what the history calls it, and for one that needs agreement its question and consequence.
const steps = {
  start: ["Start", "Started"],
  pause: ["Pause", "Paused"],
  resume: ["Resume", "Resumed"],
  validate: ["Compare quality", "Compared quality", "Replace the present comparison?", "It was made with questions whose answers are known. This one makes its own questions, which is a weaker test, and only the latest counts."],
  shadow: ["Try recent questions", "Tried recent questions"],
  cutover: ["Cut over", "Cut over", "Cut over to the new setup?", "It will give every answer from now on, for every tenant. You can roll back until you retire the old one."],
  rollback: ["Roll back", "Rolled back", "Roll back to the old setup?", "It will give every answer from now on, for every tenant. No change to a document is lost."],
  retire: ["Retire the spare", "Retired the spare", "Retire the setup that is not answering?", "Its index is deleted. You can no longer switch to it, or run the searches of its past answers again."],
  cancel: ["Cancel migration", "Cancelled", "Cancel this migration?", "What has been built of the new setup is deleted. Answers are not affected."],
};

async function open(id) {
  const { migrations } = await get("migrations");
  const chosen = id ? migrations.find((m) => m.id === id) : migrations[0];
  if (id && !chosen) throw new Refusal("not_found", "there is no migration with that number");
  if (!chosen) return empty("No migration has been started", "An operator starts one with ", el("code", "dossier migrate start"), ". You can then follow and finish it here.");
  const others = migrations.filter((m) => m !== chosen);
  const row = (m) => [link(address("migrations", m.id), `Migration ${m.id}`), own(m.bundle.embedder.model.model), badge(...states[m.state].slice(0, 2))];
  return [follow(chosen), others.length > 0 && card("Other migrations", table("Other migrations", ["Migration", "To the model", "State"], others.map(row)))];
}

/** Shows a migration, and keeps it up to date for as long as it is on the page. */
function follow(migration) {
  const [node, progress, trouble, result] = [el("div.stack"), el("div.stack"), el("div.slot"), slot()];
  const route = path`migrations/${migration.id}`;
  let drawn; // the migration as it is on the page

  // The rest is drawn again only when it has changed, which would otherwise take the focus from a button.
  function show(m) {
    if (m.steps.length < drawn?.steps.length) return; // a slow refresh, overtaken by a step
    fill(progress, backfill(m));
    if (m.state === drawn?.state && m.steps.length === drawn.steps.length) return;
    const focused = node.contains(document.activeElement);
    const [tone, name, meaning, offered] = states[m.state];
    const title = el("h2", { tabindex: -1 }, `Migration ${m.id}`);
    const action = (step, i) => button(steps[step][0], () => take(step, m), i === 0 && step !== "pause" ? "primary" : "plain");
    fill(node,
      el("section.card", el("div.title", title, badge(tone, name)), el("p", meaning), setups(m), progress,
        offered.length > 0 && el("div.actions", offered.map(action)), result.node, trouble),
      validationReport(m.validation), m.shadow && shadowReport(m.shadow), stepsTaken(m));
    if (focused) title.focus();
    if (drawn) announce(meaning);
    drawn = m;
  }

  async function take(step, { validation }) {
    if (result.node.ariaBusy) return;
    const [act, done, question, consequence] = steps[step];
    const force = step === "cutover" && validation?.verdict !== "passed";
    const waiver = force && "The new setup has not passed a comparison of quality. Cut over anyway, and record that I chose to.";
    const weighty = step === "validate" ? validation?.judged : question;
    if (weighty && !(await agree({ question, consequence, act, waiver }))) return;
    result.load("Working…", async () => {
      show(await post(`${route}/${step}`, force ? { force } : undefined));
      return el("strong.unseen", done);
    });
  }

  async function refresh() {
    if (!node.isConnected) return;
    try {
      if (!document.hidden) show(await get(route));
      fill(trouble);
    } catch (refusal) {
      if (!trouble.hasChildNodes()) fill(trouble, refused(refusal)); // once, since it is read aloud
    }
    setTimeout(refresh, 2000);
  }

  show(migration);
  if (states[migration.state][3].length) setTimeout(refresh, 2000);
  return node;
}

const settings = ({ id, embedder: { model, dimensions }, chunking, analysis }) => ({
  "Model": model.model,
  "Endpoint": model.endpoint,
  "Prefix of questions": model.query_prefix,
  "Prefix of passages": model.passage_prefix,
  "Dimensions": dimensions,
  "Longest piece of text": `${chunking.max_tokens} tokens`,
  "Language": analysis.language,
  "Bundle": id,
});

function setups({ old_bundle, bundle }) {
  const [was, is] = [settings(old_bundle), settings(bundle)];
  const row = (name) => [name, own(was[name] ?? "None"), was[name] === is[name] ? el("span.quiet", "The same") : el("b", own(is[name] ?? "None"))];
  return table("The two setups", ["Setting", "Old", "New"], Object.keys(is).filter((name) => was[name] || is[name]).map(row));
}

function backfill({ done, total, seconds_left, cause }) {
  const text = `${number(done)} of ${number(total)} document versions are in the new setup`;
  return [
    total > 0 && el("label.progress", el("span", text, seconds_left && `, about ${duration(seconds_left)} to go`), el("progress", { max: total, value: done })),
    cause && notice("bad", "The setup that is not answering cannot keep up", cause),
  ];
}

function stepsTaken(m) {
  const row = ({ name, by, at, forced }) => [[steps[name][1], forced && [" ", badge("warn", "Without a passing comparison")]], own(nameOf(by)), instant(at)];
  return card("History", table("History", ["Step", "By", "When"], m.steps.toReversed().map(row)));
}
