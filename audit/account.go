package audit

import (
	"errors"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

// An Account is a manifest as one reader may see it.
type Account struct {
	corpus.Manifest
	Time       time.Time       `json:"time" doc:"The clock that the request ran by."`
	Request    *corpus.Request `json:"request,omitempty"`
	Rights     *entitle.Rights `json:"rights" doc:"The caller's, as they were then."`
	Candidates []Candidate     `json:"candidates" doc:"Best first."`
	Shown      []Shown         `json:"shown"`
	Withheld   string          `json:"withheld,omitempty" doc:"Why the request is absent."`
}

// A Candidate is a manifest's candidate, by name.
type Candidate struct {
	Document string `json:"document"`
	Revision int    `json:"revision,omitempty" doc:"Absent once erased or expired."`
	corpus.Candidate
}

// Shown is a manifest's passage, by number.
type Shown struct {
	N int `json:"n"`
	corpus.Shown
}

// Manifest returns a manifest to an auditor, or to the user or agent that it
// answered. Those get no text, and nothing of what they may no longer read.
func (a *Auditor) Manifest(c corpus.Caller, id string) (*Account, error) {
	if !c.May(corpus.Audit) {
		m, err := a.retriever.Own(c, id)
		if err != nil {
			return nil, err
		}
		return a.ownAccount(c, m)
	}
	m, err := a.consultManifest(c, "show", id)
	if err != nil {
		return nil, err
	}
	account := a.account(m)
	if err := a.cleared(c, m.Shown); errors.Is(err, corpus.Forbidden) {
		account.Request, account.Detail, account.Withheld = nil, nil, err.Error()
	} else if err != nil {
		return nil, err
	}
	return account, nil
}

func (a *Auditor) account(m *corpus.Manifest) *Account {
	account := &Account{
		Manifest: *m, Time: m.Moment.Now.UTC(), Rights: a.rights(m.Caller, m.Moment.Seq),
		Candidates: make([]Candidate, len(m.Candidates)), Shown: make([]Shown, len(m.Shown)),
	}
	for i, c := range m.Candidates {
		account.Candidates[i] = a.named(c)
	}
	for i, shown := range m.Shown {
		account.Shown[i] = Shown{i + 1, shown}
	}
	if outcome, why := a.forgotten(m); outcome == Erased {
		account.Detail, account.Withheld = nil, why
	} else {
		account.Request = &m.Detail.Request
	}
	return account
}

func (a *Auditor) named(c corpus.Candidate) Candidate {
	named := Candidate{Candidate: c}
	h, r := a.ledger.Revision(c.Entry)
	if h != nil {
		named.Document = h.ID
	}
	if r != nil {
		named.Revision = r.Number
	}
	return named
}

func (a *Auditor) ownAccount(c corpus.Caller, m *corpus.Manifest) (*Account, error) {
	account, sees := a.account(m), a.ownerSight(c, m.Caller)
	candidates, passages := account.Candidates, account.Shown
	account.Detail, account.Candidates, account.Shown = nil, []Candidate{}, []Shown{}
	if account.Withheld != "" {
		account.Withheld = "it was erased"
	}
	places := make([]int, len(candidates))
	for i, candidate := range candidates {
		places[i] = -1
		if seen, err := a.candidate(sees, m, candidate.Candidate); err != nil {
			return nil, err
		} else if seen {
			places[i], account.Candidates = len(account.Candidates), append(account.Candidates, candidate)
		}
	}
	for _, shown := range passages {
		if seen, err := sees(shown.Entry, shown.Spans); err != nil {
			return nil, err
		} else if seen {
			shown.Candidate = places[shown.Candidate]
			account.Shown = append(account.Shown, shown)
		}
	}
	return account, nil
}
