package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func backup(w *servertest.World) []byte {
	reply, err := w.Client().Send(w.T.Context(), http.MethodGet, "/backup", "", nil)
	if err != nil {
		w.T.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	return must(io.ReadAll(reply.Body))
}

func restore(w *servertest.World, archive []byte) *audit.Epoch {
	w.Stop()
	w.Dir = w.T.TempDir()
	must(0, os.Mkdir(filepath.Join(w.Dir, "lost+found"), 0o700)) // as on a new volume
	epoch := must(server.Restore(w.T.Context(), bytes.NewReader(archive), w.Dir, "", audit.Trust{}))
	w.Start()
	return epoch
}

func TestBackupsUnderLoadAreConsistent(t *testing.T) {
	w := servertest.New(t)
	var load sync.WaitGroup
	stop := make(chan struct{})
	load.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
			}
			d := doc(fmt.Sprint("d", i), fmt.Sprintf("Locker k%d is blue.", i))
			err := errors.Join(w.Try("POST /documents", server.Batch{Documents: []corpus.Document{d}}, nil),
				w.Try("POST /context", corpus.Request{Query: fmt.Sprint("k", i), Budget: 200, Mode: corpus.Lexical}, nil))
			if err != nil {
				t.Error(err)
			}
		}
	})
	var archives [][]byte
	for i := range 3 {
		eventually(t, func() bool { return w.Ledger.LastRecord() > int64(8*(i+1)) })
		archives = append(archives, backup(w))
	}
	close(stop)
	load.Wait()
	for _, archive := range archives {
		restore(w, archive)
		manifests := get[server.ManifestPage](w.User, "GET /manifests?limit=1000", nil).Manifests
		if len(manifests) < 8 {
			t.Errorf("a backup has only %d manifests", len(manifests))
		}
		for _, m := range manifests {
			if got := replay(w.User, retrieve.Reply{Manifest: m.ID}); got.Outcome != audit.Exact || got.Rerun != audit.Same {
				t.Errorf("restored replay = %+v", got)
			}
		}
	}
}

func TestRestoreServesNobodyUntilConfirmed(t *testing.T) {
	w := servertest.New(t)
	alice, oldAdmin := w.Reader("alice", "hr"), w.User
	w.Put(doc("bands", "Band seven earns 90,000.", "group:hr"))
	reply := alice.Ask("band seven")
	before := get[audit.Checkpoint](w.User, "GET /audit/checkpoint", nil)
	archive := backup(w)
	alice.Refused(corpus.Forbidden, "GET /backup", nil)
	w.Join("user:alice")
	after := get[audit.Checkpoint](w.User, "GET /audit/checkpoint", nil)

	epoch := restore(w, archive)
	if epoch.Number != 1 || epoch.PublicKey == before.PublicKey {
		t.Errorf("epoch = %+v, want the first, with a new key", epoch)
	}
	w.Restart()
	alice.Refused(corpus.LedgerUnavailable, "POST /context", corpus.Request{Query: "band seven", Budget: 200})
	oldAdmin.Refused(corpus.Unauthenticated, "POST /restore/confirm", nil)
	replays(w.User, reply)
	w.Join("user:alice") // the operator repeats what the backup lacks
	w.Do("POST /restore/confirm", nil, nil)
	w.Refused(corpus.Conflict, "POST /restore/confirm", nil)
	if got := alice.Ask("band seven"); got.Context != "" {
		t.Errorf("alice gets %q", got.Context)
	}

	if epoch := restore(w, backup(w)); epoch.Number != 2 || epoch.Confirmed {
		t.Errorf("the second epoch = %+v", epoch)
	}
	if report := audit.Verify(t.Context(), w.Dir, "", audit.Trust{Since: before.Note}); !report.Intact || report.Epoch != 2 {
		t.Errorf("since before the backup: %+v", report)
	}
	if report := audit.Verify(t.Context(), w.Dir, "", audit.Trust{Since: after.Note}); !strings.Contains(report.Fault, "does not extend") {
		t.Errorf("since after the backup: %+v", report)
	}

	if _, err := server.Restore(t.Context(), bytes.NewReader(archive), w.Dir, "", audit.Trust{}); !errors.Is(err, corpus.Conflict) {
		t.Errorf("restoring over a data folder: %v", err)
	}
	intact(t, w.Dir)
	flipped := bytes.Clone(archive)
	flipped[len(flipped)/2]++
	for _, bad := range [][]byte{nil, archive[:len(archive)-4], flipped} {
		dir := t.TempDir()
		if _, err := server.Restore(t.Context(), bytes.NewReader(bad), dir, "", audit.Trust{}); !errors.Is(err, corpus.UnreadableFile) || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("restoring a damaged backup: %v", err)
		}
	}
}

func TestARestoredLedgerWaitsForEveryTenantsHoldsAndErasures(t *testing.T) {
	w := servertest.New(t)
	acme := identity.KeyRequest{Tenant: "acme", Principal: "user:wile", Scopes: []corpus.Scope{corpus.Admin, corpus.Read, corpus.Write, corpus.Audit}}
	before := w.NewKey(acme)
	before.Put(doc("a", "apples"), doc("b", "pears"))
	reply := before.Ask("apples", lexical)
	before.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	archive := backup(w)

	w.Advance(100 * day)
	restore(w, archive)
	if err := w.Auditor.ExpireAll(t.Context()); err != nil { // as a server does, a minute after starting
		t.Fatal(err)
	}
	w.Refused(corpus.Conflict, "POST /retention/run", nil)
	before.Refused(corpus.LedgerUnavailable, "GET /holds", nil)
	since := w.NewKey(acme)
	since.Do("POST /holds", audit.Subject{Document: "a"}, nil)
	since.Do("POST /erasures", audit.Subject{Document: "b"}, nil)
	w.Do("POST /restore/confirm", nil, nil)
	before.Do("POST /retention/run", nil, nil)
	replays(before, reply)
}

func TestABackupNeedsAKeyThatCouldReadEverything(t *testing.T) {
	w := servertest.New(t)
	both := []corpus.Scope{corpus.Operate, corpus.Admin}
	for _, r := range []identity.KeyRequest{
		{Scopes: []corpus.Scope{corpus.Operate}}, // as one that scrapes metrics has
		{Scopes: both, Clearance: corpus.Internal},
		{Scopes: both, Sources: []string{"wiki"}},
	} {
		r.Principal = "user:ops"
		w.NewKey(r).Refused(corpus.Forbidden, "GET /backup", nil)
	}
	w.User = w.NewKey(identity.KeyRequest{Principal: "user:ops", Scopes: both})
	restore(w, backup(w))
}
