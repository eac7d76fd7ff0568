package measure

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func near(a, b float64) bool { return math.Abs(a-b) < 1e-4 }

func TestRankings(t *testing.T) {
	gains := map[string]int{"a": 2, "b": 1, "spam": -1, "no": 0}
	ideal := 2 + 1/math.Log2(3)
	for _, c := range []struct {
		ranked       string
		k            int
		ndcg, recall float64
	}{
		{"a b", 10, 1, 1},
		{"a a a b", 2, 1, 1},
		{"b a", 10, (1 + 2/math.Log2(3)) / ideal, 1},
		{"spam no a b", 3, 1 / ideal, 0.5},
		{"b", 1, 0.5, 0.5},
		{"", 10, 0, 0},
	} {
		ranked := strings.Fields(c.ranked)
		if ndcg, recall := NDCG(ranked, gains, c.k), Recall(ranked, gains, c.k); !near(ndcg, c.ndcg) || !near(recall, c.recall) {
			t.Errorf("%q at %d: nDCG %v and recall %v, want %v and %v", c.ranked, c.k, ndcg, recall, c.ndcg, c.recall)
		}
	}
	if ndcg, recall := NDCG([]string{"a"}, nil, 10), Recall([]string{"a"}, nil, 10); ndcg != 0 || recall != 0 {
		t.Errorf("with nothing relevant: nDCG %v and recall %v", ndcg, recall)
	}
}

func TestPairedCoversTheTrueChange(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(7, 7)), 0
	for range 100 {
		before, after := make([]float64, 50), make([]float64, 50)
		for i := range before {
			before[i] = random.Float64()
			after[i] = before[i] + 0.02 + 0.01*random.NormFloat64()
		}
		got := Paired(before, after)
		if got.High-got.Low > 0.01 {
			t.Fatalf("%+v is as wide as if the scores were not paired", got)
		}
		if got.Low <= 0.02 && 0.02 <= got.High {
			covered++
		}
	}
	if covered < 88 {
		t.Errorf("%d intervals of 100 hold the true change", covered)
	}
}

func TestShare(t *testing.T) {
	// With no hits the upper limit is z²/(n+z²); at a half, the margin is z/2√(n+z²).
	if got := Share(0, 20); !near(got.Low, 0) || !near(got.High, 0.16113) {
		t.Errorf("Share(0, 20) = %+v", got)
	}
	if got := Share(50, 100); got.Mean != 0.5 || !near(got.Low, 0.40383) || !near(got.High, 0.59617) {
		t.Errorf("Share(50, 100) = %+v", got)
	}
}
