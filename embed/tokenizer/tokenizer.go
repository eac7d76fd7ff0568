// Package tokenizer turns text into the token ids of a WordPiece or Unigram
// model, as Hugging Face's tokenizers library does from the same tokenizer.json.
//
// It departs from that library in one way: text that spells a special token,
// such as "[SEP]", is ordinary text. Any part of the file that it does not
// implement is an error. Time is linear in the length of the text.
package tokenizer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	model        model
	lower        bool
	single, pair template
}

// A model appends the ids of a text.
type model interface {
	append(ids []int32, text string) []int32
}

// file is the part of tokenizer.json that bears on ids. Its truncation and
// padding are left out: they record how the file was last used, and are often
// not the model's limit.
type file struct {
	AddedTokens []struct {
		Content string
		Special bool
	} `json:"added_tokens"`
	Normalizer    *step
	PreTokenizer  *step         `json:"pre_tokenizer"`
	PostProcessor postProcessor `json:"post_processor"`
	Model         struct {
		Type         string
		Vocab        json.RawMessage
		UnkToken     string `json:"unk_token"`
		UnkID        int32  `json:"unk_id"`
		Prefix       string `json:"continuing_subword_prefix"`
		MaxWord      int    `json:"max_input_chars_per_word"`
		ByteFallback bool   `json:"byte_fallback"`
	}
}

// A step is a normalizer or a pre-tokenizer, or a sequence of them.
type step struct {
	Type                       string
	Normalizers, Pretokenizers []*step

	CleanText    bool  `json:"clean_text"`
	Chinese      bool  `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"`
	Lowercase    bool

	Charsmap   []byte `json:"precompiled_charsmap"`
	Pattern    struct{ String, Regex string }
	Content    string
	StripLeft  bool `json:"strip_left"`
	StripRight bool `json:"strip_right"`

	Replacement    string
	AddPrefixSpace *bool  `json:"add_prefix_space"`
	PrependScheme  string `json:"prepend_scheme"`
	Split          *bool
}

// flatten returns the steps that s stands for, in order.
func (s *step) flatten() (steps []*step) {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []*step{s}
	}
	for _, inner := range slices.Concat(s.Normalizers, s.Pretokenizers) {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

// Parse reads a tokenizer.json. With lower set, text is put in lower case first.
func Parse(data []byte, lower bool) (*Tokenizer, error) {
	var f file
	err := json.Unmarshal(data, &f)
	if err != nil {
		return nil, err
	}
	for _, added := range f.AddedTokens {
		if !added.Special {
			return nil, fmt.Errorf("added token %q is not supported", added.Content)
		}
	}
	t := &Tokenizer{lower: lower}
	// Early files do not name their model's type.
	switch kind := f.Model.Type; {
	case kind == "WordPiece", kind == "" && f.Model.MaxWord > 0:
		t.model, err = newWordPiece(&f)
	case kind == "Unigram", kind == "" && strings.HasPrefix(string(f.Model.Vocab), "["):
		t.model, err = newUnigram(&f)
	default:
		err = fmt.Errorf("model %q is not supported: only WordPiece and Unigram are", kind)
	}
	if err != nil {
		return nil, err
	}
	t.single, t.pair, err = f.PostProcessor.templates()
	return t, err
}

// Append appends the ids of text, without special tokens.
func (t *Tokenizer) Append(ids []int32, text string) []int32 {
	if t.lower {
		text = strings.ToLower(text)
	}
	return t.model.append(ids, text)
}

var scratch = sync.Pool{New: func() any { return new([]int32) }}

// Count returns the number of tokens in text, without special tokens.
func (t *Tokenizer) Count(text string) int {
	ids := scratch.Get().(*[]int32)
	defer scratch.Put(ids)
	*ids = t.Append((*ids)[:0], text)
	return len(*ids)
}
