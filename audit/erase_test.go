package audit_test

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/x448/float16"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// vectorTraces returns pieces of a document's vectors, in every form and bundle.
func vectorTraces(w *servertest.World, id string) (traces [][]byte) {
	for _, r := range w.Ledger.History("default", id).Revisions {
		for _, b := range w.Bundles.All() {
			cut := must(w.Ledger.Cut(b.Bundle, r.Entry))
			for i, v := range cut.Vectors {
				code := make([]byte, vec.Stride(len(v)))
				vec.Encode(code, v)
				var stored [16]float16.Float16
				for d := range stored {
					stored[d] = float16.Fromfloat32(v[d])
				}
				traces = append(traces, must(binary.Append(nil, binary.LittleEndian, stored)), code[:32], cut.Keys[i][:])
			}
		}
	}
	return traces
}

// detailTraces returns pieces of every record's detail that has some words, as it
// is stored: compressed, so that a search for the words would miss it.
func detailTraces(w *servertest.World, words string) (traces [][]byte) {
	db := must(sql.Open("sqlite3", filepath.Join(w.Dir, "records.db")))
	defer func() { _ = db.Close() }()
	for _, r := range rows(w.Ledger.Records(0, w.Ledger.LastRecord())) {
		if bytes.Contains(r.Detail.Body, []byte(words)) {
			var stored []byte
			must(0, db.QueryRow("SELECT detail FROM records WHERE seq = $1", r.Seq).Scan(&stored))
			traces = append(traces, stored[:32], stored[len(stored)/2:][:32])
		}
	}
	if len(holding(w.T, w.Dir, traces...)) == 0 {
		w.T.Fatalf("no record on disk has %q", words)
	}
	return traces
}

func TestErasureLeavesNoByteEvenAfterACrash(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 0))
	w := servertest.New(t, func(c *server.Config) { c.Index.OverlayRows = 64 })
	alice := w.Reader("alice")
	for i := range 3 {
		secret := doc("x", fmt.Sprintf("# Zyxwort notes\n\nThe patient Quillfeather has gout, stage %d.", i))
		secret.Title, secret.Meta = "Case of Quillfeather", map[string]string{"name": "Quillfeather"}
		secret.Sections = []corpus.Rule{{Heading: "Zyxwort notes", Access: corpus.Label{Deny: []string{"user:eve"}}}}
		batch := []corpus.Document{secret}
		for j := range 40 {
			batch = append(batch, doc(fmt.Sprint("d", i, "-", j), prose(r, 8)))
		}
		w.Put(batch...)
		relabel(w, "x", corpus.Label{Allow: []string{"user:alice", fmt.Sprint("user:u", i)}})
	}
	standby(w)
	shown, unrelated := alice.Ask("does Quillfeather have gout", noFloor), alice.Ask("parking", lexical)
	traces := slices.Concat(vectorTraces(w, "x"), detailTraces(w, "Quillfeather"), [][]byte{[]byte("uillfeath"), []byte("yxwort")})
	w.Restart() // the indexes are on disk
	if files := holding(t, w.Dir, traces...); len(files) < 4 {
		t.Fatalf("before the erasure, only %v have traces", files)
	}

	var crashes []string
	if err := w.Auditor.EraseStepwise(admin, audit.Subject{Document: "x"}, func() {
		crashes = append(crashes, snapshot(t, w.Dir))
		if got := replay(w.User, shown); got.Outcome != audit.Erased || strings.Contains(fmt.Sprint(got), "Quillfeather") {
			t.Errorf("in mid-erasure, replay = %+v", got)
		}
		if m := get[audit.Account](w.User, "GET /manifests/%s", nil, shown.Manifest); m.Detail != nil || m.Request != nil {
			t.Errorf("in mid-erasure, the manifest is %+v", m)
		}
	}); err != nil {
		t.Fatal(err)
	}
	for step, dir := range crashes {
		intact(t, dir)
		w.Stop()
		w.Dir = dir
		w.Start()
		var receipt *audit.Receipt
		eventually(t, func() bool {
			receipt = get[server.ReceiptList](w.User, "GET /erasures", nil).Erasures[0]
			return receipt.Completed != nil
		})
		if files := holding(t, dir, traces...); len(files) > 0 || receipt.Revisions != 3 || receipt.Records != 1 || len(receipt.Bundles) != 2 {
			t.Errorf("crash after step %d: traces in %v, receipt %+v", step, files, receipt)
		}
		if got := replay(w.User, shown); got.Outcome != audit.Erased || len(got.Remains) != len(shown.Passages)-1 {
			t.Errorf("crash after step %d: replay = %+v", step, got)
		}
		replays(w.User, unrelated)
		intact(t, dir)
	}
	w.Refused(corpus.Conflict, "POST /documents", server.Batch{Documents: []corpus.Document{doc("x", "A sync sends it again.")}})
	w.Refused(corpus.NotFound, "POST /erasures", audit.Subject{Document: "never"})
	w.Refused(corpus.InvalidRequest, "POST /erasures", audit.Subject{})
	w.Do("POST /erasures", audit.Subject{Document: "x"}, nil)
	if n := len(w.Auditor.Receipts("default")); n != 1 {
		t.Errorf("erasing twice gave %d receipts", n)
	}
}

func TestSharedVectorsGoWithTheirLastReference(t *testing.T) {
	w := servertest.New(t)
	w.Put(doc("a", "The patient Quillfeather has gout."), doc("b", "The patient Quillfeather has gout."))
	traces := vectorTraces(w, "a")
	w.Do("POST /erasures", audit.Subject{Document: "a"}, nil)
	vectorTraces(w, "b") // which fails if a vector is gone
	if got := w.Ask("gout").Passages; len(got) != 1 || got[0].Document != "b" {
		t.Errorf("the copy gives %+v", got)
	}
	w.Do("POST /erasures", audit.Subject{Document: "b"}, nil)
	if files := holding(t, w.Dir, append(traces, []byte("uillfeath"))...); len(files) > 0 {
		t.Errorf("traces are left in %v", files)
	}
}

func TestErasureOutrunsRequests(t *testing.T) {
	w := servertest.New(t)
	for round := range 5 {
		d := doc(fmt.Sprint("x", round), "Gout is diagnosed.")
		d.Title = "Quillfeather"
		w.Put(d)
		var askers sync.WaitGroup
		asking := make(chan struct{}, 4)
		for range cap(asking) {
			askers.Go(func() {
				for first := true; ; first = false {
					var reply retrieve.Reply
					err := w.Try("POST /context", corpus.Request{Query: "gout", Budget: 500, Mode: corpus.Lexical}, &reply)
					if first {
						asking <- struct{}{}
					}
					if err != nil {
						t.Error(err)
					}
					if len(reply.Passages) == 0 {
						return
					}
				}
			})
		}
		<-asking
		w.Do("POST /erasures", audit.Subject{Document: d.ID}, nil)
		askers.Wait()
		for _, r := range rows(w.Ledger.Records(0, w.Ledger.LastRecord())) {
			if bytes.Contains(r.Detail.Body, []byte(d.Title)) {
				t.Fatalf("round %d: record %d has the erased title", round, r.Seq)
			}
		}
	}
	intact(t, w.Dir)
}

func TestErasingAPrincipal(t *testing.T) {
	w := servertest.New(t)
	alice, bob := w.Reader("alice"), w.Reader("bob")
	w.Put(doc("leave", "Sick leave needs a note."))
	hers, his := alice.Ask("sick leave for Quillfeather", noFloor), bob.Ask("sick leave", noFloor)
	w.Ask("Quillfeather leave", noFloor, func(r *corpus.Request) { r.OnBehalfOf = "user:alice" })
	alice.Refused(corpus.NotFound, "GET /documents/Quillfeather", nil)
	traces := detailTraces(w, "Quillfeather")

	receipt := get[audit.Receipt](w.User, "POST /erasures", audit.Subject{Principal: "user:alice"})
	if files := holding(t, w.Dir, traces...); len(files) > 0 || receipt.Records != 3 {
		t.Errorf("traces in %v, receipt %+v", files, receipt)
	}
	if got := replay(w.User, hers); got.Outcome != audit.Erased || got.Rerun != audit.NotPossible || got.Remains[0].Spans[0] != hers.Passages[0].Text {
		t.Errorf("replay = %+v, want erased, with what was shown", got)
	}
	replays(w.User, his)
	replays(w.User, alice.Ask("a later question about leave"))
	intact(t, w.Dir)
}

func TestHoldsRefuseErasure(t *testing.T) {
	w := servertest.New(t)
	alice := w.Reader("alice")
	w.Put(doc("a", "apples"), doc("b", "pears"))
	reply := alice.Ask("apples", lexical)
	a, user := audit.Subject{Document: "a"}, audit.Subject{Principal: "user:alice"}
	w.Refused(corpus.UnknownPrincipal, "POST /holds", audit.Subject{Principal: "user:alcie"})
	must(w.Retriever.Context(t.Context(), corpus.Caller{Tenant: "default", Principal: "user:token"}, corpus.Request{Query: "plums", Budget: 100, Mode: corpus.Lexical}, ""))
	w.Do("POST /holds", audit.Subject{Principal: "user:token"}, nil)
	for _, held := range []audit.Subject{a, user} {
		hold := get[audit.Hold](w.User, "POST /holds", audit.HoldRequest{Subject: held, Reason: "case 17"})
		w.Restart()
		w.Refused(corpus.LegalHold, "POST /erasures", a)
		w.Refused(corpus.LegalHold, "POST /erasures", user)
		w.Do("POST /erasures", audit.Subject{Document: "b"}, nil)
		replays(w.User, reply)
		alice.Refused(corpus.Forbidden, "DELETE /holds/"+hold.ID, nil)
		w.NewKey(identity.KeyRequest{Tenant: "acme", Principal: "user:wile", Scopes: []corpus.Scope{corpus.Admin}}).Refused(corpus.NotFound, "DELETE /holds/"+hold.ID, nil)
		w.Do("DELETE /holds/"+hold.ID, nil, nil)
	}
	w.NewKey(identity.KeyRequest{Principal: "user:wiki", Scopes: []corpus.Scope{corpus.Admin}, Sources: []string{"wiki"}}).Refused(corpus.Forbidden, "POST /erasures", a)
	capped := w.NewKey(identity.KeyRequest{Principal: "user:desk", Scopes: []corpus.Scope{corpus.Admin}, Clearance: corpus.Public})
	capped.Refused(corpus.Forbidden, "POST /erasures", a)
	capped.Refused(corpus.Forbidden, "PUT /retention", server.Retention{Period: "1d"})
	w.Do("POST /erasures", a, nil)
}

func TestAHoldOnAnAgentKeepsWhatItAskedForOthers(t *testing.T) {
	w := servertest.New(t)
	w.Reader("alice")
	w.Ask("apples", lexical, func(r *corpus.Request) { r.OnBehalfOf = "user:alice" })
	w.Do("POST /holds", audit.Subject{Principal: "user:admin"}, nil)
	w.Refused(corpus.LegalHold, "POST /erasures", audit.Subject{Principal: "user:alice"})
}

func TestRetention(t *testing.T) {
	w := servertest.New(t)
	alice, bob := w.Reader("alice"), w.Reader("bob")
	start := w.Time()
	asOf := func(days time.Duration) func(*corpus.Request) {
		return func(r *corpus.Request) { r.AsOf = new(start.Add(days * day)) }
	}
	version := func(id, text string, days time.Duration) corpus.Document {
		d := doc(id, text)
		d.ValidFrom = new(start.Add(days * day))
		return d
	}
	w.Put(version("leave", "Leave is ten weeks.", -30), version("leave", "Leave is Zyxwort weeks.", -20), version("leave", "Leave is twenty weeks.", -10),
		doc("deleted", "A Zyxwort memo."), doc("held", "Held evidence."), doc("asked", "What bob asked about."))
	relabel(w, "deleted", corpus.Label{Allow: []string{corpus.Everyone, "user:Zyxwort"}})
	old, evidence, bobs := alice.Ask("leave", lexical), alice.Ask("evidence", lexical), bob.Ask("asked", lexical)
	w.Put(corpus.Document{ID: "deleted", Deleted: true}, doc("held", "Held, revised."), doc("asked", "Revised too."))
	holds := []audit.Hold{get[audit.Hold](w.User, "POST /holds", audit.Subject{Document: "held"}), get[audit.Hold](w.User, "POST /holds", audit.Subject{Principal: "user:bob"})}
	expire := func(want audit.Expiry) {
		t.Helper()
		if got := get[audit.Expiry](w.User, "POST /retention/run", nil); got != want {
			t.Fatalf("expiry = %+v, want %+v", got, want)
		}
		intact(t, w.Dir)
	}

	w.Advance(100 * day)
	expire(audit.Expiry{}) // off by default
	w.Refused(corpus.InvalidRequest, "PUT /retention", server.Retention{Period: "6m"})
	w.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	first := alice.Ask("leave", lexical, asOf(-25)) // cites the first revision, and so keeps it
	expire(audit.Expiry{Records: 1, Held: 2, Revisions: 2})
	for range 2 {
		if got := replay(w.User, old); got.Outcome != audit.Expired {
			t.Errorf("replay of an expired manifest = %+v", got)
		}
		for _, kept := range []retrieve.Reply{first, evidence, bobs} {
			replays(w.User, kept)
		}
		if got := alice.Ask("leave", lexical, asOf(-15)).Context; got != "" {
			t.Errorf("where a revision has expired, as_of finds %q", got)
		}
		if h := w.Ledger.History("default", "leave"); h.Forgotten != 1 || !strings.Contains(alice.Ask("leave", lexical).Context, "twenty") {
			t.Errorf("history = %+v", h)
		}
		w.Restart()
	}
	for _, entry := range must(w.Ledger.Worded("default", "deleted")) {
		if _, err := w.Ledger.Text(entry); !errors.Is(err, corpus.NotFound) || !must(w.Ledger.Entry(entry)).Erased() {
			t.Errorf("entry %d of a deleted document is still stored", entry)
		}
	}
	w.Refused(corpus.NotFound, "GET /manifests/"+old.Manifest, nil)
	if got := get[server.ManifestPage](w.User, "GET /manifests?document=leave&to="+start.Add(day).UTC().Format(time.RFC3339), nil); len(got.Manifests) > 0 {
		t.Errorf("a search finds %+v", got)
	}

	for _, hold := range holds {
		w.Do("DELETE /holds/"+hold.ID, nil, nil)
	}
	expire(audit.Expiry{Records: 2, Revisions: 2})
	expire(audit.Expiry{})
	w.Put(doc("deleted", "It is written again."))
	if got := alice.Ask("written", lexical).Passages; len(got) != 1 || got[0].Revision != 2 {
		t.Errorf("after its history expired, a document gives %+v", got)
	}
}

func TestRetentionKeepsWhatARetractionBroughtBack(t *testing.T) {
	w := servertest.New(t)
	w.Put(doc("leave", "Leave is ten weeks."))
	w.Put(doc("leave", "Leave is a mistake."))
	w.Advance(100 * day)
	must(0, w.Ledger.Update("user:admin", func(tx *ledger.Tx) error {
		tx.Change("default", "leave", &ledger.Retract{Revision: tx.History("default", "leave").Revisions[1].Entry})
		return nil
	}))
	w.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	w.Do("POST /retention/run", nil, nil)
	if got := w.Ask("leave", lexical).Context; !strings.Contains(got, "ten weeks") {
		t.Errorf("the revision in force is gone: %q", got)
	}
}
