package mirror_test

import (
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
