// Package embedtest gives tests real models. They are fetched into the user's
// cache on first use, which several test processes may do at once.
package embedtest

import (
	"context"
	"sync"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
)

var defaultModel = sync.OnceValues(func() (embed.Embedder, error) {
	return embed.Open(context.Background(), corpus.Model{}, embed.Options{})
})

// Open returns the default embedder. The process shares one, and Close leaves it open.
func Open(t testing.TB) embed.Embedder {
	t.Helper()
	e, err := defaultModel()
	if err != nil {
		t.Fatal(err)
	}
	return shared{e}
}

type shared struct{ embed.Embedder }

func (shared) Close() error { return nil }

// SecondModel returns the name of another embedder, ready in the cache. It is
// as wide as the default one, and has prefixes and a longer limit.
func SecondModel(t testing.TB) string {
	t.Helper()
	const name = "intfloat/e5-small-v2"
	e, err := embed.Open(t.Context(), corpus.Model{Name: name}, embed.Options{})
	if err == nil {
		err = e.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return name
}

// RerankerModel returns the name of a cross-encoder, ready in the cache.
func RerankerModel(t testing.TB) string {
	t.Helper()
	r, err := embed.OpenReranker(t.Context(), embed.DefaultReranker, embed.Options{})
	if err == nil {
		err = r.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return embed.DefaultReranker
}
