package migrate_test

import (
	"context"
	_ "embed"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// subjectsFile has short documents, each with three model-labelled questions.
//
//go:embed testdata/subjects.txt
var subjectsFile string

func subjects() (documents []corpus.Document, judged []migrate.Judged) {
	for block := range strings.SplitSeq(strings.TrimSpace(subjectsFile), "\n\n") {
		id, rest, _ := strings.Cut(block, ": ")
		text, questions, _ := strings.Cut(rest, "\n? ")
		documents = append(documents, servertest.Doc(id, text))
		for query := range strings.SplitSeq(questions, " | ") {
			judged = append(judged, migrate.Judged{Query: query, Relevant: map[string]int{id: 1}})
		}
	}
	return documents, judged
}

func chunksOf(tokens int) bundle.Recipe {
	return bundle.Recipe{Chunking: corpus.Chunking{MaxTokens: tokens}}
}

// A world is a server that has the subjects, and whose models can be tampered with.
type world struct {
	*servertest.World
	tamper atomic.Pointer[tamper]
	closed atomic.Int32 // models

	mu       sync.Mutex
	embedded []string
}

// A tamper sees the outcome of each call of Passages, and may spoil it.
type tamper func(ctx context.Context, texts []string, vectors [][]float32) error

type watched struct {
	embed.Embedder
	w *world
}

func (e watched) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := e.Embedder.Passages(ctx, texts)
	if spoil := e.w.tamper.Load(); spoil != nil && err == nil {
		err = (*spoil)(ctx, texts, vectors)
	}
	if err != nil {
		return nil, err
	}
	e.w.mu.Lock()
	defer e.w.mu.Unlock()
	e.w.embedded = append(e.w.embedded, texts...)
	return vectors, nil
}

func (e watched) Close() error {
	e.w.closed.Add(1)
	return e.Embedder.Close()
}

func newWorld(t *testing.T) *world {
	w := new(world)
	w.World = servertest.New(t, func(c *server.Config) {
		open := c.OpenModel
		c.OpenModel = func(ctx context.Context, m corpus.Model) (embed.Embedder, error) {
			e, err := open(ctx, m)
			return watched{e, w}, err
		}
	})
	documents, _ := subjects()
	w.Put(documents...)
	return w
}

// on has spoil see the calls that embed a word, until the result is called.
func (w *world) on(word string, spoil tamper) (mend func()) {
	w.tamper.Store(new(tamper(func(ctx context.Context, texts []string, vectors [][]float32) error {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, word) }) {
			return spoil(ctx, texts, vectors)
		}
		return nil
	})))
	return func() { w.tamper.Store(nil) }
}

// stall holds up the embedding of a word. reached is closed once it has.
func (w *world) stall(word string) (reached chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	w.on(word, func(ctx context.Context, _ []string, _ [][]float32) error {
		reach()
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return reached, func() { close(released) }
}

// A migration is one of a world's, to take steps of.
type migration struct {
	w    *world
	path string
}

func (w *world) start(r bundle.Recipe) migration {
	w.T.Helper()
	var s migrate.Status
	w.Do("POST /migrations", r, &s)
	return migration{w, "/migrations/" + s.ID}
}

func (m migration) status() (s migrate.Status) {
	m.w.T.Helper()
	m.w.Do("GET "+m.path, nil, &s)
	return s
}

func (m migration) await(state migrate.State) migrate.Status {
	m.w.T.Helper()
	eventually(m.w.T, "state "+string(state), func() bool { return m.status().State == state })
	return m.status()
}

func (m migration) take(step string, body any) (s migrate.Status) {
	m.w.T.Helper()
	m.w.Do("POST "+m.path+"/"+step, body, &s)
	return s
}

func (m migration) refused(code corpus.Code, step string, body any) string {
	m.w.T.Helper()
	return m.w.Refused(code, "POST "+m.path+"/"+step, body)
}

var force = server.Cutover{Force: true}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func shows(reply retrieve.Reply, word string) bool { return strings.Contains(reply.Context, word) }

func mustMention(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not mention %q", text, word)
		}
	}
}
