package migrate

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

// minDocuments is the fewest that a tenant must have for a ranking to say anything.
const minDocuments = 5

// A source is a document that queries are derived from.
type source struct {
	*corpus.History
	revision *corpus.Revision
	guard    entitle.Guard
}

// derive returns up to n queries, each of which should find the document that it
// was drawn from. They come from the text, not from either bundle's chunks.
func (m *Migrator) derive(n int, now corpus.Moment) (questions []question, _ error) {
	random := newRandom()
	sources := m.sample(random, n, now)
	readers := make(map[string]*reader)
	for i, s := range sources {
		text, err := m.Ledger.Text(s.revision.Entry)
		if errors.Is(err, corpus.NotFound) {
			continue // erased meanwhile
		} else if err != nil {
			return nil, err
		}
		if readers[s.Tenant] == nil {
			readers[s.Tenant] = m.readerOf(s.Tenant, sources, now)
		}
		reader := readers[s.Tenant]
		var sections [][]string
		for _, region := range chunk.Regions(text, s.revision.Format, s.guard.Own.Sections) {
			if reader.rights.Reads(s.guard, &region) {
				sections = append(sections, sentences(region.Of(text)))
			}
		}
		share := (n - len(questions)) / (len(sources) - i)
		for _, query := range draw(random, sections, share) {
			questions = append(questions, question{Judged{query, map[string]int{s.ID: 1}}, reader.caller})
		}
	}
	return questions, nil
}

// sample returns up to n current documents of the tenants that have enough.
func (m *Migrator) sample(random *rand.Rand, n int, now corpus.Moment) (sources []source) {
	type name struct{ tenant, id string }
	var names []name
	sizes := make(map[string]int)
	for h := range m.Ledger.Documents() {
		if _, standing := freshness.Applies(h, now); standing == freshness.Current {
			names = append(names, name{h.Tenant, h.ID})
			sizes[h.Tenant]++
		}
	}
	slices.SortFunc(names, func(a, b name) int { return cmp.Or(cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.id, b.id)) })
	names = shuffled(random, slices.DeleteFunc(names, func(n name) bool { return sizes[n.tenant] < minDocuments }))
	for _, name := range names[:min(n, len(names))] {
		h := m.Ledger.History(name.tenant, name.id)
		if r, standing := freshness.Applies(h, now); standing == freshness.Current { // unless erased meanwhile
			sources = append(sources, source{h, r, entitle.GuardOf(h, r, nil, now.Seq)})
		}
	}
	return sources
}

type reader struct {
	caller corpus.Caller
	rights entitle.Rights
}

// readerOf returns a caller with the rights of a reader of each source at once, and
// the highest clearance that anyone has. One user's rights might reach so few
// documents that any embedder would find the right one. Only scores leave its searches.
func (m *Migrator) readerOf(tenant string, sources []source, now corpus.Moment) *reader {
	var labels []corpus.Label
	for _, s := range sources {
		if s.Tenant == tenant {
			labels = append(labels, s.guard.Own.Label)
			for _, rule := range s.guard.Own.Sections {
				labels = append(labels, rule.Access)
			}
		}
	}
	holding := func(names ...string) *reader {
		c := corpus.Caller{Tenant: tenant, Principal: corpus.System, Groups: names}
		return &reader{c, entitle.Resolve(c, m.Ledger.Directory(tenant, now.Seq))}
	}
	denied := make(map[string]bool)
	for _, label := range labels {
		for _, name := range label.Deny {
			denied[name] = true
		}
	}
	delete(denied, corpus.Everyone)
	harmless := func(name string) bool { // deny wins, so holding more can mean reading less
		return !slices.ContainsFunc(holding(name).rights.Names, func(name string) bool { return denied[name] })
	}

	var names []string
	for _, label := range labels {
		if i := slices.IndexFunc(label.Allow, harmless); i >= 0 {
			names = append(names, label.Allow[i])
		}
	}
	var clearance corpus.Level
	for name, p := range ledger.Principals.All(m.Ledger, now.Seq, tenant) {
		if !p.Disabled && p.Clearance.Rank() > clearance.Rank() && harmless(name) {
			names, clearance = append(names, name), p.Clearance
		}
	}
	slices.Sort(names)
	return holding(slices.Compact(names)...)
}

const (
	minWords = 4  // in a query
	maxWords = 10 // in a query
	spread   = 6  // the sentences that a broad query draws on
)

// sentences returns those of text that are long enough to ask about.
func sentences(text string) (long []string) {
	for _, span := range chunk.Sentences(text) {
		if len(words(span.Of(text))) > minWords {
			long = append(long, span.Of(text))
		}
	}
	return long
}

// draw returns up to n different queries about the sentences of some sections.
//
// A query is some of the words at one place, never all, so that no chunk has it
// whole. Narrow ones, from a sentence, suit small chunks; broad ones, from
// several, suit large chunks. There are as many of each.
func draw(random *rand.Rand, sections [][]string, n int) (queries []string) {
	var places [][]string
	for _, section := range sections {
		for i := range section {
			start := max(min(i-spread/2, len(section)-spread), 0)
			places = append(places, section[i:i+1], section[start:min(start+spread, len(section))])
		}
	}
	for _, place := range shuffled(random, places)[:min(n, len(places))] {
		all := words(strings.Join(place, " "))
		picked := random.Perm(len(all))[:min(max(2*len(all)/3, minWords), maxWords)]
		slices.Sort(picked)
		var query []string
		for _, i := range picked {
			query = append(query, all[i])
		}
		queries = append(queries, strings.Join(query, " "))
	}
	slices.Sort(queries)
	return slices.Compact(queries)
}

// words returns the words of text, without the shortest, which say little.
// Scripts that have no spaces are taken three characters at a time.
func words(text string) (words []string) {
	unspaced := func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) }
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) }) {
		if strings.ContainsFunc(field, unspaced) {
			for piece := range slices.Chunk([]rune(field), 3) {
				words = append(words, string(piece))
			}
		} else if n := utf8.RuneCountInString(field); n > 2 && n < 50 {
			words = append(words, field)
		}
	}
	return words
}
