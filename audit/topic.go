package audit

import (
	"iter"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// A term is something that records can be searched by.
type term struct{ field, value string }

// The terms that have no value.
var (
	anything  = term{}
	aboutPast = term{field: "past"} // a manifest with as_of or known_at
)

func byPrincipal(name string) term { return term{"principal", name} }
func byAgent(name string) term     { return term{"agent", name} }
func byDocument(id string) term    { return term{"document", id} }

// A gist is a record, with the part of its body that terms come from.
type gist struct {
	record *ledger.Record
	Caller corpus.Caller  `cbor:"caller"`
	Moment corpus.Moment  `cbor:"moment"`
	Shown  []corpus.Shown `cbor:"shown"`
}

// gistOf reads a record of any kind. One that has expired has no terms.
func gistOf(r *ledger.Record) (*gist, error) {
	g := &gist{record: r}
	if r.Body.Erased() {
		return g, nil
	}
	return g, r.Body.Open(g)
}

func (g *gist) terms() []term {
	if g.record.Body.Erased() {
		return nil
	}
	terms := []term{anything, byPrincipal(g.Caller.Principal)}
	if g.Caller.Agent != "" {
		terms = append(terms, byAgent(g.Caller.Agent))
	}
	if g.Moment != g.Moment.Present() {
		terms = append(terms, aboutPast)
	}
	for _, shown := range g.Shown {
		terms = append(terms, byDocument(shown.Document))
	}
	return terms
}

func (g *gist) has(terms ...term) bool {
	own := g.terms()
	return !slices.ContainsFunc(terms, func(t term) bool { return !slices.Contains(own, t) })
}

func (g *gist) topics() []ledger.Topic {
	topics := topicsOf(g.record.Tenant, g.record.Kind, g.terms())
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (g *gist) mentions() (mentions []ledger.Mention) {
	for _, topic := range g.topics() {
		mentions = append(mentions, ledger.Mention{Topic: topic, Record: g.record.Seq})
	}
	return mentions
}

func topicsOf(tenant, kind string, terms []term) []ledger.Topic {
	topics := make([]ledger.Topic, len(terms))
	for i, t := range terms {
		topics[i] = ledger.TopicOf(tenant, kind, t.field, t.value)
	}
	return topics
}

// find yields a tenant's records of one kind in (after, upto] that have every
// term, newest first. The rarest term should come first.
func (a *Auditor) find(tenant, kind string, after, upto int64, terms ...term) iter.Seq2[*gist, error] {
	return func(yield func(*gist, error) bool) {
		if _, err := a.sealer.seal(); err != nil {
			yield(nil, err)
			return
		}
		for seq, err := range a.ledger.Mentioning(topicsOf(tenant, kind, terms), after, upto) {
			var g *gist
			if err == nil {
				g, err = a.gistAt(seq)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if g.record.Tenant == tenant && g.record.Kind == kind && g.has(terms...) && !yield(g, nil) {
				return
			}
		}
	}
}

func (a *Auditor) gistAt(seq int64) (*gist, error) {
	r, err := a.ledger.RecordAt(seq)
	if err != nil {
		return nil, err
	}
	if r != nil {
		if g, err := gistOf(r); err == nil {
			return g, nil
		}
	}
	return nil, errDamaged(seq)
}

func errDamaged(record int64) error {
	return corpus.LedgerUnavailable.Errorf("record %d is missing or altered; run `dossier audit verify`", record)
}
