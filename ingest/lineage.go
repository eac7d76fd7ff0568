package ingest

import (
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// supersede makes r replace the listed documents from its start. A nil list
// changes nothing. Only the latest revision withdraws what it leaves out, so
// that sending a history again has no effect.
func (e *edit) supersede(r *corpus.Revision, ids []string) error {
	h := e.history()
	later := slices.ContainsFunc(h.Revisions, func(o *corpus.Revision) bool { return o.From > r.From && o.Withdrawn == 0 && !o.Ending() })
	for _, id := range h.Supersedes {
		if ids != nil && !later && !slices.Contains(ids, id) {
			if err := e.of(id).permit(); err != nil {
				return err
			}
			e.of(id).change(&ledger.Supersede{By: e.id, Withdraw: true})
		}
	}

	maker := e.caller.Principal
	if e.caller.May(corpus.Admin) && len(e.caller.Sources) == 0 {
		maker = ""
	}
	for _, id := range ids {
		old := e.of(id)
		if slices.ContainsFunc(old.history().Successors, func(s corpus.Succession) bool { return s.By == e.id && s.Withdrawn == 0 && s.From <= r.From }) {
			continue
		}
		if err := old.permit(); err != nil {
			return err
		}
		if err := old.succeed(&ledger.Supersede{By: e.id, From: r.From, Maker: maker}); err != nil {
			return err
		}
	}
	return nil
}

// succeed records that the document is replaced, unless that closes a cycle.
func (e *edit) succeed(s *ledger.Supersede) error {
	seen := map[string]bool{}
	for todo := []string{e.id}; len(todo) > 0; todo = todo[1:] {
		if todo[0] == s.By {
			return corpus.InvalidRequest.Errorf("%q cannot supersede %q: that would make a cycle", s.By, e.id)
		}
		if !seen[todo[0]] {
			seen[todo[0]] = true
			todo = append(todo, e.of(todo[0]).history().Supersedes...)
		}
	}
	e.change(s)
	return nil
}

// claim prepares an unused id for its first entry. History may arrive in any
// order, so the id may be superseded already; but by another writer, that would
// be a way to hide documents that they may not change.
func (e *edit) claim() {
	if h := e.history(); h.Owner == "" {
		for _, s := range h.Successors {
			if s.Withdrawn == 0 && s.Maker != "" && s.Maker != e.caller.Principal {
				e.change(&ledger.Supersede{By: s.By, Withdraw: true})
			}
		}
	}
}

// rename deletes the document's former self, and returns the version whose labels
// it had. What superseded that supersedes this: a new name is not new text.
func (e *edit) rename(from string) (*corpus.Revision, error) {
	old := e.of(from)
	former := old.governing(e.tx.Now().Now)
	if from == e.id || former == nil {
		return nil, nil
	}
	if err := old.permit(); err != nil {
		return nil, err
	}
	old.change(&ledger.Delete{})
	for _, s := range old.history().Successors {
		if s.Withdrawn == 0 && s.By != e.id {
			if err := e.succeed(&ledger.Supersede{By: s.By, From: s.From, Maker: s.Maker}); err != nil {
				return nil, err
			}
		}
	}
	return former, nil
}
