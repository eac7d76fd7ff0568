package assemble

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
)

// A sentence is the unit of an excerpt: a sentence, a row of a table, a block
// of code, or a part of one that is too long.
type sentence struct {
	quote
	pick       *pick
	tokens     int
	under      *sentence // what must be shown with it, or nil
	prev, next *sentence // in the same pick
	match      float64
	worth      float64
	taken      bool
}

// owed returns the tokens that it would take to show s and all that it is under.
func (s *sentence) owed() (tokens int) {
	for ; s != nil && !s.taken; s = s.under {
		tokens += s.tokens + gapTokens
	}
	return tokens
}

// A nesting follows what sentences are under: a row is under its header, an item
// under its parent or the sentence that opens its list, and any sentence under
// a question or a colon just before it. Without that, one would seem to belong
// to whichever of those the excerpt showed last.
type nesting struct {
	table *sentence // the header of the rows to come
	list  []level   // outermost first
	last  *sentence
}

type level struct {
	indent int // -1 for the sentence that opens a list
	*sentence
}

// over returns what the next sentence, which has this text, is under.
func (n *nesting) over(text string) *sentence {
	if n.table != nil || n.last == nil {
		return n.table
	}
	indent, item := chunk.Item(text)
	switch {
	case item && len(n.list) == 0:
		n.list = append(n.list, level{-1, n.last})
	case item:
		n.list = slices.DeleteFunc(n.list, func(l level) bool { return l.indent >= indent })
	case indent == 0 && endsBlock(n.last.text):
		n.list = nil
	}
	if mark, _ := utf8.DecodeLastRuneInString(strings.TrimRight(n.last.text, "*_ \t\r\n")); !item && strings.ContainsRune(":?：？", mark) {
		return n.last
	}
	if len(n.list) == 0 {
		return nil
	}
	return n.list[len(n.list)-1].sentence
}

// pass moves past a sentence with this text, which was divided into parts.
func (n *nesting) pass(text string, header bool, parts []*sentence) {
	if indent, item := chunk.Item(text); item && n.table == nil {
		n.list = append(n.list, level{indent, parts[0]})
	}
	if n.last = parts[len(parts)-1]; endsBlock(text) {
		n.table = nil
	} else if header {
		n.table = n.last
	}
}

// sentences divides k, and returns at least one sentence. Any one of the best
// pick's fits in spare tokens with what it is under, since that pick must be shown.
func (p *plan) sentences(k *pick, spare int) []*sentence {
	var all []*sentence
	var add func(span corpus.Span, under *sentence)
	add = func(span corpus.Span, under *sentence) {
		limit, text := max(longSentence, spare/2), span.Of(k.Text)
		if k == p.picks[0] {
			if under.owed() > spare/2 { // it would crowd the sentence out
				under = nil
			}
			limit = min(limit, spare-under.owed())
		}
		tokens := p.measure(text).cost()
		if tokens > limit {
			if half := span.Start + middle(text); half > span.Start {
				add(corpus.Span{Start: span.Start, End: half}, under)
				add(corpus.Span{Start: half, End: span.End}, under)
				return
			}
		}
		s := &sentence{pick: k, tokens: tokens, under: under, quote: quote{
			Span: corpus.Span{Start: k.Start + span.Start, End: k.Start + span.End},
			text: text, cutBefore: span.Start > 0, cutAfter: span.End < len(k.Text),
		}}
		if len(all) > 0 {
			s.prev = all[len(all)-1]
			s.prev.next = s
		}
		all = append(all, s)
	}

	var n nesting
	if k.LeadText != "" {
		n.table = &sentence{quote: k.lead(), tokens: p.measure(k.LeadText).cost()}
	}
	spans := chunk.Units(k.Text)
	for i := 0; i < len(spans); i++ {
		span, before := spans[i], len(all)
		header := i+1 < len(spans) && isRule(spans[i+1].Of(k.Text))
		if header {
			i++
			n.table, span.End = nil, spans[i].End
		}
		add(span, n.over(span.Of(k.Text)))
		n.pass(span.Of(k.Text), header && len(all) == before+1, all[before:])
	}
	if len(all) == 0 {
		add(corpus.Span{}, n.table)
	}
	all[0].cutBefore = k.LeadText != "" && all[0].under == nil
	return all
}

// isRule reports whether line is the one that underlines a table's header.
func isRule(line string) bool {
	return strings.Trim(line, "|-: \t\r\n") == "" && strings.Contains(line, "|") && strings.Contains(line, "-")
}

// endsBlock reports whether text ends in a blank line, as a table does.
func endsBlock(text string) bool {
	return strings.Count(text[len(strings.TrimRight(text, " \t\r\n")):], "\n") > 1
}

// middle returns where to halve text: after a clause if one ends near the
// middle, or else after a word or a character. It is 0 if text is too short.
func middle(text string) int {
	from, to := len(text)/3, len(text)*2/3
	for _, mark := range [...]string{"\n", "; ", ", ", "，", "、", " "} {
		if i := strings.Index(text[from:to], mark); i >= 0 {
			return from + i + len(mark)
		}
	}
	return runeStart(text, len(text)/2)
}
