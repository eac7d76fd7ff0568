package migrate

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"time"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

var (
	pausing     = rule{"pause", []State{Backfilling, Paused}}
	resuming    = rule{"resume", []State{Backfilling, Paused}}
	cancelling  = rule{"cancel", []State{Backfilling, Paused, RolledBack}}
	validating  = rule{"validate", []State{Backfilling, RolledBack, Live}}
	shadowing   = rule{"shadow", []State{Backfilling, RolledBack, Live}}
	cuttingOver = rule{"cutover", []State{Backfilling, RolledBack}}
	rollingBack = rule{"rollback", []State{Live}}
	retiring    = rule{"retire", []State{Live, RolledBack}}
)

// Start begins to backfill the bundle that r asks for, and returns the
// migration's id. Asking again for one that is under way gives the same id.
func (m *Migrator) Start(ctx context.Context, c corpus.Caller, r bundle.Recipe) (id string, err error) {
	to, err := m.Bundles.Define(ctx, r)
	if err != nil {
		return "", err
	}
	defer runtime.KeepAlive(to) // until the standby has its model

	m.mu.Lock()
	defer m.mu.Unlock()
	err = m.Ledger.UpdateAlone(c.Principal, func(tx *ledger.Tx) error {
		records, live := m.records(), m.Bundles.Lineup(m.Ledger.Head()).Live
		switch {
		case to.ID == live:
			return corpus.Conflict.Errorf("bundle %s is live already: name another model, chunk size or language", live)
		case len(records) == 0 || records[0].State.Over():
			id = strconv.Itoa(len(records) + 1)
			ledger.Bundles.Put(tx, "", to.ID, to.Bundle)
			ledger.Lineups.Put(tx, "", "", &corpus.Lineup{Live: live, Standby: to.ID})
			migrations.Put(tx, "", id, &Migration{
				ID: id, State: Backfilling, From: live, To: to.ID,
				Steps: []Step{{Name: "start", By: c.Principal, At: tx.Now().Now.UTC()}},
			})
		case records[0].To == to.ID:
			id = records[0].ID
		default:
			return corpus.Conflict.Errorf("migration %s must end first, and %s", records[0].ID, advice[records[0].State])
		}
		return nil
	})
	if err == nil {
		err = m.Bundles.Reconcile()
	}
	if standby := m.Bundles.Get(to.ID); standby != nil && err == nil { // another node may have cancelled it
		_, err = standby.Model(ctx)
	}
	return id, err
}

// Pause stops the backfill, once the few revisions in hand are done, until Resume.
func (m *Migrator) Pause(c corpus.Caller, id string) error {
	return m.rearrange(c, id, pausing, func(record *Migration, lineup *corpus.Lineup) {
		record.State, lineup.Paused = Paused, true
	})
}

// Resume goes on with a paused backfill, or tries a failed one again at once.
func (m *Migrator) Resume(c corpus.Caller, id string) error {
	return m.rearrange(c, id, resuming, func(record *Migration, lineup *corpus.Lineup) {
		record.State, lineup.Paused = Backfilling, false
		if to := m.Bundles.Get(record.To); to != nil {
			to.Retry()
		}
	})
}

// Cancel frees the new bundle of a migration that is not serving.
func (m *Migrator) Cancel(c corpus.Caller, id string) error {
	return m.end(c, id, cancelling, Cancelled)
}

// Retire frees whichever bundle is not serving, after a cutover or a rollback.
func (m *Migrator) Retire(c corpus.Caller, id string) error { return m.end(c, id, retiring, Retired) }

func (m *Migrator) end(c corpus.Caller, id string, r rule, state State) error {
	return m.rearrange(c, id, r, func(record *Migration, lineup *corpus.Lineup) {
		record.State, *lineup = state, corpus.Lineup{Live: lineup.Live}
	})
}

// rearrange takes a step that leaves the live bundle alone, and loads or frees the other.
func (m *Migrator) rearrange(c corpus.Caller, id string, r rule, change func(*Migration, *corpus.Lineup)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.take(c, id, r, func(record *Migration, lineup *corpus.Lineup) error {
		change(record, lineup)
		return nil
	})
	if err != nil {
		return err
	}
	return m.Bundles.Reconcile()
}

// Cutover makes the new bundle live. force waives the validation and nothing else.
func (m *Migrator) Cutover(ctx context.Context, c corpus.Caller, id string, force bool) error {
	gate := func(record *Migration) error {
		if force {
			return nil
		}
		return record.gate()
	}
	record, err := m.allowed(id, cuttingOver)
	if err == nil {
		err = gate(record)
	}
	if err != nil {
		return err
	}
	return m.swap(ctx, c, id, cuttingOver, record.To, func(record *Migration) error {
		record.State, record.Steps[len(record.Steps)-1].Forced = Live, record.gate() != nil
		return gate(record) // a validation may have ended meanwhile
	})
}

// Rollback makes the old bundle live again, with every write made since.
func (m *Migrator) Rollback(ctx context.Context, c corpus.Caller, id string) error {
	record, err := m.allowed(id, rollingBack)
	if err != nil {
		return err
	}
	return m.swap(ctx, c, id, rollingBack, record.From, func(record *Migration) error {
		record.State = RolledBack
		return nil
	})
}

const (
	// patience is how long a step waits for a bundle to catch up, while writes go on.
	patience = 2 * lag
	// hold is the longest that a swap keeps writes waiting, at each of its attempts.
	hold     = 500 * time.Millisecond
	attempts = 5
)

// swap makes the standby live, in an entry that directly follows the last one
// its index covers. No request then finds it behind, or without its model.
func (m *Migrator) swap(ctx context.Context, c corpus.Caller, id string, r rule, standby string, change func(*Migration) error) error {
	target, err := m.loaded(standby)
	if err != nil {
		return err
	}
	if err := target.Admit(ctx); err != nil {
		return err
	}
	// The other nodes' indexes only have to be close: their requests wait for the rest.
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := target.AwaitNodes(limited, m.Ledger.Head()); err != nil {
		return err
	}
	for range attempts {
		if err := m.catchUp(ctx, target, patience); err != nil {
			return err
		}
		if err = m.trySwap(ctx, c, id, r, target, change); !errors.Is(err, corpus.IndexBehind) {
			break
		}
	}
	return err
}

func (m *Migrator) trySwap(ctx context.Context, c corpus.Caller, id string, r rule, target *bundle.Loaded, change func(*Migration) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	outgoing, _ := m.Bundles.Live()
	err := m.take(c, id, r, func(record *Migration, lineup *corpus.Lineup) error {
		if err := change(record); err != nil {
			return err
		}
		*lineup = corpus.Lineup{Live: lineup.Standby, Standby: lineup.Live}
		return m.catchUp(ctx, target, hold)
	})
	if err == nil {
		// Requests that began on the outgoing bundle may be waiting for its
		// follower, which a retirement would stop. If it is stuck, they have failed.
		_ = m.catchUp(ctx, outgoing, patience)
	}
	return err
}

// catchUp waits until b covers every entry that there is now, or refuses with IndexBehind.
func (m *Migrator) catchUp(ctx context.Context, b *bundle.Loaded, limit time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := b.AwaitCovered(limited, m.Ledger.Head()); err != nil {
		return corpus.IndexBehind.Errorf("bundle %s does not yet cover every write (see `dossier migrate status`): %w", b.ID, err)
	}
	return nil
}

func (m *Migrator) loaded(id string) (*bundle.Loaded, error) {
	if m.Bundles.Get(id) == nil { // another node may have only just started it
		if err := m.Bundles.Reconcile(); err != nil {
			return nil, err
		}
	}
	if b := m.Bundles.Get(id); b != nil {
		return b, nil
	}
	return nil, corpus.Conflict.Errorf("bundle %s is not loaded: its migration is starting or has just ended", id)
}

// A pair is a migration's two bundles: the old, then the new.
type pair [2]*bundle.Loaded

// level returns a migration's bundles with their models loaded, and a moment that both cover.
func (m *Migrator) level(ctx context.Context, id string, r rule) (p pair, now corpus.Moment, err error) {
	record, err := m.allowed(id, r)
	if err != nil {
		return p, now, err
	}
	now = m.Ledger.Now()
	for i, id := range []string{record.From, record.To} {
		if p[i], err = m.loaded(id); err != nil {
			break
		}
		if _, err = p[i].Model(ctx); err != nil {
			break
		}
		if err = m.catchUp(ctx, p[i], patience); err != nil {
			break
		}
	}
	return p, now, err
}
