package index

import (
	"runtime"
	"slices"

	"github.com/dossier/dossier/corpus"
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
	grants  map[string]*grants
	limited []spans // by depth: the rows that have so many allow lists over them
	levels  [4]spans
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
	v := &view{moment: m, rows: seg.rows(), tenants: map[string]*spans{}, values: map[[2]string]*spans{}, grants: map[string]*grants{}}
	for run, entry := range seg.entries {
		r, guard := x.applying(entry, m)
		if r == nil {
			continue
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
				for _, name := range label.Deny {
					at(v.grants, name).deny.add(s)
				}
				if label.Allow == nil {
					continue
				}
				deepen(&v.limited, depth).add(s)
				for _, name := range label.Allow {
					deepen(&at(v.grants, name).allow, depth).add(s)
				}
				depth++
			}
		})
	}
	return v
}

// admit returns the rows that passed g at the view's moment.
func (v *view) admit(g *Gate) bitmap {
	passed, scratch := newBitmap(v.rows), newBitmap(v.rows)
	if tenant := v.tenants[g.Rights.Tenant]; tenant != nil {
		passed.setAll(*tenant, true)
	}
	for _, above := range v.levels[g.Rights.Clearance.Rank()+1:] {
		passed.setAll(above, false)
	}

	var held []*grants
	for i, name := range slices.Concat(g.Rights.Names, g.Rights.Dormant) {
		if named := v.grants[name]; named != nil {
			passed.setAll(named.deny, false)
			if i < len(g.Rights.Names) {
				held = append(held, named)
			}
		}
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
