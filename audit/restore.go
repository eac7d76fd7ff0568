package audit

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/ledger"
)

// An Epoch is the life of a ledger since it was last restored.
type Epoch struct {
	Number     int       `json:"number"`
	BackedUp   time.Time `json:"backed_up" doc:"Nothing later is in the ledger: no revocation, deletion, hold or erasure."`
	Restored   time.Time `json:"restored"`
	Confirmed  bool      `json:"confirmed" doc:"Until then only keys made since the restore are served, and nothing expires."`
	PublicKey  string    `json:"public_key" doc:"It signs the log from here on."`
	FormerKeys []string  `json:"former_keys" doc:"They signed earlier checkpoints."`
}

var epochs = ledger.Register[Epoch]{Kind: "epoch"} // one value, with no name or tenant

// Restore makes a data folder of a backup whose log verifies. It hands save a
// new admin key, since no earlier key is served until Confirm. With postgres, the URL
// of a new database, the ledger goes there and the folder is its first node.
//
// The original may have gone on after the backup, so the restored log is a fork,
// and it signs with a new key: one key never vouches for two histories.
func Restore(ctx context.Context, archive io.Reader, dir, postgres string, t Trust, save func(key string) error) (_ *Epoch, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if files, err := filesIn(dir); err != nil || len(files) > 0 {
		return nil, cmp.Or(err, corpus.Conflict.Errorf("%s is not empty; restore into a new folder", dir))
	}
	defer func() {
		if err != nil {
			files, _ := filesIn(dir) // all ours
			for _, f := range files {
				err = errors.Join(err, os.Remove(filepath.Join(dir, f.Name())))
			}
		}
	}()
	if err := unpack(archive, dir); err != nil {
		return nil, corpus.UnreadableFile.Errorf("the backup cannot be unpacked: %w", err)
	}
	report := Verify(ctx, dir, "", t)
	if !report.Intact {
		return nil, corpus.UnreadableFile.Errorf("the backup does not verify: %s", report.Fault)
	}
	l, err := ledger.Open(dir, ledger.Options{})
	if err != nil {
		return nil, err
	}
	epoch, err := beginEpoch(l, dir, *report.Signed, save)
	if err = errors.Join(err, l.Close()); err == nil && postgres != "" {
		err = ledger.Upload(ctx, dir, postgres, signingKeyFile)
	}
	return epoch, err
}

// filesIn leaves out what a new volume comes with.
func filesIn(dir string) ([]os.DirEntry, error) {
	files, err := os.ReadDir(dir)
	return slices.DeleteFunc(files, func(f os.DirEntry) bool { return f.Name() == "lost+found" }), err
}

func unpack(r io.Reader, dir string) error {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, zipped) // its checksum is at its end
			return err
		} else if err != nil {
			return err
		} else if !slices.Contains(backupFiles, header.Name) {
			return fmt.Errorf("%.80q is no part of a backup", header.Name)
		}
		f, err := os.OpenFile(filepath.Join(dir, header.Name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, archive)
		if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
			return err
		}
	}
}

func beginEpoch(l *ledger.Ledger, dir string, backedUp time.Time, save func(key string) error) (*Epoch, error) {
	former, err := ReadPublicKey(dir)
	if err != nil {
		return nil, err
	}
	secret, public, err := newKey()
	if err != nil {
		return nil, err
	}
	epoch := &Epoch{Number: 1, BackedUp: backedUp, Restored: l.Now().Now.UTC(), PublicKey: public, FormerKeys: []string{strings.TrimSpace(former)}}
	if last := epochs.At(l, l.Head(), "", ""); last != nil {
		epoch.Number, epoch.FormerKeys = last.Number+1, slices.Concat(last.FormerKeys, epoch.FormerKeys)
	}
	fork := func(tx *ledger.Tx) error { qdrant.Fork(tx); return nil }
	if err := cmp.Or(putEpoch(l, corpus.System, epoch), l.Update(corpus.System, fork), identity.Recover(l, save)); err != nil {
		return nil, err
	}
	s, err := newSealer(l, secret, public, former)
	if err != nil {
		return nil, err
	}
	if _, err := s.seal(); err != nil {
		return nil, err
	}
	if err := writeFile(dir, PublicKeyFile, public); err != nil {
		return nil, err
	}
	return epoch, writeFile(dir, signingKeyFile, secret, public) // last: without it the folder does not open
}

func putEpoch(l *ledger.Ledger, actor string, e *Epoch) error {
	return l.Update(actor, func(tx *ledger.Tx) error {
		epochs.Put(tx, "", "", e)
		return nil
	})
}

// Epoch returns the ledger's epoch, or nil if it has never been restored.
func (a *Auditor) Epoch() *Epoch { return epochs.At(a.ledger, a.ledger.Head(), "", "") }

// unconfirmed reports whether a restore awaits Confirm.
func (a *Auditor) unconfirmed() bool {
	e := a.Epoch()
	return e != nil && !e.Confirmed
}

// Admit refuses, while a restore awaits confirmation, whoever may have lost their
// rights since the backup. That leaves the data folder's new key and those made with
// it, which it takes to repeat another tenant's revocations and erasures.
func (a *Auditor) Admit(c corpus.Caller) error {
	if !a.unconfirmed() {
		return nil
	}
	if restored := epochs.Entry(a.ledger, a.ledger.Head(), "", ""); c.Key != "" && ledger.Keys.At(a.ledger, restored, "", c.Key) == nil {
		return nil
	}
	return corpus.LedgerUnavailable.Errorf("this server was restored from a backup, and serves nobody until its operator runs `dossier restore --confirm`")
}

// Confirm lets a restored ledger serve.
func (a *Auditor) Confirm(c corpus.Caller) (*Epoch, error) {
	if !a.unconfirmed() {
		return nil, corpus.Conflict.Errorf("no restore is waiting to be confirmed")
	}
	e := *a.Epoch()
	e.Confirmed = true
	return &e, putEpoch(a.ledger, c.Principal, &e)
}
