package retrieve_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server/servertest"
)

var allModes = []corpus.Mode{corpus.Hybrid, corpus.Lexical, corpus.Vector}

func inMode(mode corpus.Mode) func(*corpus.Request) {
	return func(r *corpus.Request) { r.Mode = mode }
}

func rankedIDs(reply retrieve.Reply) (ids []string) {
	for _, p := range reply.Passages {
		ids = append(ids, p.Document)
	}
	return ids
}

func wantLeader(t *testing.T, w *servertest.World, id, query string, options ...func(*corpus.Request)) {
	t.Helper()
	if got := rankedIDs(w.Ask(query, options...)); len(got) == 0 || got[0] != id {
		t.Errorf("%.60q gave %q, want %s first", query, got, id)
	}
}

func manifestBehind(t *testing.T, w *servertest.World, reply retrieve.Reply) *corpus.Manifest {
	t.Helper()
	m, err := w.Retriever.Own(corpus.Caller{Tenant: "default", Principal: "user:admin"}, reply.Manifest)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// officeNotes are short documents, no two on one subject.
func officeNotes() []corpus.Document {
	return []corpus.Document{
		servertest.Doc("leave", "Each parent may take sixteen weeks of parental leave at full pay after a birth or adoption."),
		servertest.Doc("laptop", "Report a lost or stolen laptop to the service desk within one hour, so that it can be wiped."),
		servertest.Doc("backups", "The orders database is backed up every night, and the copies are kept for 35 days."),
	}
}

func TestIdentifiersComeFirst(t *testing.T) {
	w := servertest.New(t)
	documents := append(officeNotes(),
		servertest.Doc("function", "Closed accounts are skipped by the nightly export, which calls getUserById for each row."),
		servertest.Doc("prose", "Get a user by id. To get the user, pass the user id."),
		servertest.Doc("error", "Guest networks often block UDP, and the client then logs ERR_CONN_RESET and gives up."),
		servertest.Doc("other-error", "ERR_CONN_REFUSED: a conn reset err."),
		servertest.Doc("version", "Accents have been ignored in names since the spring, when v1.2.3 came out."),
		servertest.Doc("other-version", "v1.2.4 and v1.3.2"),
	)
	for n := 4000; n < 5000; n++ {
		documents = append(documents, servertest.Doc(fmt.Sprint(n), fmt.Sprintf("Valve KTX-%d", n)))
	}
	w.Put(documents...)

	for query, id := range map[string]string{
		"KTX-4471": "4471", "4471": "4471", "ktx4471": "4471", "Where is the valve KTX-4471 fitted?": "4471",
		"getUserById": "function", "ERR_CONN_RESET": "error", "what does ERR_CONN_RESET mean": "error", "v1.2.3": "version",

		"Hello, this came up while I was closing ticket KTX-4471 yesterday. We are expecting a birth in May, " +
			"so how many weeks of parental leave at full pay may each parent take?": "leave",
	} {
		wantLeader(t, w, id, query)
	}
	wantLeader(t, w, "function", "getUserById", withRerank)
}

func TestOddTextIsFound(t *testing.T) {
	w := servertest.New(t)
	w.Put(append(officeNotes(),
		servertest.Doc("poem", "举头望明月，低头思故乡。"),
		servertest.Doc("other-poem", "白日依山尽，黄河入海流。"),
		servertest.Doc("hamlet", "To be, or not to be, that is the question."),
		servertest.Doc("cpp", "The renderer is written in C++."),
		servertest.Doc("c", "The driver is written in C."),
		servertest.Doc("emoji", "Mark a finished release with 🚀 in the channel."),
		servertest.Doc("special", "Each sample ends with <|endoftext|>, and pairs are divided by [SEP]."),
	)...)
	for _, mode := range []corpus.Mode{corpus.Hybrid, corpus.Lexical} {
		for query, id := range map[string]string{
			"故乡": "poem", "to be or not to be": "hamlet", "C++": "cpp", "🚀": "emoji", "<|endoftext|>": "special", "[SEP]": "special",
		} {
			wantLeader(t, w, id, query, inMode(mode))
		}
	}
	for _, query := range []string{`"`, `'`, `leave AND (`, `\`, "*", "\x00"} {
		for _, mode := range allModes {
			for _, p := range w.Ask(query, inMode(mode), servertest.NoFloor).Passages {
				if !(p.Score >= 0 && p.Score <= 1) {
					t.Errorf("%q in %s mode scored %v", query, mode, p.Score)
				}
			}
		}
	}
}

func TestModesUseTheirOwnLegs(t *testing.T) {
	w := servertest.New(t)
	w.Put(officeNotes()...)
	const paraphrase = "somebody took my notebook computer"
	wantLeader(t, w, "laptop", paraphrase)
	wantLeader(t, w, "laptop", paraphrase, inMode(corpus.Vector))
	if got := rankedIDs(w.Ask(paraphrase, inMode(corpus.Lexical), servertest.NoFloor)); got != nil {
		t.Errorf("lexical mode found %q with no word in common", got)
	}
}

func TestFiltersNarrowTheSearch(t *testing.T) {
	w := servertest.New(t)
	for id, meta := range map[string]map[string]string{"wiki-eu": {"region": "eu"}, "wiki-us": {"region": "us"}, "mail-eu": {"region": "eu"}, "mail-any": nil} {
		d := servertest.Doc(id, "Parental leave, as told by "+id)
		d.Source, d.Meta = id[:4], meta
		w.Put(d)
	}
	for want, filter := range map[string]corpus.Filter{
		"wiki-eu wiki-us":         {"source": {"wiki"}},
		"mail-eu wiki-eu wiki-us": {"meta.region": {"eu", "us"}},
		"mail-eu":                 {"source": {"mail"}, "meta.region": {"eu"}},
		"":                        {"meta.team": {"eu"}},
	} {
		for _, mode := range allModes {
			got := rankedIDs(w.Ask("parental leave", inMode(mode), func(r *corpus.Request) { r.Filter = filter }))
			if slices.Sort(got); strings.Join(got, " ") != want {
				t.Errorf("%v in %s mode gave %q, want %q", filter, mode, got, want)
			}
		}
	}
	w.Refused(corpus.InvalidRequest, "POST /context", corpus.Request{Query: "leave", Budget: 100, Filter: corpus.Filter{"region": {"eu"}}})
}

func TestLayoutChangesNothing(t *testing.T) {
	documents := officeNotes()
	for n := range 50 {
		documents = append(documents, servertest.Doc(fmt.Sprint("copy-", n), "Ask your manager about parental leave."))
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var first []string
	for _, threads := range []int{1, 8} {
		runtime.GOMAXPROCS(threads)
		rand.New(rand.NewPCG(1, uint64(threads))).Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })
		w := servertest.New(t)
		check := func(when string) {
			var contexts []string
			for _, mode := range allModes {
				reply := w.Ask("ask the manager about parental leave", inMode(mode), servertest.NoFloor)
				if got := rankedIDs(reply); len(got) < 2 || got[0] != "copy-0" || got[1] != "leave" {
					t.Fatalf("%s mode gave %q, want one copy and then the policy", mode, got)
				}
				contexts = append(contexts, reply.Context)
			}
			if first == nil {
				first = contexts
			}
			if !slices.Equal(contexts, first) {
				t.Errorf("with %d threads, %s:\n%q\nwant\n%q", threads, when, contexts, first)
			}
		}
		w.Put(documents[:20]...)
		live, _ := w.Bundles.Live()
		flush := func() {
			if err := cmp.Or(w.Ready(t.Context()), live.Index.Flush(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
		flush()
		w.Put(documents[20:]...)
		check("with an overlay")
		flush()
		check("after a merge")
		w.Restart()
		check("after a restart")
	}
}

func TestOneDocumentLeavesRoomForOthers(t *testing.T) {
	w := servertest.New(t)
	var manual strings.Builder
	for n := range 60 {
		fmt.Fprintf(&manual, "# Backup %d\n\nRestore the database backup from shelf %d.\n\n", n, n)
	}
	w.Put(append(officeNotes(), servertest.Doc("manual", manual.String()), servertest.Doc("drill", "Once a quarter the night shift should restore a database backup, to see that it can."))...)

	m := manifestBehind(t, w, w.Ask("restore the database backup"))
	entries := map[corpus.Seq]int{}
	for _, c := range m.Candidates {
		entries[c.Entry]++
	}
	if len(m.Candidates) != 24 || len(entries) < 2 || entries[m.Candidates[0].Entry] < 20 {
		t.Errorf("candidates by revision: %v, want the manual in all the 24 places that other relevant text leaves", entries)
	}
}

func TestCopiesDoNotHideOtherAnswers(t *testing.T) {
	w := servertest.New(t)
	documents := []corpus.Document{servertest.Doc("policy", "Mail that is marked confidential must be encrypted, and may not be forwarded outside the firm.")}
	for n := range 400 {
		documents = append(documents, servertest.Doc(fmt.Sprint("footer-", n), "This mail is confidential."))
	}
	w.Put(documents...)
	if reply := w.Ask("is this mail confidential"); len(reply.Passages) != 2 || reply.Passages[1].Document != "policy" {
		t.Fatalf("want the footer once and then the policy, got %s", reply.Context)
	}
}
