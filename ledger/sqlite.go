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
	"sync"
	"syscall"

	"github.com/mattn/go-sqlite3"
	"golang.org/x/sys/unix"

	"github.com/dossier/dossier/corpus"
)

func init() {
	// The page size must be set before the first write, which turning on the
	// write-ahead log is. Large pages hold several manifests with little waste.
	// Without a limit, the log stays as long as the longest write or read made it.
	sql.Register("ledger", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		_, err := c.Exec("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864; PRAGMA fullfsync = ON; PRAGMA temp_store = FILE", nil)
		return err
	}})
}

func (s *Store) databases() [len(Files)]**database {
	return [...]**database{&s.log, &s.records, &s.entries}
}

// A sqliteFile is one of the Files. It has one writer, so writes queue in Go
// rather than poll for a lock.
type sqliteFile struct {
	path   string
	writer *sql.DB
	raw    *os.File // for a scrub; closing it would drop SQLite's locks, so it is closed last
	store  *Store   // which closes it
}

// open opens each of the Files in dir with connect.
func (s *Store) open(dir string, connect func(d *database, schema string) error) error {
	for i, d := range s.databases() {
		path, err := filepath.Abs(filepath.Join(dir, Files[i]))
		if err != nil {
			return err
		}
		*d = &database{file: &sqliteFile{path: path, store: s}}
		if err := connect(*d, schemas[i]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

const patience = "30000" // milliseconds to wait for another process's lock

func (f *sqliteFile) pool(driver string, size int, options string) *sql.DB {
	address := url.URL{Scheme: "file", Path: f.path, RawQuery: "_busy_timeout=" + patience + "&_stmt_cache_size=32&_mutex=no&" + options}
	db, _ := sql.Open(driver, address.String()) // fails only for an unknown driver
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(2 * runtime.NumCPU())
	f.store.closers = append(f.store.closers, db.Close)
	return db
}

// openDatabase opens d to read and write, and creates its tables if it is new.
func openDatabase(d *database, schema string) error {
	// SQLite would make the file world-readable. Its log files copy this mode.
	f := d.file
	file, err := os.OpenFile(f.path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { f.raw, f.store.closers = file, append(f.store.closers, sync.OnceValue(file.Close)) }()
	d.reader = sqlite{f, f.pool("ledger", 0, "_query_only=on")}
	f.writer = f.pool("ledger", 1, "_synchronous=FULL&_secure_delete=on&_cache_size=-16384")
	d.begin = f.begin
	if format, err := formatOf(f.writer); err != nil || format != 0 {
		return err
	}
	return d.write(func(tx txn) error {
		tx.exec(fmt.Sprintf("%s PRAGMA user_version = %d", schema, Format))
		return nil
	})
}

// sqlite is a pool of connections, or a transaction.
type sqlite struct {
	file *sqliteFile
	db   sqlQuerier
}

type sqlQuerier interface {
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, statement string, args ...any) *sql.Row
}

func (s sqlite) each(statement string, args []any, visit func(scanner) error) error {
	rows, err := s.db.QueryContext(context.Background(), statement, args...)
	if err != nil {
		return s.file.blame(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return s.file.blame(rows.Err())
}

// blame names f in an error that says it is damaged. Callers see it, so it has no path.
func (f *sqliteFile) blame(err error) error {
	if e, ok := errors.AsType[sqlite3.Error](err); ok && (e.Code == sqlite3.ErrCorrupt || e.Code == sqlite3.ErrNotADB) {
		return corpus.LedgerUnavailable.Errorf("%s is damaged; restore a backup: %v", filepath.Base(f.path), err)
	}
	return err
}

// A sqliteTx runs each statement at once, until one fails. It is no sql.Tx, which
// starts a goroutine for itself and for each query, and so wakes another core.
type sqliteTx struct {
	file      *sqliteFile
	conn      *sql.Conn
	err       error
	committed bool
}

func (f *sqliteFile) begin() (txn, error) {
	conn, err := f.writer.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	t := &sqliteTx{file: f, conn: conn}
	if t.exec("BEGIN IMMEDIATE"); t.err != nil {
		return nil, errors.Join(t.err, conn.Close())
	}
	return t, nil
}

func (t *sqliteTx) each(statement string, args []any, visit func(scanner) error) error {
	if t.err != nil {
		return t.file.blame(t.err)
	}
	return sqlite{t.file, t.conn}.each(statement, args, visit)
}

func (t *sqliteTx) exec(statement string, args ...any) {
	if t.err == nil {
		_, t.err = t.conn.ExecContext(context.Background(), statement, args...)
	}
}

func (t *sqliteTx) scan(into *int64, statement string, args ...any) {
	if t.err == nil {
		t.err = t.conn.QueryRowContext(context.Background(), statement, args...).Scan(into)
	}
}

func (t *sqliteTx) commit() error {
	t.exec("COMMIT")
	t.committed = t.err == nil
	return t.file.blame(t.err)
}

func (t *sqliteTx) end() {
	if !t.committed { // some errors have rolled back already, and then this fails
		_, _ = t.conn.ExecContext(context.Background(), "ROLLBACK")
	}
	_ = t.conn.Close()
}

// formatOf returns 0 for a new file, and refuses one that it cannot read.
func formatOf(db sqlQuerier) (format int, _ error) {
	if err := db.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&format); err != nil {
		return 0, errUnreadable(err)
	}
	return format, checkFormat(format)
}

func errUnreadable(cause error) error {
	if e, ok := errors.AsType[sqlite3.Error](cause); ok && (e.Code == sqlite3.ErrFull || e.SystemErrno == syscall.ENOSPC) {
		return unavailable(cause) // a full disk is no damage
	}
	return fmt.Errorf("cannot be read; if it is damaged, restore a backup: %w", cause)
}

// openSnapshot opens d as it is now, to read.
func openSnapshot(d *database, _ string) error {
	// Even a reader makes the write-ahead log if there is none. Where it may not,
	// as on an auditor's copy, the file is whole and no server has it open.
	options := "mode=ro"
	if _, err := os.Stat(d.file.path + "-wal"); err != nil && unix.Faccessat(unix.AT_FDCWD, filepath.Dir(d.file.path), unix.W_OK, unix.AT_EACCESS) != nil {
		options += "&immutable=1"
	}
	conn, err := d.file.pool("sqlite3", 1, options).Conn(context.Background())
	if err != nil {
		return errUnreadable(err)
	}
	s := d.file.store
	d.reader, s.closers = sqlite{d.file, conn}, append([]func() error{conn.Close}, s.closers...)
	if _, err := conn.ExecContext(context.Background(), "BEGIN"); err != nil { // it ends when the pool closes
		return errUnreadable(err)
	}
	_, err = formatOf(conn) // the first read fixes the snapshot
	return err
}

// CopyTo writes a compact copy of each of the Files into dir, and holds up no
// writer. The copies are consistent unless a purge runs meanwhile.
func (s *Store) CopyTo(ctx context.Context, dir string) error {
	if s.Shared() {
		return s.download(ctx, dir)
	}
	for i, d := range s.databases() {
		source := &sqliteFile{path: (*d).file.path, store: new(Store)}
		_, err := source.pool("sqlite3", 1, "mode=ro&_secure_delete=on").ExecContext(ctx, "VACUUM INTO $1", filepath.Join(dir, Files[i]))
		if err := cmp.Or(err, source.store.Close()); err != nil {
			return unavailable(err)
		}
	}
	return nil
}
