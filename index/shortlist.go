package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"runtime"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index/vec"
)

// A Remote searches vectors on another machine. It only proposes: a Scope checks
// each chunk against its own mask, and scores it again.
type Remote interface {
	// Nearest returns about the limit chunks nearest to q, of those that pass
	// both g and g at its present. It may add some that do not pass.
	Nearest(ctx context.Context, g Gate, q vec.Query, limit int) (Proposal, error)
}

// A Proposal is a Remote's answer. It shows each document as it stood at some
// entry from Confirmed to Reach, neither of which is past the ledger's head.
// The zero Proposal vouches for nothing.
type Proposal struct {
	Places           []Place
	Confirmed, Reach corpus.Seq
}

// A Place names a chunk apart from any index: number N of the revision at Entry.
type Place struct {
	Entry corpus.Seq
	N     int
}

// A Shortlist is the chunks among which a search looks for the nearest. A Remote
// may not propose the same ones twice, so a manifest keeps them for its rerun.
//
// It is a list of uvarint pairs, in order of place: the step from the previous
// Entry, and N.
type Shortlist []byte

// Shortlist returns the 2*depth chunks of s nearest to q, with the help of the
// index's Remote. It is nil if a search is to scan s itself.
func (s *Scope) Shortlist(ctx context.Context, q vec.Query, depth int) (Shortlist, error) {
	if o := &s.x.options; o.Remote == nil || q == nil || s.count < o.ScanBelow {
		return nil, nil
	}
	defer runtime.KeepAlive(s)
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)

	keep := 2 * depth
	rows, err := s.propose(ctx, q, keep)
	if err != nil {
		return nil, err
	} else if rows == nil {
		rows = s.scan(q, depth, w)
	}
	// Only the best go on, so that it does not show which of them the node found.
	var places []Place
	for _, near := range s.cosines(q, rows, w).best(keep) {
		p, row := s.locate(Row(near))
		run := p.runOf(row)
		places = append(places, Place{p.entries[run], int(row - p.run(run).start)})
	}
	return newShortlist(places), nil
}

// propose returns, in order, rows that include the keep nearest to q. It is nil
// if the Remote is too far behind to help, or cannot find enough.
func (s *Scope) propose(ctx context.Context, q vec.Query, keep int) ([]uint32, error) {
	// Chunks that fail the mask must not cost the caller any that pass it.
	for limit := keep + keep/4; limit <= 20*keep; limit *= 4 {
		proposal, err := s.x.options.Remote.Nearest(ctx, s.gate, q, limit)
		if err != nil {
			return nil, err
		}
		rows, ok := s.doubted(proposal)
		if !ok {
			break
		}
		doubted := rows
		for _, at := range proposal.Places {
			if row, ok := s.Find(at.Entry, at.N); ok {
				if _, again := slices.BinarySearch(doubted, uint32(row)); !again {
					rows = append(rows, uint32(row))
				}
			}
		}
		slices.Sort(rows)
		if rows = slices.Compact(rows); len(rows) >= min(len(doubted)+keep, s.count) {
			return rows, nil
		} else if len(proposal.Places) < limit {
			break
		}
	}
	return nil, nil
}

// doubted returns, in order, the rows of s that p does not vouch for: those of
// documents that it may show at another entry than the gate's, those that no longer
// apply, and those that a rename has brought since what the gate knows.
// It reports false if a scan of s would cost less than finding them.
func (s *Scope) doubted(p Proposal) (rows []uint32, ok bool) {
	l, m := s.x.ledger, s.gate.Moment
	behind := corpus.Moment{Seq: min(p.Confirmed, m.Seq), Now: m.Now}
	ahead := corpus.Moment{Seq: max(p.Reach, m.Seq), Now: max(l.Recorded(p.Reach), m.Now)}
	changed, n := l.Changed(behind, ahead)
	if p.Confirmed == 0 || n > max(s.count/viewAdvantage, 1000) {
		return nil, false
	}
	for doc := range changed {
		r, _ := freshness.Applies(doc.History(), m)
		if r == nil {
			continue
		}
		for _, part := range s.parts {
			if run, ok := part.find(r.Entry); ok {
				for row, end := part.run(run).start, part.run(run).end; row < end; row++ {
					if part.mask.has(row) {
						rows = append(rows, part.base+row)
					}
				}
			}
		}
	}

	if !s.gate.present() {
		today := Gate{m.Present(), s.gate.Rights, s.gate.Filter}
		digest := today.digest()
		for _, part := range s.parts {
			still := s.x.maskOf(part.segment, &today, digest)
			for row := range part.mask.all() {
				if !still.has(row) || m.Known < m.Seq && part.entries[part.runOf(row)] > m.Known {
					rows = append(rows, part.base+row)
				}
			}
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows), true
}

func newShortlist(places []Place) (list Shortlist) {
	slices.SortFunc(places, func(a, b Place) int { return cmp.Or(cmp.Compare(a.Entry, b.Entry), cmp.Compare(a.N, b.N)) })
	var last corpus.Seq
	for _, at := range places {
		list = binary.AppendUvarint(binary.AppendUvarint(list, uint64(at.Entry-last)), uint64(at.N))
		last = at.Entry
	}
	return list
}

// listed returns, in order, the rows of s that are on list.
func (s *Scope) listed(list Shortlist) (rows []uint32) {
	for entry := corpus.Seq(0); ; {
		step, i := binary.Uvarint(list)
		n, j := binary.Uvarint(list[max(i, 0):])
		if i <= 0 || j <= 0 {
			slices.Sort(rows)
			return rows
		}
		entry, list = entry+corpus.Seq(step), list[i+j:]
		if row, ok := s.Find(entry, int(n)); ok {
			rows = append(rows, uint32(row))
		}
	}
}
