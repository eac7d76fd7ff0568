package ledger

import (
	"hash/maphash"
	"iter"
	"sync"

	"github.com/dossier/dossier/corpus"
)

// A Document is a lasting handle on one document.
type Document struct {
	packed cell[packed] // while its only entry is a revision
	whole  cell[corpus.History]
}

// A standing is what a Document holds, for readers or for the writer.
type standing struct {
	packed *packed
	whole  *corpus.History
}

// committed reads the cells in the opposite order to that in which edit sets them.
func (d *Document) committed() standing {
	return standing{d.packed.committed.Load(), d.whole.committed.Load()}
}

func (d *Document) drafted() standing { return standing{d.packed.drafted, d.whole.drafted} }

func (s standing) name() (tenant, id string) {
	if p := s.packed; p != nil {
		return p.tenant, p.names[:p.title]
	}
	return s.whole.Tenant, s.whole.ID
}

func (s standing) history() *corpus.History {
	if s.packed != nil {
		return s.packed.history(new(room))
	}
	return s.whole
}

// History returns what the committed entries say of d. Each call may make a new
// one, so revisions from different calls are compared by their Entry.
func (d *Document) History() *corpus.History { return d.committed().history() }

var rooms = sync.Pool{New: func() any { return new(room) }}

// Look is History for a walk over many documents: it allocates nothing. The
// history, its revisions and their lists last only until visit returns.
func (d *Document) Look(visit func(*corpus.History)) {
	s := d.committed()
	if s.packed == nil {
		visit(s.whole)
		return
	}
	r := rooms.Get().(*room)
	visit(s.packed.history(r))
	rooms.Put(r)
}

// History returns the history of a document, or nil if no entry mentions it.
func (l *Ledger) History(tenant, id string) *corpus.History {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if doc, _ := l.locate(l.head.Load().documents, (*Document).committed, tenant, id); doc != nil {
		return doc.History()
	}
	return nil
}

// Documents yields the history of every document, in order of first mention. As with
// Look, each lasts only until the next.
func (l *Ledger) Documents() iter.Seq[*corpus.History] {
	return func(yield func(*corpus.History) bool) {
		more := true
		for _, doc := range l.head.Load().documents {
			if doc.Look(func(h *corpus.History) { more = yield(h) }); !more {
				return
			}
		}
	}
}

var nameSeed = maphash.MakeSeed()

// locate finds a document among a head's or a draft's, or else the key that it would get.
//
// A map of names would be several times the size of l.places, and full of pointers
// for the collector to follow. A document's key there is the first that was free
// from the hash of its name on, so the keys on the way are all of older documents.
func (l *Ledger) locate(documents []*Document, read func(*Document) standing, tenant, id string) (_ *Document, key uint32) {
	for key = uint32(maphash.Comparable(nameSeed, [2]string{tenant, id})); ; key++ {
		place, ok := l.places[key]
		if !ok || int(place) >= len(documents) {
			return nil, key
		}
		if itsTenant, itsID := read(documents[place]).name(); itsID == id && itsTenant == tenant {
			return documents[place], key
		}
	}
}

// history returns what d has of a document, which is empty if no entry mentions it.
func (d *draft) history(tenant, id string) *corpus.History {
	if doc, _ := d.l.locate(d.documents, (*Document).drafted, tenant, id); doc != nil {
		return doc.drafted().history()
	}
	return corpus.NewHistory(tenant, id)
}

// document finds a document, or adds a fresh one, of which the caller must set a cell.
func (d *draft) document(tenant, id string) (doc *Document, fresh bool) {
	doc, key := d.l.locate(d.documents, (*Document).drafted, tenant, id)
	if doc != nil {
		return doc, false
	}
	doc = new(Document)
	add(d, d.l.places, key, uint32(len(d.documents)))
	d.documents = append(d.documents, doc)
	return doc, true
}

// edit drafts a copy of a document's history, for the caller to change.
func (d *draft) edit(doc *Document, tenant, id string) (h *corpus.History) {
	if h = doc.drafted().history(); h != nil {
		h = new(*h)
	} else {
		h = corpus.NewHistory(tenant, id)
	}
	set(d, &doc.whole, h)
	if doc.packed.drafted != nil {
		set(d, &doc.packed, nil)
	}
	return h
}
