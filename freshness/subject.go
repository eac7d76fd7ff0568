package freshness

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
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
	marks    = set("final old new latest current previous updated revised archived obsolete md txt pdf docx html")

	// records tell of one event or period, which a later one does not undo.
	records = set(`report invoice receipt order minutes notes changelog release newsletter digest update
		summary agenda meeting standup retrospective postmortem incident ticket transcript results`)

	prepositions = set("of for on from to in at with")

	date    = regexp.MustCompile(`^(?:fy)?(?:(?:19|20)\d\d(?:[-./]\d{1,4}){0,2}|(?:\d\d?[-./]){1,2}(?:19|20)\d\d|(?:19|20)\d\d[01]\d[0-3]\d)$`)
	version = regexp.MustCompile(`^(?:(?:v|rev)\.?\d+(?:\.\d+)?|\d+(?:st|nd|rd|th))$`) // three parts are a program's
	dated   = regexp.MustCompile(`[-.](?:19|20)\d\d(?:[-.]\d\d){0,2}$`)                // as a file's name may end
	year    = regexp.MustCompile(`\b(?:19|20)\d\d\b`)
	filed   = regexp.MustCompile(`/|\.[A-Za-z]{2,8}$`)
)

// Name returns what the editions of a document with this title have in common:
// its words, without dates, versions and marks such as "final".
//
// A record, such as a report or an invoice, keeps its date and version, since
// they are its subject. If it has none, nothing tells it from the next of its
// kind, and ok is false.
func Name(title string) (name string, ok bool) {
	var all, kept []string
	previous, qualifier := "", "" // a mark that is part of the name if a noun follows: 2nd floor, for new staff
	for gap, word := range words(strings.ReplaceAll(strings.ToLower(title), "copy of ", "")) {
		all = append(all, word)
		mark := calendar[word] || numbered[word] || marks[word]
		if hasDigit(word) {
			counts := isDigit(word[0]) && (numbered[previous] || calendar[previous] || len(word) == 1 && strings.HasSuffix(gap, "("))
			mark = counts || date.MatchString(word) || version.MatchString(word)
			word = dated.ReplaceAllString(word, "")
		}
		if !mark && qualifier != "" && !prepositions[word] {
			kept = append(kept, qualifier)
		}
		if qualifier = ""; !mark {
			kept = append(kept, word)
		} else if version.MatchString(word) && isDigit(word[0]) || marks[word] && prepositions[previous] {
			qualifier = word
		}
		previous = word
	}
	if name = strings.Join(all, " "); records[kind(kept)] {
		return name, hasDigit(name)
	}
	return cmp.Or(strings.Join(kept, " "), name), true
}

// Year returns the first year that a title names, or 0.
func Year(title string) int {
	n, _ := strconv.Atoi(year.FindString(title))
	return n
}

// FiledApart reports whether two ids are paths that differ by more than an
// edition's would, as linux/install.md and macos/install.md do. Words with
// digits may be a system's own keys, and other ids say nothing at all.
func FiledApart(a, b string) bool {
	place := func(id string) []string {
		name, _ := Name(strings.ReplaceAll(id, "/", " "))
		return slices.DeleteFunc(strings.Fields(name), hasDigit)
	}
	return filed.MatchString(a) && filed.MatchString(b) && !slices.Equal(place(a), place(b))
}

// kind returns the word of a name that says what it is: the last, or the last
// before a preposition.
func kind(name []string) (word string) {
	for _, next := range name {
		if prepositions[next] {
			break
		} else if !hasDigit(next) {
			word = next
		}
	}
	return word
}

// Resembles reports whether one name could be the other, changed: they share at
// least half the words of the shorter. Titles that differ in a proper name, as
// far as their capitals show, are of two subjects.
func Resembles(title, other string) bool {
	a, _ := Name(title)
	b, _ := Name(other)
	ours, theirs := strings.Fields(a), strings.Fields(b)
	shared := 0
	for _, word := range ours {
		if slices.Contains(theirs, word) {
			shared++
		} else if hasDigit(word) {
			return false
		}
	}
	if shared == 0 || 2*shared < min(len(ours), len(theirs)) {
		return false
	}
	renames := func(a, b string) bool { return sentenceCase(a) && len(namesBeyond(a, b)) > 0 }
	return !renames(title, other) && !renames(other, title)
}

func sentenceCase(title string) bool {
	for _, word := range words(title) {
		if first, _ := utf8.DecodeRuneInString(word); len(word) > 4 && unicode.IsLower(first) {
			return true
		}
	}
	return false
}

// A mention is one word of a name, and the words on either side of the whole name.
type mention struct{ word, before, after string }

// Contrast compares the names in two texts: places, people, products and codes.
// They differ if each text has one that the other lacks. The swapped ones stand
// between the same words, as they do when a template is filled in twice.
func Contrast(a, b string) (differ bool, swapped []string) {
	ours := namesBeyond(a, b)
	if len(ours) == 0 {
		return false, nil
	}
	theirs := namesBeyond(b, a)
	for _, x := range ours {
		for _, y := range theirs {
			if x.before == y.before && x.after == y.after {
				swapped = append(swapped, x.word, y.word)
			}
		}
	}
	return len(theirs) > 0, swapped
}

// namesBeyond returns the names in text that other does not mention.
func namesBeyond(text, other string) (names []mention) {
	for line := range strings.Lines(text) {
		for sentence := range strings.SplitAfterSeq(line, ". ") {
			if strings.Contains(other, sentence) {
				continue
			}
			previous, before, open := "", "", len(names) // names[open:] are of the name being read
			for gap, word := range words(sentence) {
				if !isName(previous, gap, word) {
					for before = word; open < len(names); open++ {
						names[open].after = word
					}
				} else if !Mentions(other, word) {
					names = append(names, mention{word: word, before: before})
				}
				previous = word
			}
		}
	}
	return names
}

// labels are followed by a number that names something, and does not count it.
var labels = set("week sprint invoice order ticket case number release")

// isName reports whether word has a capital inside a sentence, is a code, or is
// a number that labels something, as in "Invoice 1041".
func isName(previous, gap, word string) bool {
	if !hasDigit(word) {
		return capitalized(word) && previous != "" && !strings.ContainsAny(gap, ".!?") && !calendar[strings.ToLower(word)]
	}
	label, word := strings.ToLower(previous), strings.ToLower(word)
	code := !isDigit(word[0]) || strings.HasSuffix(gap, "#")
	labelled := (gap == " " || gap == ": ") && (capitalized(previous) || labels[label]) && !calendar[label] && !numbered[label]
	return (code || labelled) && !date.MatchString(word) && !version.MatchString(word)
}

func capitalized(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(first)
}

// Mentions reports whether text has name as a whole word, as it is or in lower case.
func Mentions(text, name string) bool {
	return hasWord(text, name) || hasWord(text, strings.ToLower(name))
}

func hasWord(text, word string) bool {
	for from := 0; ; from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return false
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(word):])
		if !inWord(before) && !inWord(after) {
			return true
		}
	}
}
