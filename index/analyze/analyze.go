// Package analyze turns text and queries into the terms of the lexical index.
//
// Text is normalised (NFKC), folded to lower case without accents, and split:
//
//	Running, cafés   run, cafe                words, stemmed by bleve's filters
//	e-mail           email, e, mail           compounds, joined and in parts
//	KTX-4471         ktx4471, ktx, 4471       codes, however they are punctuated
//	getUser          =getuser, get, user      identifiers, also as spelt
//	思故乡           思, 思故, 故, 故乡, 乡   scripts without spaces, singly and in pairs
//	to be or not     "to be or", "be or not"  stop words, only three at a time
//
// Terms depend on nothing but the text and the language.
package analyze

import (
	"cmp"

	"github.com/blevesearch/bleve/v2/analysis"
)

// Version changes whenever Text would give other terms.
const Version = 1

// An Analyzer analyses one language. It is safe for concurrent use.
type Analyzer struct {
	filters []analysis.TokenFilter
	cache   cache // fields to their packed forms
}

// New returns an analyzer for one of Languages. The empty language is English.
func New(language string) (*Analyzer, error) {
	filters, err := filtersFor(cmp.Or(language, "en"))
	if err != nil {
		return nil, err
	}
	return &Analyzer{filters: filters}, nil
}

// A role says what a form is to the text in which it occurs.
type role uint8

const (
	word    role = iota // counts towards the text's length
	extra               // another form of a word that is counted already
	stop                // a stop word
	capital             // a stop word with a capital, as in "The Who"
	acronym             // a stop word all in capitals, which may be a word: IT, WHO, vitamin A
)

// A form is one of the terms that a piece of text gives.
type form struct {
	text   string
	role   role
	weight float32 // in a query; 0 leaves it out
	exact  exactness
}

// Text calls emit for each occurrence of each term in text. emit must neither
// keep nor change its argument. The result is the length of the text for BM25:
// its words other than stop words, each counted once however many forms it has.
func (a *Analyzer) Text(text string, emit func(term []byte)) (length int) {
	var run stopRun
	for field, rest := nextField(text); field != ""; field, rest = nextField(rest) {
		for forms := a.cache.get(field, a.pack); len(forms) > 0; {
			end := 2 + int(forms[1])
			role, term := role(forms[0]), forms[2:end:end]
			forms = forms[end:]
			if role == word {
				length++
			}
			if role < stop {
				run.n = 0
				emit(term)
				continue
			}
			run.push(term)
			if role == acronym {
				emit(term)
			}
			if role != stop && run.n >= 2 {
				emit(run.last(2))
			}
			if run.n >= 3 {
				emit(run.last(3))
			}
		}
	}
	return length
}

// pack returns the forms of field, each as its role, its length and its text.
func (a *Analyzer) pack(field string) []byte {
	packed := make([]byte, 0, 16+3*len(field))
	a.analyse(field, func(f form) { packed = append(append(packed, byte(f.role), byte(len(f.text))), f.text...) })
	return packed
}

// A stopRun is a run of consecutive stop words. They are common alone and in
// pairs, but rare enough in threes to be indexed at little cost.
type stopRun struct {
	n      int
	words  [3][]byte // the latest, last
	phrase []byte
}

func (r *stopRun) push(word []byte) {
	r.n++
	r.words[0], r.words[1], r.words[2] = r.words[1], r.words[2], word
}

// last returns the last n words as one term, which is good until the next call.
func (r *stopRun) last(n int) []byte {
	r.phrase = r.phrase[:0]
	for _, word := range r.words[3-n:] {
		r.phrase = append(append(r.phrase, word...), ' ')
	}
	return r.phrase[:len(r.phrase)-1]
}
