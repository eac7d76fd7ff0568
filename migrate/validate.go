package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/measure"
)

// A Trial asks for a validation.
type Trial struct {
	Queries    []Judged `json:"queries,omitempty" maxItems:"10000" doc:"Run with the caller's rights, which needs scope read. Without them, queries are derived from the corpus."`
	OnBehalfOf string   `json:"on_behalf_of,omitempty" minLength:"1" doc:"Run the judged queries with this user's rights. Needs scope delegate."`
	Sample     int      `json:"sample,omitempty" minimum:"0" maximum:"10000" doc:"How many queries to derive. 400 unless given."`
	Tolerance  *float64 `json:"tolerance,omitempty" minimum:"0" maximum:"0.5" doc:"The loss that is accepted in each measure. 0.05 unless given."`
}

// A Judged is a query and the documents that answer it.
type Judged struct {
	Query    string         `json:"query"`
	Relevant map[string]int `json:"relevant" doc:"Each document's grade: 1, or more for a better answer."`
}

// A Verdict is the outcome of a validation, or of one of its comparisons.
type Verdict string

// The verdicts. Only the first opens the gate.
const (
	Passed       Verdict = "passed"
	Inconclusive Verdict = "inconclusive"
	Worse        Verdict = "failed"
)

// A Validation says whether the new bundle finds documents as well as the old.
type Validation struct {
	Verdict     Verdict      `json:"verdict" enum:"passed,inconclusive,failed"`
	Reason      string       `json:"reason"`
	Judged      bool         `json:"judged" doc:"Whether the queries were given rather than derived."`
	Queries     int          `json:"queries"`
	Skipped     int          `json:"skipped,omitempty" doc:"Judged queries with no relevant document that is current and readable."`
	Tolerance   float64      `json:"tolerance"`
	Comparisons []Comparison `json:"comparisons"`
}

// A Comparison is one measure of both bundles, on the same queries.
type Comparison struct {
	Mode    corpus.Mode      `json:"mode"`
	Measure string           `json:"measure"`
	Old     float64          `json:"old"`
	New     float64          `json:"new"`
	Change  measure.Interval `json:"change" doc:"New less old, with its paired 95% interval."`
	Verdict Verdict          `json:"verdict" enum:"passed,inconclusive,failed"`
}

const (
	defaultSample    = 400
	defaultTolerance = 0.05
	depth            = 10 // documents
	minQueries       = 30 // below which a bootstrap's interval is too narrow
)

var measures = []struct {
	name  string
	score func(ranked []string, gains map[string]int, k int) float64
}{{"ndcg@10", measure.NDCG}, {"recall@10", measure.Recall}}

// gate refuses a cutover unless the latest validation passed.
func (record *Migration) gate() error {
	switch v := record.Validation; {
	case v == nil:
		return corpus.NotValidated.Errorf("migration %s has not been validated: run `dossier migrate validate`, or cut over with force", record.ID)
	case v.Verdict != Passed:
		return corpus.NotValidated.Errorf("the last validation of migration %s did not pass: %s", record.ID, v.Reason)
	}
	return nil
}

// A question is a judged query and who asks it.
type question struct {
	Judged
	caller corpus.Caller
}

// Validate compares a migration's bundles, and records the verdict.
func (m *Migrator) Validate(ctx context.Context, c corpus.Caller, id string, t Trial) error {
	if t.Queries == nil && t.OnBehalfOf != "" || t.Queries != nil && t.Sample != 0 {
		return corpus.InvalidRequest.Errorf("on_behalf_of goes only with judged queries, and sample only without them")
	}
	bundles, now, err := m.level(ctx, id, validating)
	if err != nil {
		return err
	}
	v := &Validation{Judged: t.Queries != nil, Tolerance: *cmp.Or(t.Tolerance, new(defaultTolerance))}
	var questions []question
	if v.Judged {
		questions, err = m.answerable(c, t, now)
		v.Skipped = len(t.Queries) - len(questions)
	} else {
		questions, err = m.derive(cmp.Or(t.Sample, defaultSample), now)
	}
	if err != nil {
		return err
	}
	v.Queries = len(questions)

	// The vector leg is judged alone too, since BM25 hides a broken embedder.
	for _, mode := range []corpus.Mode{corpus.Vector, corpus.Hybrid} {
		// Many passages are asked for to get many candidates, some of one document.
		req := corpus.Request{Budget: 10_000, MaxPassages: 3 * depth, Mode: mode, MinRelevance: new(0.0)}
		if mode == corpus.Hybrid && v.Judged {
			req.MinRelevance = nil // a floor that drops real answers is a loss too
		}
		rankings, err := m.rank(ctx, bundles, now, req, questions)
		if err != nil {
			return err
		}
		for _, each := range measures {
			var scores [2][]float64
			for side := range scores {
				for i, q := range questions {
					scores[side] = append(scores[side], each.score(rankings[side][i], q.Relevant, depth))
				}
			}
			v.compare(mode, each.name, scores[0], scores[1])
		}
	}
	v.conclude()
	return m.take(c, id, validating, func(record *Migration, _ *corpus.Lineup) error {
		switch old := record.Validation; {
		case old == nil || !old.Judged || old.Verdict != Worse:
		case !v.Judged:
			return corpus.Conflict.Errorf("judged queries found the new bundle worse, and derived ones cannot overrule them; validate with judged queries again")
		case v.Verdict == Inconclusive:
			return corpus.Conflict.Errorf("judged queries found the new bundle worse, and these do not overrule them: %s", v.Reason)
		}
		record.Validation = v
		return nil
	})
}

// answerable returns the judged queries, with only the documents that their asker
// can find. Misses that both bundles share would pass for agreement.
func (m *Migrator) answerable(c corpus.Caller, t Trial, now corpus.Moment) (questions []question, err error) {
	if !c.May(corpus.Read) {
		return nil, corpus.Forbidden.Errorf("judged queries are searches, and need scope read as well")
	}
	if c, err = identity.Delegate(m.Ledger, c, t.OnBehalfOf, now.Seq); err != nil {
		return nil, err
	}
	for _, judged := range t.Queries {
		q := question{Judged{judged.Query, map[string]int{}}, c}
		for id, grade := range judged.Relevant {
			if _, err := m.Retriever.Document(c, id); err == nil && grade > 0 {
				q.Relevant[id] = grade
			} else if err != nil && !errors.Is(err, corpus.NotFound) {
				return nil, err
			}
		}
		if len(q.Relevant) > 0 {
			questions = append(questions, q)
		}
	}
	return questions, nil
}

// rank returns, for each bundle and question, the documents found. Chunks of
// different sizes cannot be compared, but their documents can.
func (m *Migrator) rank(ctx context.Context, bundles pair, now corpus.Moment, req corpus.Request, questions []question) (rankings [2][][]string, _ error) {
	for _, q := range questions {
		req.Query = q.Query
		for side, b := range bundles {
			a, _, err := m.search(ctx, q.caller, req, b, now)
			if err != nil {
				return rankings, err
			}
			var documents []string
			for _, c := range a.Manifest.Candidates {
				if c.Fate != corpus.BelowFloor {
					documents = append(documents, m.Ledger.Subject(c.Entry).History().ID)
				}
			}
			rankings[side] = append(rankings[side], documents)
		}
	}
	return rankings, nil
}

// compare adds a test of non-inferiority: it passes only if the whole interval
// is within the tolerance, so a lack of data never does.
func (v *Validation) compare(mode corpus.Mode, name string, before, after []float64) {
	c := Comparison{mode, name, measure.Mean(before), measure.Mean(after), measure.Paired(before, after), Inconclusive}
	switch {
	case len(before) < minQueries || c.Old == 0 && c.New == 0:
	case c.Change.Low >= -v.Tolerance:
		c.Verdict = Passed
	case c.Change.Mean < -v.Tolerance && c.Change.High < 0:
		c.Verdict = Worse
	}
	v.Comparisons = append(v.Comparisons, c)
}

// conclude gives v the verdict of its worst comparison.
func (v *Validation) conclude() {
	severity := []Verdict{Passed, Inconclusive, Worse}
	worst := slices.MaxFunc(v.Comparisons, func(a, b Comparison) int {
		return slices.Index(severity, a.Verdict) - slices.Index(severity, b.Verdict)
	})
	what := fmt.Sprintf("%s %s went from %.3f to %.3f", worst.Mode, worst.Measure, worst.Old, worst.New)
	switch v.Verdict = worst.Verdict; {
	case v.Verdict == Passed:
		v.Reason = fmt.Sprintf("no measure fell by more than %v", v.Tolerance)
	case v.Verdict == Worse:
		v.Reason = fmt.Sprintf("%s, a fall of more than %v", what, v.Tolerance)
	case v.Queries < minQueries && v.Judged:
		v.Reason = fmt.Sprintf("too little data to tell: %d queries have a relevant document that the caller can read, and %d are needed", v.Queries, minQueries)
	case v.Queries < minQueries:
		v.Reason = fmt.Sprintf("too little data to tell: %d queries could be derived, and %d are needed, from a tenant with at least %d documents; cut over with force", v.Queries, minQueries, minDocuments)
	case worst.New == 0:
		v.Reason = what + ": neither bundle finds what the queries are said to mean"
	default:
		v.Reason = fmt.Sprintf("too little data to tell: %s, but may have fallen by %.3f; give more queries, or a wider tolerance", what, -worst.Change.Low)
	}
}
