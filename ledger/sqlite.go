package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/dossier/dossier/corpus"
)

// Format is the version of the stored format, kept in each database's user_version.
const Format = 1

// Files are the databases of a data folder. Each cites only rows of the ones
// after it, so reading them in this order gives a consistent whole.
var Files = [...]string{"log.db", "records.db", "ledger.db"}

// A body is NULL once it is erased or expired, and purged then names the entry
// that ordered it. The digest stays, so the log still verifies; the salt goes
// with the body, so the digest tells nothing.
var schemas = [len(Files)]string{`
CREATE TABLE hashes (
	position INTEGER PRIMARY KEY,
	hash     BLOB NOT NULL
);
CREATE TABLE marks (
	entries INTEGER NOT NULL,
	records INTEGER NOT NULL,
	PRIMARY KEY (entries, records)
) WITHOUT ROWID;
CREATE INDEX marks_by_records ON marks (records, entries);
CREATE TABLE checkpoint (
	id      INTEGER PRIMARY KEY,
	entries INTEGER NOT NULL,
	records INTEGER NOT NULL,
	note    TEXT NOT NULL
);
CREATE TABLE mentions (
	key    INTEGER NOT NULL,
	record INTEGER NOT NULL,
	PRIMARY KEY (key, record)
) WITHOUT ROWID;`, `
CREATE TABLE records (
	seq           INTEGER PRIMARY KEY,
	recorded      INTEGER NOT NULL,
	tenant        TEXT NOT NULL,
	kind          TEXT NOT NULL,
	digest        BLOB NOT NULL,
	detail_digest BLOB NOT NULL,
	body          BLOB,
	detail        BLOB,
	purged        INTEGER NOT NULL
);`, `
CREATE TABLE entries (
	seq      INTEGER PRIMARY KEY,
	recorded INTEGER NOT NULL,
	tenant   TEXT NOT NULL,
	actor    TEXT NOT NULL,
	kind     TEXT NOT NULL,
	subject  TEXT NOT NULL,
	body     BLOB,
	digest   BLOB NOT NULL,
	purged   INTEGER NOT NULL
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
);`}

func init() {
	// The page size must be set before the first write, which turning on the
	// write-ahead log is. Large pages hold several manifests with little waste.
	sql.Register("ledger", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		_, err := c.Exec("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON; PRAGMA temp_store = FILE", nil)
		return err
	}})
}

func (s *Store) databases() [len(Files)]**database {
	return [...]**database{&s.log, &s.records, &s.entries}
}

// open opens each of the Files in dir with connect.
func (s *Store) open(dir string, connect func(d *database, schema string) error) error {
	for i, d := range s.databases() {
		path, err := filepath.Abs(filepath.Join(dir, Files[i]))
		if err != nil {
			return err
		}
		*d = &database{path: path}
		if err := connect(*d, schemas[i]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

const patience = "30000" // milliseconds to wait for another process's lock

func (d *database) pool(driver string, size int, options string) *sql.DB {
	address := url.URL{Scheme: "file", Path: d.path, RawQuery: "_busy_timeout=" + patience + "&_stmt_cache_size=32&_mutex=no&" + options}
	db, _ := sql.Open(driver, address.String()) // fails only for an unknown driver
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(2 * runtime.NumCPU())
	d.closers = append(d.closers, db.Close)
	return db
}

// openDatabase opens d to read and write, and creates its tables if it is new.
func openDatabase(d *database, schema string) error {
	// SQLite would make the file world-readable. Its log files copy this mode.
	file, err := os.OpenFile(d.path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	d.reader = d.pool("ledger", 0, "_query_only=on")
	d.writer = d.pool("ledger", 1, "_synchronous=FULL&_secure_delete=on&_txlock=immediate&_cache_size=-16384")
	if format, err := formatOf(d.writer); err != nil || format != 0 {
		return err
	}
	return d.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d", schema, Format))
		return err
	})
}

// formatOf returns 0 for a new file, and refuses one that it cannot read.
func formatOf(db querier) (format int, _ error) {
	if err := db.QueryRow("PRAGMA user_version").Scan(&format); err != nil {
		return 0, errUnreadable(err)
	} else if format > Format {
		return 0, fmt.Errorf("has format %d, and this dossier reads up to %d; upgrade dossier", format, Format)
	}
	return format, nil
}

func errUnreadable(cause error) error {
	return fmt.Errorf("cannot be read; if it is damaged, restore a backup: %w", cause)
}

// Inspect opens the rows in dir as they are now, for one goroutine to read. It
// takes no lock and folds nothing, so it works beside a server and on a ledger
// that Open refuses.
func Inspect(dir string) (*Store, error) {
	s := new(Store)
	err := s.open(dir, func(d *database, _ string) error {
		tx, err := d.pool("sqlite3", 1, "mode=ro").Begin()
		if err != nil {
			return errUnreadable(err)
		}
		d.reader, d.closers = tx, append([]func() error{tx.Rollback}, d.closers...)
		_, err = formatOf(tx) // the first read fixes the snapshot
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// CopyTo writes a compact copy of each of the Files into dir, and holds up no
// writer. The copies are consistent unless a purge runs meanwhile.
func (s *Store) CopyTo(ctx context.Context, dir string) error {
	for i, d := range s.databases() {
		source := &database{path: (*d).path}
		_, err := source.pool("sqlite3", 1, "mode=ro").ExecContext(ctx, "VACUUM INTO $1", filepath.Join(dir, Files[i]))
		if err := cmp.Or(err, source.close()); err != nil {
			return unavailable(err)
		}
	}
	return nil
}

// ScrubEntries leaves nothing in the files of what Purge has removed.
func (s *Store) ScrubEntries(ctx context.Context) error { return unavailable(s.entries.scrub(ctx)) }

// ScrubRecords leaves nothing in the files of what PurgeDetails has removed.
func (s *Store) ScrubRecords(ctx context.Context) error { return unavailable(s.records.scrub(ctx)) }

// scrub rewrites the file and empties its write-ahead log. Deleting zeroes a row
// where it lies now, but not the copies left wherever it lay before its page was
// split or merged.
func (d *database) scrub(ctx context.Context) error {
	if _, err := d.writer.Exec("VACUUM"); err != nil {
		return err
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		if done, err := d.truncateLog(ctx); done || err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return corpus.Overloaded.Errorf("a long read, such as `dossier audit verify`, still needs the old pages of %s", filepath.Base(d.path))
}

// truncateLog waits only briefly for readers, since writers wait for it.
func (d *database) truncateLog(ctx context.Context) (done bool, _ error) {
	c, err := d.writer.Conn(ctx)
	if err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	var busy, frames, copied int
	_, err = c.ExecContext(ctx, "PRAGMA busy_timeout = 20")
	if err == nil {
		err = c.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &copied)
	}
	_, restored := c.ExecContext(ctx, "PRAGMA busy_timeout = "+patience)
	return busy == 0, errors.Join(err, restored, c.Close())
}
