package assemble

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"

	"github.com/dossier/dossier/corpus"
)

var encodings = []string{"o200k_base", "cl100k_base"}

// libraries holds the slow twin of each counter.
var libraries = sync.OnceValue(func() map[string]*tiktoken.Tiktoken {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	all := make(map[string]*tiktoken.Tiktoken)
	for _, name := range encodings {
		all[name] = must(tiktoken.GetEncoding(name))
	}
	return all
})

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// checkCount compares both counters with the library. A wrong boundary often
// leaves the count as it was, so it compares the tokens of each pre-token too.
func checkCount(t *testing.T, text string) {
	t.Helper()
	for _, name := range encodings {
		c, library := must(Tokenizer(name)), libraries()[name]
		want := library.EncodeOrdinary(text)
		for range 2 { // the second time from the memo
			if got := c.Count(text); got != len(want) {
				t.Fatalf("%s: Count(%q) = %d, want %d", name, text, got, len(want))
			}
		}
		if from, to := seams(text); from < to {
			if sum := c.Count(text[:from]) + c.Count(text[from:to]) + c.Count(text[to:]); sum != len(want) {
				t.Fatalf("%s: %q cut at %d and %d has %d tokens, want %d", name, text, from, to, sum, len(want))
			}
		}
		for rest := string([]rune(text)); rest != ""; {
			word := rest[:c.next(rest)]
			n := c.encodedLen(word)
			if got := library.Decode(want[:min(n, len(want))]); got != word {
				t.Fatalf("%s: in %q, pre-token %q has %d tokens, but the library's next %[4]d are %q", name, text, word, n, got)
			}
			rest, want = rest[len(word):], want[n:]
		}
	}
}

// scraps has each class of character, and each thing that the expressions name.
var scraps = []string{
	"a", "the", " the", "Word", "HTTP", "getUser", "é", "É", "ǅ", "ʰ", "故", "低头思故乡", "\u0301", "\u093f", "ß", "ſ", "\u212a", "İ",
	"'", "'s", "'S", "'t", "'re", "'rE", "'ve", "'m", "'ll", "'LL", "'d", "'l", "’s",
	"1", "22", "4471", "½", "٣", "Ⅷ",
	" ", " ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "\f", "\v", "\u0085", "\u00a0", "\u2028", "\u3000", "\x1c",
	".", ". ", ",", "/", "//", "-", "_", "(", `"`, "<", ">", "|", "…", "。", "😀", "\u200b", "\ufeff", "\ufffd", "\x00", "\x00\x00\x00\x00",
	"\xff", "\xe6\x95", "<|endoftext|>", "<|endofprompt|>", "[SEP]", "internationalisation",
}

func jumble(r *rand.Rand, from []string, n int) string {
	var b strings.Builder
	for range n {
		b.WriteString(from[r.IntN(len(from))])
	}
	return b.String()
}

func TestCountMatchesLibrary(t *testing.T) {
	for _, a := range scraps {
		for _, b := range scraps {
			checkCount(t, a+b)
		}
		checkCount(t, strings.Repeat(a, 300))
	}
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		checkCount(t, jumble(r, scraps, 3+r.IntN(12)))
	}
}

func FuzzCount(f *testing.F) {
	f.Add("They'LL pay ¥1,200.50\r\n\r\n  // McDonald's 故乡ABC\u0301 <|endoftext|>\n/ \t")
	f.Fuzz(checkCount)
}

// The library would take minutes over each of these. Its count is regular
// enough in the length of the run to be checked on a short one.
func TestCountLongRuns(t *testing.T) {
	const short, long = 1 << 11, 1 << 20
	c, library := must(Tokenizer("")), libraries()[DefaultTokenizer]
	for _, s := range []string{"a", "A", " ", "\n", "=", "故"} {
		want := len(library.EncodeOrdinary(strings.Repeat(s, short))) * (long / short)
		if got := c.Count(strings.Repeat(s, long)); got != want {
			t.Errorf("a million of %q: %d tokens, want %d", s, got, want)
		}
	}
}

// There are more words here than the memo holds, so it is replaced in use.
func TestCountConcurrently(t *testing.T) {
	c, r := must(Tokenizer("")), rand.New(rand.NewPCG(2, 2))
	words, want := make([]string, 1<<memoBits), make([]int, 1<<memoBits)
	letters := strings.Split("etaoinshrdlu", "")
	for i := range words {
		words[i] = " interna" + jumble(r, letters, 5+r.IntN(3))
		if i%2 == 0 {
			words[i] = words[i][7:]
		}
		want[i] = c.encodedLen(words[i])
	}
	first := c.memo.table.Load()
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			got := make([]int, len(words))
			for i, word := range words {
				got[i] = c.Count(word)
			}
			if !slices.Equal(got, want) {
				t.Error("the memo changed a count")
			}
		})
	}
	all.Wait()
	if c.memo.table.Load() == first {
		t.Error("the memo never filled")
	}
}

func TestTokenizerNames(t *testing.T) {
	if c := must(Tokenizer("")); c != must(Tokenizer("o200k_base")) || c.Name() != "o200k_base" {
		t.Errorf("the default is %s, or was loaded twice", c.Name())
	}
	if _, err := Tokenizer("p50k_base"); !errors.Is(err, corpus.InvalidRequest) {
		t.Errorf("unknown tokenizer: %v", err)
	}
}
