package audit

import (
	"cmp"
	"slices"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/identity"
)

// A sight says whether someone may now see spans of a revision.
type sight func(entry corpus.Seq, spans []corpus.Span) (bool, error)

// ownerSight is what c may see of an answer that went to the caller then: what
// that user could ask for today, through c's key.
func (a *Auditor) ownerSight(c, then corpus.Caller) sight {
	now := a.ledger.Now()
	rights := a.ownerRights(c, then, now)
	return func(entry corpus.Seq, spans []corpus.Span) (bool, error) {
		h, r := a.standing(entry)
		if r == nil {
			return false, nil
		}
		return a.retriever.Everywhere(h, r, spans, now, rights.Reads)
	}
}

// ownerRights are none if c can no longer act for the user.
func (a *Auditor) ownerRights(c, then corpus.Caller, now corpus.Moment) *entitle.Rights {
	if then.Principal != c.Principal {
		var err error
		if c, err = identity.Delegate(a.ledger, c, then.Principal, now.Seq); err != nil {
			return new(entitle.Rights)
		}
	}
	return a.rights(c, now.Seq)
}

func (a *Auditor) rights(c corpus.Caller, seq corpus.Seq) *entitle.Rights {
	return new(entitle.Resolve(c, a.ledger.Directory(c.Tenant, seq)))
}

// clearance is an auditor's: the key's if it has one, or else its holder's.
func (a *Auditor) clearance(c corpus.Caller) corpus.Level {
	return cmp.Or(c.Clearance, a.rights(c, a.ledger.Head()).Clearance)
}

// cleared refuses an auditor who may not read every passage. Allow and deny lists
// do not bind auditors. Classifications do, both those that the text had and
// those that it has now, and so do the key's sources.
func (a *Auditor) cleared(c corpus.Caller, passages []corpus.Shown) error {
	now, clearance := a.ledger.Now(), a.clearance(c)
	for _, shown := range passages {
		passes := shown.Level.Rank() <= clearance.Rank()
		if h, r := a.ledger.Revision(shown.Entry); passes && r != nil {
			if len(c.Sources) > 0 && !slices.Contains(c.Sources, r.Source) {
				return corpus.Forbidden.Errorf("that shows text from outside this key's sources, %q", c.Sources)
			}
			var err error
			h = a.latest(h, r.Entry)
			passes, err = a.retriever.Everywhere(h, r, shown.Spans, a.lastLabelled(h, now), func(g entitle.Guard, region *corpus.Chunk) bool {
				return g.Level(region).Rank() <= clearance.Rank()
			})
			if err != nil {
				return err
			}
		}
		if !passes {
			return errAbove(clearance)
		}
	}
	return nil
}

// lastLabelled returns now, or for a deleted document the moment before it was:
// its last labels go on holding over its past.
func (a *Auditor) lastLabelled(h *corpus.History, now corpus.Moment) corpus.Moment {
	var deletion corpus.Seq
	for _, r := range h.Revisions {
		deletion = max(deletion, r.Withdrawn)
	}
	if deletion == 0 || deletion > now.Seq || freshness.Today(h, now) != nil {
		return now
	}
	return corpus.Moment{Seq: deletion - 1, Now: a.ledger.Recorded(deletion)}.Present()
}

func errAbove(clearance corpus.Level) error {
	return corpus.Forbidden.Errorf("that shows text classified above %s; use an audit key with a higher clearance", clearance)
}

// candidate is sees for one of a manifest's candidates.
func (a *Auditor) candidate(sees sight, m *corpus.Manifest, c corpus.Candidate) (bool, error) {
	cut, err := a.ledger.Outline(m.Bundle, c.Entry)
	if err != nil {
		return false, err
	} else if cut != nil && c.Chunk < len(cut.Chunks) {
		return sees(c.Entry, []corpus.Span{cut.Chunks[c.Chunk].Span})
	}
	// Its bundle has been retired, so it may be any part that the caller could read.
	h, r := a.ledger.Revision(c.Entry)
	if r == nil {
		return false, nil
	}
	text, err := a.ledger.Text(c.Entry)
	if err != nil {
		return false, err
	}
	rights, guard := a.rights(m.Caller, m.Moment.Seq), entitle.GuardOf(h, r, freshness.Today(h, m.Moment), m.Moment.Seq)
	var spans []corpus.Span
	for _, region := range chunk.Regions(text, r.Format, guard.Own.Sections) {
		if rights.Reads(guard, &region) {
			spans = append(spans, region.Span)
		}
	}
	return sees(c.Entry, spans)
}
