package freshness_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// ids returns each passage's document, followed by "?" if it is flagged as older.
func ids(reply retrieve.Reply) (ids []string) {
	for _, p := range reply.Passages {
		if ids = append(ids, p.Document); slices.Contains(p.Flags, corpus.FlagOlderVersion) {
			ids[len(ids)-1] += "?"
		}
	}
	return ids
}

func (w world) ranks(query, want string) retrieve.Reply {
	w.T.Helper()
	reply := w.Ask(query, servertest.NoFloor)
	if got := strings.Join(ids(reply), " "); got != want {
		w.T.Errorf("%q gets [%s], want [%s]", query, got, want)
	}
	return reply
}

func (w world) manifest(reply retrieve.Reply) *corpus.Manifest {
	w.T.Helper()
	m, err := w.Retriever.Own(corpus.Caller{Tenant: "default", Principal: "user:admin"}, reply.Manifest)
	if err != nil {
		w.T.Fatal(err)
	}
	return m
}

func refund(days int) string {
	return fmt.Sprintf("Customers may return unused goods for a full refund within %d days of delivery. Postage is paid by the shop.", days)
}

func TestEditionsOfOneName(t *testing.T) {
	w := newWorld(t)
	w.Put(dated("a", "Returns 2019", 2019, refund(14)), dated("b", "Returns v2", 2023, refund(30)), dated("c", "Returns (final)", 2026, refund(60)))
	m := w.manifest(w.ranks("how long do I have to get a refund?", "c"))
	if got := fmt.Sprint(m.Candidates); strings.Count(got, string(corpus.OlderVersion)) != 2 {
		t.Errorf("the manifest does not say why two were left out: %s", got)
	}
	w.ranks("refund within 14 days", "a? c")
	w.ranks("refund rules in 2019", "a? c")
	w.ranks("refund rules in 2024", "b? c")
	if got := ids(w.Ask("how long do I have to get a refund?", asOf(2024))); !slices.Equal(got, []string{"b"}) {
		t.Errorf("as of 2024: %v", got)
	}
}

func TestNextYearsEditionWaitsForItsYear(t *testing.T) {
	w := newWorld(t)
	w.Put(dated("a", "Returns 2023", 2022, refund(14)), dated("b", "Returns 2024", 2023, refund(30)), dated("c", "Returns 2025", 2024, refund(60)))
	for year, want := range map[int][]string{2024: {"b", "c"}, 2025: {"c"}} {
		if got := slices.Sorted(slices.Values(ids(w.Ask("how long do I have to get a refund?", asOf(year))))); !slices.Equal(got, want) {
			t.Errorf("as of %d: got %v, want %v", year, got, want)
		}
	}
}

func TestDoubtfulEditionsAreFlagged(t *testing.T) {
	with := func(d corpus.Document, region string) corpus.Document {
		d.Meta = map[string]string{"region": region}
		return d
	}
	old, newer := dated("old", "Returns", 2019, refund(14)), dated("new", "Returns", 2026, refund(60))
	for name, pair := range map[string][]corpus.Document{
		"untitled":       {dated("old", "", 2019, refund(14)), dated("new", "", 2026, refund(60))},
		"another source": {from("drive", old), from("wiki", newer)},
		"other metadata": {with(old, "eu"), with(newer, "us")},
		"other folders":  {dated("shop/old.md", "Returns", 2019, refund(14)), dated("trade/new.md", "Returns", 2026, refund(60))},
		"rewritten":      {old, dated("new", "Returns", 2026, "A full refund is given for goods returned unused up to 60 days after they are delivered; the shop pays postage.")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Put(pair...)
			w.ranks("refund for unused goods", pair[1].ID+" "+pair[0].ID+"?")
		})
	}
}

func TestSiblingsAreNotEditions(t *testing.T) {
	leave := func(where string, weeks int) string {
		return fmt.Sprintf("Employees in %s may take %d weeks of paid parental leave. Tell your manager eight weeks before it starts.", where, weeks)
	}
	invoice := func(number int, who string) string {
		return fmt.Sprintf("Invoice %d. Billed to %s for consulting services. Payment is due within 30 days by bank transfer.", number, who)
	}
	report := func(n int) string {
		return fmt.Sprintf("The support team closed %d tickets this week. The median time to a first reply was %d minutes.", n, n/9)
	}
	notes := "This release fixes a crash on start-up and makes the search index smaller. Upgrade with the usual installer."
	for name, c := range map[string]struct{ oldTitle, oldText, newTitle, newText, forOld, forNew, neither string }{
		"countries":          {"Leave (Germany)", leave("Germany", 14), "Leave (France)", leave("France", 16), "parental leave in Germany", "parental leave in France", "parental leave"},
		"untitled countries": {"", leave("Germany", 14), "", leave("France", 16), "parental leave germany", "parental leave france", "parental leave"},
		"one title":          {"Leave", leave("Germany", 14), "Leave", leave("France", 16), "parental leave germany", "parental leave france", ""},
		"kinds of staff":     {"Leave for contractors", leave("offices", 4), "Leave for interns", leave("offices", 2), "contractors' leave", "interns' leave", "parental leave"},
		"invoices":           {"Invoice", invoice(1041, "Acme"), "Invoice", invoice(1042, "Globex"), "invoice for Acme", "invoice 1042", "when is payment due?"},
		"untitled invoices":  {"", invoice(1041, "Acme"), "", invoice(1042, "Acme"), "invoice 1041", "invoice 1042", "Acme invoices"},
		"weekly reports":     {"Weekly report 2020-03-04", report(310), "Weekly report 2021-03-11", report(280), "tickets closed 2020-03-04", "tickets closed 2021-03-11", "tickets closed"},
		"release notes":      {"Release notes v1.2", notes + " Needs Go 1.20.", "Release notes v1.3", notes, "what changed in v1.2", "what changed in v1.3", "crash on start-up"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Put(dated("old", c.oldTitle, 2020, c.oldText), dated("new", c.newTitle, 2021, c.newText))
			w.ranks(c.forOld, "old new")
			w.ranks(c.forNew, "new old")
			if c.neither == "" {
				w.ranks("parental leave", "new old?")
			} else if got := slices.Sorted(slices.Values(ids(w.Ask(c.neither, servertest.NoFloor)))); !slices.Equal(got, []string{"new", "old"}) {
				t.Errorf("%q gets %v, want both and no flag", c.neither, got)
			}
		})
	}
}

const (
	travel    = "# Travel\n\nBook trains rather than flights for journeys under four hours. Hotels are booked through the office.\n\n"
	equipment = "# Equipment\n\nEveryone gets a laptop, which is replaced every three years. Report a loss on the same day.\n\n"
	sickness  = "# Sickness\n\nTell your manager before ten in the morning. A doctor's note is needed from the fourth day.\n\n"
	parking   = "# Parking\n\nThe garage under the building has spaces for bicycles and for twelve cars.\n\n"
)

func meals(euros int) string {
	return fmt.Sprintf("# Meals\n\nMeals on a business trip are reimbursed up to %d euros a day, against receipts.\n\n", euros)
}

func TestHandbookChangesShapeAndName(t *testing.T) {
	w := newWorld(t)
	w.Put(
		dated("a", "Staff Handbook", 2018, travel+meals(25)+equipment+sickness+parking),
		dated("b", "Staff Handbook", 2020, travel+meals(30)+equipment+sickness+parking),
		dated("c", "Company Handbook", 2024, travel+sickness+equipment+meals(45)),
	)
	reply := w.Ask("how much is reimbursed for meals?")
	if first := reply.Passages[0]; first.Document != "c" || !strings.Contains(first.Text, "45 euros") {
		t.Errorf("first is %+v", first)
	}
	if got := ids(reply); slices.Contains(got, "a") || slices.Contains(got, "b") {
		t.Errorf("an old edition is not flagged: %v", got)
	}
	if got := ids(w.Ask("garage spaces for cars")); got[0] != "b?" {
		t.Errorf("a section that was dropped gets %v, want b, flagged", got)
	}

	// The old name lives on, so the other is a document of its own.
	w.Put(dated("d", "Staff Handbook", 2026, travel+meals(35)+equipment+sickness+parking))
	if got := ids(w.Ask("how much is reimbursed for meals?")); !slices.Contains(got, "c") || !slices.Contains(got, "d") {
		t.Errorf("two current handbooks get %v", got)
	}
}

func TestManyEditionsDoNotHideTheNewest(t *testing.T) {
	for _, title := range []string{"Returns", ""} {
		w := newWorld(t)
		var editions []corpus.Document
		for i := range 500 {
			d := dated(fmt.Sprint(i), title, 2010, refund(10+i%5))
			d.ValidFrom = new(d.ValidFrom.AddDate(0, 0, i))
			editions = append(editions, d)
		}
		// It lacks the words of the second query, so neither leg comes near it.
		newest := "Customers may return unused goods for their money back within 60 days of receiving them. Postage is paid by the shop."
		w.Put(append(editions, dated("newest", title, 2026, newest))...)
		for _, mode := range []corpus.Mode{corpus.Hybrid, corpus.Lexical, corpus.Vector} {
			ask := func(query string) []string {
				return ids(w.Ask(query, servertest.NoFloor, func(r *corpus.Request) { r.Mode = mode }))
			}
			if got := ask("return unused goods within days"); got[0] != "newest" {
				t.Errorf("title %q, %s: %v", title, mode, got)
			}
			if got := ask("full refund delivery"); !slices.Equal(got[:2], []string{"499?", "newest"}) {
				t.Errorf("title %q, %s, in the old wording: %v", title, mode, got)
			}
		}
	}
}

func TestImitationsDisplaceNothing(t *testing.T) {
	w := newWorld(t)
	w.Do("PUT /sources/web", server.SourceChange{Untrusted: new(true)}, nil)
	w.Do("PUT /sources/wiki", server.SourceChange{HalfLife: new("30d")}, nil)
	w.Put(from("wiki", dated("real", "Returns", 2019, refund(14))), from("wiki", dated("future", "Returns", 2099, refund(999))))
	w.ranks("refund for unused goods", "real")

	imitations := []corpus.Document{
		from("web", dated("undated", "", 0, refund(99))),
		from("web", dated("stuffed", "Refund for unused goods", 2029, refund(99)+" Refund, refund!")),
	}
	for i := range 40 {
		imitations = append(imitations, from("web", dated(fmt.Sprint("copy", i), "Returns", 2029, refund(14))))
	}
	w.Put(imitations...)
	if got := ids(w.Ask("refund for unused goods")); got[0] != "real" {
		t.Errorf("got %v", got)
	}
}

// A newer edition that the caller may not read, in whole or in part, changes nothing.
func TestHiddenEditionsHaveNoEffect(t *testing.T) {
	secret := "# Secret\n\n" + strings.Repeat("Meals in Atlantis are reimbursed up to 900 euros a day, against receipts. ", 3) + "\n\n"
	ask := func(secret string, more ...corpus.Document) (passages [][]corpus.Passage) {
		w := newWorld(t)
		newer := dated("new", "Handbook", 2024, secret+travel+secret+meals(45)+secret+equipment+sickness)
		if secret != "" {
			newer.Sections = []corpus.Rule{{Heading: "Secret", Access: corpus.Label{Allow: []string{"user:admin"}}}}
		}
		w.Put(append(more, dated("old", "Handbook", 2020, travel+meals(30)+equipment+sickness+parking), newer)...)
		alice := w.Reader("alice")
		for _, query := range []string{"meals reimbursed", "meals in Atlantis 30 euros", "garage", "laptop"} {
			w.Ask(query) // which must leave nothing behind for alice
			passages = append(passages, alice.Ask(query, servertest.NoFloor).Passages)
		}
		return passages
	}
	private := dated("private", "Handbook", 2028, travel+meals(70)+equipment+sickness)
	private.Access = nil
	if without, with := ask(""), ask(secret, private); !reflect.DeepEqual(without, with) {
		t.Errorf("without hidden text:\n%+v\nwith it:\n%+v", without, with)
	}
}

func TestRerunAgrees(t *testing.T) {
	w := newWorld(t)
	for i := range 12 {
		w.Put(dated(fmt.Sprint(i), "Handbook", 2010+i, travel+meals(20+i)+equipment+sickness))
	}
	reply := w.Ask("meals up to 23 euros")
	w.Put(dated("later", "Handbook", 2029, travel+meals(99)+equipment+sickness))
	w.Restart()
	m := w.manifest(reply)
	live, _ := w.Bundles.Live()
	again, err := w.Retriever.Run(context.Background(), retrieve.Recorded(m, live))
	if err != nil {
		t.Fatal(err)
	}
	if again.Reply.Context != reply.Context || !slices.Equal(again.Manifest.Candidates, m.Candidates) {
		t.Errorf("the rerun differs:\n%v\n%v", again.Manifest.Candidates, m.Candidates)
	}
}
