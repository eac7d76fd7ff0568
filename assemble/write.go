package assemble

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/dossier/dossier/corpus"
)

// A quote is a span of a revision, and its text.
type quote struct {
	corpus.Span
	text                string
	header              bool // it is a chunk's lead
	cutBefore, cutAfter bool // its chunk goes on, on that side
}

func (piece *Piece) lead() quote { return quote{Span: piece.Lead, text: piece.LeadText, header: true} }

// A body is the text of a passage: spans of one revision, with marks between.
type body struct {
	text  string
	spans []corpus.Span
	at    []int // where each span starts in text
	cut   bool  // whether a mark stands for missing text
}

// compose puts quotes in order, merges those that touch or overlap, and marks
// the gaps between the others.
func compose(quotes []quote) body {
	slices.SortStableFunc(quotes, func(a, b quote) int { return cmp.Compare(a.Start, b.Start) })
	var b body
	texts, size := make([]string, 0, 8), 0 // joining only one, as is usual, copies nothing
	write := func(text string) { texts, size = append(texts, text), size+len(text) }
	for i := 0; i < len(quotes); {
		first, last := quotes[i], quotes[i]
		if i == 0 && first.cutBefore {
			write(ellipsis + " ")
			b.cut = true
		}
		touching := append(make([]string, 0, 8), first.text)
		for i++; i < len(quotes) && quotes[i].Start <= last.End; i++ {
			if q := quotes[i]; q.End > last.End {
				touching, last = append(touching, q.text[last.End-q.Start:]), q
			}
		}

		run := strings.Join(touching, "")
		kept, space := shown(run), " "
		if last.header || strings.Contains(run[len(kept):], "\n") {
			space = "\n"
		}
		if span := (corpus.Span{Start: first.Start + margin(kept), End: first.Start + len(kept)}); span.Len() > 0 {
			b.spans, b.at = append(b.spans, span), append(b.at, size)
			write(kept[span.Start-first.Start:])
		}

		switch more := i < len(quotes); {
		case more && last.header && !quotes[i].cutBefore:
			write("\n")
		case more:
			write(space + ellipsis + space)
			b.cut = true
		case last.cutAfter:
			write(space + ellipsis)
			b.cut = true
		}
	}
	b.text = strings.Join(texts, "")
	return b
}

// margin returns the length of the white space that starts text, short of the
// indentation of its first line.
func margin(text string) int {
	n := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	if n == 1 && text[0] == ' ' {
		return n
	}
	return strings.LastIndexAny(text[:n], "\r\n\f") + 1
}

// write renders the plan, and counts the result.
func (p *plan) write() Result {
	leaders := p.leaders()
	n := len(leaders)
	result := Result{
		Passages: make([]corpus.Passage, n),
		Fates:    p.fates,
		Shown:    make([][]corpus.Span, n),
		From:     make([]int, n),
	}
	bodies, size := make([]body, n), 0
	for i, leader := range leaders {
		result.Passages[i], bodies[i] = p.passage(leader)
		result.Passages[i].N, result.Shown[i], result.From[i] = i+1, bodies[i].spans, leader.rank
		size += len(bodies[i].text) + 160
	}

	// Models attend best to the ends of a context (Liu et al., "Lost in the
	// Middle", 2023), so the order is 1, 3, 5, ..., 6, 4, 2.
	w := writer{parts: make([]corpus.Part, 0, n+1)}
	w.text.Grow(size)
	for place := range n {
		i := min(2*place, 2*(n-place)-1)
		g, start := leaders[i].group, w.text.Len()
		w.text.Write(appendOpening(make([]byte, 0, 256), &result.Passages[i], g.detail))
		w.body(g.best.Entry, bodies[i])
		w.text.WriteString(closing)
		result.Passages[i].Tokens = p.countFrame(w.text.String()[start:], g)
		result.Tokens += result.Passages[i].Tokens
	}
	if n > 0 {
		w.quote(0, 0, "") // the last literal
	}
	result.Context, result.Parts = w.text.String(), w.parts
	return result
}

// passage returns what leader's group shows, and settles its candidates' fates.
func (p *plan) passage(leader *pick) (corpus.Passage, body) {
	quotes := make([]quote, 0, 8)
	for _, k := range leader.group.picks {
		quotes = append(quotes, k.quotes...)
		if len(k.quotes) > 0 && k.rank < len(p.fates) {
			p.fates[k.rank] = corpus.Joined
		}
	}
	p.fates[leader.rank] = corpus.Kept

	c, b := &p.Candidates[leader.rank], compose(quotes)
	passage := c.Passage
	passage.Heading, passage.Page, passage.Text = headingOf(passage.Title, &c.Piece), c.Page, b.text
	passage.Flags = withExcerpt(passage.Flags, b.cut)
	return passage, b
}

// A writer builds a context and its parts together. Whatever is written
// straight to text becomes the literal of the next part.
type writer struct {
	text  strings.Builder
	parts []corpus.Part
	done  int // bytes of text that parts account for
}

// quote writes text, which is found at start in the revision recorded at entry.
func (w *writer) quote(entry corpus.Seq, start int, text string) {
	w.parts = append(w.parts, corpus.Part{Literal: w.text.String()[w.done:], Entry: entry, Start: start, End: start + len(text)})
	w.text.WriteString(text)
	w.done = w.text.Len()
}

// body writes b, escaped. It looks for forgeries in the whole body, since a tag
// may be spelled across two chunks.
func (w *writer) body(entry corpus.Seq, b body) {
	forged, from := forgeries(b.text), 0
	for i, span := range b.spans {
		w.text.WriteString(b.text[from:b.at[i]])
		shift, end := span.Start-b.at[i], b.at[i]+span.Len()
		for from = b.at[i]; len(forged) > 0 && forged[0] < end; forged = forged[1:] {
			w.quote(entry, from+shift, b.text[from:forged[0]])
			w.text.WriteString(escapedLT)
			from = forged[0] + 1
		}
		w.quote(entry, from+shift, b.text[from:end])
		from = end
	}
	w.text.WriteString(b.text[from:])
}
