package audit_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func renamed(from, to, text string) corpus.Document {
	d := doc(to, text)
	d.RenamedFrom = from
	return d
}

// The id "draft" is used three times, and only its second document is erased.
func TestSearchAndErasureFollowADocumentThroughItsFormerIDs(t *testing.T) {
	const text = "The patient Quillfeather has gout."
	w := servertest.New(t)
	w.Put(doc("draft", "Parking is free."))
	earlier := w.Ask("parking", lexical)
	w.Put(renamed("draft", "parking", "Parking is free."), doc("draft", text))
	first := w.Ask("Quillfeather", lexical)
	w.Put(renamed("draft", "review", text))
	relabel(w, "review", corpus.Label{Allow: []string{corpus.Everyone, "user:Quillfeather"}})
	second := w.Ask("Quillfeather", lexical)
	w.Put(renamed("review", "final", text), doc("draft", "Laptops are lent."))
	later := w.Ask("laptops", lexical)
	traces := slices.Concat(vectorTraces(w, "final"), detailTraces(w, "Quillfeather"), [][]byte{[]byte("uillfeath")})
	w.Restart()

	var found []string
	for next, more := "", true; more; more = next != "" {
		page := get[server.ManifestPage](w.User, "GET /manifests?document=final&limit=1&after="+next, nil)
		for _, m := range page.Manifests {
			found = append(found, m.ID)
		}
		next = page.Next
	}
	if want := []string{second.Manifest, first.Manifest}; !slices.Equal(found, want) {
		t.Errorf("it was shown in %q, and a search finds %q", want, found)
	}
	if said := w.Refused(corpus.Conflict, "POST /erasures", audit.Subject{Document: "review"}); !strings.Contains(said, `"final"`) {
		t.Errorf("erasing a former id: %s", said)
	}
	hold := get[audit.Hold](w.User, "POST /holds", audit.Subject{Document: "parking"})
	receipt := get[audit.Receipt](w.User, "POST /erasures", audit.Subject{Document: "final"})
	if files := holding(t, w.Dir, traces...); len(files) > 0 || receipt.Revisions != 3 || receipt.Records != 2 {
		t.Errorf("traces in %v, receipt %+v", files, receipt)
	}
	for range 2 {
		for _, shown := range []retrieve.Reply{first, second} {
			if got := replay(w.User, shown); got.Outcome != audit.Erased || !strings.Contains(got.Reason, "document") || len(got.Remains) > 0 {
				t.Errorf("replay = %+v", got)
			}
		}
		replays(w.User, earlier)
		replays(w.User, later)
		replays(w.User, w.Ask("laptops", lexical))
		replays(w.User, w.Ask("parking", lexical))
		intact(t, w.Dir)
		w.Restart()
	}
	w.Put(doc("review", "Another document may have a former id."))

	// Erasing the id's third document leaves the past of its first.
	if receipt := get[audit.Receipt](w.User, "POST /erasures", audit.Subject{Document: "draft"}); receipt.Revisions != 1 {
		t.Errorf("receipt %+v", receipt)
	}
	w.Restart()
	if kept, gone := replay(w.User, earlier), replay(w.User, later); kept.Outcome != audit.Exact || gone.Outcome != audit.Erased {
		t.Errorf("replays = %+v and %+v", kept, gone)
	}
	w.Do("DELETE /holds/"+hold.ID, nil, nil)
	w.Do("POST /erasures", audit.Subject{Document: "parking"}, nil)
	if files := holding(t, w.Dir, []byte("Parking is"), []byte("Laptops are")); len(files) > 0 {
		t.Errorf("traces in %v", files)
	}
	intact(t, w.Dir)
}

func TestAHoldFollowsADocumentThroughRenames(t *testing.T) {
	for _, held := range []string{"a", "b", "c"} {
		w := servertest.New(t)
		var replies []retrieve.Reply
		for _, d := range []corpus.Document{doc("a", "Terms, one."), renamed("a", "b", "Terms, two."), renamed("b", "c", "Terms, three."), doc("c", "Terms, four.")} {
			w.Put(d)
			replies = append(replies, w.Ask("terms", lexical))
		}
		w.Put(doc("c", "Terms that nobody was shown."), doc("c", "Terms, six."))
		w.Do("POST /holds", audit.Subject{Document: held}, nil)
		w.Advance(100 * day)
		w.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
		if got := get[audit.Expiry](w.User, "POST /retention/run", nil); got != (audit.Expiry{Held: 4}) {
			t.Errorf("with %s held, expiry = %+v", held, got)
		}
		w.Refused(corpus.LegalHold, "POST /erasures", audit.Subject{Document: "c"})
		w.Refused(corpus.LegalHold, "POST /erasures", audit.Subject{Principal: "user:admin"})
		for _, reply := range replies {
			replays(w.User, reply)
		}
	}
}

func TestNeitherRenamingNorDeletingClearsAnAuditor(t *testing.T) {
	w := servertest.New(t)
	dana := auditor(w, corpus.Internal)
	w.Put(doc("deleted", "The merger."), doc("old", "The layoffs."))
	merger, layoffs := w.Ask("merger", lexical), w.Ask("layoffs", lexical)
	w.Put(classified(doc("deleted", "The merger, again."), corpus.Restricted), renamed("old", "new", "The layoffs."))
	replays(dana, layoffs)
	w.Put(corpus.Document{ID: "deleted", Deleted: true})
	relabel(w, "new", corpus.Label{Allow: []string{corpus.Everyone}, Classification: corpus.Restricted})
	for _, reply := range []retrieve.Reply{merger, layoffs} {
		if err := dana.Try("POST /manifests/"+reply.Manifest+"/replay", nil, nil); corpus.CodeOf(err) != corpus.Forbidden {
			t.Errorf("replay of %q, which is now restricted: %v", reply.Passages[0].Text, err)
		}
	}
}

func TestKnownAtLooksThroughRenames(t *testing.T) {
	w := servertest.New(t)
	var times []time.Time
	successor := doc("rules", "Rules replace it.")
	successor.Supersedes = []string{"a"}
	for _, d := range []corpus.Document{doc("a", "Terms, one."), doc("a", "Terms, two."), successor, renamed("a", "b", "Terms, two."), renamed("b", "c", "Terms, two.")} {
		w.Put(d)
		times = append(times, w.Time())
	}
	for range 2 {
		for i, want := range []string{"Terms, one.", "Terms, two.", "", "", ""} {
			reply := w.Ask("terms", lexical, func(r *corpus.Request) { r.KnownAt, r.AsOf = &times[i], new(w.Time()) })
			if got := reply.Passages; want == "" && len(got) > 0 || want != "" && (len(got) != 1 || got[0].Text != want || got[0].Document != "c") {
				t.Errorf("as known after write %d, got %+v, want %q", i, got, want)
			}
			replays(w.User, reply)
		}
		w.Restart()
	}
}

func TestNeitherRenamingNorDeletingPutsOffExpiry(t *testing.T) {
	w := servertest.New(t)
	w.Put(doc("a", "The draft."), doc("a", "The final."), doc("gone", "A sketch."), doc("gone", "A drawing."))
	w.Advance(100 * day)
	w.Put(renamed("a", "b", "The final."), renamed("b", "c", "The final."), corpus.Document{ID: "gone", Deleted: true})
	w.Do("PUT /retention", server.Retention{Period: "90d"}, nil)
	if got := get[audit.Expiry](w.User, "POST /retention/run", nil); got.Revisions != 4 {
		t.Errorf("of a draft under three ids and a sketch, expiry = %+v", got)
	}
	replays(w.User, w.Ask("final"))
	intact(t, w.Dir)
}

func TestAnAnswerIsAccountedForAfterARename(t *testing.T) {
	w := servertest.New(t)
	ann := w.Reader("ann")
	w.Put(doc("a", "Terms of trade."), doc("b", "Parking is free."))
	reply := ann.Ask("terms", lexical)
	w.Put(renamed("a", "spare", "Terms of trade."), renamed("b", "a", "Parking is free."), renamed("spare", "b", "Terms of trade."))
	for id, want := range map[string]audit.Stage{"b": audit.Stage(corpus.Kept), "a": audit.NotACandidate} {
		if got := get[audit.Explanation](ann, "POST /manifests/%s/explain", server.ExplainRequest{Document: id}, reply.Manifest); got.Stage != want || got.Document != id {
			t.Errorf("of %s, explain = %+v", id, got)
		}
	}
	if got := get[audit.Diff](w.User, "POST /manifests/%s/diff", nil, reply.Manifest); !slices.Contains(got.Causes, `document "a" has been renamed to "b"`) {
		t.Errorf("diff = %+v", got)
	}
	for _, shown := range []int{1, 0} {
		if got := get[audit.Account](ann, "GET /manifests/%s", nil, reply.Manifest); len(got.Shown) != shown {
			t.Errorf("its owner sees %+v, want %d passages", got.Shown, shown)
		}
		relabel(w, "b", corpus.Label{Allow: []string{"user:admin"}})
	}
}
