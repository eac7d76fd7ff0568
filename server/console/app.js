// The frame around the pages: which of them a credential is offered, and which one an address means.

import { may, me, recheck, sessions, signOut } from "./api.js";
import { announce, el, fill, own } from "./dom.js";
import { address, here } from "./links.js";
import { answerPage } from "./pages/answer.js";
import { answersPage } from "./pages/answers.js";
import { askPage } from "./pages/ask.js";
import { documentPage } from "./pages/document.js";
import { documentsPage } from "./pages/documents.js";
import { freshnessPage } from "./pages/freshness.js";
import { migrationsPage } from "./pages/migrations.js";
import { signInPage } from "./pages/signin.js";
import { brand, button, heading, notice } from "./widgets.js";
import { list, nameOf, scopes } from "./words.js";

// A page is a function from its address's fields and id to its content. Any one of its scopes opens it.
const pages = [
  { name: "ask", title: "Ask", scopes: ["read"], all: askPage },
  { name: "answers", title: "Past answers", scopes: ["audit", "read"], all: answersPage, one: answerPage },
  { name: "documents", title: "Documents", scopes: ["admin", "write"], all: documentsPage, one: documentPage },
  { name: "freshness", title: "Freshness", scopes: ["admin", "operate"], all: freshnessPage },
  { name: "migrations", title: "Migrations", scopes: ["operate"], all: migrationsPage },
];

const app = document.getElementById("app");

function show(refusal) {
  announce("");
  if (!me()) {
    document.title = "Sign in · dossier";
    fill(app, signInPage(refusal)).querySelector("input").focus();
    return;
  }
  const offered = pages.filter((page) => may(...page.scopes));
  if (!location.hash && offered.length) history.replaceState(null, "", address(offered[0].name));
  const { page: name, id, fields } = here();
  const page = pages.find((page) => page.name === name);
  const main = el("main", content(page, id, fields, offered));
  const enter = () => main.querySelector("h1").focus();

  document.title = `${page?.title ?? "No such page"} · dossier`; // it goes into the browser's history, so it names nothing
  fill(app, el("button.skip", { onclick: enter }, "Skip to the page"), sidebar(offered, page), main);
  scrollTo(0, 0);
  enter();
}

function content(page, id, fields, offered) {
  if (!offered.length) {
    return [heading("Nothing to show"), notice("info", "This key opens none of the console's pages", "Ask an administrator for another.")];
  }
  if (!page) {
    return [heading("No such page"), notice("info", "This link leads nowhere", "It may have been cut short. Choose a page from the menu.")];
  }
  if (!offered.includes(page)) {
    const needed = list(page.scopes.map((scope) => scopes[scope]), "disjunction");
    return [heading(page.title), notice("warn", "Your key does not open this page", `Ask an administrator for one that may ${needed}.`)];
  }
  return ((id && page.one) || page.all)(fields, id);
}

function sidebar(offered, current) {
  const again = (event) => event.target.hash === location.hash && show(); // a link to where one is does nothing by itself
  const item = (page) => el("li", el("a", { href: address(page.name), onclick: again, "aria-current": page === current && "page" }, page.title));
  return el("header.sidebar",
    brand(),
    el("nav", { "aria-label": "Pages" }, el("ul", offered.map(item))),
    el("div.self",
      el("p", el("span.quiet", "Signed in as "), el("strong", own(nameOf(me().principal))),
        me().tenant !== "default" && el("span.quiet", " of ", own(me().tenant))),
      button("Sign out", leave)));
}

function leave() {
  history.replaceState(null, "", location.pathname); // so that the next person starts afresh
  signOut();
}

sessions.addEventListener("change", (event) => show(event.detail));
addEventListener("hashchange", () => show());
addEventListener("pagehide", () => signOut()); // or Back would find the session in the browser's cache
addEventListener("focus", recheck);
setInterval(recheck, 30_000);
show();
