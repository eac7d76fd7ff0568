package mirror

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/ingest/files"
)

// Sync makes the job's sources hold what its files do, and no more.
//
// It first reads everything and writes nothing, so that a wrong folder is refused
// whole. Then it sends what differs. Deletions come last, so that a run which is
// cut short has made none.
func (j *Job) Sync(ctx context.Context, c *client.Client) (Report, error) {
	return j.run(ctx, c, func(r *run) error {
		r.syncing = true
		s := &survey{run: r, stored: map[string]*stored{}, renames: map[string]string{}, held: map[string]bool{}, originals: originals{}}
		if err := s.list(); err != nil {
			return err
		}
		steps := []func() error{s.compare, s.plan, s.update, r.drain, s.delete, r.drain, r.synced}
		if len(s.stored)+len(s.originals) == 0 { // nothing to compare with, so read once
			steps = []func() error{func() error { return r.load(r.walk(), r.countFiles()) }, r.drain, r.synced}
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

// A survey is how a job's files differ from its sources.
type survey struct {
	*run
	stored  map[string]*stored
	changed []file
	arrived []arrival
	blind   bool              // something could not be read, and any document may be in it
	renames map[string]string // by new id
	held    map[string]bool   // new ids that must wait
	gone    []string

	originals originals
}

type stored struct {
	ingest.Summary
	found bool // it is in a file, or has been renamed
	same  bool // and sending it would change nothing
}

// An arrival is text under an id that did not have it.
type arrival struct {
	id, source, digest string
	fresh              bool   // the id is new
	file               string // its path, unless it is a record
}

func (r *run) sources() []string {
	var names []string
	for _, root := range r.roots {
		names = append(names, r.sourceOf(root))
	}
	return slices.Compact(names)
}

func (s *survey) list() error {
	for _, source := range s.sources() {
		for summary, err := range List(s.ctx, s.client, source) {
			if err != nil {
				return err
			}
			s.originals.add(summary)
			if name, ours := strings.CutPrefix(summary.ID, s.Prefix); ours {
				s.stored[summary.ID] = &stored{Summary: summary, found: s.excludes(name, s.roots...)}
			}
		}
	}
	return nil
}

// compare reads every file, and notes those that have anything to send.
func (s *survey) compare() error {
	return s.documents(s.walk(), s.countFiles(), func(d corpus.Document, f file) error {
		digest, mark, _ := ingest.Marks(d) // the server will say what is wrong with it
		old := s.stored[d.ID]
		if old != nil {
			old.same = !old.found && mark != "" && mark == old.Mark // an id that comes twice is a history
			if old.found = true; old.same {
				s.report.Unchanged++
				s.served[s.hash(d.ID)] = true
				return nil
			}
		}
		if former := s.stored[d.RenamedFrom]; former != nil {
			former.found = true
		} else if !d.Deleted && (old == nil || old.Digest != digest) {
			a := arrival{id: d.ID, source: d.Source, digest: digest, fresh: old == nil}
			if d.ID == s.Prefix+f.Name {
				a.file = f.Path
			}
			s.arrived = append(s.arrived, a)
		}
		if n := len(s.changed); n == 0 || s.changed[n-1] != f {
			s.changed = append(s.changed, f)
		}
		return nil
	}, s.spare)
}

// spare reports an error, and keeps whatever the file or folder may hold.
func (s *survey) spare(f file, err error) {
	s.failFile(f, err)
	old := s.stored[s.Prefix+f.Name]
	switch emptied := errors.Is(err, files.ErrNoText) && !strings.EqualFold(path.Ext(f.Name), ".pdf"); {
	case f.Name == "" || old == nil && s.Files.MayHoldRecords(f.Name) && !errors.Is(err, corpus.Conflict):
		s.blind = true
	case old != nil && !emptied: // but a scan has text, which we cannot read
		old.found = true
	}
}

// plan pairs what has left with what has arrived, and checks what remains to delete.
func (s *survey) plan() error {
	// Among files of one text, labels that were set by hand are the first to be kept.
	relabelled, all := func(old *stored) bool { return old.Relabelled }, func(*stored) bool { return true }
	text := func(a arrival) string { return a.digest }
	s.pair(all, func(a arrival) string { return a.digest + path.Base(a.id) })
	s.pair(relabelled, text)
	s.pair(all, text)
	// That a file was both moved and edited is a guess, made only where it can admit no new reader.
	s.pair(func(old *stored) bool { return old.Tightened }, func(a arrival) string { return fmt.Sprint(a.fresh, path.Base(a.id)) })
	if !s.Force {
		s.hold()
	}

	s.gone = s.missing()
	if s.blind {
		if n := len(s.gone) + len(s.renames); n > 0 {
			s.notef("not deleted or renamed, as they may be in what could not be read: %d", n)
		}
		s.gone = nil
	}

	held, lost := map[string]int{}, map[string]int{}
	for _, old := range s.stored {
		held[old.Source]++
	}
	for _, id := range s.gone {
		lost[s.stored[id].Source]++
	}
	for _, source := range s.sources() {
		if n, all := lost[source], held[source]; !s.Force && massive(n, all) {
			err := corpus.Conflict.Errorf("this would delete %d of the %d documents of source %q; see which with --dry-run, and give --force if that is right", n, all, source)
			if !s.DryRun {
				return err
			}
			s.notef("deleting %d of the %d documents of source %q needs --force", n, all, source)
		}
	}
	return nil
}

// hold keeps new files out while a document whose labels were set by hand is
// missing. Renamed and edited at once, it would look new and lose those labels.
// It stays too, or the next run would let them in.
func (s *survey) hold() {
	relabelled := slices.DeleteFunc(s.missing(), func(id string) bool { return !s.stored[id].Relabelled })
	if len(relabelled) == 0 {
		return
	}
	doubt := corpus.Conflict.Errorf("it may be a renamed edit of %s, whose labels were set by hand; if so, sync the new name and the new text in turn; if not, use `dossier document delete` first, or --force", some(relabelled))
	for _, a := range s.arrived {
		if a.fresh && a.file != "" && s.renames[a.id] == "" {
			s.held[a.id] = true
			s.fail(a.file, "", doubt)
		}
	}
	for _, id := range relabelled {
		s.stored[id].found = len(s.held) > 0
	}
}

// massive reports whether losing n of all documents looks like a wrong or unmounted folder.
func massive(n, all int) bool {
	return n == all && n > 0 || n > 2 && n > all/2 || n > 100 && n > all/10
}

// missing returns the ids of the stored documents that no file has, in order.
func (s *survey) missing() (ids []string) {
	for id, old := range s.stored {
		if !old.found {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// pair takes each arrival for the new name of an eligible missing document with the same key.
func (s *survey) pair(eligible func(*stored) bool, key func(arrival) string) {
	candidates := map[[2]string][]*stored{}
	for _, id := range s.missing() {
		if old := s.stored[id]; eligible(old) {
			k := [2]string{old.Source, key(arrival{id: id, digest: old.Digest, fresh: true})}
			candidates[k] = append(candidates[k], old)
		}
	}
	for _, a := range s.arrived {
		k := [2]string{a.source, key(a)}
		if len(candidates[k]) > 0 && s.renames[a.id] == "" {
			old := candidates[k][0]
			s.renames[a.id], old.found, candidates[k] = old.ID, true, candidates[k][1:]
		}
	}
}

// update sends what differs. compare has reported the errors.
func (s *survey) update() error {
	changed := func(yield func(file, error) bool) {
		for _, f := range s.changed {
			if !yield(f, nil) {
				return
			}
		}
	}
	return s.documents(changed, len(s.changed), func(d corpus.Document, f file) error {
		former := s.renames[d.ID]
		if old := s.stored[d.ID]; old != nil && old.same || former != "" && s.blind || s.held[d.ID] {
			return nil
		}
		if former != "" && !d.Deleted {
			d.RenamedFrom = former
		}
		d.CopiedFrom = s.originals.of(d)
		return s.send(parcel{Document: d, path: f.Path})
	}, func(file, error) {})
}

func (s *survey) delete() error {
	for _, id := range s.gone {
		deletion := corpus.Document{ID: id, Deleted: true, IfSource: []string{s.stored[id].Source}}
		if err := s.send(parcel{Document: deletion, path: id}); err != nil {
			return err
		}
	}
	return nil
}

// synced tells the server that the sources are up to date, if they are.
func (r *run) synced() error {
	if r.DryRun || r.behind {
		return nil
	}
	for _, source := range r.sources() {
		if err := r.call(client.Path("/sources/%s/synced", source), nil, nil); err != nil {
			return err
		}
	}
	return nil
}
