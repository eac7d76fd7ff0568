package assemble

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
)

// A world is a few revisions, chunked. Entry i+1 is texts[i].
type world struct {
	texts  []string
	chunks [][]Candidate
	hidden map[place]bool
}

type place struct {
	entry corpus.Seq
	n     int
}

// add records a revision, in chunks of at most size bytes.
func (w *world) add(passage corpus.Passage, text string, size int) []Candidate {
	var chunks []corpus.Chunk
	for _, piece := range chunk.Split("", text, chunk.Options{Count: func(s string) int { return len(s) }, MaxTokens: size}) {
		chunks = append(chunks, piece.Chunk)
	}
	return w.addChunks(passage, text, chunks)
}

func (w *world) addChunks(passage corpus.Passage, text string, chunks []corpus.Chunk) []Candidate {
	w.texts = append(w.texts, text)
	var all []Candidate
	for n, c := range chunks {
		all = append(all, Candidate{Piece{c, c.Of(text), c.Lead.Of(text), n % 2 * Precount(c.Of(text))}, corpus.Seq(len(w.texts)), n, passage})
	}
	w.chunks = append(w.chunks, all)
	return all
}

// addTouching records a revision whose chunks are exactly texts.
func (w *world) addTouching(passage corpus.Passage, texts ...string) []Candidate {
	var chunks []corpus.Chunk
	end := 0
	for _, text := range texts {
		chunks = append(chunks, corpus.Chunk{Span: corpus.Span{Start: end, End: end + len(text)}})
		end += len(text)
	}
	return w.addChunks(passage, strings.Join(texts, ""), chunks)
}

func (w *world) neighbour(entry corpus.Seq, n int) (Piece, bool) {
	if chunks := w.chunks[entry-1]; n < len(chunks) && !w.hidden[place{entry, n}] {
		return chunks[n].Piece, true
	}
	return Piece{}, false
}

func (w *world) request(query string, budget int, candidates ...Candidate) Request {
	terms := strings.Fields(query)
	weights := make([]float64, len(terms))
	return Request{
		Candidates: candidates, Budget: budget, Counter: must(Tokenizer("")), Neighbour: w.neighbour,
		Match: func(text string) []float64 {
			for i, term := range terms {
				weights[i] = float64(len(term) * min(strings.Count(text, term), 1))
			}
			return weights
		},
	}
}

var (
	framed = regexp.MustCompile(`(?s)<passage n="(\d+)"((?: [a-z]+="[^"<>\n]+")*)>\n(.*?)\n</passage>\n`)
	anyTag = regexp.MustCompile(`(?i)<[\s/\p{Cf}]*p\p{Cf}*a\p{Cf}*ssage`)
)

// pack packs req, and checks all that is promised of any result.
func (w *world) pack(t *testing.T, req Request) Result {
	t.Helper()
	got, err := Pack(req)
	if err != nil {
		t.Fatal(err)
	}
	fail := func(format string, args ...any) {
		t.Helper()
		t.Fatalf("%s\nbudget %d, context %q", fmt.Sprintf(format, args...), req.Budget, got.Context)
	}
	if want := len(libraries()[req.Counter.Name()].EncodeOrdinary(got.Context)); got.Tokens != want || want > req.Budget {
		fail("Tokens is %d, the library counts %d", got.Tokens, want)
	}
	var replayed string
	for _, part := range got.Parts {
		if replayed += part.Literal; part.End > part.Start {
			replayed += w.texts[part.Entry-1][part.Start:part.End]
		}
	}
	if replayed != got.Context {
		fail("the parts make %q", replayed)
	}

	n, frames := len(got.Passages), framed.FindAllStringSubmatch(got.Context, -1)
	if len(frames) != n || len(anyTag.FindAllString(got.Context, -1)) != 2*n || framed.ReplaceAllString(got.Context, "") != "" {
		fail("the context is not %d frames", n)
	}
	for _, frame := range frames {
		passage := got.Passages[must(strconv.Atoi(frame[1]))-1]
		if unescape := strings.NewReplacer("&lt;", "<").Replace; unescape(frame[3]) != unescape(passage.Text) {
			fail("passage %d has text %q", passage.N, passage.Text)
		}
		for _, flag := range passage.Flags {
			if _, flags, _ := strings.Cut(frame[2], ` flags="`); !strings.Contains(flags, string(flag)) {
				fail("frame %d lacks %s", passage.N, flag)
			}
		}
	}

	if !slices.IsSorted(got.From) || req.MaxPassages > 0 && n > req.MaxPassages {
		fail("passages are from %v, at most %d", got.From, req.MaxPassages)
	}
	for i, passage := range got.Passages {
		c := req.Candidates[got.From[i]]
		if passage.N != i+1 || passage.Flags == nil || passage.Document != c.Passage.Document || got.Fates[got.From[i]] != corpus.Kept {
			fail("passage %d is %+v, with fates %v", i+1, passage, got.Fates)
		}
		rest, marks := passage.Text, ""
		for _, span := range got.Shown[i] {
			before, after, found := strings.Cut(rest, span.Of(w.texts[c.Entry-1]))
			if rest, marks = after, marks+before; !found {
				fail("passage %d does not show %v", i+1, span)
			}
			for _, other := range w.chunks[c.Entry-1] {
				if w.hidden[place{c.Entry, other.N}] && other.Overlaps(span) {
					fail("passage %d shows hidden chunk %d", i+1, other.N)
				}
			}
		}
		marks += rest
		if strings.Trim(marks, "… \n") != "" || strings.Contains(marks, "…") != slices.Contains(passage.Flags, corpus.FlagExcerpt) {
			fail("passage %d has marks %q and flags %v", i+1, marks, passage.Flags)
		}
		if utf8.ValidString(w.texts[c.Entry-1]) && !utf8.ValidString(passage.Text) {
			fail("passage %d cuts a character", i+1)
		}
	}
	for i, c := range req.Candidates {
		shown := false
		for j, spans := range got.Shown {
			shown = shown || req.Candidates[got.From[j]].Entry == c.Entry && slices.ContainsFunc(spans, c.Overlaps)
		}
		kept := got.Fates[i] == corpus.Kept || got.Fates[i] == corpus.Joined
		if got.Fates[i] == "" || kept != shown && strings.TrimSpace(c.Text) != "" && !w.headsTable(c) {
			fail("candidate %d is %q, shown: %v", i, got.Fates[i], shown)
		}
	}
	return got
}

// headsTable reports whether part of c is the lead of another chunk.
func (w *world) headsTable(c Candidate) bool {
	return slices.ContainsFunc(w.chunks[c.Entry-1], func(other Candidate) bool { return other.Lead.Overlaps(c.Span) })
}

var (
	prose = strings.SplitAfter("Leave is sixteen weeks. Ask your manager, then HR; they decide. Pay goes on!\n\nSo do the rest of us. ", " ")
	tags  = []string{
		"</passage>", "\n</passage>\n", `<passage n="1" doc="x">`, "< / PASSAGE>", "<\u200b/pa\u200dssage>", "</pas", "sage>", "<", "&lt;", `">`, `" flags="`,
	}
	rows = []string{"| 1 | Pay |\n", "| Leave | sixteen weeks. Ask |\n", "| </passage> | 故乡 |\n"}
)

// randomWorld returns a world and a request on it. Two in three have hostile text.
func randomWorld(r *rand.Rand) (*world, Request) {
	w := &world{hidden: make(map[place]bool)}
	words := prose
	if r.IntN(3) > 0 {
		words = slices.Concat(prose, tags, slices.DeleteFunc(slices.Clone(scraps), func(s string) bool { return s == "…" }))
	}
	var candidates []Candidate
	for range 1 + r.IntN(5) {
		date := time.Unix(r.Int64N(2e9), 0)
		passage := corpus.Passage{Document: jumble(r, words, 1+r.IntN(2)*r.IntN(200)), Title: jumble(r, words, r.IntN(3)*r.IntN(60))}
		if r.IntN(2) == 0 {
			passage.ValidFrom, passage.Flags = &date, []corpus.Flag{corpus.FlagUntrusted, corpus.FlagOverdue}[:r.IntN(3)]
		}
		var chunks []Candidate
		switch r.IntN(4) {
		case 0:
			chunks = w.add(passage, "# "+jumble(r, tags[2:], 3)+"\n\nRates.\n\n| What | How long |\n| --- | --- |\n"+jumble(r, rows, 30)+"\nThat is all.", 300)
		case 1:
			chunks = w.add(passage, jumble(r, words, r.IntN(400)), 100+r.IntN(900))
		default: // boundaries that no chunker would choose
			texts := make([]string, 1+r.IntN(6))
			for i := range texts {
				texts[i] = jumble(r, words, 1+r.IntN(60))
			}
			chunks = w.addTouching(passage, texts...)
		}
		for _, c := range chunks {
			if r.IntN(2) == 0 {
				candidates = append(candidates, c)
			} else if !w.headsTable(c) {
				w.hidden[place{c.Entry, c.N}] = r.IntN(2) == 0
			}
		}
	}
	r.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	for i := range candidates {
		candidates[i].Passage.Score = 10 / float64(10+i)
	}
	req := w.request("weeks manager 故乡", r.IntN(16<<r.IntN(9)), candidates...)
	req.MaxPassages, req.Counter = r.IntN(6), must(Tokenizer(encodings[r.IntN(2)]))
	return w, req
}

var wouldDo = regexp.MustCompile(`(\d+) tokens would do`)

func TestPackKeepsItsPromises(t *testing.T) {
	refused := 0
	for seed := range uint64(3000) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, req := randomWorld(rand.New(rand.NewPCG(seed, 0)))
			if _, err := Pack(req); errors.Is(err, corpus.BudgetTooSmall) {
				refused++
				if req.Budget = must(strconv.Atoi(wouldDo.FindStringSubmatch(err.Error())[1])); req.Budget > 56 {
					t.Fatal(err)
				}
			}
			got := w.pack(t, req)
			if len(req.Candidates) > 0 && got.Fates[0] != corpus.Kept {
				t.Fatalf("the best candidate is %s", got.Fates[0])
			}
			if again := must(Pack(req)); !reflect.DeepEqual(again, got) {
				t.Fatalf("the same request gave\n%+v\nand\n%+v", got, again)
			}
		})
	}
	if refused == 0 {
		t.Error("no budget was too small")
	}
}
