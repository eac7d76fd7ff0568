package freshness

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Editions and siblings both share most of their wording. What tells them apart
// is the subject: editions say new things of the same one, and siblings say the
// same things of another. This file reads the subject from titles and names.

func set(list string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		members[word] = true
	}
	return members
}

var (
	calendar = set(`january february march april may june july august september october november december
		jan feb mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday`)

	// numbered words may have an edition's number after them; the other marks stand alone.
	numbered = set("v ver version rev revision edition ed draft copy")
	marks    = set("final old new latest current previous updated revised archived obsolete of the md txt pdf docx html")

	// records tell of one event or period, which a later one does not undo.
	records = set(`report invoice receipt order minutes notes changelog release newsletter digest update
		summary agenda meeting standup retrospective postmortem incident ticket transcript results`)

	date    = regexp.MustCompile(`^(?:fy)?(?:(?:19|20)\d\d(?:[-./]\d{1,4}){0,2}|(?:\d\d?[-./]){1,2}(?:19|20)\d\d|(?:19|20)\d\d[01]\d[0-3]\d)$`)
	version = regexp.MustCompile(`^(?:(?:v|rev)\.?\d[\d.]*|\d+(?:st|nd|rd|th))$`)
	dated   = regexp.MustCompile(`[-.](?:19|20)\d\d(?:[-.]\d\d){0,2}$`) // as a file's name may end
)

// Name returns what the editions of a document with this title have in common:
// its words, without dates, versions and marks such as "final".
//
// A record, such as a report or an invoice, keeps its date and version, since
// they are its subject. If it has none, nothing tells it from the next of its
// kind, and ok is false.
func Name(title string) (name string, ok bool) {
	var all, kept []string
	previous := ""
	for gap, word := range words(strings.ToLower(title)) {
		all = append(all, word)
		mark := calendar[word] || numbered[word] || marks[word]
		if strings.ContainsFunc(word, isDigit) {
			counts := isDigit(rune(word[0])) && (numbered[previous] || calendar[previous] || len(word) == 1 && strings.HasSuffix(gap, "("))
			mark = counts || date.MatchString(word) || version.MatchString(word)
			word = dated.ReplaceAllString(word, "")
		}
		if previous = word; !mark {
			kept = append(kept, word)
		}
	}
	isWord := func(word string) bool { return !strings.ContainsFunc(word, isDigit) }
	if plain := slices.DeleteFunc(slices.Clone(kept), func(word string) bool { return !isWord(word) }); len(plain) > 0 && records[plain[len(plain)-1]] {
		name = strings.Join(all, " ")
		return name, !isWord(name)
	}
	return strings.Join(kept, " "), true
}

// A Subject is what the opening of a document names: places, people, products and codes.
type Subject struct {
	text  string // in lower case
	names []string
}

// SubjectOf finds the names in text: words with a capital inside a sentence,
// codes, and numbers that label something, as in "Invoice 1041".
func SubjectOf(text string) Subject {
	s := Subject{text: strings.ToLower(text)}
	previous := ""
	for gap, word := range words(text) {
		named := capitalized(word) && previous != "" && !strings.ContainsAny(gap, ".!?\n")
		if strings.ContainsFunc(word, isDigit) {
			label := strings.ToLower(previous)
			code := !isDigit(rune(word[0])) || strings.HasSuffix(gap, "#")
			labelled := (gap == " " || gap == ": ") && (capitalized(previous) || labels[label]) && !calendar[label] && !numbered[label]
			lower := strings.ToLower(word)
			named = (code || labelled) && !date.MatchString(lower) && !version.MatchString(lower)
		}
		if previous = word; named {
			if word = strings.ToLower(word); !calendar[word] {
				s.names = append(s.names, word)
			}
		}
	}
	return s
}

// labels are followed by a number that names something, and does not count it.
var labels = set("week sprint invoice order ticket case number release")

func capitalized(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(first)
}

// Swapped returns the names that only one of s and t has, provided that each has
// some: that is how a template is filled in twice.
func (s Subject) Swapped(t Subject) []string {
	ours := slices.DeleteFunc(slices.Clone(s.names), t.Mentions)
	if len(ours) == 0 {
		return nil
	}
	theirs := slices.DeleteFunc(slices.Clone(t.names), s.Mentions)
	if len(theirs) == 0 {
		return nil
	}
	return append(ours, theirs...)
}

// Mentions reports whether s has a lower-case name as a whole word.
func (s Subject) Mentions(name string) bool {
	for from := 0; ; from++ {
		i := strings.Index(s.text[from:], name)
		if i < 0 {
			return false
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(s.text[:from])
		after, _ := utf8.DecodeRuneInString(s.text[from+len(name):])
		if !inWord(before) && !inWord(after) {
			return true
		}
	}
}
