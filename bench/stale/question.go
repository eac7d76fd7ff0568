package stale

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
)

const (
	shortest   = 10  // words in a sentence that is worth a question
	keywords   = 8   // words of it that the question has
	sameOrigin = 0.6 // the Dice coefficient of the words of a sentence and its rewording
)

// A question asks for one sentence of a current edition.
// Sentences are compared in their plain form.
type question struct {
	query   string
	current string
	stale   []string // its former wordings, newest first, which no current text has

	then time.Time // when stale[0] began to apply
}

// addresses are what a reader of Markdown or HTML does not see.
var addresses = regexp.MustCompile(`\]\([^)\s]*\)|</?[a-zA-Z][^<>\n]*>`)

// plain returns the words of text in lower case, with a space on either side of each.
func plain(text string) string {
	if strings.ContainsAny(text, "]<") {
		text = addresses.ReplaceAllString(text, " ")
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return " " + strings.Join(words, " ") + " "
}

// A sentence is in its plain form.
type sentence struct {
	text  string
	words []string // distinct and sorted
}

func sentences(d corpus.Document) (found []sentence) {
	for _, span := range chunk.Sentences(*d.Text) {
		text := plain(span.Of(*d.Text))
		if words := strings.Fields(text); len(words) >= shortest {
			slices.Sort(words)
			found = append(found, sentence{text, slices.Compact(words)})
		}
	}
	return found
}

func (s sentence) has(word string) bool {
	_, ok := slices.BinarySearch(s.words, word)
	return ok
}

// likeness is the Dice coefficient of the words of s and t.
func (s sentence) likeness(t sentence) float64 {
	shared := 0
	for a, b := s.words, t.words; len(a) > 0 && len(b) > 0; {
		switch order := strings.Compare(a[0], b[0]); {
		case order < 0:
			a = a[1:]
		case order > 0:
			b = b[1:]
		default:
			a, b, shared = a[1:], b[1:], shared+1
		}
	}
	return 2 * float64(shared) / float64(len(s.words)+len(t.words))
}

// derive returns up to limit questions about sentences that were reworded, and
// as many about those that have stood since their document's first edition.
func derive(all []lineage, limit int) (edited, unchanged []question) {
	var today strings.Builder
	for _, l := range all {
		today.WriteString(plain(*l[len(l)-1].Text))
	}
	for _, l := range all {
		e, u := l.questions(today.String())
		edited, unchanged = append(edited, e...), append(unchanged, u...)
	}
	return sample(edited, limit), sample(unchanged, limit)
}

// questions returns all of l's. today is the plain form of every current edition.
func (l lineage) questions(today string) (edited, unchanged []question) {
	latest := l[len(l)-1]
	current := sentences(latest)
	former := make([][]sentence, len(current))
	then := make([]time.Time, len(current))
	seen := map[string]bool{}
	for _, s := range current {
		seen[s.text] = true
	}
	for _, edition := range slices.Backward(l[:len(l)-1]) {
		for _, old := range sentences(edition) {
			if seen[old.text] || len(current) == 0 {
				continue
			}
			seen[old.text] = true
			heir, highest := 0, 0.0
			for i, s := range current {
				if likeness := s.likeness(old); likeness > highest {
					heir, highest = i, likeness
				}
			}
			// If one wording holds the other, a passage could be both.
			if highest >= sameOrigin && !strings.Contains(old.text, current[heir].text) && !strings.Contains(today, old.text) {
				if former[heir] = append(former[heir], old); len(former[heir]) == 1 {
					then[heir] = *edition.ValidFrom
				}
			}
		}
	}

	first := plain(*l[0].Text)
	for i, s := range current {
		q := question{query: ask(latest.Title, s, former[i]), current: s.text, then: then[i]}
		for _, old := range former[i] {
			q.stale = append(q.stale, old.text)
		}
		switch stood := strings.Contains(first, s.text); {
		case q.query == "":
		case q.stale == nil && stood:
			unchanged = append(unchanged, q)
		case q.stale != nil && !stood:
			edited = append(edited, q)
		}
	}
	return edited, unchanged
}

// ask returns the title and the longest words that all wordings have, in their
// order, so that the question favours none. It is "" if they share too few.
func ask(title string, s sentence, former []sentence) string {
	shared := slices.DeleteFunc(slices.Clone(s.words), func(word string) bool {
		return slices.ContainsFunc(former, func(old sentence) bool { return !old.has(word) })
	})
	if len(shared) < keywords {
		return ""
	}
	slices.SortStableFunc(shared, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	shared = shared[:keywords]
	slices.SortFunc(shared, func(a, b string) int {
		return cmp.Compare(strings.Index(s.text, " "+a+" "), strings.Index(s.text, " "+b+" "))
	})
	return strings.TrimSpace(title + " " + strings.Join(shared, " "))
}

// sample returns up to n of questions, the same ones every time.
func sample(questions []question, n int) []question {
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(questions), func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
	return questions[:min(n, len(questions))]
}

// A sighting is what a context shows of a question's sentence.
type sighting struct {
	first     string // the wording in the best passage that has one
	current   bool
	stale     bool
	unflagged bool // a stale wording is in a passage that is not flagged as older
}

func (q question) sight(passages []corpus.Passage, plain func(string) string) (s sighting) {
	for _, p := range passages {
		text := plain(p.Text)
		for _, old := range q.stale {
			if strings.Contains(text, old) {
				s.first, s.stale = cmp.Or(s.first, old), true
				s.unflagged = s.unflagged || !slices.Contains(p.Flags, corpus.FlagOlderVersion)
			}
		}
		if strings.Contains(text, q.current) {
			s.first, s.current = cmp.Or(s.first, q.current), true
		}
	}
	return s
}
