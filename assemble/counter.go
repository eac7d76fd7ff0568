package assemble

import (
	"fmt"
	"sync"
	"unicode/utf8"

	loader "github.com/pkoukk/tiktoken-go-loader"

	"github.com/dossier/dossier/corpus"
)

// DefaultTokenizer is the encoding that budgets are counted in unless a request names another.
const DefaultTokenizer = "o200k_base"

var tokenizers = map[string]func() (*Counter, error){
	"o200k_base":  lazyCounter("o200k_base", nextO200K),
	"cl100k_base": lazyCounter("cl100k_base", nextCL100K),
}

// Tokenizer returns the counter for a tiktoken encoding: o200k_base, which ""
// also means, or cl100k_base. Each is loaded once, from the binary itself.
func Tokenizer(name string) (*Counter, error) {
	if name == "" {
		name = DefaultTokenizer
	}
	load, ok := tokenizers[name]
	if !ok {
		return nil, corpus.InvalidRequest.Errorf("unknown tokenizer %.40q: use o200k_base or cl100k_base", name)
	}
	return load()
}

func lazyCounter(name string, next func(string) int) func() (*Counter, error) {
	return sync.OnceValues(func() (*Counter, error) {
		ranks, err := loader.NewOfflineLoader().LoadTiktokenBpe(name + ".tiktoken")
		if err != nil {
			return nil, fmt.Errorf("load tokenizer %s: %w", name, err)
		}
		c := &Counter{name: name, next: next, ranks: ranks}
		c.memo.forget()
		return c, nil
	})
}

// A Counter counts tokens. It is safe for concurrent use.
//
// tiktoken cuts text into pre-tokens, roughly words, and encodes each alone.
// A Counter does the same with the library's vocabulary, but remembers the
// counts of pre-tokens and is never quadratic. The library is its slow twin.
type Counter struct {
	name  string
	next  func(text string) int // the length of the first pre-token
	ranks map[string]int
	memo  memo
}

// Name returns the name of c's encoding.
func (c *Counter) Name() string { return c.name }

// Count returns the length of tiktoken's EncodeOrdinary(text), in which special
// tokens such as <|endoftext|> are ordinary text.
func (c *Counter) Count(text string) int {
	if !utf8.ValidString(text) {
		text = string([]rune(text)) // as the library reads it
	}
	total := 0
	for text != "" {
		n := c.next(text)
		switch {
		case n == 1:
			total++
		case n > maxKeyBytes:
			total += encodedLen(text[:n], c.ranks)
		default:
			k := keyOf(text, n)
			count := c.memo.get(k)
			if count == 0 {
				count = encodedLen(text[:n], c.ranks)
				c.memo.put(k, count)
			}
			total += count
		}
		text = text[n:]
	}
	return total
}

// encodedLen returns the number of tokens in one pre-token. Byte-pair encoding
// keeps merging the two neighbours that make the token of lowest rank, leftmost
// first. A heap of the possible merges makes that O(n log n).
func encodedLen(s string, ranks map[string]int) int {
	if _, whole := ranks[s]; whole {
		return 1
	}
	// A part is known by its first byte. Its rank is that of its merge with the
	// next part, or -1 if there is none.
	type part struct{ prev, next, rank int32 }
	const usual = 64 // bytes that need no allocation
	parts := append(make([]part, 0, usual), make([]part, len(s))...)
	queue := make(merges, 0, 2*usual)
	end := int32(len(s))
	offer := func(i int32) {
		parts[i].rank = -1
		if j := parts[i].next; j < end {
			if rank, ok := ranks[s[i:parts[j].next]]; ok {
				parts[i].rank = int32(rank)
				queue = queue.push(int64(rank)<<32 | int64(i))
			}
		}
	}
	for i := end - 1; i >= 0; i-- {
		parts[i] = part{prev: i - 1, next: i + 1}
		offer(i)
	}

	count := len(s)
	for len(queue) > 0 {
		rank, i := int32(queue[0]>>32), int32(queue[0])
		queue = queue.pop()
		if parts[i].rank != rank {
			continue // one of the pair has merged with something else
		}
		gone := &parts[parts[i].next]
		parts[i].next, gone.rank = gone.next, -1
		if gone.next < end {
			parts[gone.next].prev = i
		}
		count--
		offer(i)
		if i > 0 {
			offer(parts[i].prev)
		}
	}
	return count
}

// merges is a min-heap of rank<<32 | position. container/heap would allocate
// for each element.
type merges []int64

func (h merges) push(m int64) merges {
	h = append(h, m)
	for i := len(h) - 1; i > 0 && h[i] < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	return h
}

func (h merges) pop() merges {
	h[0] = h[len(h)-1]
	h = h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return h
}
