package quality

import (
	"errors"
	"strings"
)

var errEnough = errors.New("enough texts")

// Texts returns the first n documents that fit, and the first n queries, of a
// folder in BEIR's layout. It needs no judgements.
func Texts(dir string, n int, fits func(string) bool) (documents, queries []string, err error) {
	add := func(texts *[]string, text string) error {
		if len(*texts) >= n {
			return errEnough
		}
		if text = strings.TrimSpace(text); text != "" && fits(text) {
			*texts = append(*texts, text)
		}
		return nil
	}
	err = each(dir, "corpus.jsonl", func(d document) error { return add(&documents, d.Title+"\n"+d.Text) })
	if err == nil || errors.Is(err, errEnough) {
		err = each(dir, "queries*.jsonl", func(q Query) error { return add(&queries, q.Text) })
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return documents, queries, err
}
