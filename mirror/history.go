package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os/exec"
	"path"
	"regexp"
	"slices"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/ingest/files"
	"github.com/dossier/dossier/server"
)

// History loads the git history of the job's folders, dated by its commits.
// Running it again adds the commits made since. A bad version fails the run only
// while it is the last: after that nobody can mend it, and it is left out.
func (j *Job) History(ctx context.Context, c *client.Client) (Report, error) {
	return j.run(ctx, c, func(r *run) error {
		for _, root := range r.roots {
			if err := r.history(root); err != nil {
				return err
			}
		}
		if err := r.drain(); err != nil {
			return err
		}
		return r.synced()
	})
}

// history reads a repository twice. The first reading finds the versions that
// another of the same second covers: sent again, they would come out on top. It
// also finds the former name that each document has on the server. Every write
// carries that, so that none brings back a file erased under its former name.
// Last, it finds moves from paths that are in use again, and copies of text whose
// labels were set by hand. Those go first, so that no version is served without its labels.
func (r *run) history(root *root) error {
	// Without git or a repository there is no answer, and the reading says why.
	if shallow, _ := exec.CommandContext(r.ctx, "git", "-C", root.given, "rev-parse", "--is-shallow-repository").Output(); string(shallow) == "true\n" {
		return corpus.InvalidRequest.Errorf("%s is a shallow clone, which lacks deletions and true dates; run `git fetch --unshallow` in it, or use --sync", root.given)
	}
	stored, originals := map[string]bool{}, originals{}
	moves := moves{map[string][]string{}, map[string]corpus.Document{}}
	for s, err := range List(r.ctx, r.client, r.sourceOf(root)) {
		if err != nil {
			return err
		}
		stored[s.ID] = true
		originals.add(s)
		moves.add(s)
	}
	slot := func(d corpus.Document) uint64 { return r.hash(fmt.Sprint(d.ValidFrom.UnixMicro(), d.ID)) }
	formers, top, last, total := map[string]string{}, map[uint64]int{}, map[string]int{}, 0
	copies := map[int]corpus.Document{}
	for d, err := range r.versions(root) {
		if _, broken := errors.AsType[*files.FolderError](err); broken || r.ctx.Err() != nil {
			return errors.Join(err, context.Cause(r.ctx))
		}
		if total++; err == nil {
			top[slot(d)], last[d.ID] = total, total
			if former := formers[d.ID]; d.RenamedFrom != "" && !stored[former] && (former == "" || stored[d.ID] || !r.wasErased(former)) {
				formers[d.ID] = d.RenamedFrom
			}
			if d.CopiedFrom = cmp.Or(originals.of(d), r.displaced(d)); d.CopiedFrom != "" {
				copies[total] = d
			}
			moves.see(d)
		}
	}

	send := func(d corpus.Document, n int) error {
		if !r.claim(d.ID, file{root: root}) {
			r.fail(root.given, "", corpus.Conflict.Errorf("another folder has the id %q; load this one apart, with --prefix", d.ID))
			return nil
		} else if top[slot(d)] > n {
			return nil
		}
		// The last version withdraws what is dated later: commits that were dropped, or another file that had the path.
		if d.Latest = last[d.ID] <= n; !d.Deleted {
			d.RenamedFrom = formers[d.ID]
		}
		return r.send(parcel{d, path.Join(root.given, d.ID), !d.Deleted && !d.Latest})
	}
	for _, d := range moves.renames(stored, func(id string) bool { return last[id] > 0 }) {
		if err := r.send(parcel{d, path.Join(root.given, d.ID), true}); err != nil {
			return err
		}
	}
	for _, n := range slices.Sorted(maps.Keys(copies)) {
		if err := send(copies[n], n); err != nil {
			return err
		}
	}

	done, unread := 0, 0
	for d, err := range r.versions(root) {
		done++
		r.progress(done, total)
		switch _, past := errors.AsType[files.PastError](err); {
		case r.ctx.Err() != nil:
			return context.Cause(r.ctx)
		case errors.Is(err, files.ErrUnknownType) || errors.Is(err, files.ErrNoText):
			unread++ // nobody can take them out of the history
		case past:
			r.omit(err)
		case err != nil:
			r.fail(root.given, "", err)
		case copies[done].ID == "":
			if err := send(d, done); err != nil {
				return err
			}
		}
	}
	if unread > 0 {
		r.notef("left out of the history of %s, as empty or of unknown type: %d", root.given, unread)
	}
	return nil
}

// lastCommit ends the id of a deleted file, once another has moved to its path.
var lastCommit = regexp.MustCompile(`@[0-9a-f]{7}$`)

// displaced returns the path of such a file, if this version of it was stored under that.
func (r *run) displaced(d corpus.Document) string {
	if d.CopiedFrom = lastCommit.ReplaceAllString(d.ID, ""); d.CopiedFrom == d.ID || d.Deleted || r.rehearse(d) == "" {
		return ""
	}
	return d.CopiedFrom
}

func (r *run) wasErased(id string) bool {
	return r.rehearse(corpus.Document{ID: id, Text: new(""), SkipErased: true}) == ingest.Erased
}

// rehearse asks what no listing says, of an erased or deleted id, by a dry run. The status
// is "" if d is refused. If the server cannot say, it stops the run.
func (r *run) rehearse(d corpus.Document) ingest.Status {
	var written server.Written
	err := r.call("/documents", server.Batch{DryRun: true, Documents: []corpus.Document{d}}, &written)
	if err == nil {
		return written.Results[0].Status
	} else if !slices.Contains(faults, corpus.CodeOf(err)) {
		r.stop(err)
	}
	return ""
}

func (r *run) versions(root *root) iter.Seq2[corpus.Document, error] {
	return func(yield func(corpus.Document, error) bool) {
		for d, err := range files.History(root.given, r.Files) {
			if r.excludes(d.ID, root) {
				continue
			}
			if err == nil {
				d, err = r.address(d, file{root: root})
			}
			if !yield(d, err) {
				return
			}
		}
	}
}
