package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dossier/dossier/corpus"
)

// How long one round trip may take. A request fails by the first before it
// meets the others, unless Postgres is lost in the middle of it.
const (
	checkTimeout  = 3 * time.Second
	recordTimeout = 10 * time.Second
	rowsTimeout   = time.Minute
)

// The advisory locks that stand for SQLite's one writer to a file, and the one
// that stands for a process's turn to add entries. A transaction that needs
// both takes lockTurn first.
const (
	lockSchema = 0x646f7373_00000000 + iota // "doss"
	lockTurn
	lockEntries
	lockRecords
	lockLog
)

// sharedSchema is what Postgres has besides the three schemas. Records come
// compressed, and pack better in pieces: whole, one of over 4 KB has a page to itself.
var sharedSchema = fmt.Sprintf(`
ALTER TABLE records ALTER body SET STORAGE EXTERNAL, ALTER detail SET STORAGE EXTERNAL;
CREATE TABLE ledger (id TEXT NOT NULL, format BIGINT NOT NULL);
INSERT INTO ledger VALUES (gen_random_uuid(), %d);
CREATE TABLE files (name TEXT PRIMARY KEY, content BYTEA NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, seen TIMESTAMPTZ NOT NULL, report BYTEA NOT NULL);
CREATE FUNCTION require_folded(head BIGINT) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
	IF EXISTS (SELECT 1 FROM entries WHERE seq > head AND kind IN ('%s', '%s')) THEN
		RAISE EXCEPTION 'a later entry forgets text' USING ERRCODE = '%s';
	END IF;
END $$;`, Format, KindErasure, KindExpiry, codeUnfolded)

// codeUnfolded is the SQLSTATE by which require_folded ends a transaction.
const codeUnfolded = "DS001"

// dialect turns SQLite's schemas into those of Postgres.
var dialect = strings.NewReplacer("INTEGER", "BIGINT", "BLOB", "BYTEA", "TEXT", `TEXT COLLATE "C"`, " WITHOUT ROWID", "")

// prepare makes the schema if there is none, and returns the ledger's id.
func prepare(ctx context.Context, config *pgx.ConnConfig) (id string, err error) {
	c, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return "", err
	}
	defer func() { _ = c.Close(ctx) }() // which frees the lock
	if err := checkSessions(ctx, c); err != nil {
		return "", err
	}
	var now time.Time
	if err := c.QueryRow(ctx, "SELECT now()").Scan(&now); err != nil {
		return "", err
	} else if skew := time.Since(now).Abs(); skew > time.Minute { // time never runs backwards, so one fast clock would stop all the others
		return "", fmt.Errorf("its clock and this machine's differ by %v; set both", skew.Round(time.Second))
	}
	if _, err := c.Exec(ctx, "SELECT pg_advisory_lock($1)", lockSchema); err != nil {
		return "", err
	}
	var made bool
	if err = c.QueryRow(ctx, "SELECT to_regclass('ledger') IS NOT NULL").Scan(&made); err == nil && !made {
		_, err = c.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS dossier;"+dialect.Replace(strings.Join(schemas[:], ""))+sharedSchema)
	}
	if err != nil {
		return "", err
	}
	return identify(ctx, c)
}

func identify(ctx context.Context, c *pgx.Conn) (id string, _ error) {
	var format int
	if err := c.QueryRow(ctx, "SELECT id, format FROM ledger").Scan(&id, &format); err != nil {
		return "", fmt.Errorf("it has no ledger that can be read: %w", err)
	}
	return id, checkFormat(format)
}

// openPostgres opens the rows of a shared ledger. Each kind of write has its own
// connection, so that none waits behind another kind, or behind the readers.
func (s *Store) openPostgres(url string) (*cluster, error) {
	config, err := parsePostgres(url)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), rowsTimeout)
	defer cancel()
	c := &cluster{config: config.ConnConfig}
	if c.id, err = prepare(ctx, c.config); err != nil {
		return nil, fmt.Errorf("--postgres: %w", err)
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout) // the pool's own has no deadline
		defer cancel()
		id, err := identify(ctx, conn)
		if err == nil && id != c.id {
			return errDiverged
		}
		return err
	}
	pool := func(size int32, timeout time.Duration) postgres {
		sized := config.Copy()
		sized.MaxConns, sized.MinConns, sized.MinIdleConns = size, 0, 0
		p := must(pgxpool.NewWithConfig(context.Background(), sized)) // fails only for a size below 1
		c.pools = append(c.pools, p)
		s.closers = append(s.closers, func() error { p.Close(); return nil })
		return postgres{p, timeout}
	}
	const spared = 2 // pgx takes a while to give up the place of a connection that has timed out
	readers := pool(config.MaxConns, rowsTimeout)
	open := func(lock int64, timeout time.Duration) *database {
		writer := pool(spared, timeout)
		return &database{reader: readers, begin: func() (txn, error) { return writer.begin(lock) }}
	}
	s.entries, s.records, s.log = open(lockEntries, rowsTimeout), open(lockRecords, recordTimeout), open(lockLog, rowsTimeout)
	c.turn, c.checker, s.cluster = open(lockTurn, rowsTimeout), pool(spared, checkTimeout), c
	return c, nil
}

// inspectPostgres gives s one snapshot of a shared ledger, and returns its id.
func (s *Store) inspectPostgres(url string) (id string, _ error) {
	config, err := parsePostgres(url)
	if err != nil {
		return "", err
	}
	return s.snapshot(config.ConnConfig)
}

func (s *Store) snapshot(config *pgx.ConnConfig) (id string, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), rowsTimeout)
	defer cancel()
	c, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return "", corpus.LedgerUnavailable.Errorf("--postgres: %w", err)
	}
	s.closers = append(s.closers, func() error { return c.Close(context.Background()) })
	// It holds up no writer, so its reader may pause for as long as it likes.
	if _, err := c.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET idle_in_transaction_session_timeout = 0"); err != nil {
		return "", terse(err)
	}
	s.entries = &database{reader: postgres{c, rowsTimeout}}
	s.records, s.log = s.entries, s.entries
	return identify(ctx, c)
}
