package ingest

import (
	"math/big"
	"slices"
	"strings"
	"unicode"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

// distinctive is the length in bytes below which a sentence may recur by chance, as "TBD" does.
const distinctive = 24

// contain refuses a text that has moved a sentence of r's out from under a heading
// rule that both have. Such a rule still fits if one of two headings is renamed, or
// a subsection is promoted.
func (e *edit) contain(r *corpus.Revision, had []corpus.Rule, o *outline, has []corpus.Rule) error {
	kept := slices.DeleteFunc(slices.Clone(had), func(rule corpus.Rule) bool {
		return rule.Range != nil || !slices.ContainsFunc(has, rule.Equal)
	})
	if len(kept) == 0 {
		return nil
	}
	text, err := e.tx.Text(r.Entry)
	if err != nil {
		return err
	}
	// A sentence may move to a rule with the same label, or to a new rule, which says who is to read it.
	own, heirs := make([]big.Int, len(kept)), make([]big.Int, len(has))
	for i := range kept {
		own[i].SetBit(&own[i], i, 1)
	}
	for j, rule := range has {
		fresh := !slices.ContainsFunc(had, rule.Equal)
		for i := range kept {
			if fresh || rule.Access.Equal(kept[i].Access) {
				heirs[j].SetBit(&heirs[j], i, 1)
			}
		}
	}
	before, after := coverOf(text, r.Format, kept, own), coverOf(o.text, o.format, has, heirs)

	var lost, left big.Int
	for words, was := range before.sentences {
		is := after.sentences[words]
		if moved := is != nil && is.count <= was.count; moved && (len(words) >= distinctive || after.regions < before.regions) {
			lost.Or(&lost, left.AndNot(&was.under, &is.under))
		}
	}
	if lost.Sign() != 0 { // it quotes nothing, since the writer may not be one who can read that
		return corpus.UnmatchedSection.Errorf("the rule for heading %.200q would no longer cover text that it does in revision %d; restore the headings, or add a rule for the one that the text is now under", kept[lost.TrailingZeroBits()].Heading, r.Number)
	}
	return nil
}

// A cover says which rules are over each sentence of a text.
type cover struct {
	sentences map[string]*sentence // by their words, without markup or line breaks
	regions   int                  // that are under any rule
}

type sentence struct {
	count int
	under big.Int // the bits that it has wherever it occurs
}

// coverOf gives the sentences under each rule that rule's bits.
func coverOf(text string, format corpus.Format, rules []corpus.Rule, bits []big.Int) cover {
	c := cover{sentences: map[string]*sentence{}}
	for _, region := range chunk.Regions(text, format, rules) {
		var under big.Int
		for i := range rules {
			if entitle.Covers(&rules[i], &region) {
				under.Or(&under, &bits[i])
			}
		}
		if under.Sign() != 0 {
			c.regions++
		}
		part := region.Of(text)
		for _, span := range chunk.Sentences(part) {
			words := strings.Join(strings.FieldsFunc(span.Of(part), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) }), " ")
			if s := c.sentences[words]; s != nil {
				s.count++
				s.under.And(&s.under, &under)
			} else if words != "" {
				c.sentences[words] = &sentence{1, *new(big.Int).Set(&under)}
			}
		}
	}
	return c
}
