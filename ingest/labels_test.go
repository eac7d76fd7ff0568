package ingest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func unlabelled(id, text string) corpus.Document { return corpus.Document{ID: id, Text: &text} }

func TestLabelsCarryOver(t *testing.T) {
	w := newWorld(t)
	w.Put(unlabelled("d", "private"))
	reads(w.staff, "d", "")
	w.Put(doc("d", "shared"), unlabelled("d", "still shared"))
	reads(w.staff, "d", "still shared")
	w.Put(deletion("d"), unlabelled("d", "private again"))
	reads(w.staff, "d", "")
	reads(w.User, "d", "private again")
}

func TestAReusedIDIsNotPrivateToItsFormerWriter(t *testing.T) {
	w := newWorld(t)
	bob := w.NewKey(identity.KeyRequest{Principal: "user:bob", Scopes: []corpus.Scope{corpus.Read, corpus.Write}})
	bob.Put(unlabelled("report", "his"), deletion("report"))
	refused(w.User, corpus.Forbidden, "private to them", unlabelled("report", "secret"))
	w.Put(doc("report", "secret", "group:hr"))
	reads(bob, "report", "")
}

func TestANoteIsChangedOnlyByItsUserOrAnAdministrator(t *testing.T) {
	w := newWorld(t)
	agent := func(name string) servertest.User {
		return w.NewKey(identity.KeyRequest{Principal: name, Scopes: []corpus.Scope{corpus.Read, corpus.Write}, Sources: []string{"memory"}})
	}
	ann, bob := agent("user:ann"), agent("user:bob")
	note := with(unlabelled("n", "hers"), func(d *corpus.Document) { d.Meta = map[string]string{corpus.NoteField: corpus.NoteValue} })
	ann.Put(note)
	bob.Refused(corpus.NotFound, "PUT /documents/n/access", server.AccessChange{Access: &corpus.Label{Allow: []string{"user:bob"}}})
	bob.Refused(corpus.NotFound, "GET /documents/n/access", nil)
	refused(bob, corpus.Forbidden, "another writer", unlabelled("n", "forged"))
	var page server.Listing
	if bob.Do("GET /documents", nil, &page); len(page.Documents) != 0 {
		t.Errorf("another user lists %+v", page.Documents)
	}
	ann.Do("PUT /documents/n/access", server.AccessChange{Access: &hr}, nil)
	writes(w.User, "deleted 1", deletion("n"))
}

func TestNoWriteUndoesATightening(t *testing.T) {
	w := newWorld(t)
	renamed := func(from string) corpus.Document {
		return with(doc("", "text"), func(d *corpus.Document) { d.RenamedFrom = from })
	}
	for id, steps := range map[string]struct{ before, after []corpus.Document }{
		"the same":       {nil, []corpus.Document{doc("", "text")}},
		"an edit":        {nil, []corpus.Document{doc("", "edited")}},
		"a denial":       {nil, []corpus.Document{with(doc("", "text"), func(d *corpus.Document) { d.Access.Deny = []string{"user:zed"} })}},
		"a return":       {nil, []corpus.Document{deletion(""), doc("", "text")}},
		"a dated return": {nil, []corpus.Document{dated(deletion(""), year(2015)), doc("", "text")}},
		"late history":   {[]corpus.Document{dated(doc("", "older"), year(2001))}, []corpus.Document{deletion(""), doc("", "text")}},
		"one scheduled":  {[]corpus.Document{dated(doc("", "next"), new(w.Time().Add(24*time.Hour)))}, nil},
	} {
		put := func(documents ...corpus.Document) {
			for _, d := range documents {
				d.ID = id
				w.Put(d)
			}
		}
		put(dated(doc("", "text"), year(2010)))
		put(steps.before...)
		w.tighten(id)
		put(steps.after...)
	}
	w.Put(doc("moved", "text"), doc("moved over", "text"), doc("public", "open"))
	w.tighten("moved")
	w.tighten("moved over")
	for to, from := range map[string]string{"new name": "moved", "public": "moved over"} {
		w.Put(with(renamed(from), func(d *corpus.Document) { d.ID = to }))
		reads(w.User, from, "")
	}

	w.Advance(48 * time.Hour)
	if len(w.list()) != 9 {
		t.Errorf("the documents are %v", w.list())
	}
	for _, d := range w.list() {
		if reads(w.staff, d.ID, ""); !d.Tightened {
			t.Errorf("%s is not listed as tightened", d.ID)
		}
	}
	w.Put(doc("an edit", "edited", "user:sam")) // another label is a change
	reads(w.staff, "an edit", "edited")
}

func TestSharingAHistoryKeepsItsPastPrivate(t *testing.T) {
	w := newWorld(t)
	for _, allow := range []string{"group:hr", "everyone"} {
		w.Put(dated(doc("d", "the password is swordfish", allow), year(2001)), dated(doc("d", "ask for the password", allow), year(2010)))
	}
	reads(w.staff, "d", "ask for the password")
	then := func(r *corpus.Request) { r.AsOf = year(2005) }
	if got := w.staff.Ask("password", then, servertest.NoFloor).Context; got != "" {
		t.Errorf("the past reads %q", got)
	}
}

func TestALabelReachesScheduledRevisions(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("d", "now"), dated(doc("d", "next"), new(w.Time().Add(time.Hour))), doc("d", "now", "group:hr"))
	w.Advance(2 * time.Hour)
	reads(w.User, "d", "next")
	reads(w.staff, "d", "")
}

func TestHeadingRules(t *testing.T) {
	w := newWorld(t)
	const open, pay, bonus = "# Leave\n\nopen\n\n", "# Pay\n\nsecret\n\n## Bands\n\nsecret\n\n", "# Bonus\n\nhidden\n"
	onPay, onBonus := corpus.Rule{Heading: "pay", Access: hr}, corpus.Rule{Heading: "Bonus", Access: hr}
	w.Put(ruled(doc("d", open+pay), onPay))
	w.Put(doc("d", pay+open+pay))
	reads(w.staff, "d", open)
	refused(w.User, corpus.UnmatchedSection, `"pay"`, doc("d", open+strings.Replace(pay, "Pay", "Wages", 1)))

	// A rule made by hand outlasts changes to the source's own.
	w.Put(doc("d", open+pay+bonus))
	w.Do("PUT /documents/d/access", server.AccessChange{Sections: []corpus.Rule{onPay, onBonus}}, nil)
	writes(w.User, "unchanged 3", ruled(doc("d", open+pay+bonus), onPay))
	w.Put(ruled(doc("d", open+pay+bonus)))
	reads(w.staff, "d", open+pay)
}

func TestTextCannotSlipFromUnderAHeadingRule(t *testing.T) {
	const text = "# France\n\nThe office is in Lyon.\n\n## Pay\n\nTBD\n\nFitters in Lyon earn forty thousand. Ask the people team for more.\n\n" +
		"### Bands\n\nA: 90k\n\n# Spain\n\n## Pay\n\nB: 70k\n\n## Bonus\n\nUp to a tenth.\n"
	rules := []corpus.Rule{{Heading: "Pay", Access: hr}, {Heading: "Bonus", Access: hr}}
	edited := func(id string, edits ...string) corpus.Document {
		return doc(id, strings.NewReplacer(edits...).Replace(text))
	}
	w := newWorld(t)
	w.Put(dated(ruled(doc("d", text), rules...), year(2001)))
	for _, edits := range [][]string{
		{"## Pay\n\nB", "## Wages\n\nB"},
		{"## Pay\n\nTBD", "## Wages\n\nTBD", "forty", "fifty", "90k", "95k", "people team", "people\nteam"},
		{"### Bands", "## Bands"},
		{"## Pay\n\nB", "**Pay**\n\nB"},
		{"TBD\n", "TBD\n\n## Fitters\n", "### Bands", "## Pay\n\n### Bands"},
	} {
		refused(w.User, corpus.UnmatchedSection, `"Pay"`, edited("d", edits...))
		refused(w.User, corpus.UnmatchedSection, `"Pay"`, ruled(edited("d", edits...), rules...))
	}
	for name, edits := range map[string][]string{
		"an edit":             {"forty", "fifty", "Lyon.", "Paris."},
		"a deleted section":   {"## Pay\n\nB: 70k\n\n", "", "Lyon.", "Lyon. It has a canteen."},
		"a renamed parent":    {"Spain", "Iberia", "Bands", "Grades"},
		"a like rule":         {"## Pay\n\nB", "## Bonus\n\nB"},
		"a common sentence":   {"Lyon.", "Lyon. Ask the people team for more."},
		"a moved placeholder": {"TBD", "Monthly.", "# Spain", "# Spain\n\nTBD"},
	} {
		w.Put(ruled(doc(name, text), rules...), edited(name, edits...))
	}

	// Neither a later version that lacks the text, nor a date to come, lets it by.
	promoted := []string{"### Bands", "## Bands"}
	w.Put(edited("d", "### Bands\n\nA: 90k", ""), doc("s", text), dated(edited("s", promoted...), year(2999)))
	refused(w.User, corpus.UnmatchedSection, `"Pay"`, dated(edited("d", promoted...), year(2002)))
	w.Refused(corpus.UnmatchedSection, "PUT /documents/s/access", server.AccessChange{Sections: rules})

	w.Put(doc("d", text), ruled(edited("d", promoted...), append(rules, corpus.Rule{Heading: "Bands"})...))
	reads(w.staff, "d", "# France\n\nThe office is in Lyon.\n\n## Bands\n\nA: 90k\n\n# Spain\n\n")
}

func TestRangeRules(t *testing.T) {
	w := newWorld(t)
	bytes := func(start, end int) corpus.Rule {
		return corpus.Rule{Range: &corpus.Span{Start: start, End: end}, Access: hr}
	}
	w.Put(ruled(doc("d", "open sésame open"), bytes(5, 13)))
	reads(w.staff, "d", "open open")
	if got := w.staff.Ask("open sésame", servertest.NoFloor).Context; !strings.Contains(got, "open") || strings.Contains(got, "same") {
		t.Errorf("the context is %q", got)
	}
	writes(w.User, "unchanged 1", doc("d", "open sésame open"))
	refused(w.User, corpus.UnmatchedSection, "another text", doc("d", "now open sésame open"))
	for _, rule := range []corpus.Rule{bytes(5, 7), bytes(5, 99), bytes(5, 5)} {
		refused(w.User, corpus.UnmatchedSection, "whole characters", ruled(doc("d", "open sésame open"), rule))
	}
	w.Put(ruled(doc("d", "now open sésame open"), bytes(9, 17)))
	reads(w.staff, "d", "now open open")

	// A heading is shown with all that is under it.
	w.Put(ruled(doc("h", "# Merger\n\nplans\n\n# Menu\n\nsoup"), bytes(2, 4)))
	reads(w.staff, "h", "# Menu\n\nsoup")
}

func TestRawFrontMatterIsNoHeading(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("d", "---\n# a comment\ntitle: Leave\nowner: people team\n---\nParental leave is twenty weeks.\n"))
	if got := w.Ask("parental leave").Passages; len(got) != 1 || got[0].Heading != "" {
		t.Errorf("the passages are %+v", got)
	}
}

func TestARenameKeepsSupersession(t *testing.T) {
	w := newWorld(t)
	w.Put(doc("old", "retired"), with(doc("new", "current"), func(d *corpus.Document) { d.Supersedes = []string{"old"} }))
	w.Put(with(doc("archive/old", "retired"), func(d *corpus.Document) { d.RenamedFrom = "old" }))
	reads(w.staff, "archive/old", "")
	refused(w.User, corpus.InvalidRequest, "cycle", with(doc("archive/old", "retired"), func(d *corpus.Document) { d.Supersedes = []string{"new"} }))
	w.Put(with(doc("new", "current"), func(d *corpus.Document) { d.Supersedes = []string{} }))
	reads(w.staff, "archive/old", "retired")
}
