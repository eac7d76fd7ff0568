package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

var (
	periods = ledger.Register[time.Duration]{Kind: "retention"} // by tenant's name, under the tenant ""
	cutoffs = ledger.Register[corpus.Time]{Kind: "cutoff"}      // each orders a tenant's older records removed
)

const (
	// minPeriod catches "6m" written for six months.
	minPeriod = 24 * time.Hour

	// grace is how much longer history is kept than manifests, for those that
	// were recorded just after the cutoff but searched just before it.
	grace = time.Hour
)

// Retention returns how long a tenant's past is kept, or 0 for ever.
func (a *Auditor) Retention(tenant string) time.Duration {
	if period := periods.At(a.ledger, a.ledger.Head(), "", tenant); period != nil {
		return *period
	}
	return 0
}

// SetRetention changes the period of c's tenant.
func (a *Auditor) SetRetention(c corpus.Caller, period time.Duration) error {
	if err := wholeTenant(c); err != nil {
		return err
	}
	if period != 0 && period < minPeriod {
		return corpus.InvalidRequest.Errorf("a retention period is at least 1d, or 0 to keep everything")
	}
	return a.ledger.Update(c.Principal, func(tx *ledger.Tx) error {
		periods.Put(tx, "", c.Tenant, &period)
		return nil
	})
}

// An Expiry is what one pass of retention did.
type Expiry struct {
	Records   int `json:"records" doc:"Manifests, refusals and auditors' reads that expired."`
	Held      int `json:"held" doc:"Those that would have, but for a hold."`
	Revisions int `json:"revisions"`
}

// Expire removes the records of c's tenant that are older than its retention
// period, and then the revisions that had been replaced or deleted by then and
// that no remaining manifest cites. It also runs by itself, daily.
func (a *Auditor) Expire(ctx context.Context, c corpus.Caller) (Expiry, error) {
	if err := wholeTenant(c); err != nil {
		return Expiry{}, err
	}
	if a.unconfirmed() {
		return Expiry{}, corpus.Conflict.Errorf("nothing expires until the restore is confirmed, since the backup may lack holds or a longer period")
	}
	claim, err := a.ledger.Lock(ctx, removal)
	if err != nil {
		return Expiry{}, err
	}
	defer claim.Release()
	period := a.Retention(c.Tenant)
	if period == 0 {
		return Expiry{}, nil
	}
	p := &pass{
		keeper: a.keeperOf(c.Tenant), actor: c.Principal, cutoff: a.ledger.Now().Now - corpus.Time(period.Microseconds()),
		cited: map[corpus.Seq]bool{},
	}
	if err := p.expireRecords(claim); err != nil {
		return p.Expiry, err
	}
	err = p.expireRevisions(claim)
	return p.Expiry, err
}

func (a *Auditor) expireAll(ctx context.Context) error {
	if a.unconfirmed() {
		return nil
	}
	for tenant := range periods.All(a.ledger, a.ledger.Head(), "") {
		if _, err := a.Expire(ctx, corpus.Caller{Tenant: tenant, Principal: corpus.System}); err != nil {
			return err
		}
	}
	return nil
}

// A pass is one run of retention over one tenant.
type pass struct {
	keeper
	Expiry
	actor  string
	cutoff corpus.Time
	order  corpus.Seq          // the cutoff's entry, once there is something to remove
	cited  map[corpus.Seq]bool // old revisions that remaining manifests need
}

func (p *pass) expireRecords(ctx context.Context) error {
	upto, err := p.ledger.RecordsBefore(p.cutoff)
	if err != nil {
		return err
	}
	if _, err := p.sealer.seal(); err != nil {
		return err
	}
	for after := int64(0); ctx.Err() == nil; {
		records, err := p.ledger.Unexpired(p.tenant, after, upto, 1024)
		if len(records) == 0 {
			return err
		}
		var old []*ledger.Record
		var mentions []ledger.Mention
		for _, r := range records {
			after = r.Seq
			g, err := gistOf(r)
			if err != nil {
				return errDamaged(r.Seq)
			}
			if p.holdOnRecord(g) == nil {
				old, mentions = append(old, r), append(mentions, g.mentions()...)
				continue
			}
			p.Held++
			if err := p.cite(r); err != nil {
				return err
			}
		}
		if err := p.remove(old, mentions); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (p *pass) remove(records []*ledger.Record, mentions []ledger.Mention) error {
	if len(records) == 0 {
		return nil
	}
	if p.order == 0 {
		err := p.ledger.Update(p.actor, func(tx *ledger.Tx) error {
			cutoffs.Put(tx, p.tenant, "", &p.cutoff)
			p.order = tx.Now().Seq
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := p.ledger.PurgeRecords(records, p.order); err != nil {
		return err
	}
	p.Records += len(records)
	return p.ledger.Unindex(mentions)
}

// cite keeps what a rerun of r needs, and the revisions whose labels admitted it.
func (p *pass) cite(r *ledger.Record) error {
	if r.Kind != ledger.KindManifest {
		return nil
	}
	m, err := r.Manifest()
	if err != nil {
		return err
	}
	for _, c := range m.Candidates {
		p.cited[c.Entry] = true
		if today := freshness.Today(p.ledger.Subject(c.Entry).History(), m.Moment); today != nil {
			p.cited[today.Entry] = true
		}
	}
	return nil
}

func (p *pass) expireRevisions(ctx context.Context) error {
	// Of the manifests since the cutoff, only those about the past can cite
	// what had stopped applying before it.
	for g, err := range p.find(p.tenant, ledger.KindManifest, 0, p.ledger.LastRecord(), aboutPast) {
		if err == nil {
			err = p.cite(g.record)
		}
		if err != nil {
			return err
		}
	}
	horizon := p.cutoff - corpus.Time(grace.Microseconds())
	then := corpus.Moment{Seq: p.ledger.SeqAt(horizon), Now: horizon}.Present()
	var ids []string // of the documents that have a past
	for h := range p.ledger.Documents() {
		if h.Tenant == p.tenant && (len(h.Revisions) > 1 || len(h.Revisions) == 1 && h.Revisions[0].Withdrawn != 0) {
			ids = append(ids, h.ID)
		}
	}
	for few := range slices.Chunk(ids, 256) { // writes wait for each
		err := p.ledger.Update(p.actor, func(tx *ledger.Tx) error {
			for _, id := range few {
				p.expireHistory(tx, tx.History(p.tenant, id), then)
			}
			return context.Cause(ctx) // once the claim is lost, a hold may have been placed
		})
		if err != nil {
			return err
		}
	}

	removals, err := p.ledger.Overdue() // with any that a crash left
	if len(removals) == 0 {
		return err
	}
	if _, err := p.retriever.Bundles.Purge(ctx); err != nil {
		return err
	}
	return p.ledger.Purge(removals, p.retriever.Bundles.Progress())
}

// expireHistory forgets the revisions that had for good stopped applying by then.
// The last to have begun stays even if it has ended: it bears the labels.
func (p *pass) expireHistory(tx *ledger.Tx, h *corpus.History, then corpus.Moment) {
	// One that has been retracted since replaces nothing, so the bearer is
	// sought among those that stood as long as each revision did.
	bearers := map[corpus.Seq]int{}
	replaced := func(i int, r *corpus.Revision) bool {
		standing := then
		standing.Seq = cmp.Or(r.Withdrawn, tx.Now().Seq+1) - 1
		if _, ok := bearers[r.Withdrawn]; !ok {
			last, _ := freshness.Applies(h, standing)
			bearers[r.Withdrawn] = slices.Index(h.Revisions, last)
		}
		return i < bearers[r.Withdrawn] && r.Known() <= then.Seq
	}
	for i, r := range h.Revisions {
		deleted := r.Withdrawn != 0 && r.Withdrawn <= then.Seq
		if !r.Ending() && (deleted || replaced(i, r)) && !p.cited[r.Entry] && p.holdOn(p.lineageOf(h.ID, r.Entry)) == nil {
			tx.Change(h.Tenant, h.ID, ledger.ExpiryOf(r))
			p.Revisions++
		}
	}
}
