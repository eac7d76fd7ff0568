package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

var errUnordered = errors.New("part of it is missing, and no erasure or expiry ordered that")

// checkEntry checks what an entry's leaf only stands for: its body and its text.
func checkEntry(s *ledger.Store, e *ledger.Entry) error {
	if e.Erased() {
		return checkEntryOrder(s, e)
	}
	if e.Kind != ledger.KindRevision {
		return e.Check()
	}
	var revision ledger.Revise
	if err := e.Open(&revision); err != nil {
		return err
	}
	switch text, err := s.Text(e.Seq); {
	case errors.Is(err, corpus.NotFound):
		return errors.New("its text is missing")
	case err != nil:
		return err
	case !digests(text, revision.Content.Digest[:]):
		return errors.New("its text does not match its digest")
	}
	return nil
}

func checkEntryOrder(s *ledger.Store, e *ledger.Entry) error {
	if e.Kind != ledger.KindRevision && e.Kind != ledger.KindAccess || e.Purged <= e.Seq {
		return errUnordered
	}
	order, err := s.Entry(e.Purged)
	if err != nil {
		return err
	}
	if r := opened[Receipt](order, receipts.Kind); r != nil && r.Tenant == e.Tenant && among(r.aliases(), e.Subject, e.Seq) {
		return nil
	}
	if expiry := opened[ledger.Expire](order, ledger.KindExpiry); expiry != nil && slices.Contains(expiry.Entries, e.Seq) {
		return nil
	}
	return errUnordered
}

// checkRecord checks what a record's leaf only stands for: its body and its detail.
func checkRecord(s *ledger.Store, r *ledger.Record) (*gist, error) {
	g, err := gistOf(r)
	if err := cmp.Or(err, r.Detail.Check()); err != nil || !r.Body.Erased() && !r.Detail.Erased() {
		return g, err
	}
	order, err := s.Entry(r.Purged)
	if err != nil {
		return nil, err
	}
	if receipt := opened[Receipt](order, receipts.Kind); receipt != nil && receipt.covers(g) {
		return g, nil
	}
	if cutoff := opened[corpus.Time](order, cutoffs.Kind); cutoff != nil && order.Tenant == r.Tenant && r.Recorded < *cutoff {
		return g, nil
	}
	return nil, errUnordered
}

// opened returns the body of e, if e is a sound entry of the given kind.
func opened[T any](e *ledger.Entry, kind string) (body *T) {
	if e == nil || e.Kind != kind || e.Erased() || e.Open(&body) != nil {
		return nil
	}
	return body
}

// A sequence is the entries or the records of a store, as the log sees them.
type sequence struct {
	noun string
	// rows visits the rows in (after, upto] until visit fails.
	rows func(after, upto int64, visit func(row) error) error
}

// A row is an entry or a record.
type row struct {
	seq    int64
	about  string
	purged bool
	leafAs func(seq int64) []byte // its leaf, had it this number
	check  func(sealed bool) error
}

func entriesOf(s *ledger.Store, seen func(*ledger.Entry)) sequence {
	return sequence{"entry", func(after, upto int64, visit func(row) error) error {
		for e, err := range s.Entries(corpus.Seq(after), corpus.Seq(upto)) {
			if err != nil {
				return err
			}
			err := visit(row{
				seq: int64(e.Seq), about: fmt.Sprintf("%s %.80q", e.Kind, e.Subject), purged: e.Erased(),
				leafAs: func(seq int64) []byte { moved := *e; moved.Seq = corpus.Seq(seq); return moved.Leaf() },
				check:  func(bool) error { seen(e); return cmp.Or(e.CheckHeader(), checkEntry(s, e)) },
			})
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

func recordsOf(s *ledger.Store) sequence {
	index := s.MentionReader()
	return sequence{"record", func(after, upto int64, visit func(row) error) error {
		for r, err := range s.Records(after, upto) {
			if err != nil {
				return err
			}
			err := visit(row{
				seq: r.Seq, about: r.Kind + " " + r.ID(), purged: r.Detail.Erased(),
				leafAs: func(seq int64) []byte { moved := *r; moved.Seq = seq; return moved.Leaf() },
				check:  func(sealed bool) error { return checkIndexed(s, index, r, sealed) },
			})
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

// checkIndexed is checkRecord, and that searches find a sealed record. Extra
// mentions do no harm, since a search checks each record that it finds.
func checkIndexed(s *ledger.Store, index *ledger.MentionReader, r *ledger.Record, sealed bool) error {
	g, err := checkRecord(s, r)
	if err != nil || !sealed || r.Body.Erased() {
		return err
	}
	if indexed, err := index.Has(g.mentions()); err != nil || indexed {
		return err
	}
	return errors.New("it has been hidden from searches")
}
