// Package hub finds the files of a model, in a folder or on Hugging Face, and
// keeps what it downloads or derives in a cache that processes may share.
package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A Cache is a folder of files that appear whole, and are replaced only if damaged.
type Cache struct {
	Dir      string
	Progress io.Writer // for news of downloads; must not be nil
}

// Ensure returns the path of the named file, calling write to make it if it is
// missing, or no longer has the digest that was noted beside it. A cache is copied
// between machines, and damaged weights would still give vectors.
func (c Cache) Ensure(ctx context.Context, name string, write func(io.Writer) error) (string, error) {
	path := filepath.Join(c.Dir, name)
	note := path + ".sha256"
	whole := func(string) bool {
		noted, _ := os.ReadFile(note) // a missing one matches nothing
		sum, err := c.Digest(ctx, path)
		return err == nil && sum == string(noted)
	}
	return c.ensure(ctx, name, whole, func(w io.Writer) error {
		hash := sha256.New()
		if err := write(io.MultiWriter(w, hash)); err != nil {
			return err
		}
		return os.WriteFile(note, hex.AppendEncode(nil, hash.Sum(nil)), 0o644)
	})
}

// ensure writes the named file unless it is whole. Of several processes that want
// one file, one writes and the rest wait.
func (c Cache) ensure(ctx context.Context, name string, whole func(path string) bool, write func(io.Writer) error) (_ string, err error) {
	path := filepath.Join(c.Dir, name)
	if whole(path) {
		return path, nil
	}
	defer func() {
		if err != nil && exists(path) { // not wrapped, or a file that the hub has lost would pass for an optional one
			err = errors.New(path + " is damaged, and could not be replaced: " + err.Error())
		}
	}()
	lock := flock.New(path + ".lock")
	err = os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if _, unwritable := errors.AsType[*fs.PathError](err); unwritable { // as for a service's user, who has no home
		return "", fmt.Errorf("cannot write to the cache %s; name another with --cache: %w", c.Dir, err)
	} else if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if whole(path) {
		return path, nil
	}
	part, err := os.Create(path + ".part")
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(part), part.Sync(), part.Close()); err != nil {
		return "", errors.Join(err, os.Remove(part.Name()))
	}
	return path, os.Rename(part.Name(), path)
}

// announce returns a writer that shows a download's progress on a terminal. A log gets one line.
func (c Cache) announce(what string, size int64) io.Writer {
	if f, ok := c.Progress.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		_, _ = fmt.Fprintf(c.Progress, "Fetching %s (%d MB)\n", what, size/1e6)
		return io.Discard
	}
	return progressbar.NewOptions64(size, progressbar.OptionSetWriter(c.Progress), progressbar.OptionSetDescription(what),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(200*time.Millisecond), progressbar.OptionClearOnFinish())
}

// written reports whether a file has anything in it.
func written(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// remember returns the short text stored under name, computing it the first time.
func (c Cache) remember(ctx context.Context, name string, compute func() (string, error)) (string, error) {
	path, err := c.ensure(ctx, name, written, func(w io.Writer) error {
		text, err := compute()
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

// Digest returns the SHA-256 of any file, reading it only if it has changed.
// The sign of that is the inode's change time, which no copy or restore preserves.
func (c Cache) Digest(ctx context.Context, path string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return "", &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	name := fmt.Sprintf("digests/%x-%x-%x", stat.Ino, stat.Size, stat.Ctim.Nano())
	if sum, err := c.remember(ctx, name, func() (string, error) { return Sum(path) }); err == nil {
		return sum, nil
	}
	return Sum(path) // a cache baked into an image is read-only, and its inodes are new
}

// Sum returns the SHA-256 of a file, in hexadecimal.
func Sum(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
