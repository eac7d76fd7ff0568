package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server/servertest"
)

func TestSlipsAreNamed(t *testing.T) {
	w := servertest.New(t)
	for _, c := range []struct {
		code        corpus.Code
		route, want string
		body        any
	}{
		// An agent that has lost its user's name must not read with its own rights.
		{corpus.InvalidRequest, "POST /context", "on_behalf_of", map[string]any{"query": "pay", "budget": 100, "on_behalf_of": ""}},
		{corpus.InvalidRequest, "GET /manifests?principal=alice", "user:ID", nil},
		{corpus.InvalidRequest, "GET /audit/refusals?agent=helpdesk", "user:ID", nil},
		{corpus.InvalidRequest, "GET /manifests?from=2026-03-01T00:00:00Z&to=2026-03-01T00:00:00Z", "later than from", nil},
		{corpus.NotFound, "GET /documents/hr/pay.md", "%2F", nil},
		{corpus.InvalidRequest, "GET /context", "another method", nil},
	} {
		if got := w.Refused(c.code, c.route, c.body); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q", c.route, got)
		}
	}
}

func TestRootLeavesAnotherUsersFolderAlone(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	w := servertest.New(t)
	w.Stop()
	if err := os.Chown(filepath.Join(w.Dir, "lock"), 1000, 1000); err != nil {
		t.Fatal(err)
	}
	if _, err := servertest.Try(t, w.Dir); err == nil || !strings.Contains(err.Error(), "belongs to user 1000") {
		t.Errorf("got %v", err)
	}
}
