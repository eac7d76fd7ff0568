package console_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/ingest/files"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/mirror"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

const examples = "../../examples/handbook"

// handbook returns a server with the example handbook, and two of its readers. Only alice is in group:hr.
func handbook(t *testing.T, options ...func(*server.Config)) *servertest.World {
	w := servertest.New(t, options...)
	job := mirror.Job{Paths: []string{examples}, Files: files.Options{Base: corpus.Document{
		Source: "handbook", Access: &corpus.Label{Allow: []string{corpus.Everyone}},
	}}}
	if report, err := job.Sync(t.Context(), w.Client()); err != nil || report.Failed > 0 {
		t.Fatalf("loading the handbook: %+v, %v", report, err)
	}
	w.Join("user:alice", "hr")
	w.Join("user:bob", "workshop")
	return w
}

// extendLeave writes a second revision of the handbook's page on leave.
func extendLeave(w *servertest.World) {
	var old struct{ Title, Text string }
	w.Do("GET /documents/people%2Fleave.md", nil, &old)
	d := servertest.Doc("people/leave.md", strings.Replace(old.Text, "20 weeks", "24 weeks", 1))
	d.Title, d.Source = old.Title, "handbook"
	w.Put(d)
}

func onBehalfOf(name string) func(*corpus.Request) {
	return func(r *corpus.Request) { r.OnBehalfOf = "user:" + name }
}

func (b *tab) ask(question string) {
	b.t.Helper()
	b.fill("Question", question)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func TestAsking(t *testing.T) {
	w := handbook(t)
	b := open(t, w)
	b.inspect("signin")
	b.signIn(w.Key)
	b.see("Nothing asked yet")

	const question = "How much paid leave do parents get, and when are salaries paid?"
	b.do(chromedp.KeyEvent(kb.Tab + question + kb.Tab + "bob" + kb.Tab + "400" + kb.Enter)) // from the page's title
	b.see("for bob", "20 weeks", "Best match", "Left out")
	b.lacks("12 weeks")
	want := w.Ask(question, onBehalfOf("bob"), func(r *corpus.Request) { r.Budget = 400 })
	b.see(fmt.Sprintf("They take %d of the 400 tokens", want.Tokens))
	if total := eval[int](b, `[...document.querySelectorAll(".legend b")].reduce((sum, n) => sum + Number(n.textContent), 0)`); total != 400 {
		t.Errorf("the parts of the budget add up to %d", total)
	}
	b.fill("Expected another document", "people/leave-2024.md")
	b.press("Explain")
	b.see("Another document had replaced it")
	b.inspect("ask")

	b.press("Open the record")
	b.see("A past answer", question)
	eval[bool](b, `history.back(), true`)
	b.see("for bob")
	if n := strings.Count(b.sent(), "POST /context"); n != 1 {
		t.Errorf("the question was asked %d times", n)
	}

	b.fill("As things stood on", "2025-06-01")
	b.ask(question)
	b.see("12 weeks")
	b.fill("As things stood on", "")

	b.ask("salary bands of a senior engineer")
	b.inspect("ask-restricted")
	b.lacks("84,000")
	b.fill("On behalf of", "alice")
	b.press("Ask")
	b.see("84,000")

	b.ask("migratory routes of the arctic tern")
	b.see("Nothing relevant for alice")
	b.fill("On behalf of", "nobody")
	b.press("Ask")
	b.see("Nobody has that name")
	b.inspect("ask-refused")
}

func TestAuditing(t *testing.T) {
	w := handbook(t)
	manifest := w.Ask("How long is parental leave?", onBehalfOf("alice")).Manifest
	w.Reader("carol").Ask("I lost my laptop")
	for range 25 {
		w.Ask("hotel limit on a field trial", onBehalfOf("bob"))
	}
	extendLeave(w)

	// A shared link opens once its reader has signed in.
	b := open(t, w)
	today := w.Time().UTC().Format(time.DateOnly)
	b.visit("#/answers?to=" + today)
	b.signIn(w.Key)
	b.see("finance/expenses.md")
	b.lacks("alice")
	b.press("Next page")
	b.see("alice", "carol")
	b.inspect("answers")
	b.fill("Up to and including", "2020-01-01")
	b.press("Find")
	b.see("No answers match")
	b.fill("From (UTC)", today)
	b.press("Find")
	b.see("first day is after the last")
	b.fill("Up to and including", today)
	b.fill("Person", "alice")
	b.fill("Document shown", "people/leave.md")
	b.press("Find")
	b.see("newest first")
	b.lacks("carol", "bob")
	eval[bool](b, `document.querySelector("td a").click(), true`)
	b.see("How long is parental leave?", "Their groups then hr", manifest)
	b.lacks("20 weeks")

	b.press("Replay")
	b.see("Reproduced exactly", "The search checks out", "Leave ›", "20 weeks")
	b.inspect("answer")
	b.press("Compare with today")
	b.see("Different today", "Revised since")
	if marked := eval[string](b, `[...document.querySelectorAll(":is(del, ins) b")].map((n) => n.parentNode.localName + " " + n.textContent).join()`); marked != "del 20,ins 24" {
		t.Errorf("the comparison marks %q", marked)
	}
	b.inspect("answer-today")

	var evidence audit.Evidence
	if err := json.Unmarshal(b.download("Download evidence", "evidence-"+manifest+".json"), &evidence); err != nil {
		t.Fatal(err)
	}
	var checkpoint audit.Checkpoint
	w.Do("GET /audit/checkpoint", nil, &checkpoint)
	if err := evidence.Check(checkpoint.PublicKey); err != nil {
		t.Errorf("the downloaded evidence does not check: %v", err)
	}

	b.press("Sign out")
	b.signIn(w.NewKey(identity.KeyRequest{Principal: "user:intern", Scopes: []corpus.Scope{corpus.Audit}, Clearance: corpus.Public}).Key)
	b.visit("#/answers/" + manifest)
	b.see("The question is withheld")
	b.press("Replay")
	b.see("Your key does not allow this")
	b.lacks("parental")
	b.inspect("answer-withheld")

	b.press("Sign out")
	b.signIn(w.Key)
	w.Do("POST /erasures", map[string]string{"document": "people/leave.md"}, nil)
	b.visit("#/answers/" + manifest)
	b.press("Replay")
	b.see("Part of this answer has been erased")
	b.lacks("20 weeks", "parental")
	b.inspect("answer-erased")
	b.visit("#/answers/1-00000000000000000000")
	b.see("Not found")

	w.Advance(48 * time.Hour)
	w.Do("PUT /retention", map[string]string{"period": "1d"}, nil)
	w.Do("POST /retention/run", nil, nil)
	b.visit("#/answers/" + manifest)
	b.see("This record has expired")
}

func TestATamperedAnswerIsCalledSo(t *testing.T) {
	for file, statement := range map[string]string{"ledger.db": "DELETE FROM texts", "records.db": "UPDATE records SET body = detail"} {
		t.Run(file, func(t *testing.T) {
			w := handbook(t)
			manifest := w.Ask("How long is parental leave?").Manifest
			w.Stop()
			db, err := sql.Open("sqlite3", filepath.Join(w.Dir, file))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := db.Exec(statement); errors.Join(err, db.Close()) != nil {
				t.Fatal("cannot alter", file, err)
			}
			w.Start()

			b := open(t, w)
			b.signIn(w.Key)
			b.visit("#/answers/" + manifest)
			if file == "ledger.db" { // the manifest itself still opens
				b.press("Replay")
			}
			b.see("This record has been altered")
			b.lacks("Reproduced exactly", "20 weeks")
			b.inspect("answer-tampered")
		})
	}
}

// download presses a control, and returns the file that the browser saves.
func (b *tab) download(control, name string) (content []byte) {
	b.t.Helper()
	dir := b.t.TempDir()
	if _, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir}); err != nil {
		b.t.Fatal(err)
	}
	b.press(control)
	b.until(name, func() bool {
		content, _ = os.ReadFile(filepath.Join(dir, name))
		return len(content) > 0
	})
	return content
}

func TestDocumentsAndFreshness(t *testing.T) {
	w := handbook(t)
	for i, age := range []int{3, 20, 24, 70, 200, 500, 900} {
		d := servertest.Doc(fmt.Sprintf("tickets/%d", 4100+i), []string{
			"The tide gauge at Aveiro drifts after storms.", "Halifax reports a tide gauge with a cracked housing.",
			"A tide gauge lost its clock in a power cut.", "Barnacles block the stilling well of a tide gauge.",
			"The tide gauge's modem drops out at night.", "Firmware 2.1 bricked one tide gauge.", "The first tide gauge shipped without a manual.",
		}[i])
		d.Source, d.ValidFrom = "support", new(w.Time().AddDate(0, 0, -age))
		w.Put(d)
	}
	w.Do("PUT /sources/support", json.RawMessage(`{"review_after": "1y", "half_life": "90d"}`), nil)
	w.Ask("tide gauge", servertest.NoFloor, func(r *corpus.Request) { r.Filter = corpus.Filter{"source": {"support"}} })
	w.Ask("parental leave")
	extendLeave(w)
	w.Do("PUT /documents/people%2Fpay.md/access", json.RawMessage(`{"access": {"allow": ["everyone"], "deny": ["group:contractors"]}}`), nil)

	b := open(t, w)
	b.signIn(w.Key)
	b.press("menu: Documents")
	b.inspect("documents")
	b.press("people/pay.md")
	b.see("Pay › Salary bands", "Only group hr", "Access changed", "except group contractors")
	b.fill("Check a person", "bob")
	b.press("Check")
	b.see("bob may read 2 of 3 sections", "No Not among those admitted")
	b.inspect("document")
	b.visit("#/documents/people%2Fleave.md")
	b.press("Version 1")
	b.see("In force from 1 Mar 2026", "And today:")
	b.inspect("document-past")
	b.visit("#/documents/..")
	b.see("only dots")

	b.press("menu: Freshness")
	b.see("2 overdue", "In date 5 Overdue for review 2", "After 1 year", "Half-life of 90 days",
		"Up to 1 day 0 Up to 1 week 1 Up to 1 month 2 Up to 3 months 1 Up to 1 year 1 Up to 2 years 1 Up to 5 years 1 Older 0")
	b.inspect("freshness")
}

func TestMigrating(t *testing.T) {
	w := handbook(t)
	w.Ask("parental leave")
	b := open(t, w)
	b.signIn(w.Key)
	b.press("menu: Migrations")
	b.see("No migration has been started")

	var m migrate.Status
	w.Do("POST /migrations", json.RawMessage(`{"chunking": {"max_tokens": 32}}`), &m)
	w.Do("POST /migrations/1/pause", nil, nil)
	serving := func(bundle string) {
		t.Helper()
		if got := w.Ask("leave").Bundle; got != bundle {
			t.Fatalf("bundle %s is serving, want %s", got, bundle)
		}
	}
	b.press("menu: Migrations")
	b.see("The new one is not being built", "tokens 32 tokens")
	b.press("Resume")
	b.see("The new setup is built", "7 of 7")

	// Neither backing out nor leaving the waiver unticked cuts over.
	b.press("Cut over")
	b.see("has not passed a comparison")
	b.press("Cut over")
	b.inspect("migration-confirm")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.until("the dialog to close", func() bool { return !strings.Contains(b.text(), "Not now") })
	serving(m.From)

	b.press("Cut over")
	b.focus("The new setup has not passed")
	b.do(chromedp.KeyEvent(" "))
	b.press("Cut over")
	b.see("The new setup is answering", "Without a passing comparison")
	serving(m.To)
	b.press("Roll back")
	b.see("Roll back to the old setup?")
	b.press("Roll back")
	b.see("The old setup is answering again")
	serving(m.From)

	// The page follows steps that are taken elsewhere.
	var trial migrate.Trial
	for id, questions := range map[string]string{
		"people/leave.md":     "holiday allowance,time off for a baby,doctor's note,carry over days,adoption,I am ill",
		"people/pay.md":       "pay day,pension match,annual raise,engineer salary,technician wage,when is money paid",
		"it/security.md":      "stolen phone,VPN certificate,second factor,lost badge,clock error,password rules",
		"finance/expenses.md": "hotel cost,receipts,train or plane,boat hire,who approves claims,dinner limit",
		"office/workshop.md":  "eye protection,lathe,book the tank,rinse sensors,safety course,working alone",
		"welcome.md":          "first day,core hours,remote work,where are the offices,buddy,shifts",
	} {
		for question := range strings.SplitSeq(questions, ",") {
			trial.Queries = append(trial.Queries, migrate.Judged{Query: question, Relevant: map[string]int{id: 1}})
		}
	}
	w.Do("POST /migrations/1/validate", trial, &m)
	b.see("From 36 questions with known answers", fmt.Sprintf("%.3f %.3f", m.Validation.Comparisons[0].Old, m.Validation.Comparisons[0].New))
	b.press("Try recent questions")
	b.see("Documents in common")
	b.inspect("migration")
	b.press("Compare quality")
	b.see("which is a weaker test")
	b.press("Compare quality")
	b.see("made from the documents' own words")

	b.press("Retire the spare")
	b.see("Retire the setup that is not answering?")
	b.press("Retire the spare")
	b.see("Finished", "Retired the spare")
	b.lacks("Compare quality")
	b.inspect("migration-retired")
	serving(m.From)
}

// A stalling model never finishes the handbook's text on leave, once it has been told to stall.
type stalling struct {
	embed.Embedder
	stall atomic.Bool
}

func (m *stalling) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	if m.stall.Load() && strings.Contains(strings.Join(texts, ""), "Parental leave") {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return m.Embedder.Passages(ctx, texts)
}

func TestPausingAndCancelling(t *testing.T) {
	model := &stalling{Embedder: embedtest.Open(t)}
	w := handbook(t, func(c *server.Config) {
		c.OpenModel = func(context.Context, corpus.Model) (embed.Embedder, error) { return model, nil }
	})
	model.stall.Store(true)
	w.Do("POST /migrations", json.RawMessage(`{"chunking": {"max_tokens": 32}}`), nil)
	state := func(want migrate.State) {
		t.Helper()
		var m migrate.Status
		if w.Do("GET /migrations/1", nil, &m); m.State != want {
			t.Fatalf("the migration is %s, want %s", m.State, want)
		}
	}

	b := open(t, w)
	b.signIn(w.Key)
	b.press("menu: Migrations")
	b.see("while the new one is built")
	b.press("Pause")
	b.see("The new one is not being built")
	b.press("Cancel migration")
	b.see("Cancel this migration?")
	b.press("Not now")
	state(migrate.Paused)

	b.press("Cancel migration")
	b.see("Cancel this migration?")
	b.press("Cancel migration")
	b.see("The new setup has been removed")
	b.lacks("Resume")
	b.inspect("migration-cancelled")
	state(migrate.Cancelled)
}
