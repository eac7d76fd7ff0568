package audit

import (
	"iter"
	"math"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/freshness"
)

// An Alias is an id, for as long as one document had it. A renamed document leaves
// its past under the former id, which another may then take.
type Alias struct {
	ID     string     `json:"id"`
	After  corpus.Seq `json:"after" doc:"The document's are the entries between this one and before."`
	Before corpus.Seq `json:"before" doc:"The entry that renamed it."`
}

// never is later than any entry.
const never corpus.Seq = math.MaxInt64

// always is an id for all time. A hold or a search takes in every document that has had it.
func always(id string) Alias { return Alias{ID: id, Before: never} }

func (n Alias) overlaps(other Alias) bool {
	return n.ID == other.ID && max(n.After, other.After) < min(n.Before, other.Before)
}

// has reports whether an entry about id is n's.
func (n Alias) has(id string, entry corpus.Seq) bool {
	return n.ID == id && n.After < entry && entry < n.Before
}

// among reports whether an entry about id belongs to one of the aliases.
func among(aliases []Alias, id string, entry corpus.Seq) bool {
	return slices.ContainsFunc(aliases, func(n Alias) bool { return n.has(id, entry) })
}

// showed reports whether g is a manifest that showed one of the aliases.
func (g *gist) showed(aliases []Alias) bool {
	return slices.ContainsFunc(g.Shown, func(s corpus.Shown) bool { return among(aliases, s.Document, s.Entry) })
}

// findShowing is find for the records that showed one of the aliases. It merges a search for each.
func (a *Auditor) findShowing(tenant, kind string, aliases []Alias, after, upto int64, terms ...term) iter.Seq2[*gist, error] {
	return func(yield func(*gist, error) bool) {
		type stream struct {
			next func() (*gist, error, bool)
			head *gist // nil at its end
		}
		var streams []*stream
		for _, n := range aliases {
			next, stop := iter.Pull2(a.find(tenant, kind, after, upto, append([]term{byDocument(n.ID)}, terms...)...))
			defer stop()
			streams = append(streams, &stream{next: next})
		}
		for last := (*gist)(nil); ; {
			var newest *gist
			for _, s := range streams {
				if last == nil || s.head != nil && s.head.record.Seq == last.record.Seq {
					var err error
					if s.head, err, _ = s.next(); err != nil {
						yield(nil, err)
						return
					}
				}
				if s.head != nil && (newest == nil || s.head.record.Seq > newest.record.Seq) {
					newest = s.head
				}
			}
			if last = newest; last == nil || last.showed(aliases) && !yield(last, nil) {
				return
			}
		}
	}
}

// aliasBefore returns the id as the document had it that it named just before an entry.
func (a *Auditor) aliasBefore(tenant, id string, entry corpus.Seq) Alias {
	n := Alias{ID: id, Before: entry}
	for _, r := range a.renames(tenant, id) {
		if r.From == id && r.Entry < entry {
			n.After = r.Entry
		}
	}
	return n
}

// lineage returns last, and then every alias that its document had before.
func (a *Auditor) lineage(tenant string, last Alias) []Alias {
	all := []Alias{last}
	for i := 0; i < len(all); i++ {
		for _, r := range a.renames(tenant, all[i].ID) {
			if all[i].has(r.To, r.Entry) {
				if former := a.aliasBefore(tenant, r.From, r.Entry); !slices.ContainsFunc(all, former.overlaps) {
					all = append(all, former)
				}
			}
		}
	}
	return all
}

func (a *Auditor) renames(tenant, id string) []corpus.Rename {
	if h := a.ledger.History(tenant, id); h != nil {
		return h.Renames
	}
	return nil
}

// latest follows the document that h had at an entry through its later renames,
// to the id that it has now or was erased under.
func (a *Auditor) latest(h *corpus.History, entry corpus.Seq) *corpus.History {
	i := slices.IndexFunc(h.Renames, func(r corpus.Rename) bool { return r.From == h.ID && r.Entry > entry })
	if i < 0 {
		return h
	}
	next := a.ledger.History(h.Tenant, h.Renames[i].To)
	if next == nil { // a history is published just before its entry
		return h
	}
	return a.latest(next, h.Renames[i].Entry)
}

// earlier is the reverse: it returns the history that h's document had at a moment.
func (a *Auditor) earlier(h *corpus.History, m corpus.Moment) *corpus.History {
	for _, n := range a.lineage(h.Tenant, a.aliasBefore(h.Tenant, h.ID, never)) {
		former := a.ledger.History(h.Tenant, n.ID)
		if r := freshness.Today(former, m); r != nil && n.has(n.ID, r.Entry) {
			return former
		}
	}
	return corpus.NewHistory(h.Tenant, h.ID)
}

// standing returns the version that an entry recorded, as its document has it under
// its present id. That is nil if it has been withdrawn or forgotten.
func (a *Auditor) standing(entry corpus.Seq) (*corpus.History, *corpus.Revision) {
	h, then := a.ledger.Revision(entry)
	if then == nil || then.Withdrawn == 0 {
		return h, then
	}
	h = a.latest(h, entry)
	return h, h.Last(func(r *corpus.Revision) bool { return r.Withdrawn == 0 && r.Known() == then.Known() })
}
