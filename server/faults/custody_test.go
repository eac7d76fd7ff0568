package faults

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server"
)

// erase checks that no file is left with a sentence that d has had, under any id.
func (s *simulation) erase(d *document) {
	err := s.w.Try("POST /erasures", audit.Subject{Document: d.id}, nil)
	s.tell("erase %q: %v", d.id, err)
	if errors.Is(err, corpus.LegalHold) && slices.ContainsFunc(s.documents, func(d *document) bool { return d.held != nil }) {
		return // it may share a manifest or an id with the one that is held
	} else if err != nil || d.held != nil {
		s.t.Fatalf("erasing %q, held from %v: %v", d.id, d.held, err)
	}
	d.erased, d.versions, s.thinned = true, nil, true
	s.addDocument()

	dir := os.DirFS(s.w.Dir)
	err = fs.WalkDir(dir, ".", func(path string, _ fs.DirEntry, _ error) error {
		raw, _ := fs.ReadFile(dir, path) // it may be a folder, or a segment that has been merged away
		for _, sentence := range d.said {
			if bytes.Contains(raw, []byte(sentence)) {
				return errors.New(path + " has " + sentence)
			}
		}
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// retain seldom places a hold, and otherwise expires what is over a day old.
func (s *simulation) retain() {
	if d := pick(s, s.documents...); s.oneIn(10) && d.exists() && d.held == nil {
		s.tell("hold %q", d.id)
		s.w.Do("POST /holds", audit.Subject{Document: d.id}, nil)
		d.held = new(s.expired)
		return
	}
	var expiry audit.Expiry
	s.w.Do("PUT /retention", server.Retention{Period: "1d"}, nil)
	s.w.Do("POST /retention/run", nil, &expiry)
	s.w.Do("PUT /retention", server.Retention{Period: "0"}, nil) // so that it does not run by itself
	s.tell("expire %+v", expiry)
	s.expired, s.thinned = s.now.Add(-24*time.Hour), s.thinned || expiry.Revisions > 0
}
