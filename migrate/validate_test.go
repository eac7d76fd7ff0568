package migrate_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/server/servertest"
)

func (m migration) validate(trial migrate.Trial, want migrate.Verdict) *migrate.Validation {
	m.w.T.Helper()
	v := m.take("validate", trial).Validation
	if v.Verdict != want {
		m.w.T.Fatalf("want %s, got %+v", want, v)
	}
	return v
}

func TestGatePassesASoundChange(t *testing.T) {
	w := newWorld(t)
	_, judged := subjects()
	m := w.start(chunksOf(48))
	m.validate(migrate.Trial{}, migrate.Passed)

	// The latest validation decides.
	mustMention(t, m.validate(migrate.Trial{Queries: judged[:5]}, migrate.Inconclusive).Reason, "too little data")
	m.refused(corpus.NotValidated, "cutover", nil)
	m.validate(migrate.Trial{Queries: judged, Tolerance: new(0.25)}, migrate.Passed)
	if s := m.take("cutover", force); s.Steps[len(s.Steps)-1].Forced {
		t.Error("a cutover through an open gate is on record as forced")
	}

	// It counts for its own migration only.
	m.take("rollback", nil)
	m.take("retire", nil)
	w.start(chunksOf(48)).refused(corpus.NotValidated, "cutover", nil)
}

func TestGateFailsABrokenEmbedder(t *testing.T) {
	w := newWorld(t)
	documents, judged := subjects()
	// Each has a reader of its own, who would find it with any embedder.
	for i, d := range documents {
		documents[i].Access = &corpus.Label{Allow: []string{"group:" + d.ID}, Classification: corpus.Confidential}
	}
	w.Put(documents...)
	var groups []string
	for _, d := range documents {
		groups = append(groups, "group:"+d.ID)
	}
	w.Do("PUT /principals/user:rita", map[string]any{"member_of": groups, "clearance": corpus.Confidential}, nil)

	// The probes pass, and a batch comes back in the wrong order.
	w.on("colony", func(_ context.Context, _ []string, vectors [][]float32) error {
		slices.Reverse(vectors)
		return nil
	})
	m := w.start(bundle.Recipe{Model: corpus.Model{Dimensions: 256}})
	mustMention(t, m.validate(migrate.Trial{Sample: 60}, migrate.Worse).Reason, "vector ndcg@10")
	mustMention(t, m.refused(corpus.NotValidated, "cutover", nil), "vector ndcg@10")

	// Judged queries find only what their asker may read.
	if v := m.validate(migrate.Trial{Queries: judged}, migrate.Inconclusive); v.Skipped != len(judged) {
		t.Errorf("%d queries were skipped, of %d with hidden answers", v.Skipped, len(judged))
	}
	m.validate(migrate.Trial{Queries: judged, OnBehalfOf: "user:rita"}, migrate.Worse)
	w.Refused(corpus.Conflict, "POST "+m.path+"/validate", migrate.Trial{})
	w.Refused(corpus.Conflict, "POST "+m.path+"/validate", migrate.Trial{Queries: judged[:5], OnBehalfOf: "user:rita"})
	operator := w.NewKey(identity.KeyRequest{Principal: "user:rita", Scopes: []corpus.Scope{corpus.Operate}})
	operator.Refused(corpus.Forbidden, "POST "+m.path+"/validate", migrate.Trial{Queries: judged})
}

func TestDerivedQueriesReachEveryLabel(t *testing.T) {
	w := newWorld(t)
	w.Join("user:tim", "temps")
	documents, _ := subjects()
	for i, d := range documents {
		documents[i].Access = &corpus.Label{Allow: []string{"user:tim", "user:" + d.ID}, Deny: []string{"group:temps"}}
	}
	w.Put(append(documents, servertest.Doc("rota", "Temporary staff sign the paper rota at the gate.", "group:temps"))...)
	if v := w.start(bundle.Recipe{Language: "de"}).take("validate", migrate.Trial{Sample: 48}).Validation; v.Queries < 44 || v.Comparisons[0].Old < 0.9 {
		t.Errorf("%+v", v)
	}
}

func TestGateNeedsEnoughDocuments(t *testing.T) {
	w := newWorld(t)
	documents, _ := subjects()
	for _, d := range documents[2:] {
		w.Put(corpus.Document{ID: d.ID, Deleted: true})
	}
	m := w.start(chunksOf(32))
	mustMention(t, m.validate(migrate.Trial{}, migrate.Inconclusive).Reason, "too little data", "force")
}

func TestShadow(t *testing.T) {
	w := newWorld(t)
	w.Put(servertest.Doc("merger", "The merger with Zircon Holdings closes in spring.", "group:board"))
	board := w.Reader("bea", "board")
	_, judged := subjects()
	for _, q := range judged[:8] {
		w.Ask(q.Query, servertest.NoFloor)
	}
	lexical := func(r *corpus.Request) { r.Mode = corpus.Lexical }
	stemmed := board.Ask("mergers closing", lexical, servertest.NoFloor) // German stems will not match
	records := w.Ledger.LastRecord()

	m := w.start(bundle.Recipe{Language: "de"})
	if s := m.take("shadow", migrate.Traffic{Last: 4}).Shadow; s.Requests != 4 || s.Old.P50 <= 0 || s.New.P95 <= 0 {
		t.Errorf("the last 4: %+v", s)
	}
	s := m.take("shadow", migrate.Traffic{}).Shadow
	if s.Requests != 9 || s.Emptied != 1 || s.Changed[0].Manifest != stemmed.Manifest || s.Overlap < 0.5 || s.Overlap >= 1 {
		t.Errorf("all of them: %+v", s)
	}
	w.Join("user:bea")
	if s := m.take("shadow", migrate.Traffic{Last: 1}).Shadow; s.Requests != 1 || s.Emptied != 0 {
		t.Errorf("after the caller lost her rights: %+v", s)
	}

	m.take("validate", migrate.Trial{Queries: judged})
	if w.Ledger.LastRecord() != records {
		t.Error("a rerun was recorded as an answer")
	}
	for e, err := range w.Ledger.Entries(0, w.Ledger.Head()) {
		if err != nil {
			t.Fatal(err)
		}
		for word := range strings.FieldsSeq("merger Zircon bees honey user:bea") {
			if e.Kind == "migration" && bytes.Contains(e.Body, []byte(word)) {
				t.Errorf("entry %d has %q", e.Seq, word)
			}
		}
	}
}
