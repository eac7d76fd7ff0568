package ingest

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// founders has the principal that first wrote to each source. Trust, filters and
// keys all go by a source's name, so another writer must be given it to use it.
var founders = ledger.Register[string]{Kind: "founder"}

// CheckSource refuses a caller who may not speak for a source.
func (w *Writer) CheckSource(c corpus.Caller, source string) error {
	return checkSource(c, source, founders.At(w.Ledger, w.Ledger.Head(), c.Tenant, source))
}

func checkSource(c corpus.Caller, source string, founder *string) error {
	switch {
	case entitle.MayChange(c, *cmp.Or(founder, &c.Principal), source):
		return nil
	case len(c.Sources) > 0:
		return corpus.Forbidden.Errorf("this key writes only to the sources %q", c.Sources)
	}
	return corpus.Forbidden.Errorf("the source %q is another writer's; choose another name, or use a key that lists it in its sources", source)
}

// enter admits a version to its source. A document may stay where it is, and
// notes share one source, since they are untrusted in any.
func (e *edit) enter(c *corpus.Content) error {
	open := c.Source == "" || c.Source == sourceOf(e.history(), e.now())
	if c.Source == defaultNoteSource {
		open = corpus.IsNote(c.Meta)
	}
	if open {
		return checkSource(e.caller, c.Source, nil)
	}
	founder := founders.Get(e.tx, e.caller.Tenant, c.Source)
	err := checkSource(e.caller, c.Source, founder)
	if err == nil && founder == nil {
		founders.Put(e.tx, e.caller.Tenant, c.Source, &e.caller.Principal)
	}
	return err
}

// revives reports whether the item would bring an erased document back under
// another id. A twin that was there already is a document of its own.
func (e *edit) revives(it *item, c *corpus.Content) bool {
	return e.tx.WasErased(e.caller.Tenant, c) && !e.has(c.Digest) && !e.of(it.RenamedFrom).has(c.Digest)
}

// has reports whether a standing version of the document has this text.
func (e *edit) has(digest [sha256.Size]byte) bool {
	return slices.ContainsFunc(e.history().Revisions, func(r *corpus.Revision) bool { return stands(r) && r.Digest == digest })
}
