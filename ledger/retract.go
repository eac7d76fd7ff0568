package ledger

import (
	"slices"

	"github.com/dossier/dossier/corpus"
)

// Retract withdraws one revision or dated deletion, as Delete does all of them.
type Retract struct {
	Revision corpus.Seq `cbor:"revision"`
}

func init() { changes["retraction"] = func() Change { return new(Retract) } }

func (*Retract) kind() string { return "retraction" }

func (c *Retract) fold(_ *draft, e *Entry, _ *Document, h *corpus.History) {
	i := slices.IndexFunc(h.Revisions, func(r *corpus.Revision) bool { return r.Entry == c.Revision })
	if i < 0 {
		return // erased since
	}
	h.Revisions = slices.Clone(h.Revisions)
	h.Revisions[i] = new(*h.Revisions[i])
	h.Revisions[i].Withdrawn = e.Seq
}
