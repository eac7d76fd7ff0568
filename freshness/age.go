package freshness

import "github.com/dossier/dossier/corpus"

// Prior returns the factor, from 1-bound to 1, by which age weighs the score of
// r at time now. Old text loses at most bound, so an old answer that is still
// the best match stays ahead. An undated revision is neutral: it sits midway,
// as if one half-life old.
func Prior(r *corpus.Revision, source corpus.Source, now corpus.Time, bound float32) float32 {
	halfLife := source.HalfLife.Microseconds()
	if halfLife <= 0 {
		return 1
	}
	left := 0.5
	if r.Dated {
		left = halve(max(int64(now-r.From), 0), halfLife)
	}
	return 1 - float32(bound*float32(1-left))
}

// halve returns 2^(-age/halfLife), to within 0.3%. math.Exp2 may round
// differently on another architecture, which a rerun would report.
func halve(age, halfLife int64) float64 {
	whole, x := age/halfLife, float64(age%halfLife)/float64(halfLife)
	if whole >= 32 {
		return 0
	}
	curve := 1 - float64(x*(0.6716-float64(0.1716*x))) // meets 2^-x at 0, 1/2 and 1
	return curve / float64(int64(1)<<whole)
}

// Overdue reports whether r has gone longer than its source allows without a
// new revision. An undated revision counts from when it was recorded.
func Overdue(r *corpus.Revision, source corpus.Source, now corpus.Time) bool {
	return source.ReviewAfter > 0 && int64(now-r.From) > source.ReviewAfter.Microseconds()
}
