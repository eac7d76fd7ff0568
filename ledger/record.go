package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// KindManifest is the kind of record whose body is a corpus.Manifest.
const KindManifest = "manifest"

// ErrErased refuses a record that cites text which was erased while the answer
// was being made. The purge may have passed already, and would miss it.
var ErrErased = errors.New("a passage was erased meanwhile")

// A Record is something that happened without changing any state: an answer, a
// refusal, an auditor's read. What it holds of people's words is in its Detail,
// which can be erased on its own.
type Record struct {
	Seq      int64
	Recorded corpus.Time
	Tenant   string
	Kind     string
	Body     Sealed
	Detail   Sealed

	cites []corpus.Shown
}

// ID returns the record's public name: its number, which finds it, and the
// start of its digest, which cannot be guessed.
func (r *Record) ID() string { return fmt.Sprintf("%d-%.10x", r.Seq, r.Body.Digest) }

// Append stores a record durably, and returns its id.
func (l *Ledger) Append(tenant, kind string, body, detail any) (string, error) {
	return l.append(&Record{Tenant: tenant, Kind: kind, Body: Seal(body), Detail: Seal(detail)})
}

// AppendManifest stores m durably, and sets its ID.
func (l *Ledger) AppendManifest(m *corpus.Manifest) (err error) {
	m.ID, err = l.append(&Record{Tenant: m.Caller.Tenant, Kind: KindManifest, Body: Seal(m), Detail: Seal(m.Detail), cites: m.Shown})
	return err
}

func (l *Ledger) append(r *Record) (string, error) {
	if err := l.appends.do(r); err != nil {
		return "", err
	}
	return r.ID(), nil
}

func (l *Ledger) commitRecords(jobs []*job[*Record]) {
	last := l.lastRecord.Load()
	err := l.records.write(func(tx *sql.Tx) error {
		for _, j := range jobs {
			r := j.work
			for _, shown := range r.cites {
				if _, revision := l.Revision(shown.Entry); revision == nil {
					j.err = ErrErased
				}
			}
			if j.err != nil {
				continue
			}
			last++
			r.Seq, r.Recorded = last, l.tick()
			_, err := tx.Exec("INSERT INTO records VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
				r.Seq, r.Recorded, r.Tenant, r.Kind, r.Body.Digest, r.Detail.Digest, r.Body.Body, r.Detail.Body)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		fail(jobs, err)
		return
	}
	l.lastRecord.Store(last)
}

func (l *Ledger) findLastRecord() error {
	var last int64
	err := l.records.reader.QueryRow("SELECT coalesce(max(seq), 0) FROM records").Scan(&last)
	l.lastRecord.Store(last)
	return err
}

// LastRecord returns the number of the last durable record.
func (l *Ledger) LastRecord() int64 { return l.lastRecord.Load() }

// Records yields the records in (after, upto], in order.
func (l *Ledger) Records(after, upto int64) iter.Seq2[*Record, error] {
	return query(l.records, func(r *Record) []any {
		return []any{&r.Seq, (*int64)(&r.Recorded), &r.Tenant, &r.Kind, &r.Body.Digest, &r.Detail.Digest, &r.Body.Body, &r.Detail.Body}
	}, "SELECT seq, recorded, tenant, kind, digest, detail_digest, body, detail FROM records WHERE seq > $1 AND seq <= $2 ORDER BY seq", after, upto)
}

// Record returns a tenant's record of the given kind, or NotFound.
func (l *Ledger) Record(tenant, kind, id string) (*Record, error) {
	number, _, _ := strings.Cut(id, "-")
	seq, _ := strconv.ParseInt(number, 10, 64)
	for r, err := range l.Records(seq-1, seq) {
		if err != nil || r.Tenant == tenant && r.Kind == kind && r.ID() == id {
			return r, err
		}
	}
	return nil, NoRecord(kind, id)
}

// NoRecord is the refusal for a record that does not exist, or is not the caller's.
func NoRecord(kind, id string) error { return corpus.NotFound.Errorf("there is no %s %q", kind, id) }

// Manifest decodes a record of KindManifest. Its Detail is nil if that was
// erased; if the whole has expired, it is NotFound.
func (r *Record) Manifest() (*corpus.Manifest, error) {
	if r.Body.Erased() {
		return nil, corpus.NotFound.Errorf("manifest %s has expired", r.ID())
	}
	m := &corpus.Manifest{ID: r.ID()}
	err := r.Body.Open(m)
	if err == nil && !r.Detail.Erased() {
		err = r.Detail.Open(&m.Detail)
	}
	if err != nil {
		return nil, corpus.LedgerUnavailable.Errorf("manifest %s: %w", m.ID, err)
	}
	return m, nil
}
