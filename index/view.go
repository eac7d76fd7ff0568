package index

import (
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
)

// A view lists, for each principal and each filterable value, the rows of a
// segment that had it at one moment. From a view, a caller never seen before
// gets a mask in the time that it takes to read the lists of their own names,
// even if every document has its own label.
type view struct {
	moment corpus.Moment
	rows   int

	tenants map[string]*spans // only the rows that applied
	values  map[[2]string]*spans
	names   []string // of the principals in labels, sorted
	grants  []grants // of each of names
	limited []spans  // by depth: the rows that have so many allow lists over them
	levels  [4]spans
	ages    []age // of all the runs, in order
}

// An age says how far back some adjacent runs stand as they did at a view's moment.
// The undated revisions of one write share one.
type age struct {
	end     int         // the run after the last
	from    corpus.Time // none of them applies before this
	settled corpus.Time // their documents have no boundary after this, up to the moment
	known   corpus.Seq  // nor a revision or succession entered after this
}

// grants are the rows whose labels name one principal.
type grants struct {
	allow []spans // by depth: the document's label, then each section's
	deny  spans
}

// spans are ascending, and joined where they touch.
type spans []span

func (list *spans) add(s span) {
	if n := len(*list); n > 0 && (*list)[n-1].end >= s.start {
		(*list)[n-1].end = s.end
	} else {
		*list = append(*list, s)
	}
}

// viewAdvantage is about how much cheaper a run is to admit than to check.
const viewAdvantage = 64

// charge notes that a fresher view of seg would have saved checking n runs.
// Once that adds up to the cost of a view, one is built. Whatever the pattern
// of writes and callers, this spends at most about twice the best possible.
func (x *Index) charge(seg *segment, n int) {
	if n > 0 && seg.spent.Add(int64(n)) >= int64(len(seg.entries)) {
		x.nudge()
	}
}

func (x *Index) renewViews(s *state) {
	for _, seg := range s.segments {
		if spent := seg.spent.Load(); spent > 0 && spent >= int64(len(seg.entries)) {
			seg.view.Store(x.buildView(seg))
			seg.spent.Store(0)
		}
	}
}

func (x *Index) buildView(seg *segment) *view {
	defer runtime.KeepAlive(seg)
	m := x.ledger.Now()
	if seg.file == nil {
		m = corpus.Moment{Seq: seg.upto, Now: m.Now}.Present() // an overlay gains later entries' rows
	}
	v := &view{moment: m, rows: seg.rows(), tenants: map[string]*spans{}, values: map[[2]string]*spans{}}
	byName := map[string]*grants{}
	list := func(run int, h *corpus.History) {
		v.age(h, seg.entries[run])
		r, guard := applying(h, seg.entries[run], m)
		if r == nil {
			return
		}
		at(v.tenants, guard.Tenant).add(seg.run(run))
		at(v.values, [2]string{"source", r.Source}).add(seg.run(run))
		for name, value := range r.Meta {
			at(v.values, [2]string{corpus.MetaPrefix + name, value}).add(seg.run(run))
		}
		seg.eachPart(run, guard, func(s span, c *corpus.Chunk) {
			depth := 0
			for label := range guard.Labels(c) {
				v.levels[label.Classification.Rank()].add(s)
				for name := range entitle.Denied(label) {
					at(byName, name).deny.add(s)
				}
				if label.Allow == nil {
					continue
				}
				deepen(&v.limited, depth).add(s)
				for _, name := range label.Allow {
					deepen(&at(byName, name).allow, depth).add(s)
				}
				depth++
			}
		})
	}
	for run, entry := range seg.entries {
		x.ledger.Subject(entry).Look(func(h *corpus.History) { list(run, h) })
	}
	v.pack(byName)
	return v
}

// age notes the age of the next run, which is of h's revision at entry.
func (v *view) age(h *corpus.History, entry corpus.Seq) {
	a := age{end: 1, from: corpus.Forever, settled: -corpus.Forever}
	for t := range freshness.Boundaries(h) {
		if t <= v.moment.Now {
			a.settled = max(a.settled, t)
		}
	}
	for _, r := range h.Revisions {
		if a.known = max(a.known, r.Entry); r.Entry == entry {
			a.from = r.From
		}
	}
	for _, s := range h.Successors {
		a.known = max(a.known, s.Entry, s.Withdrawn)
	}
	if n := len(v.ages); n > 0 {
		last := v.ages[n-1]
		if a.end += last.end; last.from == a.from && last.settled == a.settled {
			a.known, v.ages = max(a.known, last.known), v.ages[:n-1]
		}
	}
	v.ages = append(v.ages, a)
}

// pack lays out the grants, which grew all over the heap, in order of name. A
// caller's names are in that order too, so admit reads forwards through memory,
// where a map would miss the cache several times for each name and segment.
func (v *view) pack(byName map[string]*grants) {
	var nLists, nSpans int
	for _, named := range byName {
		nLists, nSpans = nLists+len(named.allow), nSpans+len(named.deny)
		for _, list := range named.allow {
			nSpans += len(list)
		}
	}
	v.names, v.grants = slices.Sorted(maps.Keys(byName)), make([]grants, len(byName))
	text, lists, rows := strings.Join(v.names, ""), make([]spans, 0, nLists), make(spans, 0, nSpans)
	move := func(list spans) spans {
		rows = append(rows, list...)
		return rows[len(rows)-len(list):]
	}
	for i, name := range v.names {
		named := byName[name]
		v.names[i], text = text[:len(name)], text[len(name):]
		v.grants[i].deny = move(named.deny)
		for _, list := range named.allow {
			lists = append(lists, move(list))
		}
		v.grants[i].allow = lists[len(lists)-len(named.allow):]
	}
}

// find returns the grants of those of the sorted names that have any. It gallops
// from each to the next.
func (v *view) find(names []string) []*grants {
	found, from := make([]*grants, 0, len(names)), 0
	for _, name := range names {
		step := 1
		for ; from+step <= len(v.names) && v.names[from+step-1] < name; step *= 2 {
			from += step
		}
		i, ok := slices.BinarySearch(v.names[from:min(from+step, len(v.names))], name)
		if from += i; ok {
			found = append(found, &v.grants[from])
		}
	}
	return found
}

// admit returns the rows that passed g at the view's moment, were g about the present.
func (v *view) admit(g *Gate) bitmap {
	passed, scratch := newBitmap(v.rows), newBitmap(v.rows)
	if tenant := v.tenants[g.Rights.Tenant]; tenant != nil {
		passed.setAll(*tenant, true)
	}
	for _, above := range v.levels[g.Rights.Clearance.Rank()+1:] {
		passed.setAll(above, false)
	}

	held := v.find(g.Rights.Names)
	for _, named := range append(held, v.find(g.Rights.Dormant)...) {
		passed.setAll(named.deny, false)
	}
	for depth, limited := range v.limited {
		copy(scratch, passed)
		scratch.setAll(limited, false)
		for _, named := range held {
			if depth < len(named.allow) {
				scratch.setAll(named.allow[depth], true)
			}
		}
		passed.intersect(scratch)
	}

	require := func(field string, values []string) {
		clear(scratch)
		for _, value := range values {
			if list := v.values[[2]string{field, value}]; list != nil {
				scratch.setAll(*list, true)
			}
		}
		passed.intersect(scratch)
	}
	if len(g.Rights.Sources) > 0 {
		require("source", g.Rights.Sources)
	}
	for field, values := range g.Filter {
		require(field, values)
	}
	return passed
}

// at returns m[key], adding an empty V if there is none.
func at[K comparable, V any](m map[K]*V, key K) *V {
	v := m[key]
	if v == nil {
		v = new(V)
		m[key] = v
	}
	return v
}

// deepen returns (*lists)[depth], growing the lists to reach it.
func deepen(lists *[]spans, depth int) *spans {
	for len(*lists) <= depth {
		*lists = append(*lists, nil)
	}
	return &(*lists)[depth]
}
