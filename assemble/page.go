package assemble

import (
	"sort"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// pageBytes bounds the text that a token of a page's budget can stand for, and
// so the work of finding where the page ends.
const pageBytes = 16

// Page frames as much of passage.Text, from byte start on, as fits in budget.
// If some is left, the frame is followed by more(end), inside the budget too.
func Page(counter *Counter, passage corpus.Passage, start, budget int, more func(end int) string) (string, error) {
	text := passage.Text
	if start < 0 || start > len(text) || start < len(text) && runeStart(text, start) != start {
		return "", corpus.InvalidRequest.Errorf("no page starts at offset %d; the document may have changed, so start again from 0", start)
	}
	p := plan{Request: &Request{Budget: budget, Counter: counter}}
	d, _ := p.chooseFrame(&Candidate{Passage: passage})
	upTo := func(end int) (page string, fits bool) {
		b, rest := appendOpening(nil, &passage, d), text[start:end]
		done := 0
		for _, at := range forgeries(rest) {
			b, done = append(append(b, rest[done:at]...), escapedLT...), at+1
		}
		if page = string(b) + rest[done:] + closing; end < len(text) {
			page += more(end)
		}
		return page, counter.Count(page) <= budget
	}

	limit := min(len(text), start+budget*pageBytes)
	if limit == len(text) {
		if page, fits := upTo(limit); fits {
			return page, nil
		}
	}
	end := start + sort.Search(limit-start, func(n int) bool {
		_, fits := upTo(runeStart(text, start+n))
		return !fits
	}) - 1
	// A shorter text can take more tokens, so the end that is chosen is checked again.
	for ; end > start; end-- {
		end = start + lastBreak(text[start:runeStart(text, end)])
		if page, fits := upTo(end); fits && end > start {
			return page, nil
		}
	}
	return "", corpus.BudgetTooSmall.Errorf("a budget of %d leaves no room for any text; ask for more", budget)
}

// lastBreak returns the length of text up to the best break in its second half.
func lastBreak(text string) int {
	for _, gap := range []string{"\n\n", "\n", ". ", " "} {
		if at := strings.LastIndex(text, gap); at > len(text)/2 {
			return at + len(gap)
		}
	}
	return len(text)
}
