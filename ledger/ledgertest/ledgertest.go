// Package ledgertest gives tests a real Postgres of their own, on loopback.
//
// DOSSIER_TEST_POSTGRES names the folder with its programs, as `make test-cluster`
// arranges. Without it, the test is skipped.
package ledgertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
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
	s := &Server{t: t, programs: os.Getenv("DOSSIER_TEST_POSTGRES"), password: rand.Text()}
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
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s.Address = free.Addr().String()
	check(t, free.Close())

	check(t, os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o644))
	check(t, s.run("initdb", "--pgdata=data", "--username=dossier", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-locale", "--no-sync"))
	t.Cleanup(func() { _ = s.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate") }) // it may be stopped already
	s.Start()
	return s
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

// Database makes an empty database, and returns its URL.
func (s *Server) Database() string {
	s.t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	Exec(s.t, s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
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
