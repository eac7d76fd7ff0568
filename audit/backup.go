package audit

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// copyFolder is where, in the data folder, a backup is put together.
const copyFolder = "backup.tmp"

// backupFiles make a backup. It has no index, which is rebuilt without a model,
// and no key that could sign or call.
var backupFiles = append(ledger.Files[:], PublicKeyFile)

// A Backup is a consistent copy of a data folder, held in files that have no
// name, where no erasure could find them and no crash can leave them.
type Backup struct{ files []*os.File }

// Backup copies the ledger, while requests and writes go on. That is every tenant's
// text, so an operator's key must be one that could make a key to read it all.
func (a *Auditor) Backup(ctx context.Context, c corpus.Caller) (_ *Backup, err error) {
	if !c.May(corpus.Admin) || c.Capped() {
		return nil, corpus.Forbidden.Errorf("a backup has every tenant's text, and needs a key with scopes operate and admin, and no cap on clearance or sources")
	}
	if err := a.note(c, "backup", ""); err != nil {
		return nil, err
	}
	claim, err := a.ledger.Lock(ctx, removal)
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	if _, err := a.sealer.seal(); err != nil {
		return nil, err
	}
	dir, b := filepath.Join(a.dir, copyFolder), new(Backup)
	defer func() {
		if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
			b.Close()
		}
	}()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := cmp.Or(a.ledger.CopyTo(ctx, dir), writeFile(dir, PublicKeyFile, a.sealer.public)); err != nil {
		return nil, err
	}
	for _, name := range backupFiles {
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		b.files = append(b.files, f)
	}
	return b, nil
}

// Archive writes b as a gzipped tar.
func (b *Backup) Archive(w io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
	archive := tar.NewWriter(zipped)
	for i, f := range b.files {
		info, err := f.Stat()
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: backupFiles[i], Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()})
		}
		if err == nil {
			_, err = io.Copy(archive, f)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), zipped.Close())
}

// Close frees the copy's space.
func (b *Backup) Close() {
	for _, f := range b.files {
		_ = f.Close() // only read
	}
}
