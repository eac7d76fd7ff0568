package chunk

import (
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// Input returns what is indexed for chunk c of text: the title, the heading
// path, the table's header row and the chunk's own text, a line each. It needs
// no tokenizer, and equals the Piece's Input unless that had to be shortened.
func Input(title, text string, c corpus.Chunk) string {
	title = oneLine(title)
	return join(title, strings.Join(pathUnder(title, c.Headings), pathSeparator), headerRow(text, c.Lead), c.Of(text))
}

const pathSeparator = " > "

// pathUnder returns the headings that say more than the title does.
func pathUnder(title string, headings []string) []string {
	return slices.DeleteFunc(slices.Clone(headings), func(h string) bool { return h == "" || strings.EqualFold(h, title) })
}

// headerRow returns the names of a table's columns, without the row of dashes.
func headerRow(text string, lead corpus.Span) string {
	rows := lead.Of(text)
	return oneLine(rows[:firstLine(rows)])
}

// join returns the lines that are not blank, trimmed.
func join(lines ...string) string {
	kept := lines[:0]
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

// share returns the most tokens that the title, the path or a table's header
// may take, which leaves the text at least as many.
func (s *splitter) share() int { return (s.MaxTokens - s.overhead) / 4 }

// longToken is more bytes than tokens average in any real text. It lets us see
// that a text is too long without counting it.
const longToken = 12

// shorten returns the words with which text begins, up to one share of tokens.
func (s *splitter) shorten(text string) string {
	for limit := s.share() * longToken; limit > 0 && text != ""; {
		text = text[:firstWords(text, limit)]
		n := s.tokens(text)
		if n <= s.share() {
			return text
		}
		if len(text) > limit {
			break // one rune is too much
		}
		limit = len(text) * s.share() / n
	}
	return ""
}

// shortPath returns the path in one share of tokens. Outer headings go first,
// as they say least about the text.
func (s *splitter) shortPath(path []string) string {
	for ; len(path) > 1; path = path[1:] {
		if whole := strings.Join(path, pathSeparator); len(whole) <= s.share()*longToken && s.tokens(whole) <= s.share() {
			return whole
		}
	}
	return s.shorten(strings.Join(path, ""))
}
