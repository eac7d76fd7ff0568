package index_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/index/qdrant/qdranttest"
	"github.com/dossier/dossier/index/vec"
	"github.com/dossier/dossier/ledger"
)

// A backend is one way of finding the nearest chunks of a world.
type backend struct {
	*world
	searched *index.Index
	settle   func(step int) // lets whatever follows the index catch up, or not
}

// catchUp stores the world's new cuts in the ledger, and appends them to b's index.
func (b *backend) catchUp() {
	var revisions []index.Revision
	cuts := map[corpus.Seq]*corpus.Cut{}
	for seq := b.searched.Position() + 1; seq <= b.ledger.Head(); seq++ {
		if r, ok := b.written[seq]; ok {
			r.Cut.Keys = make([]corpus.VectorKey, len(r.Cut.Chunks))
			for n := range r.Cut.Keys {
				binary.BigEndian.PutUint64(r.Cut.Keys[n][:], uint64(seq)<<32|uint64(n))
			}
			revisions, cuts[seq] = append(revisions, r), r.Cut
		}
	}
	b.must(b.ledger.PutCuts(b.bundle, cuts))
	b.must(b.searched.Append(b.t.Context(), revisions, b.ledger.Head()))
}

func openBackend(w *world, remote index.Remote) *backend {
	x, err := index.Open(w.t.TempDir(), w.ledger, w.bundle, index.Options{OverlayRows: 64, Remote: remote, ScanBelow: 1})
	w.must(err)
	w.t.Cleanup(func() { w.must(x.Close()) })
	return &backend{world: w, searched: x, settle: func(int) {}}
}

// onQdrant returns a backend whose collection is level at every step.
func onQdrant(w *world) (*backend, *qdranttest.Server, *qdrant.Collection) {
	server := qdranttest.New(w.t)
	w.bundle.Embedder.Version = "random"
	w.update(func(tx *ledger.Tx) { ledger.Lineups.Put(tx, "", "", &corpus.Lineup{Live: w.bundle.ID}) })
	store, err := qdrant.Open(qdrant.Config{URL: server.URL}, w.ledger, slog.New(slog.NewTextHandler(w.t.Output(), nil)))
	w.must(err)
	collection := store.Collection(w.bundle)
	b := openBackend(w, collection)
	var following sync.WaitGroup
	following.Go(func() { collection.Follow(w.t.Context(), b.searched) })
	w.t.Cleanup(func() { following.Wait(); w.must(store.Close()) })
	b.settle = func(int) { w.must(collection.Await(w.t.Context(), w.ledger.Head())) }
	return b, server, collection
}

// careless is a Remote that ignores the gate, so that most of what it proposes is hidden.
type careless struct{ *world }

func (c careless) Nearest(_ context.Context, _ index.Gate, q vec.Query, limit int) (index.Proposal, error) {
	dots := map[index.Place]float32{{Entry: 1 << 30}: 1e9, {Entry: 1, N: 1 << 20}: 1e9} // no such chunks
	for entry, r := range c.written {
		for n, v := range r.Cut.Vectors {
			for i, x := range v {
				dots[index.Place{Entry: entry, N: n}] += x * float32(q[i])
			}
		}
	}
	places := slices.SortedFunc(maps.Keys(dots), func(a, b index.Place) int { return cmp.Compare(dots[b], dots[a]) })
	places = places[:min(limit, len(places))]
	c.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	return index.Proposal{Places: places, Confirmed: c.ledger.Head(), Reach: c.ledger.Head()}, nil
}

var backends = map[string]func(w *world) *backend{
	"embedded":        func(w *world) *backend { return openBackend(w, nil) },
	"careless remote": func(w *world) *backend { return openBackend(w, careless{w}) },
	"qdrant": func(w *world) *backend {
		b, _, _ := onQdrant(w)
		return b
	},
	"qdrant lagging": func(w *world) *backend {
		b, server, _ := onQdrant(w)
		level, release := b.settle, func() {}
		b.settle = func(step int) {
			if step%8 == 0 {
				release()
				level(step)
				release = server.Stall(pick(w, []string{"Upsert", "Delete", "SetPayload"})) // each stage of a batch
			}
		}
		return b
	},
	"qdrant racing": func(w *world) *backend {
		b, server, collection := onQdrant(w)
		level := b.settle
		b.settle = func(step int) {
			level(step)
			// The step's first search is overtaken by changes that it must not see.
			overtake := sync.OnceFunc(func() {
				w.update(func(tx *ledger.Tx) {
					for range 6 {
						if h := tx.History(pick(w, tenants), fmt.Sprint("doc", w.IntN(25))); len(h.Revisions) > 0 {
							tx.Change(h.Tenant, h.ID, &ledger.Delete{})
						}
					}
				})
				b.catchUp()
				w.must(collection.Await(w.t.Context(), w.ledger.Head()))
			})
			server.SetHook(func(_ context.Context, method string, _ proto.Message) error {
				if method == "Query" && step%4 == 0 {
					overtake()
				}
				return nil
			})
		}
		return b
	},
}

// Every backend must find the nearest of the chunks that pass a gate, and no
// others, whatever the history and however many nearer ones are hidden.
func TestBackendsConform(t *testing.T) {
	const depth = 3
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			b, compared := open(newWorld(t, uint64(len(name)))), 0
			for step := range 80 {
				b.step()
				b.catchUp()
				b.settle(step)
				for range 3 {
					g := b.gate()
					q, vector := b.query(depth)
					q.Terms, q.Recent = nil, 0
					want := b.scan(g, q, vector)
					got := b.nearest(g, q)
					least := 2.0
					for _, at := range got {
						s, ok := want[at]
						if !ok {
							t.Fatalf("step %d: %v does not pass %+v", step, at, g)
						}
						least = min(least, s.cosine)
					}
					for at, s := range want {
						if !slices.Contains(got, at) && (len(got) < depth || s.cosine > least+2*cosineError) {
							t.Fatalf("step %d: %v, with cosine %.3f, is missing from %v, down to %.3f, at %+v", step, at, s.cosine, got, least, g)
						}
					}
					if len(want) > 2*depth {
						compared++
					}
				}
			}
			if compared < 40 {
				t.Errorf("only %d searches had a choice to make", compared)
			}
		})
	}
}

func (b *backend) nearest(g index.Gate, q index.Query) (places []place) {
	scope, err := b.searched.Scope(g)
	b.must(err)
	list, err := scope.Shortlist(b.t.Context(), q.Vector, q.Depth)
	b.must(err)
	q.Among = list
	result, err := scope.Search(q)
	b.must(err)
	for _, hit := range result.Hits {
		if c, ok := scope.Chunk(hit.Row); ok {
			places = append(places, place{c.Revision.Entry, c.N})
		}
	}
	return places
}

// The node makes up for a wrong filter, so only this test would show one.
func TestQdrantFilterIsTheMask(t *testing.T) {
	b, _, collection := onQdrant(newWorld(t, 7))
	seen := 0
	for step := range 100 {
		b.step()
		b.catchUp()
		b.settle(step)
		for range 3 {
			g := b.gate()
			q, vector := b.query(1)
			if g.Moment = b.ledger.Now(); len(g.Rights.Names) == 0 {
				continue // an empty scope asks nothing
			}
			want := b.scan(g, q, vector)
			proposal, err := collection.Nearest(t.Context(), g, q.Vector, 1000)
			b.must(err)
			for _, at := range proposal.Places {
				_, r := b.ledger.Revision(at.Entry)
				if _, ok := want[place{at.Entry, at.N}]; !ok && (r == nil || len(corpus.At(r.Access, g.Moment.Seq).Sections) < 3) {
					t.Fatalf("step %d: Qdrant proposes %v, which does not pass %+v", step, at, g)
				}
				delete(want, place{at.Entry, at.N})
				seen++
			}
			if len(want) > 0 {
				t.Fatalf("step %d: Qdrant leaves out %v, which pass %+v", step, want, g)
			}
		}
	}
	if seen < 1000 {
		t.Errorf("only %d chunks were compared", seen)
	}
}
