package faults

import (
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
)

// A model says what each user may see, as the manual has it. It takes only
// plain types from the product.
type model struct {
	now       time.Time // the latest that the clock has shown
	documents []*document
	groups    map[string][]string // by member
	clearance map[string]corpus.Level
}

type document struct {
	id        string
	first     corpus.Label // what its source keeps sending
	labels    labels
	versions  []*version // in the order written
	replaced  *time.Time // from when the next document supersedes it
	said      []string   // every sentence that it has had
	contested bool       // it has been superseded, if only for a while
	written   bool
	erased    bool
	held      *time.Time // once it is held, the time before which records may have expired already
}

type labels struct {
	whole  corpus.Label
	secret []corpus.Rule // one at most
}

// A version has a marker in each of its two sections. A dated deletion has none.
type version struct {
	open, secret   string
	from, recorded time.Time
	to             *time.Time
	labels         labels // the last that it had
}

// at returns the last to have begun by t, of the versions that pass.
func (d *document) at(t time.Time, pass func(*version) bool) (last *version) {
	for _, v := range d.versions {
		if pass(v) && !v.from.After(t) && (last == nil || !v.from.Before(last.from)) {
			last = v
		}
	}
	return last
}

// keeps reports whether a hold keeps the records that showed d at t.
func (d *document) keeps(t time.Time) bool { return d.held != nil && !t.Before(*d.held) }

func hasText(v *version) bool { return v.open != "" }

func (d *document) exists() bool { return slices.ContainsFunc(d.versions, hasText) }

func (d *document) relabel(l labels, now time.Time) {
	d.labels = l
	present := d.at(now, hasText)
	for _, v := range d.versions {
		if v == present || v.from.After(now) {
			v.labels = l
		}
	}
}

func (m *model) passes(user string, l corpus.Label) bool {
	names := []string{corpus.Everyone, user}
	for i := 1; i < len(names); i++ {
		names = append(names, m.groups[names[i]]...)
	}
	named := func(entry string) bool { return slices.Contains(names, entry) }
	cleared := l.Classification != corpus.Confidential || m.clearance[user] == corpus.Confidential
	return cleared && slices.ContainsFunc(l.Allow, named) && !slices.ContainsFunc(l.Deny, named)
}

// visible returns the markers that user may see, of the text that applied at t as far as was known.
func (m *model) visible(user string, t, known time.Time) (markers []string) {
	for _, d := range m.documents {
		v := d.at(t, func(v *version) bool { return !v.recorded.After(known) })
		switch {
		case v == nil || !hasText(v), v.to != nil && !v.to.After(t), d.replaced != nil && !d.replaced.After(t):
		case m.passes(user, d.labels.whole) && m.passes(user, v.labels.whole):
			markers = append(markers, v.open)
			if !slices.ContainsFunc(slices.Concat(d.labels.secret, v.labels.secret), func(r corpus.Rule) bool { return !m.passes(user, r.Access) }) {
				markers = append(markers, v.secret)
			}
		}
	}
	return markers
}
