package audit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestAHistorySentAgainDoesNotBringBackWhatExpired(t *testing.T) {
	w := servertest.New(t)
	alice, start := w.Reader("alice"), w.Time()
	version := func(text string, days time.Duration) corpus.Document {
		return corpus.Document{ID: "plan", Text: &text, ValidFrom: new(start.Add(days * day))}
	}
	history := []corpus.Document{version("The plan, with the Zyxwort takeover.", -20), version("The plan.", -10)}
	w.Put(history...)
	relabel(w, "plan", corpus.Label{Allow: []string{corpus.Everyone}}) // the draft stays private
	w.Advance(100 * day)
	w.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	w.Do("POST /retention/run", nil, nil)
	for range 2 {
		for _, r := range w.Put(history...) {
			if r.Status != ingest.Unchanged {
				t.Errorf("sent again: %+v", r)
			}
		}
		if got := alice.Ask("plan", lexical, func(r *corpus.Request) { r.AsOf = new(start.Add(-15 * day)) }).Context; got != "" {
			t.Errorf("where a revision has expired, as_of finds %q", got)
		}
		w.Restart()
	}

	reverted := version("The old plan is back.", -20)
	reverted.Latest = true
	if w.Put(reverted); !strings.Contains(alice.Ask("plan", lexical).Context, "is back") {
		t.Error("a file whose date went back to an expired one is not served")
	}
}
