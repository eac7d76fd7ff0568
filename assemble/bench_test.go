package assemble

import (
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

// opticks returns Newton's Opticks, 550 KB of prose that comes with Go.
func opticks(b *testing.B) string {
	text, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", "testdata", "Isaac.Newton-Opticks.txt"))
	if err != nil {
		b.Skip(err)
	}
	return string(text)
}

// BenchmarkPack packs 8 passages of about 200 tokens, from 100 candidates.
// The memo has read the first half of the book, and no request's text before.
func BenchmarkPack(b *testing.B) {
	text := opticks(b)
	known, w := text[:len(text)/2], &world{}
	var all []Candidate
	for i, c := range new(world).add(corpus.Passage{}, text[len(known):], 1000) {
		all = append(all, w.addTouching(corpus.Passage{Document: fmt.Sprintf("newton/query-%d.md", i), Title: "Opticks"}, c.Text)...)
	}
	for _, budget := range []int{256, 1000, 2000} {
		b.Run(fmt.Sprint(budget), func(b *testing.B) {
			b.ReportAllocs()
			req, next, tokens := w.request("Light refracted Prism Colours", budget), len(all), 0
			for b.Loop() {
				if next += DefaultMaxPassages; next+100 > len(all) {
					b.StopTimer()
					req.Counter.memo.forget()
					req.Counter.Count(known)
					next = 0
					b.StartTimer()
				}
				req.Candidates = all[next : next+100]
				tokens += must(Pack(req)).Tokens
			}
			b.ReportMetric(float64(tokens)/float64(b.N), "tokens/op")
		})
	}
}

func BenchmarkCount(b *testing.B) {
	c, prose := must(Tokenizer("")), opticks(b)
	for _, bench := range []struct{ name, text string }{
		{"prose", prose},
		{"chinese", strings.Repeat("床前明月光，疑是地上霜。举头望明月，低头思故乡。", 1000)},
		{"letter-100KB", strings.Repeat("a", 100_000)},
		{"letter-1MB", strings.Repeat("a", 1_000_000)},
		{"spaces-1MB", strings.Repeat(" ", 1_000_000)},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.SetBytes(int64(len(bench.text)))
			for b.Loop() {
				c.Count(bench.text)
			}
		})
	}
	b.Run("prose-tiktoken", func(b *testing.B) {
		library := libraries()[c.Name()]
		b.SetBytes(int64(len(prose)))
		for b.Loop() {
			library.EncodeOrdinary(prose)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		must(lazyCounter(DefaultTokenizer, nextO200K)())
	}
}
