package assemble

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file is tiktoken's two splitting expressions, written out by hand. Each
// next function takes valid UTF-8 that is not empty, and returns the length of
// the expression's match at its start.

// A class is a set of kinds of character.
type class uint8

const (
	lower    class = 1 << iota // \p{Ll}
	upper                      // \p{Lu} and \p{Lt}
	caseless                   // \p{Lm} and \p{Lo}
	mark                       // \p{M}
	number                     // \p{N}
	newline                    // \r and \n
	blank                      // the rest of \s
	symbol                     // everything else

	letter = lower | upper | caseless
)

func classify(r rune) class {
	switch {
	case r == '\r' || r == '\n':
		return newline
	case 0x4e00 <= r && r <= 0x9fff: // the common ideographs, spared the searches below
		return caseless
	case unicode.IsLower(r):
		return lower
	case unicode.IsUpper(r) || unicode.IsTitle(r):
		return upper
	case unicode.IsLetter(r):
		return caseless
	case unicode.IsMark(r):
		return mark
	case unicode.IsNumber(r):
		return number
	case unicode.IsSpace(r):
		return blank
	}
	return symbol
}

// ascii classifies bytes. Those that are part of a longer character have no class.
var ascii = func() (classes [256]class) {
	for r := range rune(utf8.RuneSelf) {
		classes[r] = classify(r)
	}
	return classes
}()

// peek returns the class and size of the character at s[i], or zeros at the end.
func peek(s string, i int) (class, int) {
	if i == len(s) {
		return 0, 0
	}
	if c := ascii[s[i]]; c != 0 {
		return c, 1
	}
	r, size := utf8.DecodeRuneInString(s[i:])
	return classify(r), size
}

// skip returns the end of the run of characters in set that starts at s[i].
func skip(s string, i int, set class) int {
	for {
		c, size := peek(s, i)
		if c&set == 0 {
			return i
		}
		i += size
	}
}

// plainWord matches most of English under either expression: a space or a
// letter, small letters, then ASCII that cannot go on. Otherwise it returns 0.
func plainWord(s string) int {
	i := 1
	for i < len(s) && s[i]-'a' < 26 {
		i++
	}
	if i > 1 && i < len(s) && ascii[s[i]]&^letter != 0 && s[i] != '\'' && ascii[s[0]]&(letter|blank) != 0 {
		return i
	}
	return 0
}

// nextO200K matches the following, where U is any letter or mark but \p{Ll},
// L is any but \p{Lu} and \p{Lt}, and C is a contraction:
//
//	[^\r\n\p{L}\p{N}]?U*L+C? | [^\r\n\p{L}\p{N}]?U+L*C? | nonWord
func nextO200K(s string) int {
	if n := plainWord(s); n > 0 {
		return n
	}
	start := 0
	if c, size := peek(s, 0); c&(blank|symbol) != 0 {
		start = size
	}
	end, shared := start, 0 // shared follows the last character in both U and L
	c, size := peek(s, end)
	for ; c&(upper|caseless|mark) != 0; c, size = peek(s, end) {
		if end += size; c != upper {
			shared = end
		}
	}
	switch {
	case c == lower:
		end = skip(s, end, lower|caseless|mark)
	case shared > 0:
		end = shared // U* backs up until L+ can match
	case end == start:
		return nonWord(s, "\r\n/")
	}
	return end + contraction(s[end:])
}

// nextCL100K matches C | [^\r\n\p{L}\p{N}]?\p{L}+ | nonWord.
func nextCL100K(s string) int {
	if n := max(plainWord(s), contraction(s)); n > 0 {
		return n
	}
	start := 0
	if c, size := peek(s, 0); c&(blank|symbol|mark) != 0 {
		start = size
	}
	if end := skip(s, start, letter); end > start {
		return end
	}
	return nonWord(s, "\r\n")
}

// contraction matches (?i:'s|'t|'re|'ve|'m|'ll|'d), or returns 0.
func contraction(s string) int {
	if s == "" || s[0] != '\'' {
		return 0
	}
	for _, c := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
		if len(s) >= len(c) && strings.EqualFold(s[:len(c)], c) {
			return len(c)
		}
	}
	return 0
}

// nonWord matches the alternatives that end both expressions:
//
//	\p{N}{1,3} | [ ]?[^\s\p{L}\p{N}]+[tail]* | \s*[\r\n]+ | \s+(?!\S) | \s+
func nonWord(s, tail string) int {
	end := 0
	for range 3 {
		if c, size := peek(s, end); c == number {
			end += size
		} else {
			break
		}
	}
	if end > 0 {
		return end
	}

	start := 0
	if s[0] == ' ' {
		start = 1
	}
	if end = skip(s, start, symbol|mark); end > start {
		for end < len(s) && s[end] != ' ' && strings.IndexByte(tail, s[end]) >= 0 {
			end++
		}
		return end
	}

	end = skip(s, 0, blank|newline)
	if i := strings.LastIndexAny(s[:end], "\r\n"); i >= 0 {
		return i + 1
	}
	if _, last := utf8.DecodeLastRuneInString(s[:end]); end < len(s) && end > last {
		return end - last // the last space belongs to what follows
	}
	return end
}

// isSeam reports whether a word ends at s[i] under both expressions, whatever
// comes before and after s. Counts on either side of a seam add exactly.
func isSeam(s string, i int) bool {
	before, _ := utf8.DecodeLastRuneInString(s[:i])
	after, _ := utf8.DecodeRuneInString(s[i:])
	return classify(before)&letter != 0 && classify(after)&(letter|mark) == 0 && after != '\'' && after != utf8.RuneError
}

// seams returns the first and last seam of s. from is less than to only if it has two.
func seams(s string) (from, to int) {
	for from < len(s) && !isSeam(s, from) {
		from++
	}
	for to = len(s); to > from && !isSeam(s, to); {
		to--
	}
	return from, to
}
