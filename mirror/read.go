package mirror

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest/files"
)

// A root is one of a job's paths.
type root struct {
	given  string
	real   string // absolute, without links
	folder string // real, or for a file the folder that it is in

	source, folderSource string // the default sources of real and of folder

	exclude []string // the job's globs that lead into it from the working folder, without the part that does
}

func (j *Job) roots() (roots []*root, err error) {
	for _, glob := range j.Exclude {
		if !doublestar.ValidatePattern(glob) {
			return nil, corpus.InvalidRequest.Errorf("%q is not a pattern, such as *.png or drafts/**", glob)
		}
	}
	for _, given := range j.Paths {
		r := &root{given: given}
		if r.real, err = filepath.Abs(given); err != nil {
			return nil, err
		}
		// The walk reports a path that is missing, as it does any that it cannot read.
		top, base := r.real, ""
		if info, err := os.Stat(given); err == nil && !info.IsDir() {
			top, base = filepath.Split(r.real)
		}
		r.folder = resolve(filepath.Clean(top))
		r.real = filepath.Join(r.folder, base)
		for _, glob := range j.Exclude {
			whole, _ := filepath.Abs(glob)
			below, err := filepath.Rel(top, whole)
			if below == "." { // its ids would not tell a sync which documents to keep
				return nil, corpus.InvalidRequest.Errorf("%s is both to be loaded and excluded; leave it out of the paths, or name a folder above it", given)
			} else if err == nil && filepath.IsLocal(below) {
				r.exclude = append(r.exclude, filepath.ToSlash(below))
			}
		}
		r.source, r.folderSource = sourceAt(r.real), sourceAt(r.folder)
		if !slices.ContainsFunc(roots, func(o *root) bool { return o.real == r.real }) {
			roots = append(roots, r)
		}
	}
	return roots, nil
}

// sourceAt names the default source of a real path. Readers see the name, so the
// folders above go into it only as a digest, which keeps two docs folders apart.
func sourceAt(real string) string {
	return fmt.Sprintf("%s-%.6x", filepath.Base(real), sha256.Sum256([]byte(real)))
}

func resolve(name string) string {
	resolved, _ := filepath.EvalSymlinks(name)
	return cmp.Or(resolved, name)
}

// A file is one that a walk found.
type file struct {
	files.File
	root *root
}

// walk yields the files under roots, and an error for each folder that cannot be read.
func (j *Job) walk(roots []*root) iter.Seq2[file, error] {
	return func(yield func(file, error) bool) {
		data, _ := filepath.Abs(j.Data)
		data = resolve(data) + string(filepath.Separator)
		for _, root := range roots {
			for f, err := range files.Walk(root.given) {
				name := f.Name
				if folder, ok := errors.AsType[*files.FolderError](err); ok {
					name, f.Path = folder.Name, filepath.Join(root.given, folder.Name)
				}
				own := j.Data != "" && strings.HasPrefix(filepath.Join(root.folder, name), data)
				if !own && !j.excludes(name, root) && !yield(file{f, root}, err) {
					return
				}
			}
		}
	}
}

// excludes reports whether a glob matches a file under one of roots, or a folder
// above it: by its name, its path from the root, or its path as a shell completes it.
func (j *Job) excludes(name string, roots ...*root) bool {
	matches := func(globs []string, name string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(path.Clean(glob), name) })
	}
	for ; name != "." && name != "/" && name != ""; name = path.Dir(name) {
		if matches(j.Exclude, name) || matches(j.Exclude, path.Base(name)) ||
			slices.ContainsFunc(roots, func(r *root) bool { return matches(r.exclude, name) }) {
			return true
		}
	}
	return false
}

func (r *run) walk() iter.Seq2[file, error] { return r.Job.walk(r.roots) }

func (r *run) countFiles() (n int) {
	if r.Progress != nil {
		for range r.walk() { //nolint:errcheck // the reading reports them
			n++
		}
	}
	return n
}

// read yields a file's documents as they are to be sent.
func (r *run) read(f file) iter.Seq2[corpus.Document, error] {
	return func(yield func(corpus.Document, error) bool) {
		content, err := os.Open(f.Path)
		if err != nil {
			yield(corpus.Document{}, corpus.UnreadableFile.Errorf("%w", err))
			return
		}
		defer func() { _ = content.Close() }() // it was only read
		for d, err := range files.Read(f.Name, content, r.Files) {
			if err == nil {
				d, err = r.address(d, f)
			}
			if !yield(d, err) {
				return
			}
		}
	}
}

// address gives a document its place on the server.
func (r *run) address(d corpus.Document, f file) (corpus.Document, error) {
	// JSON would replace the bytes of a name that is not UTF-8, and so merge two files.
	if err := corpus.CheckName("id", d.ID); err != nil {
		return d, err
	}
	whole := d.ID == f.Name
	home := f.root.source
	if whole && !r.syncing { // a file loaded by itself is still its folder's
		home = f.root.folderSource
	}
	if d.Source = cmp.Or(d.Source, r.Files.Base.Source, home); r.syncing {
		d.Source = r.sourceOf(f.root)
	}
	if !r.TakeOver {
		d.IfSource = []string{d.Source, f.root.source, home}
		if whole {
			d.IfSource = append(d.IfSource, f.root.folderSource)
		}
		d.IfSource = slices.Compact(d.IfSource)
	}
	// Dated records may be a history, in any order. Anything else is all there is.
	d.Latest = r.syncing && !d.Deleted && (whole || d.ValidFrom == nil)
	d.SkipErased = true

	d.ID, d.Supersedes = r.Prefix+d.ID, slices.Clone(d.Supersedes)
	for i := range d.Supersedes {
		d.Supersedes[i] = r.Prefix + d.Supersedes[i]
	}
	if d.RenamedFrom != "" {
		d.RenamedFrom = r.Prefix + d.RenamedFrom
	}
	return d, nil
}

func (j *Job) sourceOf(r *root) string { return cmp.Or(j.Files.Base.Source, r.source) }

// documents calls use with each document of the files that no earlier file has
// claimed the id of, and bad with each error. use may end it.
func (r *run) documents(all iter.Seq2[file, error], total int, use func(corpus.Document, file) error, bad func(file, error)) error {
	done := 0
	for next := range r.readAhead(all) {
		f, d, err := next.file, next.doc, next.err
		switch {
		case r.ctx.Err() != nil:
			return r.ctx.Err()
		case next.end:
			done++
			r.progress(done, total)
		case err != nil:
			bad(f, err)
		case !r.claim(d.ID, f):
			bad(f, corpus.Conflict.Errorf("another file has the id %q; load this one apart, with --prefix", d.ID))
		default:
			if err := use(d, f); err != nil {
				return err
			}
		}
	}
	return r.ctx.Err()
}

// load sends the documents of the files.
func (r *run) load(all iter.Seq2[file, error], total int) error {
	return r.documents(all, total, func(d corpus.Document, f file) error { return r.send(parcel{Document: d, path: f.Path}) }, r.failFile)
}

func (r *run) failFile(f file, err error) {
	if errors.Is(err, files.ErrUnknownType) {
		err = fmt.Errorf("%w, or leave it out with --exclude", err)
	}
	r.fail(f.Path, f.Name, err)
}
