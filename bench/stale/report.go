package stale

import (
	"fmt"

	"github.com/dossier/dossier/measure"
)

// Caveat goes with every report.
const Caveat = "This measures stale context, not a model's answers."

// A Report is the outcome of a run.
type Report struct {
	Model     string `json:"model"`
	Documents int    `json:"documents"`
	Editions  int    `json:"editions"`
	Edited    int    `json:"edited_questions"`
	Unchanged int    `json:"unchanged_questions"`
	Budget    int    `json:"budget"`
	Rows      []Row  `json:"rows"`
	Caveat    string `json:"caveat"`
}

// A Row holds the shares of questions for one scenario and ranking.
type Row struct {
	Scenario Scenario `json:"scenario"`
	Ranking  string   `json:"ranking"`

	StaleFirst      measure.Interval `json:"stale_first"`      // the best passage with the sentence has a former wording
	AnyStale        measure.Interval `json:"any_stale"`        // some passage has
	Unflagged       measure.Interval `json:"unflagged_stale"`  // and is not flagged older_version
	CurrentRecall   measure.Interval `json:"current_recall"`   // some passage has the present wording
	UnchangedRecall measure.Interval `json:"unchanged_recall"` // the same, of sentences that were never edited
	AsOf            measure.Interval `json:"as_of_accuracy"`   // asked as of a former wording's time, that one is first
}

// A Measure is one of a row's figures.
type Measure struct {
	Name string
	Bad  bool // less is better
	measure.Interval
}

// Percent spells m, or gives a dash if there was no question to measure it by.
func (m Measure) Percent() string {
	if m.Interval == measure.Share(0, 0) {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*m.Mean)
}

// Measures returns r's figures, in the order of a report.
func (r Row) Measures() []Measure {
	return []Measure{
		{"stale first", true, r.StaleFirst}, {"any stale", true, r.AnyStale}, {"unflagged stale", true, r.Unflagged},
		{"current recall", false, r.CurrentRecall}, {"unchanged recall", false, r.UnchangedRecall}, {"as-of accuracy", false, r.AsOf},
	}
}

// Summary says what was measured.
func (r *Report) Summary() string {
	return fmt.Sprintf("%d documents in %d editions; %d questions on edited sentences and %d on unchanged ones; %d tokens a context",
		r.Documents, r.Editions, r.Edited, r.Unchanged, r.Budget)
}
