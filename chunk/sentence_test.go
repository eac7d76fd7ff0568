package chunk

import (
	"slices"
	"strings"
	"testing"
)

// checkSentences returns the sentences of text, which must touch and cover it.
func checkSentences(t *testing.T, text string) (sentences []string) {
	t.Helper()
	end := 0
	for _, s := range Sentences(text) {
		if s.Start != end || isBlank(s.Of(text)) && !isBlank(text) {
			t.Fatalf("%q: sentence %v after %d", text, s, end)
		}
		sentences, end = append(sentences, s.Of(text)), s.End
	}
	if end != len(text) {
		t.Fatalf("%q: sentences end at %d", text, end)
	}
	return sentences
}

func TestSentences(t *testing.T) {
	for _, marked := range []string{
		"One. ¦Two! ¦Three? ¦Four",
		"\n Dr. J. R. Smith met Mrs. Jones in the U.S. Senate, e.g. on Jan. 5. ¦She said no. ¦See No. 7 and Fig. 2.",
		"Pi is 3.14, as of v1.2.3 on example.com. ¦Smith et al. (2020) agree. ¦So do cats, dogs, etc. and Acme Inc. ¦Good.",
		`He said "Stop." ¦Then "Why?" she asked. ¦(It was late.) ¦**Go.** ¦Well... maybe… ¦No.`,
		"It fell in 1990.[3] ¦It rose.[4][5] ¦See a.b[0] now.",
		"the flow is laminar . ¦the wing stalls. ¦it drops",
		"A line that is\nwrapped in\r\n1990. ¦No stop\n\n¦  Indented\r\n\r\n¦Page\f¦Next",
		"Steps:\n¦1. Open it\n   slowly\n¦2) Shut it. ¦Lock it.\n¦  - one\n¦• two",
		"| a. B | c |\n¦|---|---|\n¦| 1 | 2 |\n¦After",
		"## 1. Title\n¦Text\n¦```go\n¦x := 1\n¦```\n¦More",
		"床前明月光。¦疑是地上霜！¦「そうですか？」¦３．１４です。",
		"यह एक है। ¦هل هذا؟ ¦Да. ¦Нет.",
	} {
		want := strings.Split(marked, "¦")
		if got := checkSentences(t, strings.Join(want, "")); !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestSentencesCoverAnyText(t *testing.T) {
	for seed := range uint64(2000) {
		checkSentences(t, markup(seeded(seed), int(seed%50)))
	}
}

func BenchmarkSentences(b *testing.B) {
	text := strings.Join(paragraphs(seeded(1), 4), "")
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Sentences(text)
	}
}
