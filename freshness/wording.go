package freshness

import (
	"iter"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Wording is the set of pairs of consecutive words in a text, without case or
// punctuation. It is a Bloom filter with one hash, roomy for a few chunks.
type Wording [128]uint64

// Add adds the wording of text.
func (w *Wording) Add(text string) {
	var previous, word uint32
	end := func() {
		if word != 0 {
			bit := (previous*31 + word) * 0x9e3779b1 >> 19
			w[bit/64] |= 1 << (bit % 64)
			previous, word = word, 0
		}
	}
	for _, r := range text {
		switch lower := r | 0x20; {
		case 'a' <= lower && lower <= 'z' || '0' <= r && r <= '9':
			word = word*131 + uint32(lower)
		case r < utf8.RuneSelf || !inWord(r):
			end()
		default:
			if word = word*131 + uint32(unicode.ToLower(r)); unspaced(r) {
				end()
			}
		}
	}
	end()
}

// Join adds all of v.
func (w *Wording) Join(v *Wording) {
	for i := range w {
		w[i] |= v[i]
	}
}

// Within returns the share of w that is in v too, from 0 to 1.
func (w *Wording) Within(v *Wording) float32 {
	all, shared := 0, 0
	for i := range w {
		all += bits.OnesCount64(w[i])
		shared += bits.OnesCount64(w[i] & v[i])
	}
	return float32(shared) / float32(max(all, 1))
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

// unspaced reports whether r is of a script that puts no spaces between words,
// where each character has to count as one.
func unspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// words yields each word of text, with what lies between it and the one before.
// A code such as INV-1041 or v1.2, and a date, are one word.
func words(text string) iter.Seq2[string, string] {
	return func(yield func(gap, word string) bool) {
		for {
			start := strings.IndexFunc(text, inWord)
			if start < 0 {
				return
			}
			end := len(text)
			for i, r := range text[start:] {
				if at := start + i; !inWord(r) && (!strings.ContainsRune("-./", r) || at+1 == len(text) || !isDigit(rune(text[at+1]))) {
					end = at
					break
				}
			}
			if !yield(text[:start], text[start:end]) {
				return
			}
			text = text[end:]
		}
	}
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
