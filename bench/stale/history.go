package stale

import (
	"cmp"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest/files"
)

// Read returns the dated revisions and deletions in a history file, or in a
// folder of a git repository. It tells skip of each one that it cannot use.
func Read(path string, skip func(error)) ([]corpus.Document, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	var source iter.Seq2[corpus.Document, error]
	if info, err := f.Stat(); err == nil && info.IsDir() {
		source = files.History(path, files.Options{})
	} else {
		source = files.Read(filepath.Base(path), f, files.Options{})
	}
	var history []corpus.Document
	var first error
	for d, err := range source {
		if err == nil && d.ValidFrom == nil {
			err = corpus.InvalidRequest.Errorf("%q has no valid_from; a history is dated revisions, as JSON lines or in git", d.ID)
		}
		if err == nil {
			history = append(history, d)
		} else if first = cmp.Or(first, err); skip != nil {
			skip(err)
		}
	}
	if len(history) == 0 {
		return nil, cmp.Or(first, corpus.InvalidRequest.Errorf("%s has no documents", path))
	}
	return history, nil
}

// A lineage is the editions of one document, oldest first. The last is current.
type lineage []corpus.Document

// lineages returns the documents that are alive at the end of history, and that
// end. It divides the history into equal periods, and an edition is what a
// document said at the end of one.
func lineages(history []corpus.Document, periods int) (all []lineage, end time.Time) {
	history = slices.SortedStableFunc(slices.Values(history), func(a, b corpus.Document) int { return a.ValidFrom.Compare(*b.ValidFrom) })
	start, end := *history[0].ValidFrom, *history[len(history)-1].ValidFrom
	period := func(d corpus.Document) int64 {
		return (d.ValidFrom.Unix() - start.Unix()) * int64(periods) / (end.Unix() - start.Unix() + 1)
	}
	byID := map[string]lineage{}
	for _, d := range history {
		l := byID[d.ID]
		if d.Deleted || d.Text == nil {
			delete(byID, d.ID)
			continue
		}
		if n := len(l); n > 0 && *l[n-1].Text == *d.Text {
			continue
		} else if n > 0 && period(l[n-1]) == period(d) {
			l = l[:n-1]
		}
		byID[d.ID] = append(l, d)
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		all = append(all, byID[id])
	}
	return all, end
}
