package retrieve

import (
	"cmp"
	"slices"
	"time"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
)

// An Inspection is a document's timeline, and the labels over each section of one
// revision. It has headings, and no other text.
type Inspection struct {
	ID       string          `json:"id"`
	Owner    string          `json:"owner"`
	Timeline []Tenure        `json:"timeline" doc:"In order of validity. Deleted revisions are left out."`
	Revision int             `json:"revision" doc:"The one that access and sections describe."`
	Access   corpus.Access   `json:"labels" doc:"Its own label and rules, as PUT takes them."`
	Sections []Section       `json:"sections"`
	Rights   *entitle.Rights `json:"rights,omitempty" doc:"Those of the principal checked."`
}

// A Tenure is one revision's place in a timeline.
type Tenure struct {
	Revision  int           `json:"revision" doc:"0 for a dated deletion."`
	State     string        `json:"state" enum:"past,current,ended,superseded,scheduled"`
	Title     string        `json:"title,omitempty"`
	Source    string        `json:"source,omitempty"`
	Recorded  time.Time     `json:"recorded"`
	ValidFrom time.Time     `json:"valid_from"`
	ValidTo   *time.Time    `json:"valid_to,omitempty"`
	Labels    []Relabelling `json:"labels,omitempty" doc:"Every set that it has had, oldest first."`
}

// A Relabelling is the labels that a revision had from some time on.
type Relabelling struct {
	Recorded time.Time `json:"recorded"`
	corpus.Access
}

// A Section is a part of a revision with the same labels over every byte.
type Section struct {
	Range    corpus.Span `json:"range"`
	Headings []string    `json:"headings,omitempty" doc:"Outermost first."`
	Labels   []Layer     `json:"labels" doc:"A reader must pass every one."`
	Readable *bool       `json:"readable,omitempty" doc:"By the principal checked."`
}

// A Layer is one label over a section. With no heading or range it is the document's.
type Layer struct {
	corpus.Rule
	Today   bool             `json:"today,omitempty" doc:"Set if it is the present revision's, over a past one."`
	Verdict *entitle.Verdict `json:"verdict,omitempty" doc:"On the principal checked."`
}

var states = map[freshness.Standing]string{freshness.Ended: "ended", freshness.Superseded: "superseded", freshness.Current: "current"}

// Inspect describes a document to a caller who may change it; to any other it
// does not exist. Number chooses a revision, or with 0 the present one. Unless
// rights is nil, each label is judged against them.
func (r *Retriever) Inspect(c corpus.Caller, id string, number int, rights *entitle.Rights) (*Inspection, error) {
	now := r.Ledger.Now()
	h := r.Ledger.History(c.Tenant, id)
	if h == nil {
		return nil, corpus.NoDocument(id)
	}
	today, standing := freshness.Applies(h, now)
	present := today
	for next := range freshness.Scheduled(h, now) {
		present = cmp.Or(present, next)
	}
	visible := func(v *corpus.Revision) bool {
		if v == nil || v.Entry > now.Seq || v.Withdrawn != 0 {
			return false
		}
		return v.Ending() || entitle.MayRevise(c, h.Owner, &v.Content) && entitle.ClearsAll(c, corpus.At(v.Access, now.Seq))
	}
	if !visible(present) {
		return nil, corpus.NoDocument(id)
	}

	found := &Inspection{ID: id, Owner: h.Owner, Revision: cmp.Or(number, present.Number), Rights: rights}
	var chosen *corpus.Revision
	for _, v := range slices.DeleteFunc(slices.Clone(h.Revisions), func(v *corpus.Revision) bool { return !visible(v) }) {
		state := "past"
		if v == today {
			state = states[standing]
		} else if v.From > now.Now {
			state = "scheduled"
		}
		found.Timeline = append(found.Timeline, r.tenure(v, state))
		if v.Number == found.Revision {
			chosen = v
		}
	}
	if chosen == nil {
		return nil, corpus.NotFound.Errorf("document %.200q has no revision %d", id, number)
	}
	text, err := r.Ledger.Text(chosen.Entry)
	if err != nil {
		return nil, err
	}
	if chosen.From > now.Now {
		today = nil // when it begins, its own labels will be today's
	}
	guard := entitle.GuardOf(h, chosen, today, now.Seq).Apart()
	found.Access = *guard.Own
	regions := chunk.Regions(text, chosen.Format, guard.Own.Sections)
	if len(regions) == 0 { // an empty text still has a label
		regions = make([]corpus.Chunk, 1)
	}
	for _, region := range regions {
		found.Sections = append(found.Sections, section(guard, &region, rights))
	}
	return found, nil
}

func (r *Retriever) tenure(v *corpus.Revision, state string) Tenure {
	e := Tenure{Revision: v.Number, State: state, Title: v.Title, Source: v.Source, Recorded: r.Ledger.Recorded(v.Entry).UTC(), ValidFrom: v.From.UTC()}
	if v.Ending() {
		return e
	}
	if v.To != corpus.Forever {
		e.ValidTo = new(v.To.UTC())
	}
	for _, access := range v.Access {
		if access.Seq <= r.Ledger.Head() { // a history is published just before its head
			e.Labels = append(e.Labels, Relabelling{r.Ledger.Recorded(access.Seq).UTC(), *access.Value})
		}
	}
	return e
}

// section lists what the guard itself yields, so it cannot disagree with a search.
func section(guard entitle.Guard, region *corpus.Chunk, rights *entitle.Rights) Section {
	s := Section{Range: region.Span, Headings: region.Headings}
	for label := range guard.Labels(region) {
		var layer Layer
		layer.Rule, layer.Today = guard.Origin(label)
		if rights != nil {
			layer.Verdict = new(rights.Judge(label))
		}
		s.Labels = append(s.Labels, layer)
	}
	if rights != nil {
		s.Readable = new(rights.Reads(guard, region))
	}
	return s
}
