package ingest

import (
	"slices"
	"sort"

	"github.com/dossier/dossier/corpus"
)

// These functions search rather than scan, so that a history of thousands of
// revisions loads in time proportional to its length.

// divide returns the revisions that begin no later than t, and the others.
func divide(h *corpus.History, t corpus.Time) (begun, later []*corpus.Revision) {
	i := sort.Search(len(h.Revisions), func(i int) bool { return h.Revisions[i].From > t })
	return h.Revisions[:i], h.Revisions[i:]
}

// stands reports whether r is a version, and has not been withdrawn.
func stands(r *corpus.Revision) bool { return r.Withdrawn == 0 && !r.Ending() }

// governing returns the version whose labels hold at t, or if none has begun by
// then the first to come. It is nil if the document is new or deleted.
func governing(h *corpus.History, t corpus.Time) *corpus.Revision { return governor(h, t, 0) }

// governor is governing among the versions that one entry withdrew, or with 0 none.
func governor(h *corpus.History, t corpus.Time, withdrawn corpus.Seq) *corpus.Revision {
	begun, later := divide(h, t)
	among := func(r *corpus.Revision) bool { return r.Withdrawn == withdrawn && !r.Ending() }
	for _, r := range slices.Backward(begun) {
		if among(r) {
			return r
		}
	}
	if i := slices.IndexFunc(later, among); i >= 0 {
		return later[i]
	}
	return nil
}

// lastGoverning is governing, or for a deleted document the version that was.
func lastGoverning(h *corpus.History, now corpus.Time) *corpus.Revision {
	if r := governing(h, now); r != nil {
		return r
	}
	var deletion corpus.Seq
	for _, r := range h.Revisions {
		if !r.Ending() {
			deletion = max(deletion, r.Withdrawn)
		}
	}
	return governor(h, now, deletion)
}

// sourceOf returns the source that a document has, or had last.
func sourceOf(h *corpus.History, now corpus.Time) string {
	if r := lastGoverning(h, now); r != nil {
		return r.Source
	}
	return ""
}

// following returns the revisions and dated deletions, other than r, that begin
// after it or have yet to begin: all that could be served in its place.
func following(h *corpus.History, r *corpus.Revision, now corpus.Time) []*corpus.Revision {
	_, later := divide(h, min(r.From, now))
	return slices.DeleteFunc(slices.Clone(later), func(o *corpus.Revision) bool { return o.Withdrawn != 0 || o.Entry == r.Entry })
}

// scheduledAfter returns the versions that are yet to begin, and follow r.
func scheduledAfter(h *corpus.History, r *corpus.Revision, now corpus.Time) []*corpus.Revision {
	_, later := divide(h, max(r.From, now))
	return slices.DeleteFunc(slices.Clone(later), func(o *corpus.Revision) bool { return !stands(o) })
}

// onTop returns the revision or dated deletion that is in force at t, or nil.
func onTop(h *corpus.History, t corpus.Time) *corpus.Revision {
	begun, _ := divide(h, t)
	for _, r := range slices.Backward(begun) {
		if r.Withdrawn == 0 {
			return r
		}
	}
	return nil
}

// timing says whether r's dates keep it from being served now.
func timing(h *corpus.History, r *corpus.Revision, now corpus.Time) Timing {
	switch {
	case r.From > now:
		return Future
	case r.To <= now || onTop(h, now).Entry != r.Entry:
		return Past
	}
	return ""
}
