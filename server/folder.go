package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// IsDataFolder reports whether dir is a data folder. If it is not, and there is no
// error, it may become one: it is missing, or has only what git or a new volume
// leaves in an empty folder, the file that a shell has opened for the log, or the
// admin key that a new node has been given.
//
// Someone else's folder is an error. It would get keys among files that may be
// published, and lose whatever it has under our names.
func IsDataFolder(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("cannot read the data folder: %w", err)
	}
	// The lock is made first, and the others are what a copy of a folder must have.
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !e.IsDir() && slices.Contains([]string{"lock", "ledger.db", "node"}, e.Name())
	}) {
		return true, nil
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") && filepath.Ext(e.Name()) != ".log" && e.Name() != "lost+found" && e.Name() != AdminKeyFile {
			return false, fmt.Errorf("%s is not a data folder, and has other files, such as %q; --data names where dossier keeps its own, and a new one must be empty", dir, e.Name())
		}
	}
	return false, nil
}

// checkOwner refuses a data folder that another user made. Only root gets this far,
// and would leave files that the folder's own server cannot read.
func checkOwner(dir string) error {
	info, err := os.Stat(filepath.Join(dir, "lock"))
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); os.Geteuid() == 0 && owner != 0 {
		return fmt.Errorf("%s belongs to user %d, who could not read what root wrote there; run this as that user, or start their server first", dir, owner)
	}
	return nil
}
