package corpus

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A Seq numbers an entry of the ledger. A revision is known by its entry's Seq.
type Seq int64

// A Time is an instant, in microseconds since 1970.
type Time int64

// Forever is later than any real time.
const Forever Time = math.MaxInt64

// TimeOf converts t, dropping what is finer than a microsecond.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// UTC converts t to a standard time.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

// A Moment fixes both clocks, twice. Rights, labels and deletions are judged at
// Seq and Now; the text looked at is what applied at AsOf, as far as the
// entries up to Known tell. In a request about the present the pairs are equal.
type Moment struct {
	Seq   Seq  `json:"seq"`
	Now   Time `json:"now"`
	Known Seq  `json:"known"`
	AsOf  Time `json:"as_of"`
}

// Present returns the moment that looks at the present, as m had it.
func (m Moment) Present() Moment { return Moment{m.Seq, m.Now, m.Seq, m.Now} }

// A History is all that the ledger says of one document, apart from its text.
//
// Each fact carries the Seq that recorded it, so the latest History answers for
// any earlier moment too. A History is immutable; a new entry makes a new one.
type History struct {
	Tenant, ID string
	Owner      string      // the principal that wrote the first revision
	Revisions  []*Revision // in order of (From, Entry)
	Written    int         // the Number of the last revision written
	*Sequel
}

// A Sequel is the part of a History that most documents lack. Those share one that
// is empty, so a Sequel is never written to, only replaced.
type Sequel struct {
	Successors []Succession // in order of Entry
	Supersedes []string     // the documents whose Successors name this one today
	Renames    []Rename     // to and from this id, in order of Entry
	Forgotten  int          // how many revisions erasure and expiry have removed
	Forgot     Seq          // the last entry to remove any
	Erased     Seq          // the tombstone, if any; it leaves only the past of documents that were renamed away
}

var noSequel Sequel

// NewHistory returns the history of a document that no entry mentions.
func NewHistory(tenant, id string) *History {
	return &History{Tenant: tenant, ID: id, Sequel: &noSequel}
}

// Revision returns the revision recorded at entry, or nil if there is none.
func (h *History) Revision(entry Seq) *Revision {
	for i := len(h.Revisions) - 1; i >= 0; i-- {
		if h.Revisions[i].Entry == entry {
			return h.Revisions[i]
		}
	}
	return nil
}

// Last returns the last version that passes, preferring one that stands. It is nil if none passes.
func (h *History) Last(passes func(*Revision) bool) (last *Revision) {
	for _, r := range slices.Backward(h.Revisions) {
		if !r.Ending() && passes(r) && (last == nil || last.Withdrawn != 0 && r.Withdrawn == 0) {
			last = r
		}
	}
	return last
}

// Content is what a writer says of one revision, apart from its text and labels.
type Content struct {
	Title  string            `json:"title,omitempty"`
	Source string            `json:"source,omitempty"`
	URI    string            `json:"uri,omitempty"`
	Meta   map[string]string `json:"meta,omitempty"`
	Format Format            `json:"format,omitempty"`
	Digest [32]byte          `json:"digest"` // SHA-256 of the text
	From   Time              `json:"from"`   // when it was recorded, unless Dated
	To     Time              `json:"to"`
	Dated  bool              `json:"dated,omitempty"`
}

// A Revision is one version of a document, or with Number 0 the dated deletion
// that ends the document until a later version, and has no labels. Revisions
// share their labels and Meta with others that have the same.
type Revision struct {
	Content
	Entry     Seq
	Origin    Seq // if a rename brought it, its Entry under the document's first id
	Number    int
	Withdrawn Seq               // the undated deletion that withdrew it, if any
	Access    []Stamped[Access] // in order; the first is from Entry
	Sent      *Access           // what writes last asked for, which a change by hand may have replaced
	Expired   bool              // it is an ending in the place of a version that has expired
}

// Ending reports whether r is a dated deletion rather than a version.
func (r *Revision) Ending() bool { return r.Number == 0 }

// Known returns the entry from which r has been on record, under any id.
func (r *Revision) Known() Seq { return cmp.Or(r.Origin, r.Entry) }

// ValidFrom returns the date that the writer gave, or nil.
func (r *Revision) ValidFrom() *time.Time {
	if !r.Dated {
		return nil
	}
	return new(r.From.UTC())
}

// A Succession says that the document By replaces another from a time on.
type Succession struct {
	By        string
	From      Time
	Maker     string // the principal that declared it, or "" for an administrator
	Entry     Seq
	Origin    Seq // as a Revision's
	Withdrawn Seq
}

// Known is as a Revision's.
func (s Succession) Known() Seq { return cmp.Or(s.Origin, s.Entry) }

// A Rename says that a document left one id for another.
type Rename struct {
	From, To string
	Entry    Seq // the deletion of From
}

// A Stamped value holds from entry Seq until the next value of its list.
type Stamped[T any] struct {
	Seq   Seq
	Value *T
}

// At returns the value of list that held at seq, or nil if none did.
func At[T any](list []Stamped[T], seq Seq) *T {
	for i := len(list) - 1; i >= 0; i-- {
		if list[i].Seq <= seq {
			return list[i].Value
		}
	}
	return nil
}
