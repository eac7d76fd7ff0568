import { signIn } from "../api.js";
import { el } from "../dom.js";
import { brand, field, form, heading, notice, slot, submit } from "../widgets.js";
import { sentence } from "../words.js";

/** The page without a session. If the server ended the last one, refusal says why. */
export function signInPage(refusal) {
  const result = slot();
  const key = field("Key or token", { type: "password", required: true, autocomplete: "off" }, "wide"); // with no name, it is in no form's data
  const input = key.querySelector("input");
  const enter = () => result.load("Signing in…", () => signIn(input.value.trim()));
  return el("main.signin",
    brand(),
    refusal && el("div", { role: "alert" }, notice("warn", "You have been signed out", sentence(refusal.message))),
    el("div.card",
      heading("Sign in", "Paste the key that your administrator gave you."),
      form(enter, key, submit("Sign in")),
      result.node),
    el("p.quiet", "The key stays in this tab's memory. Reloading or closing the tab signs you out."));
}
