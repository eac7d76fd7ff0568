package analyze

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A Term is a term of a query.
type Term struct {
	Text   string
	Weight float32 // 1 for an ordinary word

	// Exact marks the whole of an identifier, code or version. A passage that
	// has it is wanted, whatever else it says.
	Exact bool
}

// MaxTerms bounds the terms of a query.
const MaxTerms = 128

// quotation is the length from which a run of stop words is searched for even
// beside other words. Shorter runs, such as "what is the", only frame a question.
const quotation = 5

// Query returns the distinct terms of query, in order of first appearance.
// Of more than MaxTerms, it keeps the exact ones and then the heaviest.
// The length is the one that Text would give.
func (a *Analyzer) Query(query string) (_ []Term, length int) {
	var forms []form
	fields, anyLower := 0, false
	for field, rest := nextField(query); field != ""; field, rest = nextField(rest) {
		first, _ := utf8.DecodeRuneInString(field)
		fields, anyLower = fields+1, anyLower || unicode.IsLower(first)
		a.analyse(field, func(f form) { forms = append(forms, f) })
	}
	onlyStops := !slices.ContainsFunc(forms, func(f form) bool { return f.role < stop })
	caseMatters := anyLower || fields <= 2 // it does not If Every Word Has A Capital

	var terms termSet
	var run stopRun
	for i, f := range forms {
		if f.role == word {
			length++
		}
		if f.role < stop {
			run.n = 0
			terms.add(Term{f.text, f.weight, f.exact == always || f.exact == alone && fields == 1})
			continue
		}
		run.push([]byte(f.text))
		if len(forms) == 1 || f.role == acronym && caseMatters && (i > 0 || len(f.text) > 1) {
			terms.add(Term{Text: f.text, Weight: 1})
		}
		if run.n >= 2 && (f.role == capital && caseMatters || len(forms) == 2) {
			terms.add(Term{Text: string(run.last(2)), Weight: 1})
		}
		if run.n >= 3 && onlyStops || run.n >= quotation {
			terms.add(Term{Text: string(run.last(3)), Weight: 1})
		}
	}
	return terms.best(), length
}

// A termSet collects the distinct terms of a query.
type termSet struct {
	terms []Term
	index map[string]int
}

func (s *termSet) add(t Term) {
	if i, ok := s.index[t.Text]; ok {
		old := &s.terms[i]
		old.Weight, old.Exact = max(old.Weight, t.Weight), old.Exact || t.Exact
	} else if t.Weight > 0 {
		if s.index == nil {
			s.index = make(map[string]int)
		}
		s.index[t.Text] = len(s.terms)
		s.terms = append(s.terms, t)
	}
}

func (s *termSet) best() []Term {
	if len(s.terms) <= MaxTerms {
		return s.terms
	}
	rank := func(t Term) float32 {
		if t.Exact {
			return t.Weight + 100
		}
		return t.Weight
	}
	slices.SortStableFunc(s.terms, func(x, y Term) int { return cmp.Compare(rank(y), rank(x)) })
	best := s.terms[:MaxTerms]
	slices.SortFunc(best, func(x, y Term) int { return s.index[x.Text] - s.index[y.Text] })
	return best
}
