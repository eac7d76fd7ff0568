package analyze

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// connectors may join letters and digits into one token.
const connectors = "-_./:@'"

// What each byte is to a field.
const (
	outside = iota
	within  // only between other bytes of the field
	trails  // anywhere but first
	starts
)

var byteClass = func() (class [256]uint8) {
	for b := range class {
		switch r := rune(b); {
		case r >= utf8.RuneSelf || unicode.IsLetter(r) || unicode.IsDigit(r):
			class[b] = starts
		case r == '+' || r == '#':
			class[b] = trails
		case r == ',' || strings.ContainsRune(connectors, r):
			class[b] = within
		}
	}
	return class
}()

// nextField returns the first field of text, or "", and what follows it.
// A field is a run of bytes that can be analysed with no regard to its
// neighbours. Finding one takes no decoding, and most are a single word.
func nextField(text string) (field, rest string) {
	start := 0
	for start < len(text) && byteClass[text[start]] != starts {
		start++
	}
	next := start
	for next < len(text) && byteClass[text[next]] != outside {
		next++
	}
	end := next
	for end > start && byteClass[text[end-1]] == within {
		end--
	}
	return text[start:end], text[next:]
}

// analyse calls emit with each form of each token in field.
func (a *Analyzer) analyse(field string, emit func(form)) {
	for s := normalise(field); s != ""; {
		r, n := utf8.DecodeRuneInString(s)
		switch {
		case isUnspaced(r):
			n = characters(s, emit)
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			n = tokenLength(s)
			a.token(s[:n], emit)
		case isEmoji(r):
			if next, size := utf8.DecodeRuneInString(s[n:]); isFlagHalf(r) && isFlagHalf(next) {
				n += size
			}
			emit(form{text: s[:n], weight: 1})
		}
		s = s[n:]
	}
}

// normalise undoes typography: ligatures, full-width forms, curly apostrophes,
// the several hyphens, and characters that cannot be seen.
func normalise(s string) string {
	if isASCII(s) {
		return s
	}
	return norm.NFKC.String(strings.Map(func(r rune) rune {
		switch {
		case r == '’' || r == 'ʼ':
			return '\''
		case '\u2010' <= r && r <= '\u2013' || r == '−':
			return '-'
		case r == '™' || r == '，' || r == '：': // NFKC would join these to the word beside them
			return ' '
		case r == '\u00ad' || r == '\u200d' || r == '\u2060' || r == '\ufeff' || '\ufe00' <= r && r <= '\ufe0f':
			return -1
		}
		return r
	}, s))
}

// tokenLength returns the length of the token with which s begins: letters and
// digits, the connectors between them, and the signs of C++ or C#.
func tokenLength(s string) int {
	end := 0
	for next := 0; ; {
		rest := strings.TrimLeftFunc(s[next:], isAlphanumeric)
		if len(rest) == len(s)-next {
			return end
		}
		letters := s[next : len(s)-len(rest)]
		end = len(s) - len(rest)
		switch {
		case strings.HasPrefix(rest, "++") && !isDigit(s[end-1]):
			return end + len("++")
		case strings.HasPrefix(rest, "#") && len(letters) == 1 && !isDigit(s[end-1]):
			return end + len("#")
		case isDigit(s[end-1]) && strings.HasPrefix(rest, ",") && leadingDigits(rest[1:]) == 3 && len(letters) <= 3:
			next = end + 1 // 1,000
		case strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, ".."): // a dash or an ellipsis
			return end
		default:
			next = len(s) - len(strings.TrimLeft(rest, connectors))
		}
	}
}

func isAlphanumeric(r rune) bool {
	if r < utf8.RuneSelf {
		return byteClass[r] == starts
	}
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mn, unicode.Mc) && !isUnspaced(r)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

// isUnspaced reports whether r is of a script in which spaces do not mark off
// words. Korean is one, as its particles are written onto the word.
func isUnspaced(r rune) bool {
	return r >= 0xe00 && (isSyllable(r) || r == 'ー' ||
		unicode.In(r, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar) &&
			unicode.In(r, unicode.Letter, unicode.Mark))
}

// isSyllable reports whether r alone can be a word.
func isSyllable(r rune) bool {
	return 0x4e00 <= r && r <= 0x9fff || unicode.In(r, unicode.Han, unicode.Hangul)
}

// characters emits the run of unspaced characters with which s begins, singly
// and in pairs, and returns its length.
func characters(s string, emit func(form)) int {
	run := s[:len(s)-len(strings.TrimLeftFunc(s, isUnspaced))]
	previous := 0
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		single := form{text: run[i:end]}
		if single.text == run {
			single.weight = 1
		} else if isSyllable(r) {
			single.weight = partWeight
		}
		if i > 0 {
			emit(form{text: run[previous:end], role: extra, weight: 1})
		}
		emit(single)
		previous = i
	}
	return len(run)
}

// isEmoji reports whether r is a pictograph. Skin tones, which are of another
// category, and the lines that draw boxes are not.
func isEmoji(r rune) bool {
	return r >= 0x2300 && (r < 0x2500 || r > 0x259f) && unicode.Is(unicode.So, r) && r != utf8.RuneError
}

func isFlagHalf(r rune) bool { return unicode.Is(unicode.Regional_Indicator, r) }
