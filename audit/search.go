package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// A Search selects records, newest first. What it leaves empty selects nothing out.
type Search struct {
	Principal string    `query:"principal" maxLength:"1024" doc:"Whose rights applied."`
	Agent     string    `query:"agent" maxLength:"1024" doc:"Who acted for them."`
	From      time.Time `query:"from" doc:"Recorded at or after this."`
	To        time.Time `query:"to" doc:"Recorded before this."`
	After     string    `query:"after" doc:"The last page's next."`
	Limit     int       `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// A Stamp names a record.
type Stamp struct {
	ID       string    `json:"id"`
	Recorded time.Time `json:"recorded"`
}

func stampOf(r *ledger.Record) Stamp { return Stamp{r.ID(), r.Recorded.UTC()} }

// A Summary is one manifest in a list.
type Summary struct {
	Stamp
	Principal string   `json:"principal"`
	Agent     string   `json:"agent,omitempty"`
	Documents []string `json:"documents" doc:"Those that it showed."`
}

// Manifests returns a page of the manifests that showed a document, under its former
// ids too, or with "" of all. A caller who is no auditor gets only their own, or as a
// delegate those that they made for others.
func (a *Auditor) Manifests(c corpus.Caller, s Search, document string) (page []Summary, next string, _ error) {
	var terms []term
	var aliases []Alias
	if document != "" {
		aliases = a.lineage(c.Tenant, always(document))
	}
	switch {
	case c.May(corpus.Audit):
	case c.May(corpus.Delegate) && s.Principal != c.Principal:
		terms = append(terms, byAgent(c.Principal))
	default:
		terms = append(terms, byPrincipal(c.Principal))
	}
	return list(a, c, ledger.KindManifest, s, aliases, terms, func(g *gist) (*Summary, error) {
		summary := &Summary{stampOf(g.record), g.Caller.Principal, g.Caller.Agent, []string{}}
		sees := sight(func(corpus.Seq, []corpus.Span) (bool, error) { return true, nil })
		if !c.May(corpus.Audit) {
			sees = a.ownerSight(c, g.Caller)
		}
		found := document == ""
		for _, shown := range g.Shown {
			if seen, err := sees(shown.Entry, shown.Spans); err != nil {
				return nil, err
			} else if seen && !slices.Contains(summary.Documents, shown.Document) {
				summary.Documents, found = append(summary.Documents, shown.Document), found || among(aliases, shown.Document, shown.Entry)
			}
		}
		if !found {
			return nil, nil
		}
		return summary, nil
	})
}

// A Refusal is a request that was turned down.
type Refusal struct {
	Stamp
	corpus.Refused
	Detail *corpus.RefusedDetail `json:"detail,omitempty" doc:"Absent once erased."`
}

// Refusals returns a page of refusals, for an auditor. A message about a document
// may quote its headings or fields, and has no label to say how secret they are.
func (a *Auditor) Refusals(c corpus.Caller, s Search) (page []Refusal, next string, _ error) {
	readsAll := len(c.Sources) == 0 && a.clearance(c) == corpus.Restricted
	mayQuote := []corpus.Code{corpus.InvalidRequest, corpus.UnmatchedSection, corpus.UnreadableFile, corpus.TooLarge}
	return list(a, c, corpus.KindRefusal, s, nil, nil, func(g *gist) (*Refusal, error) {
		r := &Refusal{Stamp: stampOf(g.record)}
		err := g.record.Body.Open(&r.Refused)
		if err == nil && !g.record.Detail.Erased() {
			err = g.record.Detail.Open(&r.Detail)
		}
		if r.Detail != nil && !readsAll && slices.Contains(mayQuote, r.Code) {
			r.Detail.Message = "(withheld: it may quote any text, so it needs clearance restricted and every source)"
		}
		return r, err
	})
}

// A StampedRead is a Read in a list.
type StampedRead struct {
	Stamp
	Read
}

// Reads returns a page of auditors' reads, for an auditor.
func (a *Auditor) Reads(c corpus.Caller, s Search) (page []StampedRead, next string, _ error) {
	return list(a, c, KindRead, s, nil, nil, func(g *gist) (*StampedRead, error) {
		r := &StampedRead{Stamp: stampOf(g.record)}
		return r, g.record.Body.Open(&r.Read)
	})
}

// list returns a page of what describe makes of the records that have terms, match s
// and showed one of the aliases, if there are any. It skips those that describe makes nothing of.
func list[T any](a *Auditor, c corpus.Caller, kind string, s Search, aliases []Alias, terms []term, describe func(*gist) (*T, error)) (page []T, next string, _ error) {
	// A search that can match nothing must not pass for proof that nothing happened.
	for _, t := range []term{byPrincipal(s.Principal), byAgent(s.Agent)} {
		if t.value == "" {
			continue
		}
		if err := entitle.CheckName(t.value, entitle.User); err != nil {
			return nil, "", err
		}
		terms = append(terms, t)
	}
	if !s.To.IsZero() && !s.To.After(s.From) {
		return nil, "", corpus.InvalidRequest.Errorf("to must be later than from; for one day, give the next as to")
	}
	after, upto, err := a.bounds(s)
	if err != nil {
		return nil, "", err
	}
	if c.May(corpus.Audit) {
		if err := a.note(c, "search", s.spell(kind, aliases, terms)); err != nil {
			return nil, "", err
		}
	}
	found := a.find(c.Tenant, kind, after, upto, terms...)
	if aliases != nil {
		found = a.findShowing(c.Tenant, kind, aliases, after, upto, terms...)
	} else if terms == nil {
		found = a.find(c.Tenant, kind, after, upto, anything)
	}
	page = []T{}
	var last string
	for g, err := range found {
		var item *T
		if err == nil {
			item, err = describe(g)
		}
		switch {
		case err != nil:
			return nil, "", err
		case item == nil:
		case len(page) == s.Limit:
			return page, last, nil
		default:
			page, last = append(page, *item), strconv.FormatInt(g.record.Seq, 10)
		}
	}
	return page, "", nil
}

// bounds returns the records, (after, upto], that s's times and cursor leave.
func (a *Auditor) bounds(s Search) (after, upto int64, err error) {
	var early, late error
	upto = a.ledger.LastRecord()
	if !s.From.IsZero() {
		after, early = a.ledger.RecordsBefore(corpus.TimeOf(s.From))
	}
	if !s.To.IsZero() {
		upto, late = a.ledger.RecordsBefore(corpus.TimeOf(s.To))
	}
	if s.After != "" {
		cursor, err := strconv.ParseInt(s.After, 10, 64)
		if err != nil || cursor < 1 {
			return 0, 0, corpus.InvalidRequest.Errorf("after must be the next of an earlier page")
		}
		upto = min(upto, cursor-1)
	}
	return after, upto, cmp.Or(early, late)
}

func (s Search) spell(kind string, aliases []Alias, terms []term) string {
	words := []string{kind + "s"}
	if aliases != nil {
		terms = append([]term{byDocument(aliases[0].ID)}, terms...)
	}
	for _, t := range terms {
		words = append(words, fmt.Sprintf("%s=%q", t.field, t.value))
	}
	if !s.From.IsZero() {
		words = append(words, "from="+s.From.Format(time.RFC3339))
	}
	if !s.To.IsZero() {
		words = append(words, "to="+s.To.Format(time.RFC3339))
	}
	return strings.Join(words, " ")
}
