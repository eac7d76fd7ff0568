import { Refusal, signIn } from "../api.js";
import { el } from "../dom.js";
import { brand, field, form, heading, notice, slot, submit } from "../widgets.js";
import { sentence } from "../words.js";

const advice = "Check that all of it was pasted. If it has expired or been revoked, ask an administrator for another.";

// The server's own advice is about headers.
function reword(refusal) {
  throw refusal.code === "unauthenticated" ? new Refusal(refusal.code, advice) : refusal;
}

/** The page without a session. If the server ended the last one, refusal says why. */
export function signInPage(refusal) {
  const result = slot();
  const key = field("Key or token", { type: "password", required: true, autocomplete: "off" }, "wide"); // with no name, it is in no form's data
  const input = key.querySelector("input");
  const enter = () => result.load("Signing in…", () => signIn(input.value.trim()).catch(reword));
  return el("main.signin",
    brand(),
    refusal && el("div", { role: "alert" }, notice("warn", "You have been signed out", sentence(refusal.message))),
    el("div.card",
      heading("Sign in", "Paste the key that your administrator gave you."),
      form(enter, key, submit("Sign in")),
      result.node),
    el("p.quiet", "The key stays in this tab's memory. Reloading or closing the tab signs you out."));
}
