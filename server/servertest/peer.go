package servertest

import (
	"os"
	"path/filepath"

	"github.com/dossier/dossier/server"
)

// Postgres is an option of New that keeps the ledger in the database at url.
func Postgres(url string) func(*server.Config) { return func(c *server.Config) { c.Postgres = url } }

// Peer starts another node of w's shared ledger, with w's Config and admin key.
func (w *World) Peer() *World {
	w.T.Helper()
	peer := &World{Dir: w.T.TempDir(), Config: w.Config}
	peer.User = User{T: w.T, world: peer}
	if err := os.WriteFile(filepath.Join(peer.Dir, server.AdminKeyFile), []byte(w.Key), 0o600); err != nil {
		w.T.Fatal(err)
	}
	peer.Start()
	w.T.Cleanup(peer.Stop)
	return peer
}
