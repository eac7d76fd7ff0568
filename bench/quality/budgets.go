package quality

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/retrieve"
)

// A Budget says how often a context of one size holds the answer: one of the
// query's answer strings, or if it has none, text of a relevant document.
type Budget struct {
	Budget      int     `json:"budget"`
	MaxPassages int     `json:"max_passages"`
	Holds       float64 `json:"holds"`
	Tokens      float64 `json:"tokens"` // that a context takes, on average

	// Plain is Holds for the best MaxPassages chunks of the same ranking, with no
	// floor and no frames, cut off at the budget.
	Plain float64 `json:"plain"`
}

func (r run) budgets(ctx context.Context) (rows []Budget, err error) {
	for _, budget := range r.Budgets {
		for _, limit := range r.Caps {
			rows = append(rows, Budget{Budget: budget, MaxPassages: limit})
		}
	}
	if rows == nil {
		return nil, nil
	}
	advance := r.Progress("budgets", len(r.set.Queries))
	for _, q := range r.set.Queries {
		for i, limit := range r.Caps {
			plan, err := r.plan(ctx, q, corpus.Request{Budget: corpus.MaxBudget, MaxPassages: limit})
			if err != nil {
				return nil, err
			}
			needed, err := r.plainTokens(ctx, q, plan)
			if err != nil {
				return nil, err
			}
			for ; i < len(rows); i += len(r.Caps) {
				row := &rows[i]
				row.Plain += one(needed <= row.Budget)
				plan.Request.Budget = row.Budget
				a, err := r.Retriever.Run(ctx, plan)
				if errors.Is(err, corpus.BudgetTooSmall) {
					continue
				} else if err != nil {
					return nil, err
				}
				row.Tokens += float64(a.Reply.Tokens)
				row.Holds += one(slices.ContainsFunc(a.Reply.Passages, func(p corpus.Passage) bool { return q.answeredBy(p.Document, p.Text) > 0 }))
			}
		}
		advance(1)
	}
	for i, row := range rows {
		n := float64(len(r.set.Queries))
		rows[i].Holds, rows[i].Tokens, rows[i].Plain = row.Holds/n, row.Tokens/n, row.Plain/n
	}
	return rows, nil
}

// plainTokens returns how many tokens of the best chunks, one after another, a
// reader must get through to have the answer.
func (r run) plainTokens(ctx context.Context, q Query, plan *retrieve.Plan) (int, error) {
	a, err := r.Retriever.Run(ctx, plan)
	if err != nil {
		return 0, err
	}
	counter, err := assemble.Tokenizer(plan.Request.Tokenizer)
	if err != nil {
		return 0, err
	}
	rights := entitle.Resolve(judge, r.Ledger.Directory(judge.Tenant, plan.Moment.Seq))
	scope, err := plan.Bundle.Index.Scope(index.Gate{Moment: plan.Moment, Rights: &rights})
	if err != nil {
		return 0, err
	}
	read, best := "", a.Manifest.Candidates
	for _, c := range best[:min(len(best), plan.Request.MaxPassages)] {
		row, _ := scope.Find(c.Entry, c.Chunk) // nothing has changed since the search
		chunk, _ := scope.Chunk(row)
		text := chunk.Piece().Text
		if end := q.answeredBy(chunk.History.ID, text); end > 0 {
			return counter.Count(read + text[:end]), nil
		}
		read += text + "\n\n"
	}
	return math.MaxInt, nil
}

// answeredBy returns how many bytes of a document's text it takes to answer q, or
// 0 if they all do not.
func (q Query) answeredBy(document, text string) (end int) {
	if len(q.Metadata.Answers) == 0 && q.gains[document] > 0 {
		return min(len(text), 1)
	}
	for _, answer := range q.Metadata.Answers {
		if i := strings.Index(text, answer); i >= 0 && (end == 0 || i+len(answer) < end) {
			end = i + len(answer)
		}
	}
	return end
}
