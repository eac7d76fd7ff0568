package embed

import (
	"context"
	"fmt"
	"slices"

	"github.com/dossier/dossier/corpus"
)

// ProbeCosine is how closely an embedder must reproduce each of a bundle's probes.
const ProbeCosine = 0.98

// The probes. Bundles keep their vectors, so they can never change.
const probeQuery = "How many days of leave can I carry over into next year?"

var probePassages = []string{
	"Employees may carry up to five days of unused annual leave into the following calendar year.",
	"The service returns error 503 when the connection pool is exhausted; clients should retry with exponential backoff.",
	"Photosynthesis converts carbon dioxide and water into glucose, using energy that chlorophyll absorbs from sunlight.",
	"The café in Zürich opened in 1987 and still roasts its own coffee every Tuesday morning.",
}

// Probe returns the vectors of a few fixed sentences, for a new bundle to keep.
func Probe(ctx context.Context, e Embedder) ([][]float32, error) {
	vectors, err := e.Passages(ctx, probePassages)
	if err != nil {
		return nil, err
	}
	query, err := e.Query(ctx, probeQuery)
	if err != nil {
		return nil, err
	}
	return append(vectors, query), nil
}

// Admit returns corpus.BundleMismatch unless e may serve b: it must have the
// bundle's version and reproduce its probes.
func Admit(ctx context.Context, e Embedder, b corpus.Bundle) error {
	have, want := e.Spec(), b.Embedder
	mismatch := func(why string) error {
		return corpus.BundleMismatch.Errorf(
			"bundle %s was embedded with %s (version %s), and %s (version %s) %s: serve with the first, or change with `dossier migrate run`",
			b.ID, want.Model.Name, want.Version, have.Model.Name, have.Version, why)
	}
	if have.Version != want.Version {
		return mismatch("has other weights or settings")
	}
	probes, err := Probe(ctx, e)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(probes, b.Probes, func(a, b []float32) bool { return len(a) == len(b) }) {
		return mismatch("gives probes of another shape")
	}
	for i, v := range probes {
		if cosine := Dot(v, b.Probes[i]); !(cosine >= ProbeCosine) {
			return mismatch(fmt.Sprintf("reproduces a probe at cosine %.3f, under the %v required", cosine, ProbeCosine))
		}
	}
	return nil
}
