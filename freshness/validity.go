// Package freshness decides what is current. It is pure.
//
// Declared change is a matter of fact: revisions, their dates and supersession
// settle which text applies at a moment. Undeclared change is a matter of
// judgement: the recency prior and undeclared editions reorder what applies.
package freshness

import (
	"iter"

	"github.com/dossier/dossier/corpus"
)

// A Standing says whether a document has text that applies, and if not, why.
type Standing int

// The standings.
const (
	Absent     Standing = iota // no revision has begun, or all were deleted
	Ended                      // past its valid_to, or a dated deletion
	Superseded                 // replaced by another document
	Current
)

// Applies returns the revision of h with the greatest (From, Entry) not after
// m.AsOf, and its standing. The revision is nil only if the standing is Absent.
func Applies(h *corpus.History, m corpus.Moment) (*corpus.Revision, Standing) {
	standing := Current
	for i := len(h.Revisions) - 1; i >= 0; i-- {
		r := h.Revisions[i]
		switch {
		case r.From > m.AsOf || r.Entry > m.Seq || r.Known() > m.Known || withdrawn(r.Withdrawn, m.Seq):
			continue
		case r.Ending():
			standing = Ended
			continue
		case r.To <= m.AsOf:
			standing = Ended
		case standing == Current && superseded(h, m):
			standing = Superseded
		}
		return r, standing
	}
	return nil, Absent
}

// Today returns the revision that bears h's present labels: the last to have
// begun, even if it has since ended. It is nil if none has.
func Today(h *corpus.History, m corpus.Moment) *corpus.Revision {
	r, _ := Applies(h, m.Present())
	return r
}

// Scheduled yields the revisions of h that are yet to begin, in order.
func Scheduled(h *corpus.History, m corpus.Moment) iter.Seq[*corpus.Revision] {
	return func(yield func(*corpus.Revision) bool) {
		for _, r := range h.Revisions {
			if r.From > m.Now && !r.Ending() && r.Entry <= m.Seq && !withdrawn(r.Withdrawn, m.Seq) && !yield(r) {
				return
			}
		}
	}
}

// superseded reports whether another document has replaced h at m.
func superseded(h *corpus.History, m corpus.Moment) bool {
	for _, s := range h.Successors {
		if s.Entry <= m.Seq && s.Known() <= m.Known && s.From <= m.AsOf && !withdrawn(s.Withdrawn, m.Known) {
			return true
		}
	}
	return false
}

// Boundaries yields every time at which Applies may change its answer for h
// without a new entry.
func Boundaries(h *corpus.History) iter.Seq[corpus.Time] {
	return func(yield func(corpus.Time) bool) {
		for _, r := range h.Revisions {
			if !yield(r.From) || r.To != corpus.Forever && !yield(r.To) {
				return
			}
		}
		for _, s := range h.Successors {
			if !yield(s.From) {
				return
			}
		}
	}
}

func withdrawn(by, seq corpus.Seq) bool { return by != 0 && by <= seq }
