package entitle_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A witness is a reranker that keeps all that it is shown.
type witness struct{ seen []string }

func (*witness) Version() string { return "witness" }

func (w *witness) Score(_ context.Context, _ string, passages []string) ([]float32, error) {
	w.seen = append(w.seen, passages...)
	scores := make([]float32, len(passages))
	for i, p := range passages {
		scores[i] = float32(len(p)%10) / 10
	}
	return scores, nil
}

// A twin is one of two servers that differ only in what bob may not read.
type twin struct {
	*servertest.World
	bob      servertest.User
	reranker witness
}

func newTwin(t *testing.T) *twin {
	w := new(twin)
	w.World = servertest.New(t, func(c *server.Config) {
		c.Index.OverlayRows = 16
		c.OpenReranker = func(context.Context) (retrieve.Reranker, error) { return &w.reranker, nil }
	})
	w.bob = w.Reader("bob", "staff", "contractors")
	return w
}

// received returns all that bob and the reranker get for some requests.
func (w *twin) received(req corpus.Request, ids ...string) string {
	var reply retrieve.Reply
	err := w.bob.Try("POST /context", req, &reply)
	reply.Manifest, reply.Bundle = "", ""
	all := []any{reply, fmt.Sprint(err), w.reranker.seen}
	for _, id := range ids {
		var reading retrieve.Reading
		err := w.bob.Try("GET /documents/"+id, nil, &reading)
		all = append(all, reading, fmt.Sprint(err))
	}
	w.reranker.seen = nil
	text, _ := json.MarshalIndent(all, "", " ")
	return string(text)
}

// An author makes up documents from few words, so that they compete for every query.
type author struct{ *rand.Rand }

func pick[T any](a author, items ...T) T { return items[a.IntN(len(items))] }

func (a author) sentence() string {
	return fmt.Sprintf("%s %s %d days.",
		pick(a, "Parental leave", "Sick leave", "The notice period", "A refund", "Ticket KTX-4471"), pick(a, "lasts", "is paid for", "takes up to"), 5*a.IntN(4)+5)
}

func (a author) date() *time.Time { return new(time.Date(2020+a.IntN(4), 1, 1, 0, 0, 0, 0, time.UTC)) }

func (a author) closed() corpus.Label {
	return pick(a,
		*allow("group:hr"), corpus.Label{Allow: []string{}},
		corpus.Label{Allow: []string{"user:bob"}, Deny: []string{"group:contractors"}},
		corpus.Label{Allow: []string{"group:staff"}, Classification: corpus.Confidential})
}

// secret returns text that only hidden places have.
func (a author) secret() string {
	return strings.Repeat(a.sentence()+" "+marker+"\n\n", pick(a, 1, 2, 40)) + pick(a, "", "### "+marker+"\n\n"+a.sentence()+"\n\n")
}

func TestHiddenTextHasNoEffect(t *testing.T) {
	for seed := range uint64(3) {
		a, plain, full := author{rand.New(rand.NewPCG(seed, 3))}, newTwin(t), newTwin(t)
		stranger := full.NewKey(identity.KeyRequest{Tenant: "other", Principal: "user:bob", Scopes: []corpus.Scope{corpus.Write}})
		passages := 0
		for step := range 25 {
			// Both get a revision, whose closed section differs. Its date is its own,
			// or the twins would disagree on whether it repeats another.
			before, after := "# Policy\n\n"+a.sentence()+"\n\n## Sealed\n\n", "## Notes\n\n"+a.sentence()+"\n"
			d := servertest.Doc(fmt.Sprint("open", a.IntN(6)), before+"Nothing.\n\n"+after, pick(a, corpus.Everyone, "group:staff"))
			d.Title, d.Source, d.ValidFrom = "Policy", pick(a, "wiki", "mail"), new(a.date().AddDate(0, 0, step))
			d.Sections = []corpus.Rule{{Heading: "Sealed", Access: a.closed()}}
			plain.Put(d)
			d.Text = new(before + a.secret() + after)
			full.Put(d)

			// Only one gets a hidden document: a rival, a newer copy, or a deletion.
			hidden := servertest.Doc(fmt.Sprint("hidden", a.IntN(6)), pick(a, a.secret(), *d.Text, before+after))
			hidden.Title, hidden.Source, hidden.Access, hidden.ValidFrom = d.Title, d.Source, new(a.closed()), pick(a, a.date(), nil)
			switch a.IntN(6) {
			case 0:
				full.Put(corpus.Document{ID: hidden.ID, Deleted: true})
			case 1:
				stranger.Put(servertest.Doc(d.ID, a.secret()))
			default:
				full.Put(hidden)
			}
			if live, _ := full.Bundles.Live(); a.IntN(8) == 0 {
				if err := errors.Join(full.Ready(t.Context()), live.Index.Flush(t.Context())); err != nil {
					t.Fatal(err)
				}
			}

			for range 4 {
				req := corpus.Request{
					Query: pick(a, a.sentence(), "KTX-4471", "how long is leave?", marker), Budget: pick(a, 60, 200, 4000), Rerank: a.IntN(2) == 0,
					Mode: pick(a, corpus.Hybrid, corpus.Lexical, corpus.Vector), MinRelevance: pick(a, nil, new(0.0)), AsOf: pick(a, nil, nil, a.date()),
					Filter: pick(a, nil, nil, corpus.Filter{"source": {"wiki"}}),
				}
				got, want := full.received(req, d.ID, hidden.ID), plain.received(req, d.ID, hidden.ID)
				if got != want || strings.Contains(got, marker) {
					t.Fatalf("seed %d, step %d, %+v:\nwith hidden text: %s\nwithout: %s", seed, step, req, got, want)
				}
				passages += strings.Count(got, `"document":`)
			}
		}
		if passages < 50 {
			t.Errorf("seed %d: only %d passages were compared", seed, passages)
		}
	}
}
