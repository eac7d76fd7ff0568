package analyze

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A joint is a kind of place at which a token comes apart. The loosest come
// first, so "api.getUser/KTX-4471" gives "api.getUser", then "getUser", then "get".
type joint int

const (
	slash      joint = iota // also : and @
	dot                     // except between digits
	hyphen                  // e-mail, KTX-4471
	underscore              // from here on, the parts are of one word
	hump                    // getUser, HTTPServer
	digit                   // between letters and digits
	point                   // a dot between digits
	seamless
)

// The weights of forms in a query, beside 1 for a word.
const (
	partWeight   = 0.5  // a part of an identifier or code
	joinedWeight = 0.25 // a hyphenated word without its hyphens
)

// token emits the forms of a token.
func (a *Analyzer) token(s string, emit func(form)) {
	like := form{role: word, weight: 1, exact: always}
	if strings.Contains(s, ",") { // 4,471 is an amount
		s, like.exact = strings.ReplaceAll(s, ",", ""), never
	}
	a.forms(strings.TrimSuffix(s, "'s"), like, true, func(f form) {
		f.text = bounded(f.text)
		emit(f)
	})
}

// forms emits the forms of s, which is a whole token or a part of one.
// They get at most the role, weight and exactness of like.
func (a *Analyzer) forms(s string, like form, whole bool, emit func(form)) {
	j, parts := split(s)
	if j == seamless {
		a.simple(s, like, whole, emit)
		return
	}
	lower, shape := strings.ToLower(s), exactnessOf(s, j, parts)
	joined := form{text: fold(join(lower)), role: extra, weight: like.weight, exact: min(like.exact, shape)}
	part := like
	if j >= underscore || isInitials(j, parts) {
		joined.role, part.role = like.role, extra
	}
	if j >= underscore || shape == always {
		part.weight *= partWeight
	}
	// Only the whole is exact, except that v1.2.3 is as well written 1.2.3.
	if (shape == always || shape == alone && j != slash) && !version.MatchString(s) {
		part.exact = never
	}

	switch {
	case j == slash: // too long to be typed another way
		if joined.text = spelt + fold(lower); shape != never {
			emit(joined)
		}
	case strings.ContainsFunc(s, unicode.IsDigit) || isInitials(j, parts):
		emit(joined)
	default:
		if shape != never {
			emit(form{spelt + fold(lower), joined.role, joined.weight, joined.exact})
			joined.role, joined.exact = extra, never
		}
		// Stemmed, it meets the same word written solid: JavaScript, e-mail.
		if joined.text = a.stem(joined.text); j == hyphen {
			joined.weight *= joinedWeight
		}
		if joined.text != "" {
			emit(joined)
		}
	}

	// The parts of initials, a decimal or a hash mean nothing.
	if isInitials(j, parts) || j == point && len(parts) == 2 || j == digit && len(parts) > 4 {
		return
	}
	for _, p := range parts {
		if j < hump || len(p) > 1 {
			a.forms(p, part, false, emit)
		}
	}
}

// spelt marks a term that is neither stemmed nor stripped of its connectors,
// which tells get_item from getItem and get_items.
const spelt = "="

// simple emits the forms of a word or number that has no parts.
func (a *Analyzer) simple(s string, f form, whole bool, emit func(form)) {
	lower := strings.ToLower(s)
	if name := strings.TrimRight(lower, "+#"); name != lower { // C++ is not C
		if f.text, f.exact = fold(lower), min(f.exact, alone); len(name) > 1 {
			a.simple(name, form{role: extra, weight: f.weight * partWeight}, false, emit)
		}
		emit(f)
		return
	}
	if leadingDigits(s) == len(s) {
		f.text, f.exact = s, min(f.exact, numberExactness(s))
		emit(f)
		return
	}

	f.text, f.exact = a.stem(lower), never
	bare := fold(lower)
	if f.text == "" {
		if role := stopRole(s, lower); whole || role == acronym && f.role == word {
			emit(form{text: bare, role: role})
		}
		return
	}
	emit(f)
	// Stemmers read accents, so the word as typed without them may have another stem.
	if bare != lower {
		if other := a.stem(bare); other != "" && other != f.text {
			emit(form{text: other, role: extra, weight: f.weight})
		}
	}
}

func stopRole(s, lower string) role {
	switch {
	case s == lower || s == "I":
		return stop
	case s == strings.ToUpper(s):
		return acronym
	}
	return capital
}

// split divides s at its loosest joints, and returns their kind and the parts.
func split(s string) (joint, []string) {
	loosest := seamless
	for i := range s {
		loosest = min(loosest, jointAt(s, i))
	}
	if loosest == seamless {
		return seamless, nil
	}
	var parts []string
	start := 0
	cut := func(end int) {
		if part := strings.Trim(s[start:end], connectors); part != "" {
			parts = append(parts, part)
		}
		start = end
	}
	for i := range s {
		if jointAt(s, i) == loosest {
			cut(i)
		}
	}
	cut(len(s))
	return loosest, parts
}

// jointAt returns the kind of joint that is at s[i], or just before it.
func jointAt(s string, i int) joint {
	if i == 0 || 'a' <= s[i] && s[i] <= 'z' && 'A' <= s[i-1] && s[i-1] <= 'z' {
		return seamless
	}
	switch s[i] {
	case '/', ':', '@':
		return slash
	case '.':
		if betweenDigits(s, i) {
			return point
		}
		return dot
	case '-':
		return hyphen
	case '_':
		return underscore
	}
	before, _ := utf8.DecodeLastRuneInString(s[:i])
	r, size := utf8.DecodeRuneInString(s[i:])
	switch {
	case unicode.IsUpper(r) && (unicode.IsLower(before) || (unicode.IsUpper(before) || unicode.IsDigit(before)) && startsLower(s[i+size:])):
		return hump
	case unicode.IsDigit(r) && unicode.IsLetter(before) || unicode.IsLetter(r) && unicode.IsDigit(before):
		return digit
	}
	return seamless
}

func betweenDigits(s string, i int) bool {
	return 0 < i && i+1 < len(s) && isDigit(s[i-1]) && isDigit(s[i+1])
}

// startsLower reports whether s begins with two lower-case letters: one may
// be only the end of URLs or IPv6.
func startsLower(s string) bool {
	first, size := utf8.DecodeRuneInString(s)
	second, _ := utf8.DecodeRuneInString(s[size:])
	return unicode.IsLower(first) && unicode.IsLower(second)
}

// join returns s without its connectors, except that numbers stay apart.
func join(s string) string {
	joined := make([]byte, 0, len(s))
	for i := range len(s) {
		if byteClass[s[i]] != within || betweenDigits(s, i) {
			joined = append(joined, s[i])
		}
	}
	return string(joined)
}

// isInitials reports whether the parts are those of "U.S" or "e.g".
func isInitials(j joint, parts []string) bool {
	return j == dot && !slices.ContainsFunc(parts, func(p string) bool { return len(p) != 1 || isDigit(p[0]) })
}
