package ingest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

var doc = servertest.Doc

// A world is a server whose embedder counts its work, and can be made to fail.
type world struct {
	*servertest.World
	model *watched
	staff servertest.User // in no group
}

type watched struct {
	embed.Embedder
	passages atomic.Int64
	failNext atomic.Bool
}

func (m *watched) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	if m.failNext.Swap(false) {
		return nil, corpus.EmbedderUnavailable.Errorf("the device is busy")
	}
	m.passages.Add(int64(len(texts)))
	return m.Embedder.Passages(ctx, texts)
}

func newWorld(t testing.TB) *world {
	model := &watched{Embedder: embedtest.Open(t)}
	w := servertest.New(t, func(c *server.Config) {
		c.OpenModel = func(context.Context, corpus.Model) (embed.Embedder, error) { return model, nil }
	})
	w.Join("user:admin", "hr")
	return &world{w, model, w.Reader("sam")}
}

func year(y int) *time.Time { return new(time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC)) }

// with returns d, changed.
func with(d corpus.Document, change func(*corpus.Document)) corpus.Document {
	change(&d)
	return d
}

func dated(d corpus.Document, from *time.Time) corpus.Document {
	d.ValidFrom = from
	return d
}

func ruled(d corpus.Document, rules ...corpus.Rule) corpus.Document {
	d.Sections = append([]corpus.Rule{}, rules...)
	return d
}

func deletion(id string) corpus.Document { return corpus.Document{ID: id, Deleted: true} }

var hr = corpus.Label{Allow: []string{"group:hr"}}

func (w *world) tighten(id string) {
	w.Do(client.Path("PUT /documents/%s/access", id), server.AccessChange{Access: &hr}, nil)
}

// writes puts documents, and checks their results, spelt like "created 1, updated 2 past".
func writes(u servertest.User, want string, documents ...corpus.Document) {
	u.T.Helper()
	var got []string
	for _, r := range u.Put(documents...) {
		got = append(got, strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Revision, " ", r.Applies)))
	}
	if got := strings.Join(got, ", "); got != want {
		u.T.Fatalf("results are %q, want %q", got, want)
	}
}

func refused(u servertest.User, code corpus.Code, words string, documents ...corpus.Document) {
	u.T.Helper()
	if message := u.Refused(code, "POST /documents", server.Batch{Documents: documents}); !strings.Contains(message, words) {
		u.T.Fatalf("the refusal %q does not say %q", message, words)
	}
}

// reads checks what u may read of a document. "" means that it is not found.
func reads(u servertest.User, id, want string) {
	u.T.Helper()
	var got retrieve.Reading
	if err := u.Try(client.Path("GET /documents/%s", id), nil, &got); err != nil && !errors.Is(err, corpus.NotFound) {
		u.T.Fatal(err)
	}
	if got.Text != want {
		u.T.Fatalf("%s reads %q, want %q", id, got.Text, want)
	}
}

func (w *world) list() []ingest.Summary {
	var page server.Listing
	w.Do("GET /documents", nil, &page)
	return page.Documents
}
