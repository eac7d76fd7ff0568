package audit_test

import (
	"slices"
	"strings"
	"testing"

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
		replays(w.User, w.Ask("laptops parking", lexical))
		intact(t, w.Dir)
		w.Restart()
	}
	w.Put(doc("review", "Another document may have a former id."))
	w.Refused(corpus.LegalHold, "POST /erasures", audit.Subject{Document: "draft"}) // which has the past of "parking"
	w.Do("DELETE /holds/"+hold.ID, nil, nil)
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
		for _, id := range []string{"a", "b", "c"} {
			w.Refused(corpus.LegalHold, "POST /erasures", audit.Subject{Document: id})
		}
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
