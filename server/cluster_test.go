package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/ledger/ledgertest"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func TestPostgresNodes(t *testing.T) {
	postgres := ledgertest.New(t)
	for name, test := range map[string]func(*testing.T, string){
		"share their first key and bundle": nodesShareAStart,
		"migrate together":                 nodesMigrate,
		"each purge an erasure":            nodesErase,
		"take over the chores":             nodesTakeOver,
		"restore and are restored":         nodesRestore,
	} {
		t.Run(name, func(t *testing.T) { test(t, postgres.Database()) })
	}
}

func noFault(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func awaitNodes(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func replaysOn(w *servertest.World, r retrieve.Reply) {
	w.T.Helper()
	var got audit.Replay
	if w.Do("POST /manifests/"+r.Manifest+"/replay", nil, &got); got.Outcome != audit.Exact || got.Rerun != audit.Same || got.Context != r.Context {
		w.T.Errorf("replay = %+v, want exact, same and %q", got, r.Context)
	}
}

func nodesShareAStart(t *testing.T, url string) {
	model := embedtest.Open(t)
	config := server.Config{Postgres: url, OpenModel: func(context.Context, corpus.Model) (embed.Embedder, error) { return model, nil }}
	var starts sync.WaitGroup
	var keys atomic.Int32
	for range 3 {
		dir := t.TempDir()
		starts.Go(func() {
			s, err := server.Open(t.Context(), dir, config)
			if err != nil {
				t.Error(err)
				return
			}
			if _, err := os.Stat(filepath.Join(dir, server.AdminKeyFile)); err == nil {
				keys.Add(1)
			}
			head, report := s.Ledger.Head(), audit.Verify(t.Context(), dir, url, audit.Trust{})
			if err := s.Close(); err != nil || head != 4 || !report.Intact { // a user, a key, a bundle and a lineup
				t.Errorf("%d entries, %+v and %v", head, report, err)
			}
		})
	}
	if starts.Wait(); keys.Load() != 1 {
		t.Errorf("%d nodes have an admin key", keys.Load())
	}
}

// counting is a model that counts how often it embeds each text of a locker.
type counting struct {
	embed.Embedder
	mu    sync.Mutex
	texts map[string]int
}

func (c *counting) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	c.mu.Lock()
	for _, text := range texts {
		if strings.Contains(text, "Locker") {
			c.texts[text]++
		}
	}
	c.mu.Unlock()
	return c.Embedder.Passages(ctx, texts)
}

func nodesMigrate(t *testing.T, url string) {
	model := &counting{Embedder: embedtest.Open(t), texts: map[string]int{}}
	a := servertest.New(t, servertest.Postgres(url), func(c *server.Config) {
		c.OpenModel = func(context.Context, corpus.Model) (embed.Embedder, error) { return model, nil }
	})
	for i := range 5 {
		a.Put(servertest.Doc(fmt.Sprint(i), fmt.Sprintf("Locker %d is by the north stairs, behind the bicycles. Locker %[1]d holds spare cables, badges and the first-aid kit.", i)))
	}
	b := a.Peer()
	old := b.Ask("where are the spare cables?")
	a.Do("POST /migrations", bundle.Recipe{Chunking: corpus.Chunking{MaxTokens: 20}}, nil)
	var status migrate.Status
	awaitNodes(t, "the backfill", func() bool { b.Do("GET /migrations/1", nil, &status); return status.State == migrate.Ready })
	b.Refused(corpus.Conflict, "POST /migrations", bundle.Recipe{Language: "de"})

	trailing, err := ledger.Open(t.TempDir(), ledger.Options{Postgres: url})
	noFault(t, err, trailing.Report(ledger.Report{Serving: true}))
	impatient, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	err = a.Client().Call(impatient, "POST", "/migrations/1/cutover", server.Cutover{Force: true}, nil)
	if !errors.Is(err, corpus.IndexBehind) || !strings.Contains(err.Error(), trailing.Node()) {
		t.Errorf("a cutover while a node trails gives %v", err)
	}
	noFault(t, trailing.Report(ledger.Report{}), trailing.Close())

	serves := func(w *servertest.World, bundle string) {
		t.Helper()
		if got := w.Ask("where are the spare cables?"); got.Bundle != bundle || len(got.Passages) == 0 {
			t.Errorf("%d passages from bundle %s, want %s", len(got.Passages), got.Bundle, bundle)
		}
	}
	a.Do("POST /migrations/1/cutover", server.Cutover{Force: true}, nil)
	serves(b, status.To)
	b.Put(servertest.Doc("late", "Locker 9 is in the cellar, past the boiler. Locker 9 holds the winter tyres and the snow shovels."))
	b.Do("POST /migrations/1/rollback", nil, nil)
	serves(a, status.From)
	replaysOn(a, old)
	a.Do("POST /migrations/1/cutover", server.Cutover{Force: true}, nil)
	a.Do("POST /migrations/1/retire", nil, nil)
	awaitNodes(t, "the other node to free the bundle", func() bool { return len(b.Bundles.All()) == 1 })
	serves(a.Peer(), status.To)
	for text, times := range model.texts {
		if times > 1 {
			t.Errorf("%q was embedded %d times", text, times)
		}
	}
}

func folderHolds(t *testing.T, dir, word string) (found bool) {
	noFault(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		raw, _ := os.ReadFile(path) // a folder has none
		found = found || bytes.Contains(raw, []byte(word))
		return err
	}))
	return found
}

func nodesErase(t *testing.T, url string) {
	const word = "quillfeather"
	a := servertest.New(t, servertest.Postgres(url))
	a.Put(servertest.Doc("secret", "The password is "+word+"."), servertest.Doc("other", "Lunch is at noon."))
	b, down := a.Peer(), a.Peer()
	shown := b.Ask("password " + word)
	b.Restart() // which writes its index out
	if down.Stop(); !folderHolds(t, b.Dir, word) || !folderHolds(t, down.Dir, word) {
		t.Fatal("no index has the word, so this test shows nothing")
	}

	var hold audit.Hold
	b.Do("POST /holds", audit.Subject{Document: "secret"}, &hold)
	a.Refused(corpus.LegalHold, "POST /erasures", audit.Subject{Document: "secret"})
	b.Do("DELETE /holds/"+hold.ID, nil, nil)
	request, reply := httptest.NewRequest("POST", "/erasures", strings.NewReader(`{"document": "secret"}`)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+a.Key)
	if a.ServeHTTP(reply, request); reply.Code != http.StatusAccepted {
		t.Fatalf("got %d: %s", reply.Code, reply.Body)
	}
	b.Refused(corpus.NotFound, "GET /documents/secret", nil)
	var replay audit.Replay
	var rows int
	ledgertest.Exec(t, url, "SELECT (SELECT count(*) FROM texts) + (SELECT count(*) FROM cuts) + (SELECT count(*) FROM vectors)", &rows)
	if b.Do("POST /manifests/"+shown.Manifest+"/replay", nil, &replay); replay.Outcome != audit.Erased || rows != 3 {
		t.Errorf("replay = %+v, with %d rows of content left", replay, rows)
	}

	says := func(name, state string) bool {
		var list server.ReceiptList
		a.Do("GET /erasures", nil, &list)
		return slices.Contains(list.Erasures[0].Stores, audit.Store{Name: name, State: state})
	}
	scrubbed := func(w *servertest.World) {
		t.Helper()
		awaitNodes(t, "a purge", func() bool { return says("node "+w.Ledger.Node(), "scrubbed") })
		if folderHolds(t, w.Dir, word) {
			t.Error("a scrubbed node has the word")
		}
	}
	scrubbed(a)
	if scrubbed(b); !says("postgres", "deleted") || !says("node "+down.Ledger.Node(), "pending") {
		t.Error("the receipt does not say that Postgres is done, and the stopped node pending")
	}
	down.Start()
	scrubbed(down)

	a.Refused(corpus.Conflict, "DELETE /nodes/"+b.Ledger.Node(), nil)
	a.Refused(corpus.NotFound, "DELETE /nodes/%00", nil)
	down.Stop()
	ledgertest.Exec(t, url, "UPDATE nodes SET seen = seen - interval '1 hour' WHERE name = '"+down.Ledger.Node()+"'")
	a.Do("DELETE /nodes/"+down.Ledger.Node(), nil, nil)
	var list server.NodeList
	if b.Do("GET /nodes", nil, &list); len(list.Nodes) != 2 || list.This != b.Ledger.Node() {
		t.Errorf("the nodes are %+v", list)
	}
}

func nodesTakeOver(t *testing.T, url string) {
	a := servertest.New(t, servertest.Postgres(url))
	b := a.Peer()
	a.Do("POST /sources/wiki/synced", nil, nil)
	a.Stop()
	var sources server.SourceList
	if b.Do("GET /sources", nil, &sources); len(sources.Sources) != 1 || sources.Sources[0].Synced == nil {
		t.Errorf("the other node has the sources %+v", sources)
	}
	b.Put(servertest.Doc("a", "Lunch is at noon."))
	awaitNodes(t, "sealing to move", func() bool { end, _, _ := b.Ledger.LastMark(); return end.Entries == b.Ledger.Head() })

	ledgertest.Exec(t, url, "UPDATE texts SET text = 'Lunch is at one.'")
	if report := audit.Verify(t.Context(), a.Dir, url, audit.Trust{}); !strings.Contains(report.Fault, "does not match its digest") {
		t.Errorf("after an alteration, the report is %+v", report)
	}
}

// restored returns a server of a backup of w, with the ledger in postgres or else in its folder.
func restored(t *testing.T, w *servertest.World, postgres string) (*servertest.World, error) {
	backup, err := w.Client().Send(t.Context(), "GET", "/backup", "", nil)
	noFault(t, err)
	archive, err := io.ReadAll(backup.Body)
	noFault(t, err, backup.Body.Close())
	heir := servertest.New(t)
	heir.Stop()
	heir.Dir, heir.Config.Postgres = t.TempDir(), postgres
	if _, err := server.Restore(t.Context(), bytes.NewReader(archive), heir.Dir, postgres, audit.Trust{}); err != nil {
		return nil, err
	}
	heir.Start()
	t.Cleanup(heir.Stop)
	heir.Do("POST /restore/confirm", nil, nil)
	return heir, nil
}

func nodesRestore(t *testing.T, url string) {
	w := servertest.New(t)
	w.Put(servertest.Doc("a", "Lunch is at noon."), servertest.Doc("gone", "The safe is behind the painting."))
	w.Ask("where is the safe?")
	w.Do("POST /erasures", audit.Subject{Document: "gone"}, nil)
	answers := []retrieve.Reply{w.Ask("when is lunch?")}
	var before audit.Checkpoint
	w.Do("GET /audit/checkpoint", nil, &before)

	for _, postgres := range []string{url, ""} { // up, and down again
		heir, err := restored(t, w, postgres)
		if noFault(t, err); postgres != "" {
			if _, err := restored(t, w, postgres); !errors.Is(err, corpus.Conflict) {
				t.Errorf("a restore over a ledger gives %v", err)
			}
			if folderHolds(t, heir.Dir, "PRIVATE+KEY") {
				t.Error("the signing key was left in the folder")
			}
			heir = heir.Peer()
		}
		w, answers = heir, append(answers, heir.Ask("when is lunch?"))
		for _, answer := range answers {
			replaysOn(w, answer)
		}
		var report audit.Report
		if w.Do("POST /audit/verify", audit.Trust{Since: before.Note}, &report); !report.Intact || report.Purged != 2 {
			t.Errorf("the restored log: %+v", report)
		}
	}
}
