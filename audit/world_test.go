package audit_test

import (
	"bytes"
	"context"
	"database/sql"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

const day = 24 * time.Hour

var (
	doc     = servertest.Doc
	noFloor = servertest.NoFloor
	admin   = corpus.Caller{Tenant: "default", Principal: "user:admin", Scopes: corpus.Scopes}
)

func lexical(r *corpus.Request) { r.Mode, r.MinRelevance = corpus.Lexical, new(0.0) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func rows[T any](query iter.Seq2[T, error]) (all []T) {
	for row, err := range query {
		all = append(all, must(row, err))
	}
	return all
}

// get calls a route that must succeed, with ids for its %s.
func get[T any](u servertest.User, route string, in any, ids ...string) (out T) {
	u.T.Helper()
	u.Do(client.Path(route, ids...), in, &out)
	return out
}

func replay(u servertest.User, r retrieve.Reply) audit.Replay {
	u.T.Helper()
	return get[audit.Replay](u, "POST /manifests/%s/replay", nil, r.Manifest)
}

// replays checks that an answer reproduces and reruns.
func replays(u servertest.User, r retrieve.Reply) {
	u.T.Helper()
	if got := replay(u, r); got.Outcome != audit.Exact || got.Rerun != audit.Same || got.Context != r.Context {
		u.T.Fatalf("replay of %s = %+v, want exact, same and %q", r.Manifest, got, r.Context)
	}
}

func intact(t testing.TB, dir string) audit.Report {
	t.Helper()
	report := audit.Verify(context.Background(), dir, "", audit.Trust{})
	if !report.Intact {
		t.Fatalf("the log does not verify: %s", report.Fault)
	}
	return report
}

func auditor(w *servertest.World, clearance corpus.Level) servertest.User {
	return w.NewKey(identity.KeyRequest{Principal: "user:auditor", Scopes: []corpus.Scope{corpus.Audit}, Clearance: clearance})
}

func classified(d corpus.Document, level corpus.Level) corpus.Document {
	d.Access.Classification = level
	return d
}

func relabel(w *servertest.World, id string, l corpus.Label) {
	w.T.Helper()
	w.Do(client.Path("PUT /documents/%s/access", id), server.AccessChange{Access: &l}, nil)
}

// snapshot copies a data folder as it lies on disk, which is what a kill leaves.
func snapshot(t testing.TB, dir string) string {
	t.Helper()
	to := t.TempDir()
	if err := os.CopyFS(to, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return to
}

// alter runs SQL on a data folder behind the ledger's back.
func alter(t testing.TB, dir, file, statement string, args ...any) {
	t.Helper()
	db := must(sql.Open("sqlite3", filepath.Join(dir, file)))
	defer func() { _ = db.Close() }()
	if result, err := db.Exec(statement, args...); err != nil || must(result.RowsAffected()) == 0 {
		t.Fatalf("%s changed nothing: %v", statement, err)
	}
}

// holding returns the files under dir that have any of the needles.
func holding(t testing.TB, dir string, needles ...[]byte) (files []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		raw, err := os.ReadFile(path)
		for _, needle := range needles {
			if bytes.Contains(raw, needle) {
				files = append(files, d.Name())
				break
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

var words = strings.Fields(`leave salary policy travel laptop refund contract office holiday budget manager review
	training security password invoice vendor expense parking visitor pension overtime shift approval archive`)

// prose returns a sentence of n random words.
func prose(r *rand.Rand, n int) string {
	chosen := make([]string, n)
	for i := range chosen {
		chosen[i] = words[r.IntN(len(words))]
	}
	return strings.Join(chosen, " ") + "."
}
