package server

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/ledger"
)

// A SourceChange replaces some of a source's settings. An absent field stays as it is.
type SourceChange struct {
	HalfLife    *string `json:"half_life,omitempty" example:"90d" doc:"How soon newer text is preferred. 0 turns it off."`
	ReviewAfter *string `json:"review_after,omitempty" example:"1y" doc:"Passages older than this are flagged overdue. 0 turns it off."`
	Untrusted   *bool   `json:"untrusted,omitempty" doc:"Its passages are flagged, and never displace trusted text as its newer edition."`
}

// A SourceState is a source's settings, and how its documents stand.
type SourceState struct {
	Name        string     `json:"name" doc:"Empty for the documents that have no source."`
	HalfLife    string     `json:"half_life,omitempty"`
	ReviewAfter string     `json:"review_after,omitempty"`
	Untrusted   bool       `json:"untrusted"`
	Documents   int        `json:"documents" doc:"Current ones."`
	Overdue     int        `json:"overdue" doc:"Those of them that are past review_after."`
	Synced      *time.Time `json:"synced,omitempty" doc:"When a sync last completed."`
}

// A SourceList is every source of a tenant, in order of name.
type SourceList struct {
	Sources []SourceState `json:"sources"`
}

type byName struct {
	Name string `path:"name" doc:"Percent-encoded."`
}

func (s *Server) mountSources() {
	route(s, op{"put-source", "PUT /sources/{name}", needs(corpus.Admin), "Change how a source's documents age"},
		func(_ context.Context, c corpus.Caller, in *struct {
			Name string `path:"name"`
			Body SourceChange
		}) (SourceState, error) {
			if err := s.putSource(c, in.Name, in.Body); err != nil {
				return SourceState{}, err
			}
			return *s.sources(c.Tenant)[in.Name], nil
		})

	route(s, op{"list-sources", "GET /sources", needs(corpus.Admin), "List the sources, with their settings and last sync"},
		func(_ context.Context, c corpus.Caller, _ *struct{}) (SourceList, error) {
			list, all := SourceList{[]SourceState{}}, s.sources(c.Tenant)
			for _, name := range slices.Sorted(maps.Keys(all)) {
				if entitle.MayChange(c, c.Principal, name) {
					list.Sources = append(list.Sources, *all[name])
				}
			}
			return list, nil
		})

	register(s, op{"source-synced", "POST /sources/{name}/synced", needs(corpus.Write), "Say that a sync of a source has completed"},
		func(_ context.Context, c corpus.Caller, in *byName) (*struct{}, error) {
			if err := s.checkSource(c, in.Name); err != nil {
				return nil, err
			}
			return nil, s.noteSync(c.Tenant, in.Name)
		})
}

func (s *Server) checkSource(c corpus.Caller, name string) error {
	return cmp.Or(corpus.CheckName("source", name), s.Writer.CheckSource(c, name))
}

func (s *Server) putSource(c corpus.Caller, name string, change SourceChange) error {
	if err := s.checkSource(c, name); err != nil {
		return err
	}
	if !entitle.Clears(c, corpus.Restricted) {
		return corpus.Forbidden.Errorf("a source's settings reach its text of every classification, and this key is capped at %s", c.Clearance)
	}
	return s.Ledger.Update(c.Principal, func(tx *ledger.Tx) error {
		old := ledger.Sources.Get(tx, c.Tenant, name)
		source := *cmp.Or(old, new(corpus.Source))
		source.Untrusted = *cmp.Or(change.Untrusted, &source.Untrusted)
		err := cmp.Or(setDuration(&source.HalfLife, "half_life", change.HalfLife),
			setDuration(&source.ReviewAfter, "review_after", change.ReviewAfter))
		if err == nil && (old == nil || source != *old) {
			ledger.Sources.Put(tx, c.Tenant, name, &source)
		}
		return err
	})
}

func setDuration(d *time.Duration, field string, text *string) error {
	if text == nil {
		return nil
	}
	parsed, err := model.ParseDuration(*text)
	if err != nil {
		return corpus.InvalidRequest.Errorf("%s %.40q must be like 36h, 90d, 2w or 1y (up to 290y), or 0 for none", field, *text)
	}
	*d = time.Duration(parsed)
	return nil
}

func spell(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return model.Duration(d).String()
}

// sources returns each source of a tenant that has settings, documents or a sync.
func (s *Server) sources(tenant string) map[string]*SourceState {
	now, all := s.Ledger.Now(), map[string]*SourceState{}
	state := func(name string) *SourceState {
		if all[name] == nil {
			all[name] = &SourceState{Name: name}
		}
		return all[name]
	}
	settings := map[string]corpus.Source{}
	for name, source := range ledger.Sources.All(s.Ledger, now.Seq, tenant) {
		settings[name] = *source
		all[name] = &SourceState{Name: name, HalfLife: spell(source.HalfLife), ReviewAfter: spell(source.ReviewAfter), Untrusted: source.Untrusted}
	}
	for name, at := range s.syncTimes(tenant) {
		state(name).Synced = &at
	}
	s.census.each(s.Ledger, func(o origin, documents int, overdue func(corpus.Source) int) {
		if o.tenant == tenant {
			state(o.source).Documents, state(o.source).Overdue = documents, overdue(settings[o.source])
		}
	})
	return all
}

// syncsFile holds when each source was last synced. No answer depends on that, and a
// watcher reports it without end, so it overwrites a file and makes no entry.
const syncsFile = "synced.json"

// parseSyncs returns the times by tenant and source.
func parseSyncs(raw []byte) (last map[string]map[string]time.Time) {
	if json.Unmarshal(raw, &last) != nil || last == nil {
		return map[string]map[string]time.Time{} // the next syncs say it again
	}
	return last
}

func (s *Server) noteSync(tenant, source string) error {
	return s.Ledger.EditFile(syncsFile, func(old []byte) []byte {
		last := parseSyncs(old)
		if last[tenant] == nil {
			last[tenant] = map[string]time.Time{}
		}
		last[tenant][source] = s.Ledger.Now().Now.UTC()
		raw, _ := json.Marshal(last) // it has only names and times
		return raw
	})
}

func (s *Server) syncTimes(tenant string) map[string]time.Time {
	raw, err := s.Ledger.ReadFile(syncsFile)
	if err != nil {
		s.log.Error("the times of syncs cannot be read", "cause", err)
	}
	return parseSyncs(raw)[tenant]
}
