// Package measure scores rankings, and says how far a sample's mean can be trusted.
package measure

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// NDCG returns the normalised discounted cumulative gain of the first k ids, with
// the linear gains of trec_eval and BEIR. An id counts at its first place only, and
// later ones close up, so a ranking of chunks may be given by their documents.
// It is 0 if no gain is positive.
func NDCG(ranked []string, gains map[string]int, k int) float64 {
	var found []int
	for _, id := range Top(ranked, k) {
		found = append(found, gains[id])
	}
	ideal := slices.SortedFunc(maps.Values(gains), func(a, b int) int { return b - a })
	if best := dcg(ideal[:min(k, len(ideal))]); best > 0 {
		return dcg(found) / best
	}
	return 0
}

func dcg(gains []int) (sum float64) {
	for i, gain := range gains {
		sum += float64(max(gain, 0)) / math.Log2(float64(i+2))
	}
	return sum
}

// Recall returns the share of the ids with a positive gain that are among the
// first k distinct ones of ranked, or 0 if there are none.
func Recall(ranked []string, gains map[string]int, k int) float64 {
	top := Top(ranked, k)
	var found, relevant float64
	for id, gain := range gains {
		if gain > 0 {
			relevant++
			if slices.Contains(top, id) {
				found++
			}
		}
	}
	return found / max(relevant, 1)
}

// Top returns the first k distinct ids of ranked.
func Top(ranked []string, k int) []string {
	var top []string
	for _, id := range ranked {
		if len(top) < k && !slices.Contains(top, id) {
			top = append(top, id)
		}
	}
	return top
}

// Mean returns the mean of values, or 0 if there are none.
func Mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(max(len(values), 1))
}

// Quantile returns the least of values that a share q of them do not exceed,
// or 0 if there are none.
func Quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	rank := int(math.Ceil(q * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// An Interval is an estimate with its 95% confidence limits.
type Interval struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Paired estimates the mean of after[i] - before[i], where both are scores of the
// same query, by the percentile bootstrap. The same scores give the same interval.
func Paired(before, after []float64) Interval {
	const resamples = 4000
	changes := make([]float64, len(before))
	for i := range changes {
		changes[i] = after[i] - before[i]
	}
	random := rand.New(rand.NewPCG(1, 1))
	means := make([]float64, resamples)
	for i := range means {
		for range changes {
			means[i] += changes[random.IntN(len(changes))] / float64(len(changes))
		}
	}
	return Interval{Mean(changes), Quantile(means, 0.025), Quantile(means, 0.975)}
}

// Share estimates a proportion from hits in n trials, with Wilson's score
// interval, which stays honest near 0 and 1.
func Share(hits, n int) Interval {
	if n == 0 {
		return Interval{High: 1}
	}
	const z = 1.959964
	p, pull := float64(hits)/float64(n), z*z/float64(n)
	centre := (p + pull/2) / (1 + pull)
	margin := math.Sqrt(pull*p*(1-p)+pull*pull/4) / (1 + pull)
	return Interval{p, max(centre-margin, 0), min(centre+margin, 1)}
}
