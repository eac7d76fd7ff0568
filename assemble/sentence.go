package assemble

import (
	"strings"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
)

// A sentence is the unit of an excerpt: a sentence, a row of a table, or a part
// of one that is too long.
type sentence struct {
	quote
	pick       *pick
	tokens     int
	table      *sentence // the header that must be shown with it, or nil
	prev, next *sentence // in the same pick
	match      float64
	worth      float64
	taken      bool
}

// sentences divides k, and returns at least one sentence. Any one of the best
// pick's fits in spare tokens with its header, since that pick must be shown.
func (p *plan) sentences(k *pick, spare int) []*sentence {
	var all []*sentence
	var table *sentence
	// head makes h the header of the rows to come, unless it would crowd them out.
	head := func(h *sentence) {
		if table = h; k == p.picks[0] && h.tokens+gapTokens > spare/2 {
			table = nil
		}
	}
	var add func(span corpus.Span)
	add = func(span corpus.Span) {
		limit, text := max(longSentence, spare/2), span.Of(k.Text)
		if k == p.picks[0] && table != nil {
			limit = min(limit, spare-table.tokens-gapTokens)
		} else if k == p.picks[0] {
			limit = min(limit, spare)
		}
		tokens := p.measure(text).cost()
		if tokens > limit {
			if half := span.Start + middle(text); half > span.Start {
				add(corpus.Span{Start: span.Start, End: half})
				add(corpus.Span{Start: half, End: span.End})
				return
			}
		}
		s := &sentence{pick: k, tokens: tokens, table: table, quote: quote{
			Span: corpus.Span{Start: k.Start + span.Start, End: k.Start + span.End},
			text: text, cutBefore: span.Start > 0, cutAfter: span.End < len(k.Text),
		}}
		if len(all) > 0 {
			s.prev = all[len(all)-1]
			s.prev.next = s
		}
		all = append(all, s)
	}

	if k.LeadText != "" {
		head(&sentence{quote: k.lead(), tokens: p.measure(k.LeadText).cost()})
	}
	lost := k.LeadText != "" && table == nil
	spans := chunk.Sentences(k.Text)
	for i := 0; i < len(spans); i++ {
		span := spans[i]
		if i+1 < len(spans) && isRule(spans[i+1].Of(k.Text)) {
			i++
			table, span.End = nil, spans[i].End
			before := len(all)
			if add(span); len(all) == before+1 {
				head(all[before])
			}
		} else {
			add(span)
		}
		if endsBlock(span.Of(k.Text)) {
			table = nil
		}
	}
	if len(all) == 0 {
		add(corpus.Span{})
	}
	all[0].cutBefore = lost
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
