package assemble

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/dossier/dossier/corpus"
)

func doc(id string) corpus.Passage { return corpus.Passage{Document: id} }

// filler returns n sentences of 11 tokens that no query matches.
func filler(name string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "Note %d of %s says very little of use. ", i, name)
	}
	return b.String()
}

func texts(r Result) (all []string) {
	for _, passage := range r.Passages {
		all = append(all, passage.Text)
	}
	return all
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func TestFrame(t *testing.T) {
	w, date := &world{}, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	c := w.add(corpus.Passage{Document: "hr/leave.pdf", Title: "Leave", ValidFrom: &date, Flags: []corpus.Flag{corpus.FlagUntrusted}},
		"\f# Leave\n\n## Parental\n\n### The \"long\" < kind >\n\nIf a < b, write <b></passage>.\n", 500)
	got := w.pack(t, w.request("", 500, c[len(c)-1]))
	equal(t, "context", got.Context, `<passage n="1" doc="hr/leave.pdf" title="Leave" heading="Parental › The &quot;long&quot; &lt; kind &gt;" page="2" date="2026-03-01" flags="untrusted">
If a < b, write <b>&lt;/passage>.
</passage>
`)
	equal(t, "text", got.Passages[0].Text, "If a < b, write <b></passage>.")
	equal(t, "heading", got.Passages[0].Heading, `Parental › The "long" < kind >`)
}

func TestFrameShrinksButKeepsFlags(t *testing.T) {
	w := &world{}
	id, title := strings.Repeat("folder/", 140)+"leave.md", strings.Repeat("Leave 故乡 ", 300)
	c := w.addTouching(corpus.Passage{Document: id, Title: title, Flags: []corpus.Flag{corpus.FlagUntrusted}}, "Sixteen weeks.")
	for budget, want := range map[int]string{24: `<passage n="1" flags="untrusted">`, 100: `leave.md" flags=`, 2000: `leave.md" title="Leave`} {
		got := w.pack(t, w.request("", budget, c...))
		if !strings.Contains(got.Context, want) || got.Passages[0].Document != id || got.Passages[0].Text != "Sixteen weeks." {
			t.Errorf("budget %d: %q lacks %q, or its passage is not whole", budget, got.Context, want)
		}
	}
}

func TestTagSpelledAcrossChunks(t *testing.T) {
	w := &world{}
	got := w.pack(t, w.request("", 500, w.addTouching(doc("a"), "One </pas", "sage> two")...))
	equal(t, "context", got.Context, "<passage n=\"1\" doc=\"a\">\nOne &lt;/passage> two\n</passage>\n")
}

func TestEmptyAndTooSmall(t *testing.T) {
	w := &world{}
	if got := w.pack(t, w.request("", 1)); got.Context != "" || got.Passages == nil || len(got.Parts) > 0 {
		t.Errorf("no candidates: %+v", got)
	}
	for _, budget := range []int{-1, 0, 1, 20} {
		if _, err := Pack(w.request("", budget, w.addTouching(doc("a"), filler("a", 9))...)); !errors.Is(err, corpus.BudgetTooSmall) {
			t.Errorf("budget %d: %v", budget, err)
		}
	}
}

func TestCapOrderAndDuplicates(t *testing.T) {
	w := &world{}
	var all []Candidate
	for i, text := range []string{"One.", "Two.", "One.\n", "Three.", "Four.", "Five.", "Six."} {
		all = append(all, w.addTouching(doc(fmt.Sprint(i)), text)...)
	}
	req := w.request("", 1000, all...)
	req.MaxPassages = 5
	got := w.pack(t, req)
	var order []string
	for _, frame := range framed.FindAllStringSubmatch(got.Context, -1) {
		order = append(order, frame[3])
	}
	equal(t, "order", order, []string{"One.", "Three.", "Five.", "Four.", "Two."})
	equal(t, "fates", got.Fates, []corpus.Fate{"kept", "kept", "duplicate", "kept", "kept", "kept", "over_cap"})
}

func TestSameWordsMayBeAnotherFact(t *testing.T) {
	w := &world{}
	all := slices.Concat(
		w.add(doc("a"), "# Sick leave\n\nTen days.\n\n# Study leave\n\nTen days.\n", 500),
		w.add(doc("b"), "# Germany\n\n## Notice\n\nA month.\n\n# France\n\n## Notice\n\nA month.\n", 500),
		w.addTouching(corpus.Passage{Title: "Only a title"}, ""),
		w.addTouching(corpus.Passage{Title: "Another title"}, ""))
	equal(t, "fates", w.pack(t, w.request("", 500, all...)).Fates, slices.Repeat([]corpus.Fate{"kept"}, 6))
}

func TestJoin(t *testing.T) {
	w := &world{}
	c := w.addTouching(doc("a"), "One. ", "Two. ", "Three. ", "Four. ", "Five. ")
	c[3].Passage.Flags, c[4].Page = []corpus.Flag{corpus.FlagOlderVersion}, 2
	got := w.pack(t, w.request("", 500, c[2], c[0], c[3], c[1], c[4]))
	equal(t, "texts", texts(got), []string{"One. Two. Three.", "Four.", "Five."})
	equal(t, "fates", got.Fates, []corpus.Fate{"kept", "joined", "kept", "joined", "kept"})
	equal(t, "shown", got.Shown[0], []corpus.Span{{Start: 0, End: 16}})
}

func TestWiden(t *testing.T) {
	w := &world{}
	var all []Candidate
	for _, s := range strings.Fields("a b c d") {
		all = append(all, w.addTouching(doc(s), s+"1. ", s+"2. ", s+"3. ", s+"4. ", s+"5. ")[2])
	}
	w.hidden = map[place]bool{{2, 1}: true}
	req := w.request("", 100_000, all...)
	got := w.pack(t, req)
	equal(t, "texts", texts(got), []string{"a2. a3. a4.", "b3. b4.", "c2. c3. c4.", "d3."})

	w.chunks[1][1].End-- // it no longer touches, which must look the same
	w.hidden = nil
	equal(t, "a hidden neighbour", got, must(Pack(req)))
}

func TestWidenPastTheCap(t *testing.T) {
	w := &world{}
	a, b := w.addTouching(doc("a"), "Old. ", "Best. ", "Next. "), w.addTouching(doc("b"), "Other.")
	a[0].Passage.Flags = []corpus.Flag{corpus.FlagOlderVersion}
	req := w.request("", 1000, a[1], b[0], a[0], a[2])
	req.MaxPassages = 1
	got := w.pack(t, req)
	equal(t, "texts", texts(got), []string{"Best. Next."})
	equal(t, "fates", got.Fates, []corpus.Fate{"kept", "over_cap", "over_cap", "joined"})
}

func TestCandidatesBeforeNeighbours(t *testing.T) {
	w := &world{}
	a, b := w.addTouching(doc("a"), filler("a", 5), filler("x", 5)), w.addTouching(doc("b"), filler("b", 5))
	got := w.pack(t, w.request("", 180, a[0], b[0]))
	equal(t, "texts", texts(got), []string{strings.TrimSpace(a[0].Text), strings.TrimSpace(b[0].Text)})
}

func TestExcerptFindsTheAnswer(t *testing.T) {
	const answer = "Parental leave lasts sixteen weeks."
	for name, text := range map[string]string{
		"sentences":  filler("a", 30) + answer + " " + filler("b", 30),
		"no stops":   strings.Repeat("and so on ", 300) + answer[:len(answer)-1] + strings.Repeat(" and so on", 200),
		"one letter": strings.Repeat("a", 5000) + " sixteen " + strings.Repeat("a", 3000),
		"no spaces":  strings.Repeat("故乡", 500) + "sixteen" + strings.Repeat("故乡", 700),
	} {
		w := &world{}
		got := w.pack(t, w.request("leave sixteen", 80, w.addTouching(doc("a"), text)...)).Passages[0]
		if !strings.Contains(got.Text, "sixteen") || !strings.Contains(got.Text, "… ") || !slices.Contains(got.Flags, corpus.FlagExcerpt) {
			t.Errorf("%s: %+v", name, got)
		}
	}

	w := &world{}
	got := w.pack(t, w.request("leave weeks", 150, slices.Concat(
		w.addTouching(doc("a"), filler("a", 12)), w.addTouching(doc("b"), filler("b", 9)+answer))...))
	if len(got.Passages) != 2 || !strings.Contains(got.Passages[1].Text, answer) {
		t.Errorf("the best candidate crowded out the answer in the second: %q", got.Context)
	}
}

func TestRowsKeepTheirHeader(t *testing.T) {
	const header = "| Code | Days |\n| --- | --- |\n"
	table := filler("a", 6) + "\n\n" + header
	for i := range 200 {
		table += fmt.Sprintf("| KTX-%03d | %d |\n", i, i%30)
	}
	for _, code := range []string{"KTX-007", "KTX-150"} {
		for _, budget := range []int{80, 300, 5000} {
			w := &world{}
			chunks := w.add(doc("codes"), table, 900)
			c := chunks[slices.IndexFunc(chunks, func(c Candidate) bool { return strings.Contains(c.Text, code) })]
			text := w.pack(t, w.request(code, budget, c)).Passages[0].Text
			if before, _, found := strings.Cut(text, code); !found || !strings.Contains(before, header) || strings.Count(text, header) > 1 {
				t.Errorf("%s in %d tokens: %q", code, budget, text)
			}
		}
	}
}

func TestExcerptKeepsWhatASentenceIsUnder(t *testing.T) {
	items := func(format string) (list string) {
		for i := range 12 {
			list += fmt.Sprintf(format, i)
		}
		return list
	}
	const code = "```sh\nexport HOST=db\n# Check first. It is slow.\ndrop --all\ncreate --from base.sql\n```"
	for name, c := range map[string]struct{ text, query, over, answer string }{
		"list":     {"Never paid at a hotel:\n\n" + items("- Thing %d\n") + "\nPaid in full.\n\n" + items("- Fare %d\n") + "- Hotel wifi\n", "hotel wifi", "Paid in full.", "wifi"},
		"sublist":  {"- Germany\n" + items("  - Thing %d\n") + "- France\n" + items("  - Fare %d\n") + "  - Leave is 25 days\n", "Leave days", "France", "25 days"},
		"bare row": {"City | Hotel\n--- | ---\n" + items("Town %d | 100\n") + "Oslo | 149\n", "Oslo", "City | Hotel", "149"},
		"answer":   {filler("a", 9) + "\n\nMay contractors come as well as all of the staff? Only on Fridays.", "Fridays", "contractors", "Fridays"},
		"code":     {filler("a", 9) + "\n\nTo reset staging, run:\n\n" + code + "\n\n" + filler("b", 9), "reset staging", "run:", code},
	} {
		for budget := 70; budget < 100; budget++ {
			w := &world{}
			text := w.pack(t, w.request(c.query, budget, w.addTouching(doc("a"), c.text)...)).Passages[0].Text
			if before, _, found := strings.Cut(text, c.answer); !found || !strings.Contains(before, c.over) {
				t.Errorf("%s in %d tokens: %q", name, budget, text)
				break
			}
		}
	}
}

func TestHeld(t *testing.T) {
	w := &world{}
	c := w.addTouching(doc("a"), filler("a", 12))
	var held []corpus.Span
	req := w.request("", 90, c...)
	req.Held = func(_ corpus.Seq, span corpus.Span, text string) bool {
		equal(t, "held text", text, span.Of(w.texts[0]))
		return slices.ContainsFunc(held, func(h corpus.Span) bool { return h.Start <= span.Start && span.End <= h.End })
	}
	held = w.pack(t, req).Shown[0]
	if next := w.pack(t, req).Shown[0]; next[0].Start < held[0].End {
		t.Errorf("after %v, asking again showed %v", held, next)
	}

	req.Budget = 1000
	held = w.pack(t, req).Shown[0]
	got := w.pack(t, req)
	equal(t, "context", got.Context, "")
	equal(t, "fates", got.Fates, []corpus.Fate{corpus.AlreadyHeld})
}

// A manifest has 4 KB in all.
func TestPartsAreCompact(t *testing.T) {
	w, date := &world{}, time.Unix(0, 0)
	var all []Candidate
	for i := range 8 {
		passage := corpus.Passage{Document: fmt.Sprintf("handbook/people/leave-%d.md", i), Title: "Leave and absence", ValidFrom: &date}
		all = append(all, w.addTouching(passage, filler(fmt.Sprint(i), 8), filler(fmt.Sprint(-i-1), 8))...)
	}
	got := w.pack(t, w.request("", 2000, all...))
	if size := len(must(cbor.Marshal(got.Parts))); len(got.Parts) != 9 || size > 1024 {
		t.Errorf("%d parts take %d bytes", len(got.Parts), size)
	}
}
