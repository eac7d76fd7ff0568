package audit

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// A Receipt is the account of one erasure. It enters the ledger with the
// tombstone, as the order to purge, and again once the purge is complete.
type Receipt struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Subject
	After     corpus.Seq `json:"after,omitempty" doc:"The id's entries up to this one are left: they are those of documents that were renamed."`
	Former    []Alias    `json:"former_ids,omitempty" doc:"What the document had under these was erased with it."`
	By        string     `json:"by"`
	Ordered   time.Time  `json:"ordered"`
	Entry     corpus.Seq `json:"entry" doc:"The ledger entry that ordered it."`
	Upto      int64      `json:"last_record" doc:"A principal's later queries are not erased."`
	Completed *time.Time `json:"completed,omitempty" doc:"When the last byte had left the data folder, or with Postgres its rows were deleted."`
	Revisions int        `json:"revisions" doc:"How many were erased, under all of its ids."`
	Records   int        `json:"records" doc:"The manifests and refusals that lost their words."`
	Bundles   []string   `json:"bundles,omitempty" doc:"Those whose indexes were rewritten."`
	Stores    []Store    `json:"stores,omitempty" doc:"Each place that held it, if the data folder is not the only one."`
}

// receipts are kept under the tenant "", so that one list has all that are unfinished.
var receipts = ledger.Register[Receipt]{Kind: "receipt"}

// aliases returns the ids of r's document, if it is about one.
func (r *Receipt) aliases() []Alias {
	if r.Document == "" {
		return nil
	}
	return append([]Alias{{r.Document, r.After, never}}, r.Former...)
}

// covers reports whether r orders a record's detail removed.
func (r *Receipt) covers(g *gist) bool {
	if g.record.Tenant != r.Tenant {
		return false
	} else if r.Document == "" {
		return g.has(byPrincipal(r.Principal)) && g.record.Seq <= r.Upto
	}
	return g.showed(r.aliases())
}

// covered yields the records of one kind, up to last, that r covers.
func (a *Auditor) covered(r *Receipt, kind string, last int64) iter.Seq2[*gist, error] {
	if r.Document == "" {
		return a.find(r.Tenant, kind, 0, min(last, r.Upto), byPrincipal(r.Principal))
	}
	return a.findShowing(r.Tenant, kind, r.aliases(), 0, last)
}

// Erase removes a document, or a user's queries, from the data folder. If it
// fails after its order is on record, the purge goes on in the background.
func (a *Auditor) Erase(ctx context.Context, c corpus.Caller, s Subject) (*Receipt, error) {
	claim, err := a.ledger.Lock(ctx, removal)
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	r, err := a.order(c, s)
	if err != nil {
		return nil, err
	}
	id, fresh := r.ID, r.Completed == nil
	if fresh {
		if r, err = a.purge(claim, *r); err != nil {
			return nil, cmp.Or(corpus.CodeOf(err), corpus.LedgerUnavailable).Errorf("erasure %s is on record and will be finished in the background, but: %w", id, err)
		}
	}
	return a.withNodes(fresh, r)[0], nil
}

// order records an erasure, unless the document has had one.
func (a *Auditor) order(c corpus.Caller, s Subject) (*Receipt, error) {
	if err := a.check(c, s); err != nil {
		return nil, err
	}
	for _, r := range receipts.All(a.ledger, a.ledger.Head(), "") {
		if s.Document != "" && r.Tenant == c.Tenant && r.Subject == s {
			return r, nil
		}
	}
	r := &Receipt{Tenant: c.Tenant, Subject: s, By: c.Principal, Upto: a.ledger.LastRecord()}
	h := a.ledger.History(c.Tenant, s.Document)
	if s.Document != "" {
		ids := a.lineage(c.Tenant, a.aliasBefore(c.Tenant, s.Document, never))
		r.After, r.Former = ids[0].After, ids[1:]
	}
	if err := cmp.Or(a.unmoved(h), a.unheld(r)); err != nil {
		return nil, err
	}
	return r, a.ledger.Update(c.Principal, func(tx *ledger.Tx) error {
		if h != nil && len(tx.History(c.Tenant, h.ID).Renames) != len(h.Renames) {
			return corpus.Conflict.Errorf("%s was renamed meanwhile; ask again", s)
		}
		for _, n := range r.aliases() {
			before := tx.History(c.Tenant, n.ID).Forgotten
			if n.Before == never {
				tx.Erase(c.Tenant, n.ID, n.After)
			} else {
				tx.Change(c.Tenant, n.ID, &ledger.Erase{After: n.After, Before: n.Before})
			}
			r.Revisions += tx.History(c.Tenant, n.ID).Forgotten - before
		}
		r.ID, r.Entry, r.Ordered = nextID(tx), tx.Now().Seq+1, tx.Now().Now.UTC()
		receipts.Put(tx, "", r.ID, r)
		return nil
	})
}

// unmoved refuses an id whose last document lives on under another. Erasing it would
// give a receipt for text that is still being served.
func (a *Auditor) unmoved(h *corpus.History) error {
	if h == nil {
		return nil
	}
	var last corpus.Seq
	for _, r := range h.Revisions {
		if !r.Ending() || r.Expired {
			last = max(last, r.Entry)
		}
	}
	if now := a.latest(h, last); now.ID != h.ID && now.Erased == 0 {
		return corpus.Conflict.Errorf("document %.200q has been renamed to %.200q; erase that, which takes its former ids too", h.ID, now.ID)
	}
	return nil
}

// Receipts returns a tenant's erasures, oldest first.
func (a *Auditor) Receipts(tenant string) []*Receipt {
	all := []*Receipt{}
	for _, r := range receipts.All(a.ledger, a.ledger.Head(), "") {
		if r.Tenant == tenant {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(r, s *Receipt) int { return int(r.Entry - s.Entry) })
	return a.withNodes(false, all...)
}

// resume finishes the erasures that were cut short.
func (a *Auditor) resume(ctx context.Context) error {
	claim, err := a.ledger.Lock(ctx, removal)
	if err != nil {
		return err
	}
	defer claim.Release()
	for _, r := range receipts.All(a.ledger, a.ledger.Head(), "") {
		if r.Completed == nil {
			if _, err := a.purge(claim, *r); err != nil {
				return err
			}
		}
	}
	return a.resumeQdrant(ctx)
}

// purge carries out an order. Every step may be done twice, so after a crash it
// simply starts again.
func (a *Auditor) purge(ctx context.Context, r Receipt) (*Receipt, error) {
	for _, step := range purgeSteps {
		if err := step(a, ctx, &r); err != nil {
			return nil, err
		}
	}
	return &r, a.ledger.Update(corpus.System, func(tx *ledger.Tx) error {
		r.Completed = new(tx.Now().Now.UTC())
		receipts.Put(tx, "", r.ID, &r)
		return nil
	})
}

var purgeSteps = [...]func(*Auditor, context.Context, *Receipt) error{
	(*Auditor).purgeDetails, (*Auditor).purgeRevisions, (*Auditor).purgeChunks, (*Auditor).scrub, (*Auditor).purgeQdrant,
}

func (a *Auditor) purgeDetails(_ context.Context, r *Receipt) error {
	var records []int64
	last, err := a.ledger.AwaitRecords()
	if err != nil {
		return err
	}
	for _, kind := range []string{ledger.KindManifest, corpus.KindRefusal} {
		for g, err := range a.covered(r, kind, last) {
			if err != nil {
				return err
			}
			records = append(records, g.record.Seq)
		}
	}
	r.Records = len(records)
	return a.ledger.PurgeDetails(records, r.Entry)
}

func (a *Auditor) purgeRevisions(_ context.Context, r *Receipt) error {
	if r.Document == "" {
		return nil
	}
	var removals []ledger.Removal
	for _, n := range r.aliases() {
		entries, err := a.ledger.Worded(r.Tenant, n.ID)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if n.has(n.ID, entry) {
				removals = append(removals, ledger.Removal{Entry: entry, Cause: r.Entry})
			}
		}
	}
	return a.ledger.Purge(removals, a.retriever.Bundles.Progress())
}

func (a *Auditor) purgeChunks(ctx context.Context, r *Receipt) (err error) {
	if r.Document != "" {
		r.Bundles, err = a.retriever.Bundles.Purge(ctx)
	}
	return err
}

// scrub clears the databases that held anything of r's subject. A document
// that no manifest shows may have been shown by ones that have expired.
func (a *Auditor) scrub(ctx context.Context, r *Receipt) error {
	if r.Records > 0 || cutoffs.At(a.ledger, a.ledger.Head(), r.Tenant, "") != nil {
		if err := a.ledger.ScrubRecords(ctx); err != nil {
			return err
		}
	}
	if r.Document == "" {
		return nil
	}
	return a.ledger.ScrubEntries(ctx)
}
