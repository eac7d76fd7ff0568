package qdrant_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/qdrant/go-client/qdrant"
	"google.golang.org/protobuf/proto"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestLostPointsComeBack(t *testing.T) {
	w := newWorld(t, func(c *qdrant.Config) { c.Shards = 2 })
	name, client := w.status().Collection, w.qdrant.Client
	remove := func(f *pb.Filter) {
		_, err := client.Delete(t.Context(), &pb.DeletePoints{CollectionName: name, Points: pb.NewPointsSelectorFilter(f), Wait: new(true)})
		w.must(err)
	}
	var marks atomic.Pointer[pb.SetPayloadPoints]
	w.qdrant.SetHook(func(_ context.Context, _ string, request proto.Message) error {
		if set, ok := request.(*pb.SetPayloadPoints); ok {
			marks.Store(set)
		}
		return nil
	})
	w.Put(servertest.Doc("lunch", "Lunch is served from noon."))
	w.level()
	older, since := marks.Load(), float64(w.Ledger.Head())
	w.Put(servertest.Doc("bikes", "Bicycles go in the shed."))
	w.level()

	for _, lose := range []func(){
		func() { // an older snapshot is restored
			remove(&pb.Filter{Must: []*pb.Condition{pb.NewRange("entry", &pb.Range{Gt: &since})}})
			older.PointsSelector = pb.NewPointsSelectorFilter(&pb.Filter{MustNot: chunks.Must})
			_, err := client.SetPayload(t.Context(), older)
			w.must(err)
		},
		func() { remove(&pb.Filter{}) },
		func() { w.must(client.DeleteCollection(t.Context(), name)) },
	} {
		w.finds("cycling", "bikes")
		release := w.qdrant.Stall("Create", "Upsert")
		lose()
		w.finds("cycling", "bikes")
		release()
		w.level()
		w.wantPoints(name, len(notes)+2)
	}
	if info, err := client.GetCollectionInfo(t.Context(), name); err != nil || info.GetConfig().GetParams().GetShardNumber() != 2 || len(info.PayloadSchema) != 12 {
		t.Errorf("the collection is %v (%v)", info, err)
	}
}

func TestRestartWritesNoChunkAgain(t *testing.T) {
	w := newWorld(t)
	var written atomic.Int64
	w.qdrant.SetHook(func(_ context.Context, _ string, request proto.Message) error {
		if upsert, ok := request.(*pb.UpsertPoints); ok && upsert.Points[0].Payload["entry"] != nil {
			written.Add(int64(len(upsert.Points)))
		}
		return nil
	})
	w.Restart()
	w.Put(servertest.Doc("bikes", "Bicycles go in the shed."))
	w.level()
	if n := written.Load(); n != 1 {
		t.Errorf("%d chunks were written, want 1", n)
	}
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	w := newWorld(t)
	name, url := w.status().Collection, w.qdrant.URL
	w.Config.Qdrant = qdrant.Config{}
	w.Restart()
	w.Put(servertest.Doc("bikes", "Bicycles go in the shed."))

	store, err := qdrant.Open(qdrant.Config{URL: url}, w.Ledger, slog.New(slog.DiscardHandler))
	w.must(err)
	live, now := w.Bundles.Live()
	rival, err := w.Ledger.Lock(t.Context(), "qdrant/"+live.ID)
	w.must(err)
	collection := store.Collection(live.Bundle)
	var following sync.WaitGroup
	following.Go(func() { collection.Follow(t.Context(), live.Index) })
	t.Cleanup(func() { following.Wait(); w.must(store.Close()) })

	w.eventually("the node to read the mark", func() bool { return collection.Status().Confirmed > 0 })
	if got := w.points(name); got != len(notes) {
		t.Errorf("%d points before the election, want %d", got, len(notes))
	}
	rival.Release()
	w.must(collection.Await(t.Context(), now.Seq))
	w.wantPoints(name, len(notes)+1)
}

func TestLedgersKeepApart(t *testing.T) {
	copies := map[string]func(w *world, dir string){
		"restored": func(w *world, dir string) {
			backup, err := w.Auditor.Backup(w.T.Context(), corpus.Caller{Tenant: "default", Scopes: corpus.Scopes})
			w.must(err)
			defer backup.Close()
			var archive bytes.Buffer
			w.must(backup.Archive(&archive))
			_, err = server.Restore(w.T.Context(), &archive, dir, "", audit.Trust{})
			w.must(err)
		},
		"copied": func(w *world, dir string) {
			w.Stop()
			w.must(os.CopyFS(dir, os.DirFS(w.Dir)))
			w.Start()
			w.Put(servertest.Doc("parking", "The tram stops outside the gate."))
			w.level()
		},
	}
	for how, copyTo := range copies {
		t.Run(how, func(t *testing.T) {
			original := newWorld(t)
			name := original.status().Collection
			second := join(t, original.qdrant) // so far, another deployment
			second.level()
			second.wantPoints(second.status().Collection, 0)

			second.Stop()
			second.Dir = t.TempDir()
			copyTo(original, second.Dir)
			second.Start()
			second.Put(servertest.Doc("bikes", "Bicycles go in the shed."))
			second.finds("cycling", "bikes")
			second.level()
			second.eventually("the old collection to be named", func() bool { return slices.Equal(second.status().Abandoned, []string{name}) })
			second.wantPoints(second.status().Collection, len(notes)+1)
			original.wantPoints(name, len(notes))
			if now := original.status().Collection; now != name {
				t.Errorf("the original moved from %s to %s", name, now)
			}
		})
	}
}

var (
	smaller = bundle.Recipe{Chunking: corpus.Chunking{MaxTokens: 64}}
	force   = server.Cutover{Force: true}
)

func (w *world) migration() (s migrate.Status) {
	w.Do("GET /migrations/1", nil, &s)
	return s
}

func TestMigration(t *testing.T) {
	w := newWorld(t)
	old := w.status().Collection
	release := w.qdrant.Stall("Upsert")
	w.Do("POST /migrations", smaller, nil)
	w.must(w.Bundles.Get(w.migration().To).Await(t.Context(), w.Ledger.Head()))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := w.Client().Call(ctx, "POST", "/migrations/1/cutover", force, nil); err == nil || w.migration().State != migrate.Backfilling {
		t.Fatalf("with an empty collection, cutover gave %v and the state %s", err, w.migration().State)
	}

	release()
	w.eventually("the backfill", func() bool { return w.migration().State == migrate.Ready })
	w.Put(servertest.Doc("bikes", "Bicycles go in the shed."))
	w.Do("POST /migrations/1/cutover", force, nil)
	next := w.other(old)
	w.wantPoints(next, len(notes)+1)
	w.finds("cycling", "bikes")

	w.Put(corpus.Document{ID: "bees", Deleted: true})
	w.Do("POST /migrations/1/rollback", nil, nil)
	w.wantPoints(old, len(notes))
	w.finds("cycling", "bikes")

	w.qdrant.Stop()
	w.Do("POST /migrations/1/retire", nil, nil)
	w.qdrant.Start()
	w.eventually("the retired collection to go", func() bool { return slices.Equal(w.qdrant.Collections(), []string{old}) })
}

func TestErasure(t *testing.T) {
	w := newWorld(t)
	live := w.status().Collection
	w.Do("POST /migrations", smaller, nil)
	w.eventually("the backfill", func() bool { return w.migration().State == migrate.Ready })
	w.Do("POST /migrations/1/pause", nil, nil)
	paused := w.other(live)
	state := func(i int) string { return w.Auditor.Receipts("default")[i].Stores[1].State }

	request, reply := httptest.NewRequest("POST", "/erasures", strings.NewReader(`{"document": "bees"}`)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+w.Key)
	w.ServeHTTP(reply, request)
	if reply.Code != http.StatusAccepted || state(0) != "deleted" {
		t.Fatalf("got %d %s", reply.Code, reply.Body)
	}
	w.wantPoints(live, len(notes)-1)
	w.wantPoints(paused, len(notes)-1)

	w.qdrant.Stop()
	w.Do("POST /erasures", audit.Subject{Document: "boiler"}, nil)
	config := w.Config.Qdrant
	w.Config.Qdrant = qdrant.Config{} // as when a command opens the data folder
	w.Restart()
	w.Do("POST /erasures", audit.Subject{Document: "leave"}, nil)
	if state(1) != "pending" || state(2) != "pending" {
		t.Fatalf("out of Qdrant's reach, its states are %s and %s", state(1), state(2))
	}

	w.qdrant.Start()
	w.Config.Qdrant = config
	w.Restart()
	w.eventually("the erasures to reach Qdrant", func() bool { return state(1) == "deleted" && state(2) == "deleted" })
	w.wantPoints(live, len(notes)-3)
	w.wantPoints(paused, len(notes)-3)
}
