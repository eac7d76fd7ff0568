package freshness_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
)

func from(source string, d corpus.Document) corpus.Document {
	d.Source = source
	return d
}

func TestSourceSettings(t *testing.T) {
	w := newWorld(t)
	var got server.SourceState
	w.Do("PUT /sources/wiki", server.SourceChange{HalfLife: new("90d"), ReviewAfter: new("1y")}, nil)
	w.Do("PUT /sources/wiki", server.SourceChange{ReviewAfter: new("0"), Untrusted: new(true)}, &got)
	if want := (server.SourceState{Name: "wiki", HalfLife: "90d", Untrusted: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	head := w.Ledger.Head()
	w.Do("PUT /sources/wiki", server.SourceChange{HalfLife: new("2160h")}, nil)
	for _, bad := range []string{"", "90", "-1d", "soon", "1000y"} {
		w.Refused(corpus.InvalidRequest, "PUT /sources/wiki", server.SourceChange{HalfLife: &bad})
	}
	if w.Ledger.Head() != head {
		t.Error("a refusal, or the same setting again, made an entry")
	}
	w.Reader("alice").Refused(corpus.Forbidden, "PUT /sources/wiki", server.SourceChange{})
}

func TestSyncsAndStatus(t *testing.T) {
	w := newWorld(t)
	w.Do("PUT /sources/wiki", server.SourceChange{ReviewAfter: new("2y")}, nil)
	w.Put(from("wiki", rule("old", 2020, "old")), from("wiki", rule("new", 2030, "new")))
	connector := w.NewKey(identity.KeyRequest{Principal: "user:sync", Scopes: []corpus.Scope{corpus.Write}, Sources: []string{"wiki"}})
	connector.Refused(corpus.Forbidden, "POST /sources/drive/synced", nil)
	head := w.Ledger.Head()
	connector.Do("POST /sources/wiki/synced", nil, nil)
	if w.Ledger.Head() != head {
		t.Error("a sync made an entry")
	}

	w.Restart()
	w.year.Store(2031)
	w.rules(asOf(2025)) // the past does not count
	if reply := w.Ask("rule", lexical); strings.Count(reply.Context, `date="2020-01-01" flags="overdue"`) != 1 {
		t.Errorf("the old rule is not framed as overdue:\n%s", reply.Context)
	}
	var status server.Status
	w.Do("GET /status", nil, &status)
	const year = 365 * 24 * 60 * 60
	wiki := status.Freshness.Sources[0]
	want := server.Served{Passages: 2, Overdue: 1, Dated: 2, AgeSum: in(2031).Sub(*in(2020)).Seconds() + year, Ages: [...]uint64{0, 0, 0, 0, 1, 1, 1}}
	if wiki.Documents != 2 || wiki.Overdue != 1 || *wiki.SinceSync != year || wiki.Served != want {
		t.Errorf("status: %+v, %d seconds since the sync", wiki, *wiki.SinceSync)
	}
}

func TestPriorFollowsItsCurve(t *testing.T) {
	source := corpus.Source{HalfLife: time.Second}
	r := &corpus.Revision{Content: corpus.Content{Dated: true}}
	for age := corpus.Time(0); age < 40e6; age += 12_345 {
		want := 0.9 + 0.1*math.Exp2(-float64(age)/1e6)
		if got := freshness.Prior(r, source, age, 0.1); math.Abs(float64(got)-want) > 3e-4 {
			t.Fatalf("at %d microseconds the prior is %v, want %v", age, got, want)
		}
	}
}

func TestRecentTextReachesTheCandidates(t *testing.T) {
	w := newWorld(t)
	w.Do("PUT /sources/log", server.SourceChange{HalfLife: new("1y")}, nil)
	documents := []corpus.Document{
		from("log", dated("answer", "Keys", 2001, "The spare key to the server room is in the safe at reception.")),
		from("log", dated("chatter", "Keys and badges", 2030, "Badges and keys are handed in when you leave.")),
		from("log", dated("recent", "Entry 0", 2030, "The nightly backup of the billing database finished without any errors or warnings today.")),
	}
	for i := range 150 { // more than a leg's depth, and each a slightly better match
		documents = append(documents, from("log", dated(fmt.Sprint("old", i), fmt.Sprint("Entry ", i+1), 2010,
			"The nightly backup of the billing database finished without any errors or warnings.")))
	}
	w.Put(documents...)
	if got := ids(w.Ask("nightly backup of the billing database", lexical)); !slices.Equal(got[:1], []string{"recent"}) {
		t.Errorf("the recent entry is not first: %v", got)
	}
	if got := ids(w.Ask("where is the spare key to the server room?")); !slices.Equal(got[:1], []string{"answer"}) {
		t.Errorf("age buried the answer: %v", got)
	}
}
