package migrate_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// sql runs a statement on the ledger's file, and returns the number that it selects, if any.
func (w *world) sql(statement string) (n int) {
	w.T.Helper()
	db, err := sql.Open("ledger", filepath.Join(w.Dir, "ledger.db"))
	if err != nil {
		w.T.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	if err := db.QueryRow(statement).Scan(&n); err != nil && !errors.Is(err, sql.ErrNoRows) {
		w.T.Fatal(err)
	}
	return n
}

func (w *world) check() []server.BundleCheck {
	w.T.Helper()
	var status server.Status
	w.Do("GET /status?check=true", nil, &status)
	return status.Checks
}

func TestChangesReachBothBundles(t *testing.T) {
	w := newWorld(t)
	outsider, hr := w.Reader("olga"), w.Reader("hana", "hr")
	dated := func(text string, year int) corpus.Document {
		d := servertest.Doc("mileage", text)
		d.ValidFrom = new(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		return d
	}
	const open = "# Pay\n\nSalaries are paid on the last Friday. "
	pay := servertest.Doc("pay", open+"The bonus pool is Zircon. Payslips are online.\n\n## Bands\n\nThe top salary band is Quartz.")
	onlyHR := corpus.Label{Allow: []string{"group:hr"}}
	pay.Sections = []corpus.Rule{{Heading: "Bands", Access: onlyHR}, {Range: &corpus.Span{Start: len(open), End: len(open) + 25}, Access: onlyHR}}
	w.Put(pay, dated("Mileage is repaid at thirty cents.", 2020), dated("Mileage is repaid at forty cents.", 2024))
	old := w.Ask("honey").Bundle

	reached, release := w.stall("colony")
	m := w.start(chunksOf(32))
	<-reached
	w.Put(corpus.Document{ID: "chess", Deleted: true}, servertest.Doc("ferries", "The ferry has been replaced by a hovercraft."))
	w.Do("PUT /documents/comets/access", map[string]any{"access": onlyHR}, nil)
	if s := m.status(); s.State != migrate.Backfilling || s.Done >= s.Total || w.Ask("honey").Bundle != old {
		t.Fatalf("during the backfill: %+v", s)
	}
	release()
	next := m.await(migrate.Ready).To

	holds := func(bundle string) {
		t.Helper()
		in2021 := func(r *corpus.Request) { r.AsOf = new(time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)) }
		for _, c := range []struct {
			who         servertest.User
			query, word string
			want        bool
		}{
			{hr, "pawn promoted to a queen", "pawn", false},
			{hr, "ferry", "hovercraft", true}, {hr, "ferry", "quay", false},
			{hr, "comet tail", "tail", true}, {outsider, "comet tail", "tail", false},
			{hr, "top salary band", "Quartz", true}, {outsider, "top salary band", "Quartz", false},
			{hr, "bonus pool", "Zircon", true}, {outsider, "bonus pool Zircon", "Zircon", false},
			{outsider, "when are salaries paid", "Friday", true},
		} {
			if reply := c.who.Ask(c.query, servertest.NoFloor); reply.Bundle != bundle || shows(reply, c.word) != c.want {
				t.Errorf("%q from %s, want %s with %q %v:\n%s", c.query, reply.Bundle, bundle, c.word, c.want, reply.Context)
			}
		}
		if reply := hr.Ask("mileage", in2021); !shows(reply, "thirty") || shows(reply, "forty") {
			t.Errorf("as of 2021, from %s:\n%s", bundle, reply.Context)
		}
	}
	holds(old)
	m.refused(corpus.NotValidated, "cutover", nil)
	if s := m.take("cutover", force); s.State != migrate.Live || !s.Steps[1].Forced || s.Steps[1].By != "user:admin" {
		t.Errorf("after a forced cutover: %+v", s.Migration)
	}
	holds(next)

	w.Put(servertest.Doc("late", "Quillfeather trams leave at dawn."))
	w.Restart()
	holds(next)
	m.take("rollback", nil)
	holds(old)
	if !shows(w.Ask("when do trams leave"), "Quillfeather") {
		t.Error("rollback lost a write")
	}
	m.take("cutover", force)
	m.take("retire", nil)
	w.Restart()
	holds(next)
}

func TestStepsOutOfTurn(t *testing.T) {
	w := newWorld(t)
	w.Refused(corpus.NotFound, "POST /migrations/1/pause", nil)
	w.Refused(corpus.Conflict, "POST /migrations", bundle.Recipe{})
	w.Refused(corpus.InvalidRequest, "POST /migrations", chunksOf(5000))
	w.Refused(corpus.InvalidRequest, "POST /migrations", bundle.Recipe{Language: "klingon"})
	w.Reader("olga").Refused(corpus.Forbidden, "POST /migrations", chunksOf(32))

	m := w.start(chunksOf(32))
	if again := w.start(chunksOf(32)); again != m {
		t.Errorf("asking again started %s", again.path)
	}
	for _, c := range []struct{ step, refused string }{
		{"pause", "validate shadow cutover rollback retire"},
		{"resume", "rollback retire"},
		{"cutover", "pause resume cancel cutover"},
		{"rollback", "pause resume rollback"},
		{"retire", "pause resume cancel validate shadow cutover rollback retire"},
	} {
		w.Refused(corpus.Conflict, "POST /migrations", chunksOf(48))
		m.take(c.step, map[string]any{"cutover": force}[c.step])
		for step := range strings.FieldsSeq(c.refused) {
			m.refused(corpus.Conflict, step, nil)
		}
	}
	if s := m.status(); w.Ask("honey").Bundle != s.From {
		t.Error("retiring after a rollback did not keep the old bundle")
	}
}

func TestRecipeKeepsWhatItLeavesOut(t *testing.T) {
	w := newWorld(t)
	var got *corpus.Bundle
	for _, r := range []bundle.Recipe{{Model: corpus.Model{Dimensions: 128}}, chunksOf(48), {Language: "de"}} {
		m := w.start(r)
		m.take("cutover", force)
		got = m.take("retire", nil).Bundle
	}
	if got.Embedder.Dimensions != 128 || got.Chunking.MaxTokens != 48 || got.Analysis.Language != "de" {
		t.Errorf("three changes gave %+v", got)
	}
}

func TestBackfillResumesAndEmbedsNothingTwice(t *testing.T) {
	w := newWorld(t)
	w.Put(servertest.Doc("filler", "Padding."+strings.Repeat(" ", 200<<10))) // ends the first step
	w.Put(servertest.Doc("last", strings.Repeat("The lighthouse has a new lamp. ", 10)))
	w.embedded = nil
	reached, release := w.stall("colony")
	m := w.start(chunksOf(32))
	<-reached
	m.take("pause", nil)
	release()
	eventually(t, "the step in hand", func() bool { return m.status().Done > 0 })

	w.Restart()
	w.Put(servertest.Doc("meanwhile", "Written during the pause."))
	if s := m.status(); s.State != migrate.Paused || s.Done != 13 || s.Total != 15 {
		t.Errorf("after a restart: %s, %d of %d", s.State, s.Done, s.Total)
	}
	// Without its index, the bundle still has its cuts.
	to := m.status().To
	w.Stop()
	if err := os.RemoveAll(filepath.Join(w.Dir, "index", to)); err != nil {
		t.Fatal(err)
	}
	w.Start()
	m.take("resume", nil)
	m.take("cutover", force)

	for _, word := range []string{"Foragers", "Strings grow", "during the pause"} {
		if n := len(slices.DeleteFunc(slices.Clone(w.embedded), func(text string) bool { return !strings.Contains(text, word) })); n != 1 {
			t.Errorf("%q was embedded %d times", word, n)
		}
	}
}

func TestFailureAndTheWayOn(t *testing.T) {
	w := newWorld(t)
	fail := func(context.Context, []string, [][]float32) error {
		return corpus.EmbedderUnavailable.Errorf("the card fell out")
	}
	mend := w.on("colony", fail)
	m := w.start(chunksOf(32))
	mustMention(t, m.await(migrate.Failed).Cause, "the card fell out")
	m.refused(corpus.IndexBehind, "cutover", force)
	mend()
	m.take("resume", nil)
	m.await(migrate.Ready)
	m.take("cutover", force)

	// Only the old bundle has both sentences in one chunk.
	mend = w.on("gates. Their", fail)
	w.Put(servertest.Doc("canals", "Barges on the canal climb the hill through a long flight of twenty-nine locks with oak gates. Their keepers work from dawn until dusk, in every season of the year."))
	eventually(t, "the old bundle to stick", func() bool { return m.status().Cause != "" })
	m.refused(corpus.IndexBehind, "rollback", nil)
	if !shows(w.Ask("canal locks"), "Barges") {
		t.Error("the standby's failure reached a request")
	}
	mend()
	eventually(t, "the old bundle to recover", func() bool { return m.status().Cause == "" })
	m.take("rollback", nil)
}

func TestCutoverWaitsForEveryWrite(t *testing.T) {
	w := newWorld(t)
	reached, release := w.stall("colony")
	m := w.start(chunksOf(32))
	<-reached
	done := make(chan error)
	go func() { done <- w.Try("POST "+m.path+"/cutover", force, nil) }()
	w.Put(servertest.Doc("late", "Quillfeather trams leave at dawn."))
	if w.Ask("trams").Bundle != m.status().From {
		t.Error("a bundle that is behind went live")
	}
	release()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if reply := w.Ask("trams"); reply.Bundle != m.status().To || !shows(reply, "Quillfeather") {
		t.Errorf("after the cutover: %+v", reply)
	}
}

func TestWriteThatStraddlesACutover(t *testing.T) {
	w := newWorld(t)
	m := w.start(bundle.Recipe{Model: corpus.Model{Dimensions: 128}})
	reached, release := w.stall("Quillfeather")
	done := make(chan error)
	go func() {
		done <- w.Try("POST /documents", server.Batch{Documents: []corpus.Document{servertest.Doc("late", "Quillfeather trams leave at dawn.")}}, nil)
	}()
	<-reached
	m.take("cutover", force)
	m.take("retire", nil)
	release()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	// Had it kept the old bundle's cut, queries would wait for the new one's.
	if bundles := w.sql("SELECT count(DISTINCT bundle) FROM cuts"); bundles != 1 || !shows(w.Ask("when do trams leave"), "Quillfeather") {
		t.Errorf("there are cuts of %d bundles, or the write is lost", bundles)
	}
}

func TestEndingFreesOnlyWhatIsUnused(t *testing.T) {
	w := newWorld(t)
	w.Put(servertest.Doc("short", "One chunk at any size, so its vector is shared."))
	vectors := w.sql("SELECT count(*) FROM vectors")
	for _, c := range []struct {
		recipe bundle.Recipe
		steps  string
	}{
		{chunksOf(32), "cancel"},
		{bundle.Recipe{Model: corpus.Model{Dimensions: 128}}, "cancel"},
		{bundle.Recipe{Language: "de"}, "cutover retire"},
		{chunksOf(32), "cutover rollback retire"},
	} {
		m := w.start(c.recipe)
		m.await(migrate.Ready)
		for step := range strings.FieldsSeq(c.steps) {
			m.take(step, map[string]any{"cutover": force}[step])
		}
		folders, _ := os.ReadDir(filepath.Join(w.Dir, "index"))
		left, bundles := w.sql("SELECT count(*) FROM vectors"), w.sql("SELECT count(DISTINCT bundle) FROM cuts")
		if checks := w.check(); len(folders) != 1 || bundles != 1 || left != vectors || len(checks[0].Problems) > 0 {
			t.Errorf("%+v: %d indexes, cuts of %d bundles, %d vectors of %d; %+v", c, len(folders), bundles, left, vectors, checks)
		}
	}
}

func TestManifestsOutliveTheirBundle(t *testing.T) {
	w := newWorld(t)
	first := w.Ask("when is honey harvested")
	w.Put(corpus.Document{ID: "bees", Deleted: true})
	for _, c := range []struct {
		tokens int
		rerun  audit.Rerun
	}{{32, audit.NotPossible}, {254, audit.Same}} { // the second is the first bundle again
		m := w.start(chunksOf(c.tokens))
		m.take("cutover", force)
		m.take("retire", nil)
		var replay audit.Replay
		w.Do("POST /manifests/"+first.Manifest+"/replay", nil, &replay)
		if !shows(first, "Honey") || replay.Context != first.Context || replay.Rerun != c.rerun {
			t.Errorf("with chunks of %d: %+v", c.tokens, replay)
		}
	}
}

func TestErasureReachesAPausedBundle(t *testing.T) {
	w := newWorld(t)
	w.Put(servertest.Doc("trams", "Quillfeather trams leave at dawn."))
	m := w.start(bundle.Recipe{Model: corpus.Model{Dimensions: 128}})
	m.await(migrate.Ready)
	m.take("pause", nil)
	w.Restart() // which writes out both indexes
	w.Do("POST /erasures", map[string]any{"document": "trams"}, nil)

	err := filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, err error) error {
		if raw, _ := os.ReadFile(path); bytes.Contains(bytes.ToLower(raw), []byte("quillfeath")) {
			t.Errorf("%s still has the text", path)
		}
		return err
	})
	if vectors := w.sql("SELECT count(*) FROM vectors"); err != nil || vectors != 2*12 {
		t.Errorf("%d vectors are left: %v", vectors, err)
	}
	m.take("resume", nil)
	m.take("cutover", force)
	if shows(w.Ask("trams", servertest.NoFloor), "dawn") {
		t.Error("the new bundle shows erased text")
	}
}

func TestRequestOutlivesItsBundle(t *testing.T) {
	w := newWorld(t)
	m := w.start(bundle.Recipe{Model: corpus.Model{Dimensions: 128}})
	old, now := w.Bundles.Live()
	m.take("cutover", force)
	m.take("retire", nil)
	runtime.GC()

	admin := corpus.Caller{Tenant: "default", Principal: "user:admin"}
	plan, err := w.Retriever.Plan(t.Context(), admin, corpus.Request{Query: "honey", Budget: 500}, old, now)
	if err != nil {
		t.Fatal(err)
	}
	if a, err := w.Retriever.Run(t.Context(), plan); err != nil || !shows(a.Reply, "Honey") || w.closed.Load() != 0 {
		t.Fatalf("on the retired bundle: %v, with %d models closed", err, w.closed.Load())
	}
	runtime.KeepAlive(old)
	eventually(t, "the old model to be freed", func() bool {
		runtime.GC()
		return w.closed.Load() == 1
	})
	w.Ask("honey")
}

func TestPlanForetellsTheBackfill(t *testing.T) {
	w := newWorld(t)
	head := w.Ledger.Head()
	var plan, unembedded migrate.Plan
	w.Do("POST /migrations/plan", chunksOf(32), &plan)
	w.Do("POST /migrations/plan", bundle.Recipe{Language: "de"}, &unembedded)
	if w.Ledger.Head() != head || unembedded.ToEmbed != 0 || unembedded.Chunks != 12 {
		t.Errorf("planning made %d entries, and for a language gave %+v", w.Ledger.Head()-head, unembedded)
	}
	to := w.start(chunksOf(32)).await(migrate.Ready).To
	if chunks := w.Bundles.Get(to).Index.Stats().Chunks; plan.To.ID != to || plan.Chunks != chunks || plan.ToEmbed != chunks || plan.Seconds <= 0 || plan.Bytes < int64(chunks)*4*384 {
		t.Errorf("the backfill made %d chunks, and the plan was %+v", chunks, plan)
	}
}
