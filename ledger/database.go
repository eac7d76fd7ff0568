package ledger

import (
	"database/sql"
	"errors"
	"iter"

	"github.com/dossier/dossier/corpus"
)

// A Store is a ledger's rows, without their fold.
type Store struct {
	entries, records, log *database
}

// Close closes the databases.
func (s *Store) Close() error {
	return errors.Join(s.entries.close(), s.records.close(), s.log.close())
}

// A database has one writer, so writes queue in Go rather than poll for a lock.
//
// Statements take no context: the driver starts a goroutine for each one that
// can be cancelled, which costs more than most of them take.
type database struct {
	path    string
	writer  *sql.DB // nil in a snapshot
	reader  querier
	closers []func() error
}

// A querier is a pool of connections, or one transaction.
type querier interface {
	Query(statement string, args ...any) (*sql.Rows, error)
	QueryRow(statement string, args ...any) *sql.Row
}

func (d *database) close() (err error) {
	if d != nil {
		for _, closer := range d.closers {
			err = errors.Join(err, closer())
		}
	}
	return err
}

// write runs fn in one durable transaction.
func (d *database) write(fn func(*sql.Tx) error) error {
	tx, err := d.writer.Begin()
	if err != nil {
		return unavailable(err)
	}
	if err := fn(tx); err != nil {
		_ = tx.Rollback() // the first error says more
		return unavailable(err)
	}
	return unavailable(tx.Commit())
}

// execEach runs a statement once for each item, with the arguments that args gives.
func execEach[T any](tx *sql.Tx, statement string, items []T, args func(i int, item T) []any) error {
	for i, item := range items {
		if _, err := tx.Exec(statement, args(i, item)...); err != nil {
			return err
		}
	}
	return nil
}

// query yields a new T for each row, filled in through the pointers that fields returns.
func query[T any](db querier, fields func(*T) []any, statement string, args ...any) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		rows, err := db.Query(statement, args...)
		if err != nil {
			yield(nil, unavailable(err))
			return
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			row := new(T)
			if err := rows.Scan(fields(row)...); err != nil {
				yield(nil, unavailable(err))
				return
			} else if !yield(row, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, unavailable(err))
		}
	}
}

// column is the fields of a row that has only one.
func column[T any](value *T) []any { return []any{value} }

// first returns the first of rows, or nil.
func first[T any](rows iter.Seq2[*T, error]) (*T, error) {
	for row, err := range rows {
		return row, err
	}
	return nil, nil
}

func collect[T any](rows iter.Seq2[*T, error]) (all []*T, _ error) {
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

// unavailable makes a refusal of a database's error.
func unavailable(err error) error {
	if err == nil || corpus.CodeOf(err) != "" {
		return err
	}
	return corpus.LedgerUnavailable.Errorf("the ledger failed: %w", err)
}
