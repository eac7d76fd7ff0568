package mirror

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest"
)

// moves finds the stored documents whose files have moved in git, and whose paths other
// files have taken. A history gives no former name for those, since every write would
// rename the newcomer. So each is known by its last version, which another id now has.
type moves struct {
	last  map[string][]string        // the stored ids, by the date and digest of their last versions
	heirs map[string]corpus.Document // by stored id, that version under the id that it has now
}

func (m moves) add(s ingest.Summary) {
	if s.ValidFrom != nil {
		version := fmt.Sprint(s.ValidFrom.UnixMicro(), " ", s.Digest)
		m.last[version] = append(m.last[version], s.ID)
	}
}

// see notes a version in the history.
func (m moves) see(d corpus.Document) {
	if len(m.last) == 0 || d.Deleted {
		return
	}
	digest, _, _ := ingest.Marks(d) // the server will say what is wrong with it
	ids := m.last[fmt.Sprint(d.ValidFrom.UnixMicro(), " ", digest)]
	if slices.Contains(ids, d.ID) {
		m.heirs[d.ID] = corpus.Document{} // it has stayed
	} else if i := slices.IndexFunc(ids, func(id string) bool { _, found := m.heirs[id]; return !found }); i >= 0 {
		d.RenamedFrom, d.CopiedFrom = ids[i], ""
		m.heirs[ids[i]] = d
	}
}

// renames returns a write for each move whose former id is reused, in an order in
// which each finds its new id free. It keeps stored up to date.
func (m moves) renames(stored map[string]bool, reused func(id string) bool) (writes []corpus.Document) {
	formers := slices.Sorted(maps.Keys(m.heirs))
	for done := -1; done < len(writes); {
		done = len(writes)
		for _, id := range formers {
			if d := m.heirs[id]; d.ID != "" && reused(id) && !stored[d.ID] {
				writes, stored[id], stored[d.ID] = append(writes, d), false, true
				delete(m.heirs, id)
			}
		}
	}
	return writes
}
