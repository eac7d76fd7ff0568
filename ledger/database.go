package ledger

import (
	"errors"
	"iter"

	"github.com/dossier/dossier/corpus"
)

// A Store is a ledger's rows, without their fold.
type Store struct {
	entries, records, log *database
	cluster               *cluster // nil unless they are in Postgres, and open to write
	closers               []func() error
}

// Close closes the databases.
func (s *Store) Close() (err error) {
	for _, closer := range s.closers {
		err = errors.Join(err, closer())
	}
	return err
}

// A database is a group of tables with one writer at a time: a file of SQLite's,
// or those that one lock covers in Postgres. Statements are in the SQL that both
// take, with their parameters first used in order.
//
// They take no context: SQLite's driver starts a goroutine for each one that can
// be cancelled, which costs more than most of them take.
type database struct {
	reader querier
	begin  func() (txn, error) // nil in a snapshot
	file   *sqliteFile         // nil in Postgres
}

// A querier is a pool of connections, or one transaction.
type querier interface {
	// each visits the rows of a statement. visit must not query: in Postgres
	// that could wait for the connection that it holds.
	each(statement string, args []any, visit func(scanner) error) error
}

type scanner interface{ Scan(fields ...any) error }

// A txn is the writer's transaction. Its statements may be put off until it next
// reads or commits, which is also where their first failure is reported.
type txn interface {
	querier
	exec(statement string, args ...any)
	scan(into *int64, statement string, args ...any) // exec, for a statement that gives a number
	commit() error
	end() // rolls back unless it has committed
}

// write runs fn in one durable transaction. After an error from the commit
// itself, it may or may not have happened.
func (d *database) write(fn func(txn) error) error {
	tx, err := d.begin()
	if err != nil {
		return unavailable(err)
	}
	defer tx.end()
	return finish(tx, fn)
}

func finish(tx txn, fn func(txn) error) error {
	if err := fn(tx); err != nil {
		return unavailable(err)
	}
	return unavailable(tx.commit())
}

// each visits a new T for each row, filled in through the pointers that fields returns.
func each[T any](db querier, fields func(*T) []any, visit func(*T) error, statement string, args ...any) error {
	return unavailable(db.each(statement, args, func(s scanner) error {
		row := new(T)
		if err := s.Scan(fields(row)...); err != nil {
			return err
		}
		return visit(row)
	}))
}

// all returns the rows, or after an error those that came before it.
func all[T any](db querier, fields func(*T) []any, statement string, args ...any) (rows []*T, err error) {
	err = each(db, fields, func(row *T) error { rows = append(rows, row); return nil }, statement, args...)
	return rows, err
}

// first returns the row of a statement that has one at most, or nil.
func first[T any](db querier, fields func(*T) []any, statement string, args ...any) (*T, error) {
	return only(all(db, fields, statement, args...))
}

func only[T any](rows []*T, err error) (*T, error) {
	if len(rows) == 0 || err != nil {
		return nil, err
	}
	return rows[0], nil
}

// column is the fields of a row that has only one.
func column[T any](value *T) []any { return []any{value} }

const (
	pageRows = 256
	onePage  = " LIMIT 256"
)

// paged yields the rows after start, of which page reads those that follow one.
// No statement is open while it yields.
func paged[T any](start *T, page func(last *T) ([]*T, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for last := start; ; {
			rows, err := page(last)
			for _, last = range rows {
				if !yield(last, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(rows) < pageRows {
				return
			}
		}
	}
}

// unavailable makes a refusal of a database's error.
func unavailable(err error) error {
	if err == nil || corpus.CodeOf(err) != "" {
		return err
	}
	return corpus.LedgerUnavailable.Errorf("the ledger failed: %w", err)
}
