package qdrant_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/qdrant/go-client/qdrant"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/index/qdrant/qdranttest"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A world is a server that asks its Qdrant on every search, however small.
type world struct {
	*servertest.World
	qdrant *qdranttest.Server
}

var notes = map[string]string{
	"bees":    "The hives on the roof are inspected every spring by the beekeeper.",
	"boiler":  "The boiler in the basement is serviced each October.",
	"leave":   "Parents may take sixteen weeks of paid leave after a birth.",
	"parking": "Visitors park their cars behind the warehouse.",
}

func newWorld(t *testing.T, options ...func(*qdrant.Config)) *world {
	t.Parallel() // these tests mostly wait
	w := join(t, qdranttest.New(t), options...)
	for id, text := range notes {
		w.Put(servertest.Doc(id, text))
	}
	w.level()
	return w
}

// join starts a server with an empty ledger.
func join(t *testing.T, q *qdranttest.Server, options ...func(*qdrant.Config)) *world {
	return &world{servertest.New(t, func(c *server.Config) {
		c.Qdrant, c.Log = qdrant.Config{URL: q.URL, ScanBelow: 1}, slog.New(slog.NewTextHandler(t.Output(), nil))
		for _, option := range options {
			option(&c.Qdrant)
		}
	}), q}
}

func (w *world) must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.T.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.T.Fatalf("waited in vain for %s; Qdrant is %+v", what, w.status())
		}
	}
}

func (w *world) status() *qdrant.Status {
	var status server.Status
	w.Do("GET /status", nil, &status)
	return status.Qdrant
}

// level waits until the live bundle's collection covers every entry.
func (w *world) level() {
	w.T.Helper()
	w.eventually("Qdrant to catch up", func() bool {
		ctx, cancel := context.WithTimeout(w.T.Context(), time.Second)
		defer cancel()
		live, now := w.Bundles.Live()
		return live.AwaitCovered(ctx, now.Seq) == nil && now.Seq == w.Ledger.Head()
	})
}

var chunks = &pb.Filter{Must: []*pb.Condition{pb.NewRange("entry", &pb.Range{Gte: new(1.0)})}}

// points counts the chunks in a collection, or returns -1 if it cannot.
func (w *world) points(collection string) int {
	n, err := w.qdrant.Client.Count(w.T.Context(), &pb.CountPoints{CollectionName: collection, Filter: chunks, Exact: new(true)})
	if err != nil {
		return -1
	}
	return int(n)
}

func (w *world) wantPoints(collection string, want int) {
	w.T.Helper()
	if got := w.points(collection); got != want {
		w.T.Fatalf("%s has %d points, want %d", collection, got, want)
	}
}

func byVector(r *corpus.Request) { r.Mode, r.MinRelevance = corpus.Vector, new(0.0) }

// finds checks that the vector leg alone puts a document first.
func (w *world) finds(query, id string) retrieve.Reply {
	w.T.Helper()
	reply := w.Ask(query, byVector)
	if len(reply.Passages) == 0 || reply.Passages[0].Document != id {
		w.T.Fatalf("%q found %q, want %s first", query, shown(reply), id)
	}
	return reply
}

func shown(reply retrieve.Reply) (ids []string) {
	for _, p := range reply.Passages {
		ids = append(ids, p.Document)
	}
	return ids
}

func (w *world) replays(reply retrieve.Reply) {
	w.T.Helper()
	var replay audit.Replay
	w.Do("POST /manifests/"+reply.Manifest+"/replay", nil, &replay)
	if replay.Context != reply.Context || replay.Rerun != audit.Same {
		w.T.Fatalf("the replay is %+v", replay)
	}
}

// crowd returns n short documents about honey.
func crowd(prefix string, n int, allow ...string) (documents []corpus.Document) {
	kinds := strings.Fields("clover heather acacia lime thyme chestnut orange lavender")
	for i := range n {
		documents = append(documents, servertest.Doc(fmt.Sprint(prefix, i), fmt.Sprintf("Jar %d of %s holds %s honey.", i, prefix, kinds[i%len(kinds)]), allow...))
	}
	return documents
}

func (w *world) other(collection string) string {
	w.T.Helper()
	others := slices.DeleteFunc(w.qdrant.Collections(), func(name string) bool { return name == collection })
	if len(others) != 1 {
		w.T.Fatalf("beside %s there are %q, want one collection", collection, others)
	}
	return others[0]
}
