package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/server"
)

type backupCmd struct {
	File string `arg:"" help:"The archive to write."`
}

func (*backupCmd) Help() string {
	return `The archive has every tenant's text, and no key that can sign or call.

	dossier backup monday.tar.gz`
}

func (c *backupCmd) Run(ctx context.Context, s *session) error {
	api, err := s.connect(ctx)
	if err != nil {
		return err
	}
	var size int64
	err = writeWhole(c.File, func(w io.Writer) error {
		reply, err := api.Send(ctx, http.MethodGet, "/backup", "", nil)
		if err != nil {
			return err
		}
		size, err = io.Copy(w, reply.Body)
		return errors.Join(err, reply.Body.Close())
	})
	if err != nil {
		return err
	}
	return s.print(map[string]any{"file": c.File, "bytes": size}, func(row func(...any)) { row(fmt.Sprintf("wrote %s, %d bytes", c.File, size)) })
}

// writeWhole writes a private file, which appears only once it is complete.
func writeWhole(path string, write func(io.Writer) error) error {
	// Renaming would not write to a pipe or to /dev/stdout, but take its place.
	info, err := os.Lstat(path)
	if path == "-" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write to %q: name a file, and not a folder, link, pipe or device", path)
	}
	if ours, _ := server.IsDataFolder(filepath.Dir(path)); ours && err == nil { // any other folder is an error, and fine
		return fmt.Errorf("cannot write %s: it would replace a file in a data folder", path)
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // its path is the temporary one
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
	} else if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.CloseAtomicallyReplace()
	}
	return errors.Join(err, f.Cleanup())
}

type restoreCmd struct {
	File    string `arg:"" optional:"" help:"The archive to restore into --data, which must be new or empty."`
	Confirm bool   `help:"Let a restored folder serve, having repeated what the backup lacks."`
	trustFlags
}

func (*restoreCmd) Help() string {
	return `A restored folder serves only its new admin key, and keys made with that, until you confirm. It lacks every
revocation, deletion, hold and erasure made after the backup. Repeat those first.

	dossier restore monday.tar.gz --data restored
	dossier key revoke k3v9q2xw7hd4 --data restored
	dossier restore --confirm --data restored

With --postgres the ledger goes into that database, which must be new, and --data is its first node.`
}

func (c *restoreCmd) Validate() error {
	if (c.File != "") == c.Confirm {
		return errors.New("give a backup to restore, and afterwards --confirm alone")
	}
	return nil
}

func (c *restoreCmd) Run(ctx context.Context, s *session) error {
	if c.Confirm {
		var epoch audit.Epoch
		if err := s.call(ctx, "POST /restore/confirm", nil, &epoch); err != nil {
			return err
		}
		return s.print(epoch, func(row func(...any)) { row("confirmed; every key is served again") })
	}
	if s.URL != "" {
		return errors.New("a backup is restored on the server's machine, with --data and without --url")
	}
	trust, err := c.trust()
	if err != nil {
		return err
	}
	archive, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }() // only read
	epoch, err := server.Restore(ctx, archive, s.Data, s.Postgres, trust)
	if err != nil {
		return err
	}
	defer s.notef("Revocations, deletions, holds and erasures made since %s are missing.\nRepeat them, then run: dossier restore --confirm --data %s",
		epoch.BackedUp.Format(time.RFC3339), s.Data)
	return s.print(epoch, func(row func(...any)) {
		row("epoch", epoch.Number)
		row("new admin key", filepath.Join(s.Data, server.AdminKeyFile))
		row("new public key", epoch.PublicKey)
	})
}
