package bundle

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
)

// calibration has a question, a tab and its answer on each line. No two lines
// share a subject.
//
//go:embed calibration.tsv
var calibration string

// calibrate finds where e puts the cosines of related and of unrelated text.
func calibrate(ctx context.Context, e embed.Embedder) (corpus.Calibration, error) {
	var questions, answers []string
	for line := range strings.Lines(calibration) {
		question, answer, _ := strings.Cut(strings.TrimSpace(line), "\t")
		questions, answers = append(questions, question), append(answers, answer)
	}
	passages, err := e.Passages(ctx, answers)
	if err != nil {
		return corpus.Calibration{}, err
	}
	var related, unrelated []float32
	for i, question := range questions {
		query, err := e.Query(ctx, question)
		if err != nil {
			return corpus.Calibration{}, err
		}
		for j, passage := range passages {
			var cosine float32
			for k := range query {
				cosine += query[k] * passage[k]
			}
			if i == j {
				related = append(related, cosine)
			} else {
				unrelated = append(unrelated, cosine)
			}
		}
	}
	return corpus.Calibration{Unrelated: median(unrelated), Related: median(related), Floor: 0.25}, nil
}

func median(values []float32) float32 {
	slices.Sort(values)
	return values[len(values)/2]
}
