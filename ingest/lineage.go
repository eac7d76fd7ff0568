package ingest

import (
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// supersede makes r replace the listed documents from its start. A nil list
// changes nothing. So that a history can be sent again in any order, a list
// withdraws only what its own version declared, or if that is the latest, what it
// found declared; and a version that is not the latest declares only when fresh.
func (e *edit) supersede(r *corpus.Revision, ids []string, fresh bool) error {
	if ids == nil {
		return nil
	}
	_, after := divide(e.history(), r.From)
	latest := !slices.ContainsFunc(after, stands)
	answersFor := func(s corpus.Succession) bool {
		return s.By == e.id && s.Withdrawn == 0 && (s.From == r.From || latest && (s.Entry < r.Entry || s.From > r.From))
	}
	listed := e.withNewIDs(ids)
	for _, id := range e.history().Supersedes {
		if old := e.of(id); !listed[id] && slices.ContainsFunc(old.history().Successors, answersFor) {
			if err := old.permit(); err != nil {
				return err
			}
			old.change(&ledger.Supersede{By: e.id, Withdraw: true})
		}
	}
	if !latest && !fresh {
		return nil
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

// withNewIDs returns ids, and those that their documents have been renamed to. A list
// that still has a former id must not bring that document back.
func (e *edit) withNewIDs(ids []string) map[string]bool {
	return reach(ids, func(id string) (next []string) {
		for _, r := range e.of(id).history().Renames {
			if r.From == id {
				next = append(next, r.To)
			}
		}
		return next
	})
}

// reach returns ids, and all that next leads to from them.
func reach(ids []string, next func(id string) []string) map[string]bool {
	all := map[string]bool{}
	for queue := slices.Clone(ids); len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !all[id] {
			all[id], queue = true, append(queue, next(id)...)
		}
	}
	return all
}

// succeed records that the document is replaced, unless that closes a cycle.
func (e *edit) succeed(s *ledger.Supersede) error {
	top := len(e.of(s.By).history().Successors) == 0 // then nothing leads to it, however long the chain
	if s.By == e.id || !top && e.leadsTo(s.By) {
		return corpus.InvalidRequest.Errorf("%q cannot supersede %q: that would make a cycle", s.By, e.id)
	}
	e.change(s)
	return nil
}

// leadsTo reports whether the document is id, or supersedes it through any others.
func (e *edit) leadsTo(id string) bool {
	return reach([]string{e.id}, func(id string) []string { return e.of(id).history().Supersedes })[id]
}

// reschedule moves the start of the successions that the document was to begin at from.
func (e *edit) reschedule(from, to corpus.Time) {
	for _, id := range e.history().Supersedes {
		old := e.of(id)
		for _, s := range old.history().Successors {
			if s.By == e.id && s.Withdrawn == 0 && s.From == from && from != to {
				old.change(&ledger.Supersede{By: e.id, Withdraw: true})
				old.change(&ledger.Supersede{By: e.id, From: to, Maker: s.Maker})
			}
		}
	}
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
