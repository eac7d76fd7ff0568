package audit

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// A Subject is what an erasure or a hold is about. It has one of its fields.
type Subject struct {
	Document  string `json:"document,omitempty" doc:"Every revision of it, under its former ids too, and the manifests that showed it."`
	Principal string `json:"principal,omitempty" doc:"The manifests and refusals of this user."`
}

func (s Subject) String() string {
	if s.Document != "" {
		return "document " + strconv.Quote(s.Document)
	}
	return s.Principal
}

// check refuses a subject that is malformed or unknown.
func (a *Auditor) check(c corpus.Caller, s Subject) error {
	if err := wholeTenant(c); err != nil {
		return err
	}
	if (s.Document == "") == (s.Principal == "") {
		return corpus.InvalidRequest.Errorf("name either a document or a principal")
	}
	if s.Principal != "" {
		return entitle.CheckName(s.Principal, entitle.User)
	}
	if h := a.ledger.History(c.Tenant, s.Document); h == nil || h.Written == 0 {
		return corpus.NoDocument(s.Document)
	}
	return nil
}

// wholeTenant refuses a key that is confined to sources or a clearance, since what
// is removed or kept here crosses both.
func wholeTenant(c corpus.Caller) error {
	if c.Capped() {
		return corpus.Forbidden.Errorf("erasure, holds and retention need a key with no cap on clearance or sources")
	}
	return nil
}

// A HoldRequest asks for a hold.
type HoldRequest struct {
	Subject
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Such as the name of the case."`
}

// A Hold keeps its subject from erasure and expiry until it is released.
type Hold struct {
	ID string `json:"id"`
	HoldRequest
	By     string    `json:"by"`
	Placed time.Time `json:"placed"`
}

var holds = ledger.Register[Hold]{Kind: "hold"}

// nextID names the entry that tx adds next.
func nextID(tx *ledger.Tx) string { return strconv.FormatInt(int64(tx.Now().Seq)+1, 10) }

// Hold places a legal hold.
func (a *Auditor) Hold(c corpus.Caller, r HoldRequest) (*Hold, error) {
	claim, err := a.ledger.Lock(context.Background(), removal)
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	if err := a.check(c, r.Subject); err != nil {
		return nil, err
	}
	if err := a.known(c.Tenant, r.Principal); err != nil {
		return nil, err
	}
	var h Hold
	return &h, a.ledger.Update(c.Principal, func(tx *ledger.Tx) error {
		h = Hold{nextID(tx), r, c.Principal, tx.Now().Now.UTC()}
		holds.Put(tx, c.Tenant, h.ID, &h)
		return nil
	})
}

// known refuses a user of whom the tenant has no trace: a hold on a misspelt name
// would keep nothing. One who comes with tokens has only their records.
func (a *Auditor) known(tenant, user string) error {
	if user == "" || ledger.Principals.At(a.ledger, a.ledger.Head(), tenant, user) != nil {
		return nil
	}
	for _, kind := range []string{ledger.KindManifest, corpus.KindRefusal, KindRead} {
		for _, err := range a.find(tenant, kind, 0, a.ledger.LastRecord(), byPrincipal(user)) {
			return err
		}
	}
	return corpus.UnknownPrincipal.Errorf("%s is not known, and has no records; to hold those to come, first create it with `dossier principal set`", user)
}

// Release ends a hold.
func (a *Auditor) Release(c corpus.Caller, id string) error {
	if err := wholeTenant(c); err != nil {
		return err
	}
	return a.ledger.Update(c.Principal, func(tx *ledger.Tx) error {
		if holds.Get(tx, c.Tenant, id) == nil {
			return corpus.NotFound.Errorf("there is no hold %.80q", id)
		}
		holds.Put(tx, c.Tenant, id, nil)
		return nil
	})
}

// Holds returns the holds in force in a tenant.
func (a *Auditor) Holds(tenant string) []*Hold {
	all := []*Hold{}
	for _, h := range holds.All(a.ledger, a.ledger.Head(), tenant) {
		all = append(all, h)
	}
	return all
}

// A keeper says what a tenant's holds keep. One on a document keeps it under its
// earlier and later ids too, so it is found by an alias that their lineages share.
type keeper struct {
	*Auditor
	tenant   string
	holds    []*Hold
	lineages map[*Hold][]Alias // of those on documents
}

func (a *Auditor) keeperOf(tenant string) keeper {
	k := keeper{a, tenant, a.Holds(tenant), map[*Hold][]Alias{}}
	for _, h := range k.holds {
		if h.Document != "" {
			k.lineages[h] = a.lineage(tenant, always(h.Document))
		}
	}
	return k
}

// holdOn returns a hold on any of a lineage or of some principals, or nil.
func (k keeper) holdOn(lineage []Alias, principals ...string) *Hold {
	shared := func(n Alias) bool { return slices.ContainsFunc(lineage, n.overlaps) }
	for _, h := range k.holds {
		if h.Principal != "" && slices.Contains(principals, h.Principal) || slices.ContainsFunc(k.lineages[h], shared) {
			return h
		}
	}
	return nil
}

// lineageOf returns that of the revision which an entry about id recorded.
func (k keeper) lineageOf(id string, entry corpus.Seq) []Alias {
	if len(k.lineages) == 0 {
		return nil
	}
	return k.lineage(k.tenant, k.aliasBefore(k.tenant, id, entry+1))
}

// holdOnRecord returns a hold that keeps g, or nil.
func (k keeper) holdOnRecord(g *gist) *Hold {
	var shown []Alias
	for _, s := range g.Shown {
		shown = append(shown, k.lineageOf(s.Document, s.Entry)...)
	}
	return k.holdOn(shown, g.Caller.Principal, g.Caller.Agent)
}

// unheld refuses to erase a subject that is held, or that shares a manifest with
// one that is: the erasure would take that manifest's query and frames with it.
func (a *Auditor) unheld(r *Receipt) error {
	k := a.keeperOf(r.Tenant)
	if len(k.holds) == 0 {
		return nil
	}
	if h := k.holdOn(r.aliases(), r.Principal); h != nil {
		return corpus.LegalHold.Errorf("%s is under hold %s; release that first", r.Subject, h.ID)
	}
	for g, err := range a.covered(r, ledger.KindManifest, r.Upto) {
		if err != nil {
			return err
		} else if h := k.holdOnRecord(g); h != nil && !g.record.Detail.Erased() {
			return corpus.LegalHold.Errorf("erasing %s would damage manifest %s, which hold %s on %s keeps; release that first", r.Subject, g.record.ID(), h.ID, h.Subject)
		}
	}
	return nil
}
