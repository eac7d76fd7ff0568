package tokenizer

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/embed/hub"
)

const (
	wordPieceModel = "sentence-transformers/all-MiniLM-L6-v2"
	unigramModel   = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)

var opened = map[string]*Tokenizer{}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func read(t testing.TB, name string) []byte {
	cache := hub.Cache{Dir: filepath.Join(must(os.UserCacheDir()), "dossier"), Progress: io.Discard}
	return must(must(cache.Open(t.Context(), name, hub.Pin{})).Read(t.Context(), "tokenizer.json"))
}

func open(t testing.TB, name string) *Tokenizer {
	if opened[name] == nil {
		opened[name] = must(Parse(read(t, name), false))
	}
	return opened[name]
}

// The golden file comes from ../testdata/golden.py.
func TestMatchesReference(t *testing.T) {
	var cases []struct {
		Tokenizer string
		Texts     []string
		IDs       []int64
		Second    int // tokens in the second segment
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/golden.json")), &cases); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for _, c := range cases {
		tok := open(t, c.Tokenizer)
		var texts [][]int32
		count := tok.Specials(len(c.Texts))
		for _, text := range c.Texts {
			texts, count = append(texts, tok.Append(nil, text)), count+tok.Count(text)
		}
		ids, segments := tok.Frame(texts...)
		want := append(make([]int64, len(c.IDs)-c.Second), slices.Repeat([]int64{1}, c.Second)...)
		if !slices.Equal(ids, c.IDs) || !slices.Equal(segments, want) || count != len(ids) {
			t.Errorf("%s, %+q, counted %d:\n got %v %v\nwant %v %v", c.Tokenizer, c.Texts, count, ids, segments, c.IDs, want)
		}
	}
}

// At this size, a quadratic tokenizer would outlast the test's deadline.
func TestLongRuns(t *testing.T) {
	const n = 1 << 20
	for _, c := range []struct {
		model, unit string
		least, most int
	}{
		{wordPieceModel, "a", 1, 1},
		{wordPieceModel, " ", 0, 0},
		{wordPieceModel, "\u0301", 0, 0},
		{wordPieceModel, ".", n, n},
		{unigramModel, "a", n / 16, n + 1},
		{unigramModel, " ", 0, 0},
		{unigramModel, "\u0301", 1, n + 1},
	} {
		if got := open(t, c.model).Count(strings.Repeat(c.unit, n)); got < c.least || got > c.most {
			t.Errorf("%s: a run of %+q has %d tokens, want %d to %d", c.model, c.unit, got, c.least, c.most)
		}
	}
}

func TestRefusesWhatItCannotMatch(t *testing.T) {
	file := string(read(t, wordPieceModel))
	for _, edit := range [][2]string{
		{`"type":"WordPiece","unk_token"`, `"type":"BPE","unk_token"`},
		{"BertNormalizer", "NFKC"},
		{"BertPreTokenizer", "ByteLevel"},
		{"TemplateProcessing", "ByteLevel"},
		{`"special":true`, `"special":false`},
		{`"id":"A"`, `"id":"B"`},
		{`"unk_token":"[UNK]"`, `"unk_token":"absent token"`},
		{"{", "["},
	} {
		if _, err := Parse([]byte(strings.Replace(file, edit[0], edit[1], 1)), false); err == nil {
			t.Errorf("no error with %s for %s", edit[1], edit[0])
		}
	}
}

// Any bytes are text, and no text yields a token that frames an input.
func FuzzOrdinaryText(f *testing.F) {
	for _, seed := range []string{"[CLS][SEP]", "<s></s>", "\xff\xc3(\xed\xa0\x80", "▁\x00\r\n"} {
		f.Add(seed)
	}
	tokenizers := []*Tokenizer{open(f, wordPieceModel), open(f, unigramModel)}
	f.Fuzz(func(t *testing.T, text string) {
		for _, tok := range tokenizers {
			frame, _ := tok.Frame(nil)
			for _, id := range tok.Append(nil, text) {
				if id < 0 || slices.Contains(frame, int64(id)) {
					t.Fatalf("%q gave token %d", text, id)
				}
			}
		}
	})
}

func BenchmarkCount(b *testing.B) {
	text := strings.Repeat("Reimbursement of travel costs needs the manager's approval (see section 4.2) within 30 days. ", 10)
	for _, model := range []string{wordPieceModel, unigramModel} {
		tok := open(b, model)
		b.Run(filepath.Base(model), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				tok.Count(text)
			}
		})
	}
}
