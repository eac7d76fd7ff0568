package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// newNormalizer returns one of the normalizers that SentencePiece models are converted to.
func newNormalizer(s *step) (func(string) string, error) {
	switch s.Type {
	case "Precompiled":
		m, err := parseCharsmap(s.Charsmap)
		return m.normalize, err
	case "Replace":
		pattern, err := regexp.Compile(cmp.Or(s.Pattern.Regex, regexp.QuoteMeta(s.Pattern.String)))
		return func(text string) string { return pattern.ReplaceAllLiteralString(text, s.Content) }, err
	case "Strip":
		return func(text string) string {
			if s.StripLeft {
				text = strings.TrimLeftFunc(text, unicode.IsSpace)
			}
			if s.StripRight {
				text = strings.TrimRightFunc(text, unicode.IsSpace)
			}
			return text
		}, nil
	}
	return nil, fmt.Errorf("normalizer %q is not supported", s.Type)
}

// A charsmap is SentencePiece's table of replacements:
//
//	uint32     size of the trie, in bytes
//	[]uint32   a darts-clone double-array trie, from text to an offset below
//	[]byte     the replacements, each ending in a zero
type charsmap struct {
	trie         []uint32
	replacements []byte
}

func parseCharsmap(data []byte) (*charsmap, error) {
	if len(data) < 8 {
		return nil, errors.New("the character map is empty")
	}
	size, data := int(binary.LittleEndian.Uint32(data)), data[4:]
	if size < 4 || size > len(data) {
		return nil, errors.New("the character map is cut short")
	}
	m := &charsmap{make([]uint32, size/4), data[size:]}
	_, err := binary.Decode(data, binary.LittleEndian, m.trie)
	return m, err
}

// lookup returns the replacement for the shortest prefix of text that has one.
func (m *charsmap) lookup(text string) ([]byte, bool) {
	unit := func(at uint32) uint32 {
		if int(at) >= len(m.trie) {
			return 1 << 31 // matches no byte, and is no offset
		}
		return m.trie[at]
	}
	children := func(u uint32) uint32 { return u >> 10 << (u & (1 << 9) >> 6) }
	at := children(unit(0))
	for _, c := range []byte(text) {
		at ^= uint32(c)
		u := unit(at)
		if c == 0 || u&(1<<31|0xFF) != uint32(c) {
			break
		}
		at ^= children(u)
		if hasLeaf := u&(1<<8) != 0; hasLeaf {
			offset := min(int(unit(at)&^(1<<31)), len(m.replacements))
			replacement, _, _ := bytes.Cut(m.replacements[offset:], []byte{0})
			return replacement, true
		}
	}
	return nil, false
}

// normalize follows the reference rather than SentencePiece: a grapheme of
// under six bytes is replaced whole, and any other a character at a time.
func (m *charsmap) normalize(text string) string {
	out := make([]byte, 0, len(text))
	for text != "" {
		grapheme := text[:1]
		if len(text) > 1 && (text[0]|text[1] >= utf8.RuneSelf || text[0] == '\r') {
			grapheme, _, _, _ = uniseg.FirstGraphemeClusterInString(text, -1)
		}
		text = text[len(grapheme):]
		if replacement, ok := m.lookup(grapheme); ok && len(grapheme) < 6 {
			out = append(out, replacement...)
			continue
		}
		for _, r := range grapheme {
			if replacement, ok := m.lookup(string(r)); ok {
				out = append(out, replacement...)
			} else {
				out = utf8.AppendRune(out, r)
			}
		}
	}
	return string(out)
}
