package mirror_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dossier/dossier/audit"
)

func TestAnErasedHistoryStaysOutUnderEachLaterName(t *testing.T) {
	w := newWorld(t, "a.md", "apples are green")
	w.commit("2020-01-01")
	w.write("a.md", "apples are red")
	w.commit("2021-01-01")
	move := func(from, to, date string) {
		w.remove(from)
		w.write(to, "apples are red")
		w.commit(date)
	}
	move("a.md", "b.md", "2022-01-01")
	w.runs(w.History, "1 created 1 updated")
	w.Do("POST /erasures", audit.Subject{Document: "b.md"}, nil)
	move("b.md", "c.md", "2023-01-01")
	w.runs(w.History, "2 erased")
	move("c.md", "d.md", "2024-01-01")
	w.runs(w.History, "2 erased")
}

func TestAnErasureFollowsAFileWhosePathWasReused(t *testing.T) {
	w := newWorld(t, "a.md", "apples are green", "b.md", "pears are hard")
	w.commit("2020-01-01")
	w.settles(w.History)
	for i, move := range [][2]string{{"b.md", "c.md"}, {"a.md", "b.md"}} {
		w.must(os.Rename(w.path(move[0]), w.path(move[1])))
		w.commit(fmt.Sprint(2021+i, "-01-01"))
	}
	w.write("a.md", "soup")
	w.commit("2023-01-01")
	w.settles(w.History)
	w.shows("a.md", "soup", "b.md", "apples are green", "c.md", "pears are hard")
	w.Do("POST /erasures", audit.Subject{Document: "b.md"}, nil)
	w.settles(w.History)
	if got := w.in(2020, "apples pears"); strings.Contains(got, "apples") || strings.Count(got, "pears") != 1 {
		t.Errorf("the past reads %q", got)
	}
}
