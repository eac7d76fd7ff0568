package qdrant

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"

	pb "github.com/qdrant/go-client/qdrant"
	"google.golang.org/protobuf/proto"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/ledger"
)

// A batch is written once it has this many points or documents, or bytes.
const (
	batchPoints = 256
	batchBytes  = 4 << 20
)

// Follow keeps c level with x, the same bundle's index, until ctx ends: what an
// index covers has its vectors in the ledger. Every node calls Follow, and the
// one that leads writes.
func (c *Collection) Follow(ctx context.Context, x *index.Index) {
	var leading sync.WaitGroup
	defer leading.Wait()
	leading.Go(func() {
		c.store.ledger.Lead(ctx, "qdrant/"+c.bundle.ID, func(ctx context.Context) { (&follower{Collection: c, index: x}).run(ctx) })
	})
	for ok := true; ok; ok = sleep(ctx, interval) {
		_, err := c.look(ctx, c.store.shelf(c.bundle.ID))
		c.reading.set(err)
	}
}

// A follower is the writer of a collection, for as long as its node leads.
type follower struct {
	*Collection
	index *index.Index

	shelf  shelf
	copies []*pb.PointId // of the mark
	mark   mark          // as this follower left it
}

func (f *follower) run(ctx context.Context) {
	defer f.writing.set(nil)
	for {
		position := f.index.Position()
		err := f.advance(ctx, position)
		if ctx.Err() != nil {
			return
		}
		if err != nil && f.writing.get() == nil {
			f.store.log.Error("Qdrant cannot follow the ledger; retrying", "bundle", f.bundle.ID, "cause", err)
		}
		if f.writing.set(err); err != nil {
			f.mark = mark{}
			sleep(ctx, interval)
			continue
		}
		idle, cancel := context.WithTimeout(ctx, interval)
		_ = f.index.Await(idle, position+1) // either way, it is time to look again
		cancel()
	}
}

// advance brings the collection to entry reach.
func (f *follower) advance(ctx context.Context, reach corpus.Seq) error {
	if !f.store.inUse(f.bundle.ID) {
		return nil // retired, and not to be made again
	}
	if err := f.resume(ctx); err != nil || reach < f.mark.reach || reach == f.mark.confirmed {
		return err
	}
	next := f.mark
	fingerprint, err := f.store.fingerprint(reach)
	if err != nil {
		return err
	}
	next.reach, next.fingerprint = reach, fingerprint
	if err := f.move(ctx, next); err != nil {
		return err
	}

	// A document is written once, when its last entry comes up. Until then that
	// entry is past the confirmed one, and has the nodes scan the document.
	l := f.store.ledger
	last := map[*ledger.Document]corpus.Seq{}
	for seq := f.mark.confirmed + 1; seq <= reach; seq++ {
		last[l.Subject(seq)] = seq
	}
	delete(last, nil)
	b := batch{follower: f, moment: corpus.Moment{Seq: reach, Now: l.Recorded(reach)}.Present()}
	for _, seq := range slices.Sorted(maps.Values(last)) {
		if b.written >= batchPoints || len(b.documents) >= batchPoints {
			if err := b.confirm(ctx, seq-1); err != nil {
				return err
			}
		}
		if err := b.add(ctx, l.Subject(seq)); err != nil {
			return err
		}
	}
	return b.confirm(ctx, reach)
}

// resume starts a new run from the mark in Qdrant, unless that is f's own.
func (f *follower) resume(ctx context.Context) error {
	s := f.store.shelf(f.bundle.ID)
	if f.mark.run != "" && s.name == f.shelf.name {
		if m, err := s.readMark(ctx, f.copies); err != nil || m == f.mark {
			return err
		}
	}
	shards, err := s.provide(ctx, f.bundle, f.store.Config)
	if err != nil {
		return err
	}
	f.shelf, f.copies = s, copiesFor(shards)
	if f.mark, err = s.readMark(ctx, f.copies); err != nil {
		return err
	}
	if forked, err := f.forkIfForeign(); err != nil {
		return err
	} else if forked {
		f.mark = mark{}
		return f.resume(ctx)
	}
	f.mark.run = rand.Text()
	return s.putMark(ctx, f.copies, f.mark)
}

// forkIfForeign moves the ledger to new collections if f's has followed entries
// that the ledger does not have: one of them is then a copy of the other.
func (f *follower) forkIfForeign() (forked bool, err error) {
	l, reach := f.store.ledger, f.mark.reach
	known := reach <= l.Head()
	ours, err := f.store.fingerprint(reach)
	if err != nil || known && ours == f.mark.fingerprint {
		return false, err
	}
	err = l.Update(corpus.System, func(tx *ledger.Tx) error {
		switch {
		case secrets.Get(tx, "", "").Prefix != f.shelf.Prefix: // another follower was first
		case !known && tx.Now().Seq >= reach:
			return errMoved // this node had only fallen behind the last leader
		default:
			f.store.log.Warn("Qdrant has followed another copy of this ledger; filling new collections", "left", f.shelf.Prefix+"*")
			Fork(tx)
		}
		return nil
	})
	return err == nil, err
}

func (f *follower) move(ctx context.Context, next mark) error {
	if err := f.shelf.swapMark(ctx, f.copies, f.mark, next); err != nil {
		return err
	}
	f.mark = next
	f.seen.Store(&next)
	f.writing.set(nil)
	return nil
}

// A batch replaces the points of some documents by those that they have at a moment.
type batch struct {
	*follower
	moment corpus.Moment

	documents []*ledger.Document
	written   int               // points of those documents
	points    []*pb.PointStruct // those not yet sent
	bytes     int
}

func (b *batch) add(ctx context.Context, doc *ledger.Document) error {
	l, h := b.store.ledger, doc.History()
	b.documents = append(b.documents, doc)
	v := b.shelf.veil(h.Tenant)
	for _, t := range terms(h, b.moment) {
		cut, err := l.Cut(b.bundle, t.Entry)
		if _, r := l.Revision(t.Entry); r == nil || cut == nil && r.Withdrawn != 0 {
			continue // erased or deleted since the moment, by an entry that is yet to come up
		} else if cut == nil {
			return cmp.Or(err, fmt.Errorf("entry %d has no vectors in the ledger", t.Entry))
		}
		for n := range cut.Chunks {
			p := &pb.PointStruct{
				Id:      idOf(index.Place{Entry: t.Entry, N: n}),
				Vectors: pb.NewVectorsMap(map[string]*pb.Vector{b.bundle.Embedder.Version: pb.NewVectorDense(cut.Vectors[n])}),
				Payload: payload(v, b.bundle, h, t, &cut.Chunks[n], b.moment.Seq),
			}
			b.points, b.bytes, b.written = append(b.points, p), b.bytes+proto.Size(p), b.written+1
			if len(b.points) >= batchPoints || b.bytes >= batchBytes {
				if err := b.send(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// send writes the points in hand. If it arrives late, after a timeout or a
// change of leader, it leaves newer ones as they are.
func (b *batch) send(ctx context.Context) error {
	points := b.points
	b.points, b.bytes = nil, 0
	return b.shelf.upsert(ctx, points, &pb.Filter{Must: []*pb.Condition{atMost(fieldWritten, b.moment.Seq)}})
}

// confirm completes the batch, and moves the mark to seq.
func (b *batch) confirm(ctx context.Context, seq corpus.Seq) error {
	if err := b.send(ctx); err != nil {
		return err
	}
	var all, forgetful []*corpus.History
	for _, doc := range b.documents {
		if all = append(all, doc.History()); doc.History().Forgot > 0 {
			forgetful = append(forgetful, doc.History())
		}
	}
	if len(all) > 0 {
		replaced := &pb.Filter{Must: []*pb.Condition{b.shelf.among(all), atMost(fieldWritten, b.moment.Seq-1)}}
		if err := b.shelf.delete(ctx, &pb.Filter{Should: []*pb.Condition{pb.NewFilterAsCondition(replaced), atMost(fieldTo, b.moment.Now)}}); err != nil {
			return err
		}
	}
	// A purge may have passed between the reading of a revision and its writing.
	if err := b.shelf.forget(ctx, forgetful, b.moment.Seq); err != nil {
		return err
	}
	b.documents, b.written = nil, 0
	next := b.mark
	next.confirmed = seq
	return b.move(ctx, next)
}
