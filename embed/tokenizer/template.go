package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

// Frame puts the model's special tokens round one text or a pair. It returns
// the ids and, for each, the segment that it belongs to.
func (t *Tokenizer) Frame(texts ...[]int32) (ids, segments []int64) {
	form, n := t.single, 0
	if len(texts) == 2 {
		form = t.pair
	}
	for _, s := range form {
		n += len(s.fill(texts))
	}
	ids, segments = make([]int64, 0, n), make([]int64, 0, n)
	for _, s := range form {
		for _, id := range s.fill(texts) {
			ids, segments = append(ids, int64(id)), append(segments, s.segment)
		}
	}
	return ids, segments
}

// Specials returns how many tokens Frame adds to n texts, one or two.
func (t *Tokenizer) Specials(n int) int {
	ids, _ := t.Frame(make([][]int32, n)...)
	return len(ids)
}

// A template is the order of texts and special tokens in a model's input.
type template []slot

// A slot holds special tokens or, if it has none, one of the texts.
type slot struct {
	special []int32
	text    int
	segment int64
}

func (s slot) fill(texts [][]int32) []int32 {
	if s.special != nil {
		return s.special
	}
	return texts[s.text]
}

type postProcessor struct {
	Type          string
	Single, Pair  []struct{ SpecialToken, Sequence *piece }
	SpecialTokens map[string]struct{ IDs []int32 } `json:"special_tokens"`
	CLS, SEP      [2]any                           // text and id
}

type piece struct {
	ID      string
	Segment int64 `json:"type_id"`
}

func (p *postProcessor) templates() (single, pair template, err error) {
	clsID, _ := p.CLS[1].(float64)
	sepID, _ := p.SEP[1].(float64)
	cls, sep := slot{special: []int32{int32(clsID)}}, slot{special: []int32{int32(sepID)}}
	switch p.Type {
	case "BertProcessing":
		return template{cls, {}, sep}, template{cls, {}, sep, {text: 1, segment: 1}, {special: sep.special, segment: 1}}, nil
	case "RobertaProcessing":
		return template{cls, {}, sep}, template{cls, {}, sep, sep, {text: 1}, sep}, nil
	case "TemplateProcessing":
		single, err1 := p.template(p.Single, "A")
		pair, err2 := p.template(p.Pair, "A", "B")
		return single, pair, errors.Join(err1, err2)
	}
	return nil, nil, fmt.Errorf("post-processor %q is not supported", p.Type)
}

func (p *postProcessor) template(pieces []struct{ SpecialToken, Sequence *piece }, texts ...string) (form template, err error) {
	for _, each := range pieces {
		switch token, text := each.SpecialToken, each.Sequence; {
		case token != nil && p.SpecialTokens[token.ID].IDs != nil:
			form = append(form, slot{special: p.SpecialTokens[token.ID].IDs, segment: token.Segment})
		case text != nil && slices.Contains(texts, text.ID):
			form = append(form, slot{text: slices.Index(texts, text.ID), segment: text.Segment})
		default:
			return nil, errors.New("the post-processor's template names an unknown token or text")
		}
	}
	if len(form) == 0 {
		return nil, errors.New("the post-processor's template is empty")
	}
	return form, nil
}
