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
	const open, pay, bonus = "# Leave\n\nopen\n\n", "# Pay\n\nsecret\n\n## Bands\n\nsecret\n\n", "# Bonus\n\nsecret\n"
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
