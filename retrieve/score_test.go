package retrieve_test

import (
	"slices"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed/embedtest"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

func withRerank(r *corpus.Request) { r.Rerank = true }

func TestOneFloorSuitsEveryRanking(t *testing.T) {
	chatty := func(question string) string {
		return "Hi, sorry to bother you again! A colleague asked me this and I could not remember: " + question + " Thanks a lot."
	}
	rankings := map[string]func(*corpus.Request){"reranked": withRerank}
	for _, mode := range allModes {
		rankings[string(mode)] = inMode(mode)
	}
	for _, model := range []string{"", embedtest.SecondModel(t)} {
		w := servertest.New(t, func(c *server.Config) { c.Models.Model = model })
		for _, size := range []int{1, 3} {
			w.Put(officeNotes()[:size]...)
			for name, ranking := range rankings {
				for _, query := range []string{"adoption", "How many weeks of parental leave are there?", chatty("how many weeks of parental leave are there?")} {
					wantLeader(t, w, "leave", query, ranking)
				}
				for _, query := range []string{"saxophone", "How far is Neptune from the Sun?", chatty("how far is Neptune from the Sun?")} {
					if reply := w.Ask(query, ranking); len(reply.Passages) > 0 || reply.Context != "" || reply.Tokens != 0 {
						t.Errorf("model %q, %d documents, %s: %q gave %+v", model, size, name, query, reply.Passages)
					}
				}
			}
		}
	}
}

func TestMinRelevanceReplacesTheFloor(t *testing.T) {
	w := servertest.New(t)
	w.Put(append(officeNotes(), servertest.Doc("valve", "Valve KTX-4471 is due for a new seal."))...)
	atLeast := func(score float64) func(*corpus.Request) {
		return func(r *corpus.Request) { r.MinRelevance = &score }
	}
	all := w.Ask("parental leave", servertest.NoFloor).Passages
	if len(all) != 4 {
		t.Fatalf("with no floor: %+v", all)
	}
	if got := rankedIDs(w.Ask("parental leave", atLeast(all[0].Score-0.001))); !slices.Equal(got, []string{"leave"}) {
		t.Errorf("just under the best score: %q", got)
	}
	if got := rankedIDs(w.Ask("parental leave", atLeast(all[0].Score+0.001))); got != nil {
		t.Errorf("just over the best score: %q", got)
	}

	const aside = "Walking home past the harbour yesterday, thinking about KTX-4471, I started wondering why flamingos stand on one leg, " +
		"whether herons and storks behave similarly, how long such wading birds live in zoos, what they eat during migration, " +
		"which lakes in Kenya or Tanzania attract the largest flocks, and why their feathers turn pink as chicks grow older."
	if got := w.Ask(aside).Passages; len(got) != 1 || got[0].Score >= 0.2 {
		t.Errorf("an identifier should pass the default floor with a score below it: %+v", got)
	}
	if got := rankedIDs(w.Ask(aside, atLeast(0.2))); got != nil {
		t.Errorf("an identifier passed the caller's own floor: %q", got)
	}
}

func TestUnknownLanguagesLeanOnWords(t *testing.T) {
	w := servertest.New(t)
	w.Put(
		servertest.Doc("ru-leave", "Отпуск для родителей длится шестнадцать недель, и всё это время компания платит полную зарплату."),
		servertest.Doc("ru-laptop", "Если ноутбук потерян, сообщите в службу поддержки."),
		servertest.Doc("ru-canteen", "Сколько стоит обед в столовой?"),
		servertest.Doc("zh-leave", "每位家长在孩子出生后可以休十六周的带薪育儿假。"),
		servertest.Doc("zh-laptop", "笔记本电脑丢失后，请在一小时内通知服务台。"),
		servertest.Doc("el-leave", "Η γονική άδεια διαρκεί δεκαέξι εβδομάδες με πλήρεις αποδοχές."),
		servertest.Doc("el-canteen", "Πόσο κοστίζει το γεύμα;"),
	)
	weight := func(query string) float32 {
		m := manifestBehind(t, w, w.Ask(query))
		return m.Ranking.Lexical
	}
	for query, id := range map[string]string{"Сколько недель длится отпуск?": "ru-leave", "育儿假有多少周？": "zh-leave", "Πόσο διαρκεί η γονική άδεια;": "el-leave"} {
		wantLeader(t, w, id, query)
		if got := weight(query); got < 0.7 {
			t.Errorf("%q gave the lexical leg a weight of %v", query, got)
		}
	}
	if got := weight("How many weeks does the leave last?"); got > 0.5 {
		t.Errorf("English gave the lexical leg a weight of %v", got)
	}
}

func TestRerankingWeighsTheBestCandidates(t *testing.T) {
	w := servertest.New(t)
	documents := []corpus.Document{servertest.Doc("answer", "Berlin had 3.7 million inhabitants at the last count.")}
	for _, kind := range []string{"flats", "boats", "hostels", "towers", "villas", "lofts", "huts", "vans", "suburbs", "estates", "cellars", "attics"} {
		documents = append(documents, servertest.Doc(kind, "Some people like "+kind+" in the city."))
	}
	w.Put(append(documents, servertest.Doc("echo", "People often ask about Berlin, and many people live to see it."))...)
	const query = "How many people live in Berlin?"
	wantLeader(t, w, "echo", query)
	wantLeader(t, w, "answer", query, withRerank)

	m := manifestBehind(t, w, w.Ask(query, withRerank))
	for i, c := range m.Candidates {
		if (c.Rerank > 0) != (i < 12) {
			t.Errorf("candidate %d of %d has the reranker's score %v", i+1, len(m.Candidates), c.Rerank)
		}
	}
}
