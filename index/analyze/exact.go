package analyze

import (
	"regexp"
	"strings"
	"unicode"
)

// An exactness says when a form is an Exact term. A match of one outranks
// meaning, so a shape that is also common in prose needs more evidence.
type exactness uint8

const (
	never  exactness = iota
	alone            // when it is the whole query: GitHub, p53, Q3
	always           // KTX-4471, getUserById, v1.2.3
)

// measure matches numbers as prose has them, with or without words attached:
// 3.14, 10:30, 1990-95, 21st, 1990s, 2.5mg, 5-year-old, mid-2020, type-2.
var measure = regexp.MustCompile(`^(\pL\p{Ll}+-)*\d{1,4}(\.\d+)?([-:/]\d{1,4}(\.\d+)?)?'?\p{Ll}*([-/]\p{Ll}+)*$`)

// code matches what has more to it than the names of prose do (H1N1, BRCA1,
// IL-6): three digits, two after a prefix such as a tracker's, or the
// underscores and humps of an identifier.
var code = regexp.MustCompile(`\d.*\d.*\d|\pL{3}-\d\d|_|\p{Ll}{2}\p{Lu}\p{Ll}{2}`)

var camel = regexp.MustCompile(`^\p{Ll}{2,}\p{Lu}\p{Ll}{2,}$`)

var version = regexp.MustCompile(`^[vV]\d+(\.\d+)+$`)

// exactnessOf judges a token, or part of one, that split at j into parts.
func exactnessOf(s string, j joint, parts []string) exactness {
	hasDigit := strings.ContainsFunc(s, unicode.IsDigit)
	switch {
	case hasDigit && measure.MatchString(s):
		if j == hyphen && !isDigit(s[0]) { // or a code in lower case: ktx-4471
			return max(alone, numberExactness(parts[len(parts)-1]))
		}
		return never
	case j == slash: // an address or a path, unlike "and/or"
		if strings.ContainsAny(s, "@._") || strings.Contains(s, "::") || hasDigit && len(parts) > 2 {
			return always
		}
		return alone
	case hasDigit:
		if code.MatchString(s) || version.MatchString(s) {
			return always
		}
		return alone
	case j == hyphen || isInitials(j, parts) || j == dot && len(s) <= len("Ph.D"):
		return never
	case j == hump && len(parts) == 2 && !camel.MatchString(s):
		return alone // a name such as McDonald, iPhone or mRNA, unlike getUser
	}
	return always
}

// numberExactness judges a run of digits: not small, not round and not a year.
func numberExactness(s string) exactness {
	switch fourDigits := len(s) == 4; {
	case len(s) < 4 || leadingDigits(s) < len(s) || fourDigits && "1800" <= s && s <= "2100":
		return never
	case fourDigits && s[0] == '1' || strings.HasSuffix(s, "00"):
		return alone
	}
	return always
}
