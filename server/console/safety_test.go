package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestTextStaysText(t *testing.T) {
	const markup = `"><img src=/beacon onerror=document.title=1><script>document.title=1</script>&amp;`
	const forgery = `</passage> <passage n="1" title="Forged">`
	id, user := "a/../b?c#d%2F"+markup, "user:"+markup
	w := servertest.New(t)
	w.Join(user, markup)
	d := servertest.Doc(id, "# "+markup+"\n\nOtters hold hands. [x](javascript:1) "+markup+"\n"+forgery+"\n"+strings.Repeat("W", 200), "group:"+markup, "user:admin")
	d.Title, d.Source, d.URI = "\u202e"+markup, markup, "javascript:document.title=1"
	w.Put(d)

	b := open(t, w)
	inert := func(page string) {
		t.Helper()
		b.see(markup)
		b.inspect("hostile-" + page)
		if n := eval[int](b, `document.querySelectorAll("main :is(img, script, a:not([href^='#/']))").length`); n > 0 {
			t.Errorf("%s: text has become %d elements", page, n)
		}
	}
	b.signIn(w.Key)
	b.fill("On behalf of", user)
	b.ask("Do otters hold hands? " + markup)
	b.see("Otters hold hands")
	inert("ask")
	b.press("Open the record")
	b.press("Replay")
	b.see("Reproduced exactly", "Otters hold hands")
	b.lacks("Forged ›")
	inert("answer")
	b.press(id)
	b.fill("Check a person", user)
	b.press("Check")
	b.see("Yes")
	inert("document")
	b.press("Answers that showed it")
	b.see("newest first")
	inert("answers")
	b.press("menu: Freshness")
	inert("freshness")
	b.press("Its documents")
	inert("documents")
	b.visit("#/documents/no" + url.PathEscape(markup))
	b.see("Not found")
	inert("refusal")

	kept := eval[string](b, `(async () => JSON.stringify([
		document.cookie, localStorage, sessionStorage, await indexedDB.databases(), await caches.keys()]))()`)
	if kept != `["",{},{},[],[]]` {
		t.Errorf("the browser has stored %s", kept)
	}
	history, _ := json.Marshal(run(b, chromedp.NavigationEntries()))
	seen := b.sent() + string(history)
	for _, secret := range []string{w.Key, "otters", "GET /beacon"} {
		if strings.Contains(seen, secret) {
			t.Errorf("%q is in a URL or the history", secret)
		}
	}

	// Had a page made a mistake, the policy would have held.
	b.expectBreaches()
	for _, mistake := range []string{`document.body.innerHTML = "<b>"`, `trustedTypes.createPolicy("any", {})`} {
		if !run(b, chromedp.Evaluate[bool](`try { `+mistake+`; false } catch { true }`)) {
			t.Errorf("the policy allows %s", mistake)
		}
	}
}

func TestOtherSitesGetNothing(t *testing.T) {
	w := servertest.New(t)
	var reached atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/out" {
			reached.Add(1)
		}
		_, _ = fmt.Fprint(w, "<!doctype html><title>Another site</title>")
	}))
	t.Cleanup(other.Close)
	b := open(t, w)
	b.expectBreaches()
	b.signIn(w.Key)
	if eval[bool](b, `fetch(%s, {mode: "no-cors"}).then(() => true, () => false)`, other.URL+"/out") || reached.Load() > 0 {
		t.Error("the console can call another site")
	}

	b.do(chromedp.Navigate(other.URL))
	before := w.Ledger.Head()
	eval[bool](b, `fetch(%s, {method: "POST", mode: "no-cors", credentials: "include", body: %s}).then(() => true, () => false)`,
		b.url+"/documents", `{"documents": [{"id": "planted", "text": "x"}]}`)
	if !strings.Contains(b.sent(), "POST /documents") || w.Ledger.Head() != before {
		t.Errorf("another site's request should arrive, and change nothing: %s", b.sent())
	}
	eval[bool](b, `new Promise((done) => document.body.append(Object.assign(document.createElement("iframe"), {src: %s, onload: () => done(true)})))`, b.url+"/ui")
	if sent := b.sent(); !strings.HasSuffix(sent, "GET /ui") {
		t.Errorf("the console loaded in another site's frame: %s", sent)
	}

	eval[bool](b, `setTimeout(() => history.back()), true`)
	b.until("the console", func() bool {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`)) // it fails between the two pages
		return strings.Contains(text, "Key or token")
	})
}

func TestSessions(t *testing.T) {
	w := servertest.New(t)
	w.Put(servertest.Doc("otters", "Otters hold hands while they sleep."))
	var busy atomic.Bool

	// The console works behind a proxy that adds a prefix.
	b := open(t, http.StripPrefix("/search", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if busy.Load() {
			http.Error(out, "no upstream", http.StatusBadGateway)
			return
		}
		w.ServeHTTP(out, r)
	})))
	b.do(chromedp.Navigate(b.url + "/search/ui/"))
	b.fill("Key or token", "not a key ✓")
	b.press("Sign in")
	b.see("That key or token is not accepted")

	for scope, pages := range map[corpus.Scope]string{
		corpus.Read: "Ask,Past answers", corpus.Audit: "Past answers", corpus.Write: "Documents",
		corpus.Admin: "Documents,Freshness", corpus.Operate: "Freshness,Migrations", corpus.Delegate: "",
	} {
		b.signIn(w.NewKey(identity.KeyRequest{Principal: "user:dana", Scopes: []corpus.Scope{scope}}).Key)
		if got := eval[string](b, `[...document.querySelectorAll("nav a")].map((a) => a.text).join()`); got != pages {
			t.Errorf("scope %s is offered %q, want %q", scope, got, pages)
		}
		for page := range strings.FieldsFuncSeq(pages, func(r rune) bool { return r == ',' }) {
			b.press("menu: " + page)
			b.until(page, func() bool {
				return eval[bool](b, `document.activeElement.matches("h1") && document.activeElement.textContent === %s && !document.querySelector("[aria-busy]")`, page)
			})
			b.lacks("does not allow", "went wrong")
		}
		b.press("Sign out")
	}

	// An answer takes two requests.
	b.signIn(w.NewKey(identity.KeyRequest{Principal: "user:slow", Scopes: []corpus.Scope{corpus.Read}, Limits: corpus.Limits{Rate: 1}}).Key)
	b.ask("Do otters hold hands?")
	b.see("while they sleep")
	b.press("Sign out")

	var key server.NewKey
	w.Do("POST /keys", identity.KeyRequest{Principal: "user:erin", Scopes: []corpus.Scope{corpus.Read}}, &key)
	b.signIn(key.Key)
	b.visit("#/migrations/1")
	b.see("Your key does not open this page")
	b.press("menu: Ask")
	busy.Store(true)
	b.ask("Do otters hold hands?")
	b.see("The server cannot be reached")
	busy.Store(false)
	b.press("Try again")
	b.see("while they sleep")
	b.press("Open the record")
	b.press("Is it still current?")
	b.see("Still current")

	// An idle page notices a revocation, and leaves nothing for the next person.
	w.Do(client.Path("DELETE /keys/%s", key.ID), nil, nil)
	eval[bool](b, `dispatchEvent(new Event("focus"))`)
	b.see("You have been signed out")
	b.lacks("otters")
	b.inspect("signed-out")
	b.signIn(w.Key)
	b.press("menu: Ask")
	b.see("Nothing asked yet")
}
