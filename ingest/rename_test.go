package ingest_test

import (
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server"
)

func renamed(d corpus.Document, from string) corpus.Document {
	d.RenamedFrom = from
	return d
}

func copied(d corpus.Document, from string) corpus.Document {
	d.CopiedFrom = from
	return d
}

func superseding(d corpus.Document, ids ...string) corpus.Document {
	d.Supersedes = append([]string{}, ids...)
	return d
}

func TestARenamedSuccessorAnswersForWhatItSuperseded(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("old", "retired"), superseding(doc("new", "current"), "old"), renamed(doc("newer", "current"), "new"))
	reads(w.staff, "old", "")
	w.Put(superseding(doc("newer", "current")))
	reads(w.staff, "old", "retired")
}

func TestASuccessorTakesTheNameOfWhatItSuperseded(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("policy", "retired"), superseding(doc("policy-v2", "current"), "policy"))
	w.Put(renamed(doc("policy", "current"), "policy-v2"))
	reads(w.staff, "policy", "current")
}

func TestARenameKeepsTheSourceAndEmbedsNothing(t *testing.T) {
	w := newWorld(t)
	w.Put(with(doc("a", "apples"), func(d *corpus.Document) { d.Source = "web" }), doc("a", "pears"))
	embedded := w.model.passages.Load()
	writes(w.User, "created 2", renamed(doc("b", "pears"), "a"))
	if got := w.Ask("pears").Passages; len(got) != 1 || got[0].Document != "b" || got[0].Source != "web" {
		t.Errorf("the passages are %+v", got)
	}
	if n := w.model.passages.Load() - embedded; n != 0 {
		t.Errorf("%d passages were embedded", n)
	}
}

func TestTwoLabelsSetByHandMustAgree(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("a", "apples"), doc("b", "pears"))
	w.tighten("a")
	w.Do("PUT /documents/b/access", server.AccessChange{Access: &corpus.Label{Allow: []string{"user:sam"}}}, nil)
	refused(w.User, corpus.InvalidRequest, "both set by hand", renamed(doc("b", "apples"), "a"))
	refused(w.User, corpus.InvalidRequest, "both set by hand", copied(doc("b", "apples"), "a"))
	refused(w.User, corpus.InvalidRequest, "never had", copied(doc("c", "plums"), "a"))
}

func TestACopyDoesNotGetAWiderLabel(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("template", "fill in", "group:hr"))
	w.Do("PUT /documents/template/access", server.AccessChange{Access: &corpus.Label{Allow: []string{corpus.Everyone}}}, nil)
	w.Put(copied(doc("review", "fill in", "group:hr"), "template"))
	reads(w.staff, "review", "")
}

func TestARenamedHistoryDoesNotBringBackWhatExpired(t *testing.T) {
	w := newWorld(t)
	history := func(id, former string) []corpus.Document {
		return []corpus.Document{renamed(dated(doc(id, "draft"), year(2001)), former), renamed(dated(doc(id, "final"), year(2010)), former)}
	}
	w.Put(history("a", "")...)
	w.Advance(100 * 24 * time.Hour)
	w.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	w.Do("POST /retention/run", nil, nil)
	writes(w.User, "created 0 past, unchanged 1", history("b", "a")...)
	writes(w.User, "created 0 past, unchanged 1", history("c", "b")...)
	writes(w.User, "unchanged 0 past, unchanged 1", history("c", "")...)
}

func TestACopyIsRestrictedUnlessItHadTheTextAlready(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("a", "apples"), doc("twin", "apples"), doc("b", "apples"), doc("b", "pears"))
	w.tighten("a")
	w.Put(copied(doc("twin", "apples"), "a"), copied(doc("b", "apples"), "a"))
	reads(w.staff, "twin", "apples")
	reads(w.staff, "b", "")
}
