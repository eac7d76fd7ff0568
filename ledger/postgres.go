package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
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

// settings hold on every connection, whatever the server's defaults.
var settings = map[string]string{
	"search_path": "dossier",

	// A statement that follows a lock must see all that its last holder committed.
	"default_transaction_isolation": "read committed",

	// A node that freezes or is cut off in a transaction must not keep the others from writing.
	"idle_in_transaction_session_timeout": "30s",
	"tcp_keepalives_idle":                 "10", "tcp_keepalives_interval": "5", "tcp_keepalives_count": "4", "tcp_user_timeout": "30s",

	// Every statement goes by a key, or reads a whole table. A plan that was
	// made while a table was small must not say otherwise.
	"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "enable_bitmapscan": "off", "jit": "off",
}

// sharedSchema is what Postgres has besides the three schemas.
var sharedSchema = fmt.Sprintf(`
ALTER TABLE records SET (toast_tuple_target = 8160); -- they come compressed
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

func parsePostgres(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its message may repeat a password
		return nil, corpus.InvalidRequest.Errorf("--postgres takes a URL such as postgres://USER@HOST:5432/DATABASE, and any files that it names must be readable")
	}
	c := config.ConnConfig
	maps.Copy(c.RuntimeParams, settings)
	c.RuntimeParams["application_name"] = "dossier"
	c.ConnectTimeout = checkTimeout
	c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // a standby's head may be old
	c.AfterConnect = func(ctx context.Context, c *pgconn.PgConn) error {
		return c.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'`).Close()
	}
	// By default libpq, and so pgx, goes on without TLS if it cannot have it.
	if c.TLSConfig != nil {
		c.Fallbacks = slices.DeleteFunc(c.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil && !isLocal(f.Host) })
	}
	config.MaxConns = max(config.MaxConns, 8)
	return config, nil
}

func isLocal(host string) bool {
	return host == "localhost" || strings.HasPrefix(host, "/") || net.ParseIP(host).IsLoopback()
}

// prepare checks the server, makes the schema if there is none, and returns the ledger's id.
func prepare(ctx context.Context, config *pgx.ConnConfig) (id string, err error) {
	c, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return "", err
	}
	defer func() { _ = c.Close(ctx) }() // which frees the lock
	var durable, unicode, made bool
	var now time.Time
	err = c.QueryRow(ctx, "SELECT current_setting('fsync')::bool, current_setting('server_encoding') = 'UTF8', now()").Scan(&durable, &unicode, &now)
	switch skew := time.Since(now).Abs(); {
	case err != nil:
		return "", err
	case !durable:
		return "", errors.New("it runs with fsync off, and could lose acknowledged writes; turn that on")
	case !unicode:
		return "", errors.New("the database's encoding must be UTF8")
	case skew > time.Minute: // time never runs backwards, so one fast clock would stop all the others
		return "", fmt.Errorf("its clock and this machine's differ by %v; set both", skew.Round(time.Second))
	}
	if _, err := c.Exec(ctx, "SELECT pg_advisory_lock($1)", lockSchema); err != nil {
		return "", err
	}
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
	if _, err := c.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return "", terse(err)
	}
	s.entries = &database{reader: postgres{c, rowsTimeout}}
	s.records, s.log = s.entries, s.entries
	return identify(ctx, c)
}

// postgres is a pool or a connection, and how long it may leave us waiting.
type postgres struct {
	db interface {
		Query(context.Context, string, ...any) (pgx.Rows, error)
	}
	timeout time.Duration
}

func (p postgres) each(statement string, args []any, visit func(scanner) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	silence := time.AfterFunc(p.timeout, cancel)
	defer silence.Stop()
	rows, err := p.db.Query(ctx, statement, args...)
	if err != nil {
		return terse(err)
	}
	defer rows.Close()
	for rows.Next() {
		silence.Reset(p.timeout)
		if err := visit(rows); err != nil {
			return err
		}
	}
	return terse(rows.Err())
}

// A pipeline is a transaction that holds its statements back until it has to
// read or commit. One that only writes takes a single round trip, so its lock
// is never held while the network is crossed.
type pipeline struct {
	conn    *pgxpool.Conn
	timeout time.Duration
	batch   *pgx.Batch
	bytes   int
	err     error
}

// pipelineBytes is about the most that a pipeline holds back.
const pipelineBytes = 4 << 20

func (p postgres) begin(lock int64) (txn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout)
	defer cancel()
	conn, err := p.db.(*pgxpool.Pool).Acquire(ctx)
	if err != nil {
		return nil, terse(err)
	}
	tx := &pipeline{conn: conn, timeout: p.timeout, batch: new(pgx.Batch)}
	tx.exec("BEGIN")
	takeLock(tx, lock)
	return tx, nil
}

func takeLock(tx txn, lock int64) { tx.exec("SELECT pg_advisory_xact_lock($1)", lock) }

func (tx *pipeline) exec(statement string, args ...any) {
	if tx.bytes > pipelineBytes {
		_ = tx.flush() // it stays in tx.err
	}
	tx.batch.Queue(statement, args...)
	tx.bytes += 256
	for _, arg := range args {
		raw, _ := arg.([]byte)
		tx.bytes += len(raw)
	}
}

func (tx *pipeline) scan(into *int64, statement string, args ...any) {
	tx.batch.Queue(statement, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into) })
}

func (tx *pipeline) each(statement string, args []any, visit func(scanner) error) error {
	tx.batch.Queue(statement, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := visit(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return tx.flush()
}

func (tx *pipeline) flush() error {
	if tx.err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), tx.timeout)
		defer cancel()
		tx.err = terse(tx.conn.SendBatch(ctx, tx.batch).Close())
	}
	tx.batch, tx.bytes = new(pgx.Batch), 0
	return tx.err
}

func (tx *pipeline) commit() error {
	tx.batch.Queue("COMMIT")
	return tx.flush()
}

func (tx *pipeline) end() {
	if c := tx.conn.Conn(); !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
		defer cancel()
		_, _ = c.Exec(ctx, "ROLLBACK") // if this fails, the pool drops the connection
	}
	tx.conn.Release()
}

// A postgresError is worded for any caller, who is not told where Postgres is.
type postgresError struct{ cause error }

func (e postgresError) Unwrap() error { return e.cause }

func (e postgresError) Error() string {
	if code := sqlState(e.cause); code != "" {
		return "Postgres gave error " + code + "; retry shortly"
	}
	return "Postgres did not answer; retry shortly"
}

func terse(err error) error {
	if errors.Is(err, errDiverged) {
		return errDiverged
	} else if err == nil || corpus.CodeOf(err) != "" {
		return err
	}
	return unavailable(postgresError{err})
}

func sqlState(err error) string {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refused.Code
	}
	return ""
}
