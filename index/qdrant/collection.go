package qdrant

import (
	"cmp"
	"context"
	"sync/atomic"

	pb "github.com/qdrant/go-client/qdrant"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/vec"
)

// A Collection is one bundle's points. It is an index.Remote, and is safe for
// concurrent use.
type Collection struct {
	store  *Store
	bundle *corpus.Bundle

	seen                        atomic.Pointer[mark] // the last that was read
	reading, writing, searching fault
}

// A fault is why the last attempt at something failed, if it did.
type fault struct{ cause atomic.Pointer[error] }

func (f *fault) set(err error) { f.cause.Store(&err) }

func (f *fault) get() error {
	if err := f.cause.Load(); err != nil {
		return *err
	}
	return nil
}

// Collection returns b's collection, which Follow makes and fills.
func (s *Store) Collection(b *corpus.Bundle) *Collection {
	c := &Collection{store: s, bundle: b}
	c.seen.Store(new(mark))
	return c
}

// look reads the first copy of the mark; the follower minds the rest. A mark
// that this node's ledger does not bear out vouches for nothing.
func (c *Collection) look(ctx context.Context, s shelf) (mark, error) {
	m, err := s.readMark(ctx, copiesFor(1))
	if err != nil {
		return mark{}, err
	}
	if m != *c.seen.Load() {
		if ours, err := c.store.fingerprint(m.reach); err != nil || ours == "" || ours != m.fingerprint {
			m = mark{}
		}
		c.seen.Store(&m)
	}
	return m, nil
}

// Nearest implements index.Remote. A search is not a snapshot, so it stands
// between two readings of the mark: what was confirmed before it, and how far
// the follower may have reached by its end.
func (c *Collection) Nearest(ctx context.Context, g index.Gate, q vec.Query, limit int) (index.Proposal, error) {
	limited, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	s, before := c.store.shelf(c.bundle.ID), *c.seen.Load()
	for range 2 {
		places, err := c.search(limited, s, g, q, limit, before)
		var after mark
		if err == nil {
			after, err = c.look(limited, s)
		}
		if ctx.Err() != nil {
			return index.Proposal{}, ctx.Err()
		}
		if c.searching.set(err); err != nil {
			return index.Proposal{}, unavailable(err)
		}
		if before.confirmed > 0 && after.follows(before) {
			return index.Proposal{Places: places, Confirmed: before.confirmed, Reach: after.reach}, nil
		}
		before = after
	}
	return index.Proposal{}, nil
}

// beam is how many points the graph search tracks beyond those it returns. With
// none it finds 94 of the nearest 100 among 100,000; with these, 99.
const beam = 750

func (c *Collection) search(ctx context.Context, s shelf, g index.Gate, q vec.Query, limit int, before mark) ([]index.Place, error) {
	if before.confirmed == 0 {
		return nil, nil
	}
	vector := make([]float32, len(q))
	for i, x := range q {
		vector[i] = float32(x) // Qdrant brings it to unit length
	}
	points, err := s.client.Query(ctx, &pb.QueryPoints{
		CollectionName: s.name, Using: &c.bundle.Embedder.Version, Query: pb.NewQueryDense(vector),
		Filter: filter(s.veil(g.Rights.Tenant), g), Limit: new(uint64(limit)),
		// Labels cut the graph into pieces, between which ACORN steps over hidden points.
		Params: &pb.SearchParams{HnswEf: new(uint64(limit + beam)), Acorn: &pb.AcornSearchParams{Enable: new(true)}},
	})
	if absent(err) {
		return nil, nil // and the mark has gone with it
	}
	places := make([]index.Place, len(points))
	for i, p := range points {
		places[i] = placeOf(p.GetId())
	}
	return places, err
}

// Await returns once Qdrant has confirmed seq. If ctx ends first, it refuses
// with IndexBehind.
func (c *Collection) Await(ctx context.Context, seq corpus.Seq) error {
	for {
		m, err := c.look(ctx, c.store.shelf(c.bundle.ID))
		switch {
		case err == nil && m.confirmed >= seq:
			return nil
		case err != nil && ctx.Err() == nil:
			return unavailable(err)
		case !sleep(ctx, interval/100):
			return corpus.IndexBehind.Errorf("Qdrant is at entry %d of %d", c.seen.Load().confirmed, seq)
		}
	}
}

// Status is what a node last saw of a collection.
type Status struct {
	Collection string     `json:"collection"`
	Confirmed  corpus.Seq `json:"confirmed" doc:"The last ledger entry covered. The node scans the documents of later ones."`
	Cause      string     `json:"cause,omitempty" doc:"Why Qdrant cannot be read, written or searched, if it cannot."`
	Abandoned  []string   `json:"abandoned,omitempty" doc:"Collections from before this ledger was restored or copied. Erasures do not reach them: drop them unless the original still runs."`
}

// Status returns c's status, which is about a second old at most.
func (c *Collection) Status() Status {
	s := Status{Collection: c.store.shelf(c.bundle.ID).name, Confirmed: c.seen.Load().confirmed, Abandoned: *c.store.abandoned.Load()}
	if err := cmp.Or(c.Failure(), c.searching.get()); err != nil {
		s.Cause = err.Error()
	}
	return s
}

// Failure returns why c could not be read or written at the last attempt, or nil.
func (c *Collection) Failure() error { return cmp.Or(c.reading.get(), c.writing.get()) }
