package bundle

import (
	"context"
	_ "embed"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
)

var (
	// calibration has a question, a tab and its answer on each line. No two lines
	// share a subject.
	//
	//go:embed calibration.tsv
	calibration string

	// fillers has a language, a tab and a sentence of its commonest words on each
	// line, English first.
	//
	//go:embed fillers.tsv
	fillers string
)

const (
	// floor suits every model, because scores are on the scale that calibrate measures.
	floor = 0.2

	// leastSpread keeps that scale finite for a model that tells nothing apart.
	leastSpread = 0.01
)

// calibrate finds where e puts the cosines of related and of unrelated text.
func calibrate(ctx context.Context, e embed.Embedder) (corpus.Calibration, error) {
	questions, answers := columns(calibration)
	_, sentences := columns(fillers)
	vectors, err := e.Passages(ctx, append(answers, sentences...))
	if err != nil {
		return corpus.Calibration{}, err
	}
	n := len(questions)
	c := corpus.Calibration{Floor: floor, Fillers: vectors[n:]}
	for i, question := range questions {
		query, err := e.Query(ctx, question)
		if err != nil {
			return corpus.Calibration{}, err
		}
		for j, answer := range vectors[:n] {
			if i == j {
				c.Related += cosine(query, answer) / float32(n)
			} else {
				c.Unrelated += cosine(query, answer) / float32(n*(n-1))
			}
		}
	}
	c.Unrelated = min(c.Unrelated, 1-leastSpread)
	c.Related = max(c.Related, c.Unrelated+leastSpread)
	return c, nil
}

// Foreignness returns 0 for the vector of a query that the model can read, or for
// none, and up to 1 for a query in a language that it does not know.
//
// A model puts all the text of such a language in one place, whatever it says. The
// query is then as near to that language's filler as questions are to their answers,
// and not to the English one, as it would be if the model saw what the fillers mean.
func Foreignness(c *corpus.Calibration, query []float32) float32 {
	if query == nil {
		return 0
	}
	english := max(cosine(query, c.Fillers[0]), c.Unrelated)
	nearest := english
	for _, filler := range c.Fillers[1:] {
		nearest = max(nearest, cosine(query, filler))
	}
	const read, unread = 0.5, 0.9
	nearness := (nearest - english) / (c.Related - c.Unrelated)
	return min(max((nearness-read)/(unread-read), 0), 1)
}

func columns(table string) (left, right []string) {
	for line := range strings.Lines(table) {
		l, r, _ := strings.Cut(strings.TrimSpace(line), "\t")
		left, right = append(left, l), append(right, r)
	}
	return left, right
}

// cosine is for vectors of unit length.
func cosine(a, b []float32) float32 { return float32(embed.Dot(a, b)) }
