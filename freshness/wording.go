package freshness

import (
	"iter"
	"math/bits"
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
		switch {
		case !inWord(r):
			end()
		case r < utf8.RuneSelf:
			word = word*131 + uint32(r|0x20)
		default:
			if word = word*131 + uint32(unicode.ToLower(r)); unspaced(r) {
				end()
			}
		}
	}
	end()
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

func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z' || isDigit(byte(r))
	}
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}

// unspaced reports whether r is of a script that puts no spaces between words,
// where each character has to count as one.
func unspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// words yields each word of text, with what lies between it and the one before.
// A code such as INV-1041 or v1.2, and a date, are one word.
func words(text string) iter.Seq2[string, string] {
	return func(yield func(gap, word string) bool) {
		end, start := 0, -1 // of the last word, and of this one
		for i, r := range text {
			joins := start >= 0 && (r == '-' || r == '.' || r == '/') && i+1 < len(text) && isDigit(text[i+1])
			if in := inWord(r) || joins; in && start < 0 {
				start = i
			} else if !in && start >= 0 {
				if !yield(text[end:start], text[start:i]) {
					return
				}
				end, start = i, -1
			}
		}
		if start >= 0 {
			yield(text[end:start], text[start:])
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func hasDigit(word string) bool {
	for i := range len(word) {
		if isDigit(word[i]) {
			return true
		}
	}
	return false
}
