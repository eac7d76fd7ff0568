package bundle

import (
	"context"
	"errors"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index"
)

// stepBytes is about how much text the index advances by at once. It bounds the
// work that a crash loses, and how long a relabelling waits behind a backfill.
const stepBytes = 128 << 10

// follow keeps b's index at the ledger's head until ctx ends.
func (b *Loaded) follow(ctx context.Context) {
	const shortest, longest = 50 * time.Millisecond, 10 * time.Second
	for pause := shortest; ; {
		select {
		case <-ctx.Done():
			return
		case <-b.set.ledger.After(b.Index.Position()):
		}
		err := b.step(ctx)
		if err == nil || ctx.Err() != nil {
			b.failure.Store(nil)
			pause = shortest
			continue
		}
		b.failure.Store(&err)
		b.set.options.Log.Error("the index cannot follow the ledger; retrying", "bundle", b.ID, "cause", err)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
			pause = min(2*pause, longest)
		}
	}
}

// step gives the index the next few revisions. The live bundle finds their cuts
// in the ledger, where the writer put them; any other makes its own.
func (b *Loaded) step(ctx context.Context) error {
	l := b.set.ledger
	var revisions []index.Revision
	var uncut []Draft
	seq := b.Index.Position()
	for head, size := l.Head(), 0; seq < head && size < stepBytes; {
		seq++
		h, r := l.Revision(seq)
		if r == nil {
			continue
		}
		text, err := l.Text(seq)
		var cut *corpus.Cut
		if err == nil {
			cut, err = l.Cut(b.Bundle, seq)
		}
		if _, kept := l.Revision(seq); kept == nil {
			continue // erased while we read
		} else if err != nil {
			return errors.Join(corpus.LedgerUnavailable.Errorf("reading entry %d", seq), err)
		}
		if cut == nil {
			if r.Withdrawn != 0 {
				continue // only replay looks at it, and no answer of this bundle has
			}
			uncut = append(uncut, DraftOf(h.Tenant, r, text))
		}
		revisions, size = append(revisions, index.Revision{Revision: r, Text: text, Cut: cut}), size+len(text)+256
	}

	if len(uncut) > 0 {
		cuts, err := b.Cut(ctx, uncut)
		if err != nil {
			return err
		}
		made := make(map[corpus.Seq]*corpus.Cut)
		for i := range revisions {
			if r := &revisions[i]; r.Cut == nil {
				r.Cut, cuts = cuts[0], cuts[1:]
				made[r.Entry] = r.Cut
			}
		}
		if err := l.PutCuts(b.Bundle, made); err != nil {
			return err
		}
	}
	return b.Index.Append(ctx, revisions, seq)
}
