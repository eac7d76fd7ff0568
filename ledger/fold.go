package ledger

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dossier/dossier/corpus"
)

// A Change is the body of an entry about a document.
type Change interface{ kind() string }

// An effect is a Change as it is decoded.
type effect interface {
	// fold applies the change to h, a shallow copy of doc's history. What h
	// points to is shared with readers, so it is replaced rather than altered.
	fold(d *draft, e *Entry, doc *Document, h *corpus.History)
}

// The kinds of entry that hold a document's words, and those that forget them.
const (
	KindRevision = "revision"
	KindAccess   = "access"
	KindErasure  = "erasure"
	KindExpiry   = "expiry"
)

// apply folds e into the draft. New entries take the same way as stored ones,
// so a restart cannot change what they mean.
func (d *draft) apply(e *Entry) error {
	effect, err := d.l.decoder.decode(e)
	if err == nil {
		d.fold(e, effect)
	}
	return err
}

// fold is apply for an entry that has been decoded.
func (d *draft) fold(e *Entry, effect effect) {
	if d.digest = e.Digest; e.Kind == KindErasure || e.Kind == KindExpiry {
		d.forgot = e.Seq
	}
	if effect == nil {
		d.marks = append(d.marks, mark{time: e.Recorded})
		d.setRegister(e)
		return
	}
	doc, fresh := d.document(e.Tenant, e.Subject)
	d.marks = append(d.marks, mark{e.Recorded, doc})
	if first, ok := effect.(*packed); ok && fresh {
		set(d, &doc.packed, first)
		first.schedule(d, e, doc)
		return
	}
	h := d.edit(doc, e.Tenant, e.Subject)
	if e.Kind == KindRevision {
		h.Written++ // even if erased, so that later revisions keep their numbers
	}
	if h.Owner == "" && (e.Kind == KindRevision || e.Kind == "ending") {
		h.Owner = e.Actor
	}
	effect.fold(d, e, doc, h)
}

// editSequel gives h a copy of its Sequel, for the caller to change.
func editSequel(h *corpus.History) *corpus.Sequel {
	h.Sequel = new(*h.Sequel)
	return h.Sequel
}

// editRevision does the same for one revision. It returns nil if that has been erased.
func editRevision(h *corpus.History, entry corpus.Seq) *corpus.Revision {
	i := slices.IndexFunc(h.Revisions, func(r *corpus.Revision) bool { return r.Entry == entry })
	if i < 0 {
		return nil
	}
	h.Revisions = slices.Clone(h.Revisions)
	h.Revisions[i] = new(*h.Revisions[i])
	return h.Revisions[i]
}

// purged is the effect of an entry whose body has been removed.
type purged struct{}

func (purged) fold(_ *draft, e *Entry, _ *Document, h *corpus.History) {
	if e.Kind == KindRevision {
		editSequel(h).Forgotten++
	}
}

// Revise adds a version of a document.
type Revise struct {
	Content corpus.Content `cbor:"content"`
	Access  corpus.Access  `cbor:"access"`
	Sent    corpus.Access  `cbor:"sent"`
	Origin  corpus.Seq     `cbor:"origin,omitempty"`
}

func (*Revise) kind() string { return KindRevision }

func (p *packed) fold(d *draft, e *Entry, doc *Document, h *corpus.History) {
	insert(h, p.unpack(new(unpacked), h.Written))
	p.schedule(d, e, doc)
}

func (p *packed) schedule(d *draft, e *Entry, doc *Document) {
	d.schedule(e, doc, p.from)
	d.schedule(e, doc, p.to)
}

// End ends a document at a time, until a later version.
type End struct {
	From    corpus.Time `cbor:"from"`
	Expired bool        `cbor:"expired,omitempty"` // it stands for a version that expired under a former id
	Origin  corpus.Seq  `cbor:"origin,omitempty"`
}

func (*End) kind() string { return "ending" }

func (c *End) fold(d *draft, e *Entry, doc *Document, h *corpus.History) {
	insert(h, &corpus.Revision{Content: ending(c.From), Entry: e.Seq, Origin: c.Origin, Expired: c.Expired})
	d.schedule(e, doc, c.From)
}

func ending(from corpus.Time) corpus.Content {
	return corpus.Content{From: from, To: corpus.Forever, Dated: true}
}

// insert adds a revision, keeping the order of (From, Entry).
func insert(h *corpus.History, r *corpus.Revision) {
	i := sort.Search(len(h.Revisions), func(i int) bool {
		return cmp.Or(cmp.Compare(h.Revisions[i].From, r.From), cmp.Compare(h.Revisions[i].Entry, r.Entry)) > 0
	})
	if i == len(h.Revisions) {
		h.Revisions = append(h.Revisions, r) // readers hold a prefix, which appending leaves alone
		return
	}
	h.Revisions = slices.Concat(h.Revisions[:i], []*corpus.Revision{r}, h.Revisions[i:])
}

// Delete withdraws every revision so far.
type Delete struct {
	RenamedTo string `cbor:"renamed_to,omitempty"` // the id under which the document goes on, if it does
}

func (*Delete) kind() string { return "deletion" }

func (c *Delete) fold(d *draft, e *Entry, _ *Document, h *corpus.History) {
	if c.RenamedTo != "" {
		next, _ := d.document(e.Tenant, c.RenamedTo)
		for _, sequel := range []*corpus.Sequel{editSequel(h), editSequel(d.edit(next, e.Tenant, c.RenamedTo))} {
			sequel.Renames = append(slices.Clip(sequel.Renames), corpus.Rename{From: h.ID, To: c.RenamedTo, Entry: e.Seq})
		}
	}
	h.Revisions = slices.Clone(h.Revisions)
	for i, r := range h.Revisions {
		if r.Withdrawn == 0 {
			h.Revisions[i] = new(*r)
			h.Revisions[i].Withdrawn = e.Seq
		}
	}
}

// Retract withdraws one revision or dated deletion, as Delete does all of them.
type Retract struct {
	Revision corpus.Seq `cbor:"revision"`
}

func (*Retract) kind() string { return "retraction" }

func (c *Retract) fold(_ *draft, e *Entry, _ *Document, h *corpus.History) {
	if r := editRevision(h, c.Revision); r != nil {
		r.Withdrawn = e.Seq
	}
}

// Relabel replaces the labels of one revision.
type Relabel struct {
	Revision corpus.Seq    `cbor:"revision"`
	Access   corpus.Access `cbor:"access"`
	Sent     corpus.Access `cbor:"sent"`
}

func (*Relabel) kind() string { return KindAccess }

// relabelled is the effect of a Relabel.
type relabelled struct {
	revision     corpus.Seq
	access, sent *corpus.Access
}

func (c *relabelled) fold(_ *draft, e *Entry, _ *Document, h *corpus.History) {
	if r := editRevision(h, c.revision); r != nil {
		r.Access = append(slices.Clip(r.Access), corpus.Stamped[corpus.Access]{Seq: e.Seq, Value: c.access})
		r.Sent = c.sent
	}
}

// Supersede says that the document By replaces this one, or no longer does.
type Supersede struct {
	By       string      `cbor:"by"`
	From     corpus.Time `cbor:"from,omitempty"`
	Maker    string      `cbor:"maker,omitempty"`
	Withdraw bool        `cbor:"withdraw,omitempty"`
	Origin   corpus.Seq  `cbor:"origin,omitempty"`
}

func (*Supersede) kind() string { return "succession" }

func (c *Supersede) fold(d *draft, e *Entry, doc *Document, h *corpus.History) {
	successor, _ := d.document(e.Tenant, c.By)
	old, by := editSequel(h), editSequel(d.edit(successor, e.Tenant, c.By))
	by.Supersedes = slices.DeleteFunc(slices.Clone(by.Supersedes), func(id string) bool { return id == h.ID })
	old.Successors = slices.Clone(old.Successors)
	if c.Withdraw {
		for i, s := range old.Successors {
			if s.By == c.By && s.Withdrawn == 0 {
				old.Successors[i].Withdrawn = e.Seq
			}
		}
		return
	}
	by.Supersedes = append(by.Supersedes, h.ID)
	old.Successors = append(old.Successors, corpus.Succession{By: c.By, From: c.From, Maker: c.Maker, Entry: e.Seq, Origin: c.Origin})
	d.schedule(e, doc, c.From)
}

// Erase removes a document from every moment, past ones too. The entries up to After
// are those of others, which had the id and were renamed.
//
// It is a tombstone, unless this document too left the id, at Before. That stays free.
type Erase struct {
	After  corpus.Seq `cbor:"after,omitempty"`
	Before corpus.Seq `cbor:"before,omitempty"`
}

func (*Erase) kind() string { return KindErasure }

func (c *Erase) fold(_ *draft, e *Entry, _ *Document, h *corpus.History) {
	sequel := editSequel(h)
	var kept []*corpus.Revision
	for _, r := range h.Revisions {
		if r.Entry < c.After || c.Before != 0 && r.Entry > c.Before {
			kept = append(kept, r)
		} else if !r.Ending() {
			sequel.Forgotten++
		}
	}
	if h.Revisions, sequel.Forgot = kept, e.Seq; c.Before == 0 {
		sequel.Erased = e.Seq
	}
}

// Expire forgets one revision. An ending takes its place, so that as_of finds
// nothing where it applied, rather than the revision before it.
type Expire struct {
	Entries   []corpus.Seq `cbor:"entries"` // the revision's, then those that relabelled it
	From      corpus.Time  `cbor:"from"`
	Withdrawn corpus.Seq   `cbor:"withdrawn,omitempty"`
	Origin    corpus.Seq   `cbor:"origin,omitempty"`
}

// ExpiryOf returns the change that forgets r.
func ExpiryOf(r *corpus.Revision) *Expire {
	c := &Expire{From: r.From, Withdrawn: r.Withdrawn, Origin: r.Origin}
	for _, access := range r.Access {
		c.Entries = append(c.Entries, access.Seq)
	}
	return c
}

func (*Expire) kind() string { return KindExpiry }

func (c *Expire) fold(_ *draft, e *Entry, _ *Document, h *corpus.History) {
	sequel := editSequel(h)
	sequel.Forgot = e.Seq
	if r := h.Revision(c.Entries[0]); r != nil { // else its body was gone before this load
		sequel.Forgotten++
		h.Revisions = slices.DeleteFunc(slices.Clone(h.Revisions), func(other *corpus.Revision) bool { return other == r })
	}
	insert(h, &corpus.Revision{Content: ending(c.From), Entry: c.Entries[0], Origin: c.Origin, Withdrawn: c.Withdrawn, Expired: true})
}
