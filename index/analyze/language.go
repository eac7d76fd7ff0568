package analyze

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/char/asciifolding"
	"github.com/blevesearch/bleve/v2/analysis/lang/ar"
	"github.com/blevesearch/bleve/v2/analysis/lang/ckb"
	"github.com/blevesearch/bleve/v2/analysis/lang/da"
	"github.com/blevesearch/bleve/v2/analysis/lang/de"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/analysis/lang/es"
	"github.com/blevesearch/bleve/v2/analysis/lang/fa"
	"github.com/blevesearch/bleve/v2/analysis/lang/fi"
	"github.com/blevesearch/bleve/v2/analysis/lang/fr"
	"github.com/blevesearch/bleve/v2/analysis/lang/hi"
	"github.com/blevesearch/bleve/v2/analysis/lang/hr"
	"github.com/blevesearch/bleve/v2/analysis/lang/hu"
	"github.com/blevesearch/bleve/v2/analysis/lang/it"
	"github.com/blevesearch/bleve/v2/analysis/lang/nl"
	"github.com/blevesearch/bleve/v2/analysis/lang/no"
	"github.com/blevesearch/bleve/v2/analysis/lang/pl"
	"github.com/blevesearch/bleve/v2/analysis/lang/pt"
	"github.com/blevesearch/bleve/v2/analysis/lang/ro"
	"github.com/blevesearch/bleve/v2/analysis/lang/ru"
	"github.com/blevesearch/bleve/v2/analysis/lang/sv"
	"github.com/blevesearch/bleve/v2/analysis/lang/tr"
	"github.com/blevesearch/bleve/v2/registry"
	"golang.org/x/text/unicode/norm"

	"github.com/dossier/dossier/corpus"
)

// noLanguage has neither stems nor stop words.
const noLanguage = "none"

// Languages returns the languages that New accepts, as ISO 639 codes, and
// "none". A language chooses only stems and stop words: every script, Chinese,
// Japanese and Korean among them, is searchable under any of them.
func Languages() []string {
	return []string{
		ar.AnalyzerName, ckb.AnalyzerName, da.AnalyzerName, de.AnalyzerName, en.AnalyzerName,
		es.AnalyzerName, fa.AnalyzerName, fi.AnalyzerName, fr.AnalyzerName, hi.AnalyzerName,
		hr.AnalyzerName, hu.AnalyzerName, it.AnalyzerName, nl.AnalyzerName, no.AnalyzerName,
		pl.AnalyzerName, pt.AnalyzerName, ro.AnalyzerName, ru.AnalyzerName, sv.AnalyzerName,
		tr.AnalyzerName,
		noLanguage,
	}
}

// filtersFor returns the token filters of bleve's analyzer for a language.
func filtersFor(language string) ([]analysis.TokenFilter, error) {
	if language == noLanguage {
		return nil, nil
	}
	if !slices.Contains(Languages(), language) {
		return nil, corpus.InvalidRequest.Errorf("unknown language %q: choose one of %s", language, strings.Join(Languages(), ", "))
	}
	analyzer, err := registry.NewCache().AnalyzerNamed(language)
	if err != nil {
		return nil, fmt.Errorf("loading the %s analyzer: %w", language, err)
	}
	filters := analyzer.(*analysis.DefaultAnalyzer).TokenFilters
	if language == en.AnalyzerName {
		// Porter's revised stemmer, which keeps "news" from "new" and "us" from "use".
		filters[len(filters)-1] = en.NewEnglishStemmerFilter()
	}
	return filters, nil
}

// stem returns the term for a word in lower case, or "" for a stop word.
func (a *Analyzer) stem(word string) string {
	if len(word) > maxTermBytes {
		return fold(word)
	}
	tokens := analysis.TokenStream{{Term: []byte(word)}}
	for _, filter := range a.filters {
		tokens = filter.Filter(tokens)
	}
	if len(tokens) == 0 {
		return ""
	}
	return fold(string(tokens[0].Term))
}

// fold returns s, which is in lower case, without its accents.
func fold(s string) string {
	if isASCII(s) {
		return s
	}
	bare := strings.Map(func(r rune) rune {
		switch {
		case r == 'ς':
			return 'σ'
		case r < 0x700 && unicode.Is(unicode.Mn, r): // later scripts write their vowels as marks
			return -1
		}
		return r
	}, norm.NFD.String(s))
	return string(asciifolding.New().Filter(norm.NFC.Bytes([]byte(bare)))) // ø, ł, ß
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

const maxTermBytes = 80

// bounded returns term, or a digest of one that is too long to store. A long
// key or hash is still found whole.
func bounded(term string) string {
	if len(term) <= maxTermBytes {
		return term
	}
	h := fnv.New128a()
	_, _ = h.Write([]byte(term)) // never fails
	return fmt.Sprintf("#%x", h.Sum(nil))
}
