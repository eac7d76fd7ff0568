package files

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// A File is one that Walk found.
type File struct {
	Name string // slash-separated, from the root; a root that is a file has its base name
	Path string // for os.Open
}

// A FolderError says that what a folder holds is not known, so that nothing in
// it may be taken for deleted.
type FolderError struct {
	Name string // like a File's; "." is the root
	Err  error
}

func (e *FolderError) Error() string {
	if e.Name == "." && errors.Is(e.Err, fs.ErrNotExist) { // it may have been meant as a file
		return "there is no such file or folder"
	}
	return fmt.Sprintf("cannot read folder %s: %v", e.Name, e.Err)
}

func (e *FolderError) Unwrap() error { return e.Err }

// Covers reports whether the file of the given name lies under the folder.
func (e *FolderError) Covers(name string) bool {
	return e.Name == "." || strings.HasPrefix(name, e.Name+"/")
}

// Walk yields the regular files under root in order of name, apart from those
// that are hidden or that git would ignore. Each error wraps a *FolderError,
// and the walk goes on after it.
//
// No link below root is followed. Its target is outside the folder, or is one
// that the walk leaves out on purpose, or comes up under its own name.
func Walk(root string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		if info, err := os.Stat(root); err == nil && !info.IsDir() {
			yield(File{Name: filepath.Base(root), Path: root}, nil)
			return
		}
		rules, err := inheritedIgnores(root)
		if err != nil {
			yield(File{}, unreadable(".", err))
			return
		}
		walk(root, ".", rules, yield)
	}
}

func walk(dir, name string, rules ignores, yield func(File, error) bool) bool {
	entries, err := os.ReadDir(dir)
	if err == nil {
		rules, err = rules.with(filepath.Join(dir, ".gitignore"))
	}
	if err != nil {
		return yield(File{}, unreadable(name, err))
	}
	for _, e := range entries {
		f := File{Name: path.Join(name, e.Name()), Path: filepath.Join(dir, e.Name())}
		switch {
		case hidden(e.Name()) || rules.match(e.Name(), e.IsDir()):
		case e.IsDir() && !walk(f.Path, f.Name, rules.enter(e.Name()), yield),
			e.Type().IsRegular() && !yield(f, nil):
			return false
		}
	}
	return true
}

func unreadable(name string, err error) error {
	return corpus.UnreadableFile.Errorf("%w", &FolderError{name, err})
}

// hidden reports whether a name is a dot file's, or one of Word's lock files.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") }

// inheritedIgnores returns the rules that reach root from the repository that
// it lies in. A folder that they ignore was asked for by name, and escapes them.
func inheritedIgnores(root string) (ignores, error) {
	dir, err := filepath.Abs(root)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	var below []string // the names that lead from dir down to root
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if dir == filepath.Dir(dir) {
			return nil, nil
		}
		dir, below = filepath.Dir(dir), append([]string{filepath.Base(dir)}, below...)
	}
	rules, err := ignores(nil).with(filepath.Join(dir, ".git", "info", "exclude"))
	for _, name := range below {
		if err == nil {
			rules, err = rules.with(filepath.Join(dir, ".gitignore"))
		}
		if rules.match(name, true) {
			rules = nil
		}
		dir, rules = filepath.Join(dir, name), rules.enter(name)
	}
	return rules, err
}
