package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// unigram is SentencePiece's tokenizer (Kudo, 2018): each word is covered by
// the pieces whose log probabilities have the greatest sum.
type unigram struct {
	pieces      map[string]scored // and every prefix of one, so that a search can stop early
	unknown     scored
	normalizers []func(string) string
	fields      bool   // whether all white space splits words, not only ' '
	mark        string // stands for the space before a word
}

type scored struct {
	id    int32 // or onlyPrefix
	score float64
}

const (
	onlyPrefix     = -1
	unknownPenalty = 10 // below the least likely piece
)

func newUnigram(f *file) (*unigram, error) {
	if f.Model.ByteFallback {
		return nil, errors.New("byte fallback is not supported")
	}
	u := new(unigram)
	for _, s := range f.Normalizer.flatten() {
		normalize, err := newNormalizer(s)
		if err != nil {
			return nil, err
		}
		u.normalizers = append(u.normalizers, normalize)
	}
	splitters := f.PreTokenizer.flatten()
	if u.fields = len(splitters) > 0 && splitters[0].Type == "WhitespaceSplit"; u.fields {
		splitters = splitters[1:]
	}
	if len(splitters) != 1 || !splitters[0].marksEveryWord() {
		return nil, errors.New("a Unigram model is supported only with a Metaspace pre-tokenizer that marks every word")
	}
	u.mark = splitters[0].Replacement
	return u, u.readVocabulary(f)
}

func (s *step) marksEveryWord() bool {
	return s.Type == "Metaspace" && s.Replacement != "" && (s.PrependScheme == "" || s.PrependScheme == "always") &&
		(s.AddPrefixSpace == nil || *s.AddPrefixSpace) && (s.Split == nil || *s.Split)
}

func (u *unigram) readVocabulary(f *file) error {
	var vocabulary [][2]any
	if err := json.Unmarshal(f.Model.Vocab, &vocabulary); err != nil {
		return err
	}
	u.pieces = make(map[string]scored, 2*len(vocabulary))
	least := math.Inf(1)
	for id, entry := range vocabulary {
		piece, isText := entry[0].(string)
		score, isNumber := entry[1].(float64)
		if !isText || !isNumber {
			return fmt.Errorf("vocabulary entry %d is not a piece and a score", id)
		}
		least = min(least, score)
		u.pieces[piece] = scored{int32(id), score}
		for end := range piece {
			if _, ok := u.pieces[piece[:end]]; !ok {
				u.pieces[piece[:end]] = scored{id: onlyPrefix}
			}
		}
	}
	for _, special := range f.AddedTokens {
		u.pieces[special.Content] = scored{id: onlyPrefix}
	}
	u.unknown = scored{f.Model.UnkID, least - unknownPenalty}
	return nil
}

// A path is the best way found to cover a word up to some byte.
type path struct {
	score float64
	id    int32 // of its last piece
	size  int32 // of its last piece, in bytes; 0 if there is no path yet
}

func (u *unigram) append(ids []int32, text string) []int32 {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for _, normalize := range u.normalizers {
		text = normalize(text)
	}
	stretches := slices.Values([]string{text})
	if u.fields {
		stretches = strings.FieldsSeq(text)
	}
	var best []path
	for stretch := range stretches {
		if stretch == "" {
			continue
		}
		stretch = strings.TrimPrefix(strings.ReplaceAll(stretch, " ", u.mark), u.mark)
		for word := range strings.SplitSeq(stretch, u.mark) {
			best = u.search(best, u.mark+word)
			ids = u.follow(ids, best)
		}
	}
	return ids
}

// search returns the best path to every byte of word, reusing best's memory.
func (u *unigram) search(best []path, word string) []path {
	best = append(best[:0], make([]path, len(word)+1)...)
	offer := func(start, end int, piece scored) {
		if score := best[start].score + piece.score; best[end].size == 0 || score > best[end].score {
			best[end] = path{score, piece.id, int32(end - start)}
		}
	}
	for start, r := range word {
		one := start + utf8.RuneLen(r)
		for end := one; end <= len(word); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			piece, ok := u.pieces[word[start:end]]
			if ok && piece.id != onlyPrefix {
				offer(start, end, piece)
			} else if end == one {
				offer(start, end, u.unknown)
			}
			if !ok {
				break
			}
		}
	}
	return best
}

// follow appends the pieces of the best path to the end of a word. A run of
// unknown characters is one token.
func (u *unigram) follow(ids []int32, best []path) []int32 {
	start := len(ids)
	for end := len(best) - 1; end > 0; end -= int(best[end].size) {
		if id := best[end].id; id != u.unknown.id || len(ids) == start || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[start:])
	return ids
}
