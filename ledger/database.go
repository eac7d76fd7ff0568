package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"github.com/mattn/go-sqlite3"

	"github.com/dossier/dossier/corpus"
)

// Format is the version of the stored format, kept in each database's user_version.
const Format = 1

// A body is NULL once it is erased or expired. Its digest stays, so the log
// still verifies; the salt goes with the body, so the digest tells nothing.
const entrySchema = `
CREATE TABLE entries (
	seq      INTEGER PRIMARY KEY,
	recorded INTEGER NOT NULL,
	tenant   TEXT NOT NULL,
	actor    TEXT NOT NULL,
	kind     TEXT NOT NULL,
	subject  TEXT NOT NULL,
	body     BLOB,
	digest   BLOB NOT NULL
);
CREATE TABLE texts (
	entry INTEGER PRIMARY KEY,
	text  BLOB NOT NULL
);
CREATE TABLE cuts (
	bundle TEXT NOT NULL,
	entry  INTEGER NOT NULL,
	body   BLOB NOT NULL,
	PRIMARY KEY (bundle, entry)
);
CREATE TABLE vectors (
	key      BLOB PRIMARY KEY,
	embedder TEXT NOT NULL,
	vector   BLOB NOT NULL
);`

const recordSchema = `
CREATE TABLE records (
	seq           INTEGER PRIMARY KEY,
	recorded      INTEGER NOT NULL,
	tenant        TEXT NOT NULL,
	kind          TEXT NOT NULL,
	digest        BLOB NOT NULL,
	detail_digest BLOB NOT NULL,
	body          BLOB,
	detail        BLOB
);`

func init() {
	// The page size must be set before the first write, which turning on the
	// write-ahead log is. Large pages hold several manifests with little waste.
	sql.Register("ledger", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		_, err := c.Exec("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY", nil)
		return err
	}})
}

// A database is one SQLite file. It has one writer, as SQLite does, so writes
// queue in Go rather than poll for the file's lock.
//
// Statements take no context: the driver starts a goroutine for each one that
// can be cancelled, which costs more than most of them take.
type database struct {
	writer, reader *sql.DB
}

func openDatabase(path, schema string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would make the file world-readable. Its log files copy this mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	pool := func(size int, options string) *sql.DB {
		address := url.URL{Scheme: "file", Path: path, RawQuery: "_busy_timeout=30000&_stmt_cache_size=32&_mutex=no&" + options}
		db, _ := sql.Open("ledger", address.String()) // fails only for an unknown driver
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(2 * runtime.NumCPU())
		return db
	}
	d := &database{
		writer: pool(1, "_synchronous=FULL&_secure_delete=on&_txlock=immediate&_cache_size=-16384"),
		reader: pool(0, "_query_only=on"),
	}
	if err := d.prepare(schema); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), d.close())
	}
	return d, nil
}

// prepare creates the tables in a new file, and refuses one that it cannot read.
func (d *database) prepare(schema string) error {
	var format int
	if err := d.writer.QueryRow("PRAGMA user_version").Scan(&format); err != nil {
		return fmt.Errorf("cannot be read; if it is damaged, restore a backup: %w", err)
	}
	switch {
	case format == 0:
		return d.write(func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d", schema, Format))
			return err
		})
	case format > Format:
		return fmt.Errorf("has format %d, and this dossier reads up to %d; upgrade dossier", format, Format)
	}
	return nil
}

func (d *database) close() error {
	if d == nil {
		return nil
	}
	return errors.Join(d.reader.Close(), d.writer.Close())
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

// query yields a new T for each row, filled in through the pointers that fields returns.
func query[T any](d *database, fields func(*T) []any, statement string, args ...any) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		rows, err := d.reader.Query(statement, args...)
		if err != nil {
			yield(nil, unavailable(err))
			return
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			row := new(T)
			if err := rows.Scan(fields(row)...); !yield(row, unavailable(err)) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, unavailable(err))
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
