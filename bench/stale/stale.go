// Package stale measures how often a context shows text that has been reworded
// since. It derives its questions from the real edits in a history.
//
// It measures stale context, not a model's answers.
package stale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/measure"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
)

// Options are the settings of a run. Their tags make the CLI's flags.
// The zero value works.
type Options struct {
	Editions  int `help:"Keep a document's last revision in each of this many equal periods." placeholder:"8"`
	Questions int `help:"The most questions about edited text, and about unchanged text." placeholder:"400"`
	Budget    int `help:"The tokens in each context." placeholder:"2000"`

	Server   server.Config                      `kong:"-"`
	Progress func(step string, done, total int) `kong:"-"`
}

// A Scenario is a way in which changes reach dossier.
type Scenario string

// The scenarios.
const (
	Undeclared Scenario = "undeclared" // each edition is a dated document of its own
	Declared   Scenario = "declared"   // editions are revisions of one document
	Unsynced   Scenario = "unsynced"   // they are, but each changed document lacks its last
)

// Scenarios lists them in the order of a report.
var Scenarios = []Scenario{Undeclared, Declared, Unsynced}

const year = 365 * 24 * time.Hour

// A variant is a way of ranking.
type variant struct {
	name     string
	halfLife time.Duration
	recency  float32 // the most of its score that age may cost a passage
	ours     bool    // the ranking is left as it is
}

// Default names the variant that is dossier with no settings.
const Default = "default"

var variants = []variant{
	{name: "similarity alone"},
	{name: "decay, half-life 30d", halfLife: 30 * 24 * time.Hour, recency: 0.5},
	{name: "decay, half-life 1y", halfLife: year, recency: 0.5},
	{name: "decay, half-life 5y", halfLife: 5 * year, recency: 0.5},
	{name: Default, ours: true},
	{name: Default + ", half-life 1y", halfLife: year, ours: true},
}

// Run measures a history of dated revisions and deletions, in a temporary data folder.
func Run(ctx context.Context, history []corpus.Document, o Options) (_ *Report, err error) {
	o.Editions, o.Questions, o.Budget = cmp.Or(o.Editions, 8), cmp.Or(o.Questions, 400), cmp.Or(o.Budget, 2000)
	if o.Editions < 2 || o.Editions > 1e6 || o.Questions < 1 || o.Budget < 1 {
		return nil, corpus.InvalidRequest.Errorf("editions must be from 2 to 1,000,000, and questions and budget at least 1")
	}
	if len(history) == 0 || slices.ContainsFunc(history, func(d corpus.Document) bool { return d.ValidFrom == nil }) {
		return nil, corpus.InvalidRequest.Errorf("a history is revisions that all have valid_from")
	}
	if o.Progress == nil {
		o.Progress = func(string, int, int) {}
	}
	all, end := lineages(history, o.Editions)
	edited, unchanged := derive(all, o.Questions)
	if len(edited) == 0 {
		return nil, corpus.InvalidRequest.Errorf(
			"no sentence of %d words or more was reworded between editions; give a longer history, or keep more editions", shortest)
	}

	dir, err := os.MkdirTemp("", "dossier-stale-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	o.Server.Clock = func() time.Time { return end.Add(24 * time.Hour) } // so that ages do not depend on when it runs
	s, err := server.Open(ctx, dir, o.Server)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	b := &bench{Server: s, Options: o, edited: edited, unchanged: unchanged, plains: map[string]string{}}
	live, _ := s.Bundles.Live()
	report := &Report{Model: live.Embedder.Model.Name, Documents: len(all), Edited: len(edited), Unchanged: len(unchanged), Budget: o.Budget, Caveat: Caveat}
	for _, l := range all {
		report.Editions += len(l)
	}
	if err := b.load(ctx, all); err != nil {
		return nil, err
	}
	if err := b.plan(ctx); err != nil {
		return nil, err
	}
	for _, scenario := range Scenarios {
		for _, v := range variants {
			o.Progress("measuring", len(report.Rows), len(Scenarios)*len(variants))
			row, err := b.measure(ctx, scenario, v)
			if err != nil {
				return nil, err
			}
			report.Rows = append(report.Rows, row)
		}
	}
	return report, nil
}

// A bench has every scenario in one tenant, each as a source. A filter keeps
// them apart, statistics included, and they share their vectors.
type bench struct {
	*server.Server
	Options
	edited, unchanged []question
	plans             map[string]*retrieve.Plan // by query
	plains            map[string]string         // of the passages seen
}

var caller = corpus.Caller{Tenant: "default", Principal: "user:bench", Scopes: []corpus.Scope{corpus.Read, corpus.Write}}

func (b *bench) load(ctx context.Context, all []lineage) error {
	for i, l := range all {
		b.Progress("embedding", i, len(all))
		var batch []corpus.Document
		for j, d := range l {
			add := func(scenario Scenario, id string) {
				batch = append(batch, corpus.Document{
					ID: fmt.Sprint(scenario, "/", id), Source: string(scenario), Title: d.Title, Text: d.Text, Format: d.Format, ValidFrom: d.ValidFrom,
				})
			}
			add(Undeclared, fmt.Sprint(i, "-", j))
			add(Declared, fmt.Sprint(i))
			if j == 0 || j < len(l)-1 {
				add(Unsynced, fmt.Sprint(i))
			}
		}
		for part := range slices.Chunk(batch, corpus.MaxBatch) {
			if _, err := b.Writer.Write(ctx, caller, part); err != nil {
				return fmt.Errorf("%s: %w", l[0].ID, err)
			}
		}
	}
	return b.Ready(ctx)
}

// plan embeds each query, once.
func (b *bench) plan(ctx context.Context) (err error) {
	live, now := b.Bundles.Live()
	b.plans = map[string]*retrieve.Plan{}
	for _, q := range slices.Concat(b.edited, b.unchanged) {
		if b.plans[q.query], err = b.Retriever.Plan(ctx, caller, corpus.Request{Query: q.query, Budget: b.Budget}, live, now); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) measure(ctx context.Context, scenario Scenario, v variant) (Row, error) {
	err := b.Ledger.Update(caller.Principal, func(tx *ledger.Tx) error {
		ledger.Sources.Put(tx, caller.Tenant, string(scenario), &corpus.Source{HalfLife: v.halfLife})
		return nil
	})
	now := b.Ledger.Now()
	ask := func(q question, asOf corpus.Time) (s sighting) {
		p := *b.plans[q.query]
		p.Moment, p.Request.Filter = now, corpus.Filter{"source": {string(scenario)}}
		p.Moment.AsOf = asOf
		if !v.ours {
			p.Ranking.Recency, p.Ranking.Families = v.recency, false
		}
		var a *retrieve.Answer
		if err = cmp.Or(err, ctx.Err()); err == nil {
			a, err = b.Retriever.Run(ctx, &p)
		}
		if err != nil {
			return s
		}
		return q.sight(a.Reply.Passages, b.plain)
	}

	var first, stale, unflagged, current, asOf, unchanged tally
	for _, q := range b.edited {
		s := ask(q, now.Now)
		first.add(s.first != "" && s.first != q.current)
		stale.add(s.stale)
		unflagged.add(s.unflagged)
		current.add(s.current)
		asOf.add(ask(q, corpus.TimeOf(q.then)).first == q.stale[0])
	}
	for _, q := range b.unchanged {
		unchanged.add(ask(q, now.Now).current)
	}
	return Row{scenario, v.name, first.share(), stale.share(), unflagged.share(), current.share(), unchanged.share(), asOf.share()}, err
}

// plain remembers, since every variant shows much the same passages.
func (b *bench) plain(text string) string {
	if _, ok := b.plains[text]; !ok {
		b.plains[text] = plain(text)
	}
	return b.plains[text]
}

type tally struct{ hits, n int }

func (t *tally) add(hit bool) {
	if t.n++; hit {
		t.hits++
	}
}

func (t tally) share() measure.Interval { return measure.Share(t.hits, t.n) }
