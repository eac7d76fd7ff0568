package audit

import (
	"context"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/ledger"
)

// A Store says what an erasure has done in one of the places that held its subject.
type Store struct {
	Name  string `json:"name"`
	State string `json:"state" enum:"scrubbed,deleted,pending" doc:"Scrubbed bytes are gone. Deleted ones may stay in the store's own files and backups. A pending store is tried again."`
}

var (
	folderScrubbed  = Store{"data folder", "scrubbed"}
	postgresDeleted = Store{"postgres", "deleted"}
	postgresPending = Store{"postgres", "pending"}
	qdrantDeleted   = Store{"qdrant", "deleted"}
	qdrantPending   = Store{"qdrant", "pending"}
)

// withNodes reports, for a shared ledger, Postgres and each node's folder in
// place of the one data folder. Each node purges its own, and says so in its
// report; if here is set, this one is known to have done it.
func (a *Auditor) withNodes(here bool, all ...*Receipt) []*Receipt {
	if !a.ledger.Shared() {
		return all
	}
	nodes, err := a.ledger.Nodes()
	if err != nil {
		nodes = []ledger.Node{{Name: "(cannot be listed)"}}
	}
	for i, recorded := range all {
		r := *recorded
		others := slices.DeleteFunc(slices.Clone(r.Stores), func(s Store) bool { return s == folderScrubbed })
		if r.Stores = append([]Store{postgresDeleted}, others...); r.Completed == nil {
			r.Stores[0] = postgresPending
		}
		for _, n := range nodes {
			switch {
			case r.Document == "": // a node keeps no queries
			case n.Purged >= r.Entry, here && n.Name == a.ledger.Node():
				r.Stores = append(r.Stores, Store{"node " + n.Name, "scrubbed"})
			default:
				r.Stores = append(r.Stores, Store{"node " + n.Name, "pending"})
			}
		}
		all[i] = &r
	}
	return all
}

// purgeQdrant reports Qdrant as pending if it is down, or if this process was
// started without it. Neither may hold up the erasure of the text.
func (a *Auditor) purgeQdrant(ctx context.Context, r *Receipt) error {
	if r.Document != "" && qdrant.Used(a.ledger) {
		r.Stores = []Store{folderScrubbed, qdrantPending}
		if a.qdrantPurged(ctx) {
			r.Stores[1] = qdrantDeleted
		}
	}
	return nil
}

func (a *Auditor) qdrantPurged(ctx context.Context) bool {
	store := a.retriever.Bundles.Qdrant()
	return store != nil && store.Purge(ctx) == nil
}

// resumeQdrant finishes the erasures that are pending there. One purge does for all.
func (a *Auditor) resumeQdrant(ctx context.Context) error {
	var pending []Receipt
	for _, r := range receipts.All(a.ledger, a.ledger.Head(), "") {
		if slices.Contains(r.Stores, qdrantPending) {
			pending = append(pending, *r)
		}
	}
	if len(pending) == 0 || !a.qdrantPurged(ctx) {
		return nil
	}
	return a.ledger.Update(corpus.System, func(tx *ledger.Tx) error {
		for _, r := range pending {
			r.Stores = slices.Clone(r.Stores)
			r.Stores[slices.Index(r.Stores, qdrantPending)] = qdrantDeleted
			receipts.Put(tx, "", r.ID, &r)
		}
		return nil
	})
}
