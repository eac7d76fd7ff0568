package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// wordPiece is BERT's tokenizer. It normalizes, splits at spaces and
// punctuation, and covers each word with the longest pieces that fit, all in
// one pass over the text.
type wordPiece struct {
	first, later map[string]int32 // pieces that begin a word, and that continue one
	longest      int              // bytes in the longest piece
	unknown      int32
	maxWord      int // a word of more characters is unknown

	clean, chinese, stripAccents, lower bool

	ascii [utf8.RuneSelf]role
}

// A role is what a character does to the word being read.
type role uint8

const (
	letter  role = iota // extends it
	space               // ends it
	alone               // ends it, and is a word itself
	dropped             // nothing
)

func newWordPiece(f *file) (*wordPiece, error) {
	normalizers, splitters := f.Normalizer.flatten(), f.PreTokenizer.flatten()
	if len(normalizers) != 1 || normalizers[0].Type != "BertNormalizer" ||
		len(splitters) != 1 || splitters[0].Type != "BertPreTokenizer" {
		return nil, errors.New("WordPiece is supported only with BertNormalizer and BertPreTokenizer")
	}
	n := normalizers[0]
	w := &wordPiece{
		later: map[string]int32{}, maxWord: f.Model.MaxWord,
		clean: n.CleanText, chinese: n.Chinese, stripAccents: n.Lowercase, lower: n.Lowercase,
	}
	if n.StripAccents != nil {
		w.stripAccents = *n.StripAccents
	}
	if err := json.Unmarshal(f.Model.Vocab, &w.first); err != nil {
		return nil, err
	}
	var ok bool
	if w.unknown, ok = w.first[f.Model.UnkToken]; !ok {
		return nil, fmt.Errorf("the vocabulary lacks %q", f.Model.UnkToken)
	}
	for piece, id := range w.first {
		w.longest = max(w.longest, len(piece))
		if rest, ok := strings.CutPrefix(piece, f.Model.Prefix); ok {
			w.later[rest] = id
		}
	}
	for c := range w.ascii {
		w.ascii[c] = w.roleOf(rune(c))
	}
	return w, nil
}

func (w *wordPiece) roleOf(r rune) role {
	control := r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)
	switch {
	case w.chinese && unicode.Is(ideographs, r):
		return alone
	case !unicode.Is(classified, r):
		return letter
	case w.clean && control && r != '\t' && r != '\n' && r != '\r',
		w.stripAccents && unicode.Is(unicode.Mn, r):
		return dropped
	case unicode.IsSpace(r):
		return space
	case unicode.IsPunct(r), r < utf8.RuneSelf && unicode.IsSymbol(r):
		return alone
	}
	return letter
}

// classified are the characters in the reference's tables, which are older than Go's.
var classified = rangetable.Assigned("8.0.0")

// ideographs are the characters that the reference calls Chinese.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func (w *wordPiece) append(ids []int32, text string) []int32 {
	word := make([]byte, 0, 128)
	take := func(r rune, role role) {
		if role == space || role == alone {
			ids, word = w.cover(ids, word), word[:0]
		}
		if role == letter || role == alone {
			word = utf8.AppendRune(word, r)
		}
		if role == alone {
			ids, word = w.cover(ids, word), word[:0]
		}
	}
	var decomposed []byte
	for _, r := range text {
		if r < utf8.RuneSelf {
			if w.lower && 'A' <= r && r <= 'Z' {
				r += 'a' - 'A'
			}
			if w.ascii[r] == letter {
				word = append(word, byte(r))
			} else {
				take(r, w.ascii[r])
			}
			continue
		}
		parts := string(r)
		if w.stripAccents {
			decomposed = norm.NFD.AppendString(decomposed[:0], parts)
			parts = string(decomposed)
		} else if w.lower && r == 'İ' {
			parts = "i\u0307" // the one letter whose lower case is two characters
		}
		for _, part := range parts {
			if w.lower {
				part = unicode.ToLower(part)
			}
			take(part, w.roleOf(part))
		}
	}
	return w.cover(ids, word)
}

// cover appends the pieces of word, or the unknown token if they cannot cover it.
func (w *wordPiece) cover(ids []int32, word []byte) []int32 {
	if len(word) > w.maxWord && utf8.RuneCount(word) > w.maxWord {
		return append(ids, w.unknown)
	}
	start := len(ids)
next:
	for pieces := w.first; len(word) > 0; pieces = w.later {
		for n := min(len(word), w.longest); n > 0; n-- {
			if id, ok := pieces[string(word[:n])]; ok {
				ids, word = append(ids, id), word[n:]
				continue next
			}
		}
		return append(ids[:start], w.unknown)
	}
	return ids
}
