// Package ledgertest gives tests a real Postgres of their own, on loopback.
//
// DOSSIER_TEST_POSTGRES names the folder with its programs, as `make test-cluster`
// arranges. Without it, the test is skipped.
package ledgertest

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// A Server is a Postgres that ends with its test.
type Server struct {
	Address string

	t             testing.TB
	programs, dir string
	password      string
	owner         *syscall.Credential // Postgres will not run as root
}

// New starts a Server.
func New(t testing.TB) *Server {
	t.Helper()
	s := place(t, rand.Text())
	s.WriteFile("password", []byte(s.password))
	check(t, s.run("initdb", "--pgdata=data", "--username=dossier", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-locale", "--no-sync"))
	s.Start()
	return s
}

// Standby starts a Server that replicates s.
func (s *Server) Standby() *Server {
	s.t.Helper()
	standby := place(s.t, s.password)
	check(s.t, standby.run("pg_basebackup", "--pgdata=data", "--dbname="+s.url("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	standby.Start()
	return standby
}

// Promote makes a standby take writes.
func (s *Server) Promote() {
	s.t.Helper()
	check(s.t, s.run("pg_ctl", "promote", "--pgdata=data"))
}

// place gives a Server its folder and address.
func place(t testing.TB, password string) *Server {
	t.Helper()
	s := &Server{t: t, programs: os.Getenv("DOSSIER_TEST_POSTGRES"), password: password}
	if s.programs == "" {
		t.Skip("set DOSSIER_TEST_POSTGRES, or run make test-cluster")
	}
	var err error
	s.dir, err = os.MkdirTemp("", "dossier-postgres-") //nolint:usetesting // another user could not enter t.TempDir
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(s.dir)) })
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		check(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(t, os.Chown(s.dir, uid, gid))
	}
	s.Address = freeAddress(t)
	t.Cleanup(func() { _ = s.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate") }) // it may be stopped already
	return s
}

// WriteFile writes a file that only s may read, and returns its path.
func (s *Server) WriteFile(name string, content []byte) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	check(s.t, os.WriteFile(path, content, 0o600))
	if s.owner != nil {
		check(s.t, os.Chown(path, int(s.owner.Uid), int(s.owner.Gid)))
	}
	return path
}

func freeAddress(t testing.TB) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	return free.Addr().String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Server) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, log)
	}
	return nil
}

// Start starts s again after Crash, with any settings, such as "fsync=off".
func (s *Server) Start(settings ...string) {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.Address)
	settings = append(settings, "listen_addresses="+host, "port="+port, "unix_socket_directories=", "max_connections=300")
	check(s.t, s.run("pg_ctl", "start", "--pgdata=data", "--log=log", "--options=-c "+strings.Join(settings, " -c ")))
}

// Crash stops s with no checkpoint, so that its next start has to recover.
func (s *Server) Crash() {
	s.t.Helper()
	check(s.t, s.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate"))
}

// Restart shuts s down in good order, and starts it with any settings.
func (s *Server) Restart(settings ...string) {
	s.t.Helper()
	check(s.t, s.run("pg_ctl", "stop", "--pgdata=data", "--mode=fast"))
	s.Start(settings...)
}

// Pooler starts PgBouncer in a mode, and returns the URL of one of s's databases
// by way of it. The test is skipped if there is no pgbouncer on PATH.
func (s *Server) Pooler(t testing.TB, url, mode string) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		t.Skip("install pgbouncer")
	}
	address := freeAddress(t)
	users := s.WriteFile("users", fmt.Appendf(nil, `"dossier" %q`, s.password))
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	cmd := exec.Command(program, s.WriteFile(mode+".ini", fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_file = %s
pool_mode = %s
`, port(s.Address), port(address), users, mode)))
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	log, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "process up"); {
		if last := lines.Text(); !lines.Scan() {
			t.Fatalf("pgbouncer: %s", last)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return strings.Replace(url, s.Address, address, 1)
}

// Database makes an empty database, and returns its URL.
func (s *Server) Database() string {
	s.t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	Exec(s.t, s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
}

// Dump returns the SQL that makes a database again, for Exec.
func (s *Server) Dump(url string) []byte {
	s.t.Helper()
	check(s.t, s.run("pg_dump", "--inserts", "--no-owner", "--file=dump", url))
	dump, err := os.ReadFile(filepath.Join(s.dir, "dump"))
	check(s.t, err)
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAll(dump, nil) // which only psql reads
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://dossier:%s@%s/%s?sslmode=disable", s.password, s.Address, database)
}

// Exec runs SQL behind the ledger's back, and scans its one row if given where to.
func Exec(t testing.TB, url, statement string, into ...any) {
	t.Helper()
	ctx := context.Background()
	c, err := pgx.Connect(ctx, url+"&search_path=dossier")
	check(t, err)
	defer func() { check(t, c.Close(ctx)) }()
	if len(into) > 0 {
		err = c.QueryRow(ctx, statement).Scan(into...)
	} else {
		_, err = c.Exec(ctx, statement)
	}
	check(t, err)
}
