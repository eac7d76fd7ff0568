// Package audit answers for the past: what was shown to whom, why it was
// allowed, and that the record of it has not been altered. It is also the only
// package that removes anything from the ledger, by erasure or by expiry.
//
// The two fit together because the log holds no content. A row's words are in a
// salted body, the log covers the body's digest, and a body may be missing only
// where a later entry of the same log ordered it removed.
package audit

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/retrieve"
)

// An Auditor looks after one data folder. It is safe for concurrent use.
type Auditor struct {
	dir       string
	ledger    *ledger.Ledger
	retriever *retrieve.Retriever
	sealer    *sealer

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Open starts sealing the ledger in dir, and takes up any erasure that a crash
// cut short. Of the nodes that share a ledger, one at a time does each such chore.
// It refuses a log that does not match its own checkpoint.
func Open(dir string, r *retrieve.Retriever, log *slog.Logger) (*Auditor, error) {
	s, err := openSealer(dir, r.Ledger)
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(filepath.Join(dir, copyFolder)); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	a := &Auditor{dir: dir, ledger: r.Ledger, retriever: r, sealer: s, stop: stop}
	repeat := func(what string, first, period time.Duration, chore func(context.Context) error) {
		a.stopped.Go(func() {
			a.ledger.Lead(ctx, what, func(ctx context.Context) {
				for wait := first; ; {
					select {
					case <-ctx.Done():
						return
					case <-time.After(wait):
					}
					wait = period
					if err := chore(ctx); err != nil && ctx.Err() == nil {
						log.Error(what+" failed, and will be tried again", "cause", err)
						wait = min(20*period, time.Hour)
					}
				}
			})
		})
	}
	repeat("sealing the log", sealPeriod, sealPeriod, func(context.Context) error { _, err := s.seal(); return err })
	repeat("finishing an erasure", 0, 10*time.Second, a.resume)
	repeat("expiry", time.Minute, 24*time.Hour, a.expireAll)
	return a, nil
}

// Close seals what is left.
func (a *Auditor) Close() error {
	a.stop()
	a.stopped.Wait()
	_, err := a.sealer.seal()
	return err
}

// removal is the job of removing rows, and of what must not overlap that: holds and backups.
const removal = "removal"

// KindRead is the kind of record whose body is a Read.
const KindRead = "read"

// A Read is the record of an auditor's look at the past.
type Read struct {
	Caller corpus.Caller `json:"caller"`
	Action string        `json:"action" enum:"search,show,replay,diff,export,backup"`
	Target string        `json:"target,omitempty" doc:"The manifest's id, or what was searched for."`
}

// note puts a read on record. Nothing is answered before it returns.
func (a *Auditor) note(c corpus.Caller, action, target string) error {
	_, err := a.ledger.Append(c.Tenant, KindRead, Read{c, action, target}, nil)
	return err
}

// consult returns a manifest's record for an auditor, once the read is on record.
func (a *Auditor) consult(c corpus.Caller, action, id string) (*ledger.Record, error) {
	r, err := a.ledger.Record(c.Tenant, ledger.KindManifest, id)
	if err != nil {
		return nil, err
	}
	return r, a.note(c, action, id)
}

// consultManifest is consult for a manifest that must not have expired.
func (a *Auditor) consultManifest(c corpus.Caller, action, id string) (*corpus.Manifest, error) {
	r, err := a.consult(c, action, id)
	if err != nil {
		return nil, err
	}
	return r.Manifest()
}

var errMalformed = errors.New("it is malformed")
