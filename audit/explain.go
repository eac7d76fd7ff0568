package audit

import (
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
)

// A Stage says how far a document came in a request. Once it is a candidate,
// that is the corpus.Fate of its best chunk.
type Stage string

// The stages before that.
const (
	NotValid      Stage = "not_valid"
	NotAllowed    Stage = "not_allowed"
	Superseded    Stage = "superseded"
	Filtered      Stage = "filter"
	NotACandidate Stage = "not_a_candidate"
)

var meanings = map[Stage]string{
	NotValid:      "no revision of it applied at that time",
	NotAllowed:    "its labels did not admit the caller",
	Superseded:    "another document had replaced it",
	Filtered:      "it does not match the request's filter",
	NotACandidate: "other text matched the query better",

	Stage(corpus.Kept):         "it was shown",
	Stage(corpus.Joined):       "it was shown",
	Stage(corpus.Duplicate):    "a better candidate had the same text",
	Stage(corpus.AlreadyHeld):  "a manifest in exclude_manifests had shown it",
	Stage(corpus.BelowFloor):   "it scored less than min_relevance",
	Stage(corpus.OlderVersion): "a newer document seemed to reword it",
	Stage(corpus.OverCap):      "better candidates had filled max_passages",
	Stage(corpus.OverBudget):   "better candidates had spent the budget",
}

// An Explanation says what became of one document in one request.
type Explanation struct {
	Document   string      `json:"document"`
	Revision   int         `json:"revision,omitempty" doc:"The one that applied."`
	Stage      Stage       `json:"stage" doc:"not_valid, not_allowed, superseded, filter, not_a_candidate, or the fate of its best candidate."`
	Reason     string      `json:"reason"`
	Candidates []Candidate `json:"candidates"`
}

// Explain says why one of c's answers showed a document, or left it out.
// A document that c may not read today does not exist.
func (a *Auditor) Explain(c corpus.Caller, id, document string) (*Explanation, error) {
	m, err := a.retriever.Own(c, id)
	if err != nil {
		return nil, err
	}
	now, h := a.ledger.Now(), a.ledger.History(c.Tenant, document)
	if h == nil {
		return nil, corpus.NoDocument(document)
	}
	if today := freshness.Today(h, now); today == nil || !a.ownerRights(c, m.Caller, now).Reads(entitle.GuardOf(h, today, nil, now.Seq), nil) {
		return nil, corpus.NoDocument(document)
	}
	if m.Detail == nil {
		return nil, errRequestErased(id)
	}
	sees, visible := a.ownerSight(c, m.Caller), *m
	h, visible.Candidates = a.earlier(h, m.Moment), nil
	for _, candidate := range m.Candidates {
		if h.Revision(candidate.Entry) == nil {
			continue
		}
		if seen, err := a.candidate(sees, m, candidate); err != nil {
			return nil, err
		} else if seen {
			visible.Candidates = append(visible.Candidates, candidate)
		}
	}
	e := a.explain(&visible, h)
	e.Document = document
	return e, nil
}

func errRequestErased(id string) error {
	return corpus.NotFound.Errorf("the request of manifest %s was erased", id)
}

// explain takes a document through the gates of m's request, in their order.
func (a *Auditor) explain(m *corpus.Manifest, h *corpus.History) *Explanation {
	e := &Explanation{Document: h.ID, Stage: NotACandidate, Candidates: []Candidate{}}
	r, standing := freshness.Applies(h, m.Moment)
	switch {
	case standing < freshness.Superseded:
		e.Stage = NotValid
	case !a.rights(m.Caller, m.Moment.Seq).Reads(entitle.GuardOf(h, r, freshness.Today(h, m.Moment), m.Moment.Seq), nil):
		e.Stage = NotAllowed
	case standing == freshness.Superseded:
		e.Stage, e.Revision = Superseded, r.Number
	case !m.Detail.Request.Filter.Matches(&r.Content):
		e.Stage, e.Revision = Filtered, r.Number
	default:
		e.Revision = r.Number
		for _, c := range m.Candidates {
			if c.Entry != r.Entry {
				continue
			}
			if e.Candidates = append(e.Candidates, a.named(c)); len(e.Candidates) == 1 || c.Fate == corpus.Kept {
				e.Stage = Stage(c.Fate)
			}
		}
	}
	e.Reason = meanings[e.Stage]
	return e
}
