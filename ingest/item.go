package ingest

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"time"
	"unicode/utf8"

	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest/files"
)

// An item is a document that has passed the checks which need no ledger.
type item struct {
	corpus.Document
	content corpus.Content
	outline outline
	pile    *[]*item // the items of the batch with this id and start, in order

	own   cutting
	taken map[int]*cutting // for the revisions that a rename brings, by their former numbers
}

// A cutting is the work that a new revision needs outside the transaction.
type cutting struct {
	draft *bundle.Draft // set by a rehearsal that adds the revision
	cut   *corpus.Cut   // of draft
}

// work returns the cutting for a revision of the item's former self.
func (it *item) work(number int) *cutting {
	if it.taken == nil {
		it.taken = map[int]*cutting{}
	}
	if it.taken[number] == nil {
		it.taken[number] = new(cutting)
	}
	return it.taken[number]
}

func newItem(d corpus.Document) (*item, error) {
	if err := corpus.CheckName("id", d.ID); err != nil {
		return nil, err
	}
	it := &item{Document: d, content: corpus.Content{Title: d.Title, Source: d.Source, URI: d.URI, Meta: d.Meta, To: corpus.Forever}}
	if d.ValidFrom != nil {
		it.content.From, it.content.Dated = corpus.TimeOf(*d.ValidFrom), true
	}
	if d.ValidTo != nil {
		it.content.To = corpus.TimeOf(*d.ValidTo)
	}
	if d.Format == corpus.PlainText {
		it.content.Format = d.Format
	}
	switch {
	case !spellable(d.ValidFrom) || !spellable(d.ValidTo):
		return nil, corpus.InvalidRequest.Errorf("valid_from and valid_to must lie in the years 0 to 9999, in UTC")
	case d.Deleted && (d.Text != nil || d.ValidTo != nil || d.Access != nil || d.Sections != nil || d.Supersedes != nil || d.RenamedFrom != "" || d.CopiedFrom != ""):
		return nil, corpus.InvalidRequest.Errorf("a deletion cannot have text, valid_to, access, sections, supersedes, renamed_from or copied_from")
	case d.Deleted:
		return it, nil
	case d.Text == nil:
		return nil, corpus.InvalidRequest.Errorf("text is required, unless deleted is true")
	case it.content.Dated && it.content.To <= it.content.From:
		return nil, corpus.InvalidRequest.Errorf("valid_to must be after valid_from")
	case d.Format != "" && d.Format != corpus.Markdown && d.Format != corpus.PlainText:
		return nil, corpus.InvalidRequest.Errorf("format %q is not markdown or text", d.Format)
	}
	if err := checkLimits(d); err != nil {
		return nil, err
	}
	if !utf8.ValidString(*d.Text) {
		return nil, corpus.InvalidRequest.Errorf("the text is not UTF-8")
	}
	if d.Format != corpus.PlainText && files.Labelled(*d.Text) {
		return nil, corpus.InvalidRequest.Errorf("the text's front matter says who may read it, which is heeded only in a file; send it to POST /files, or move that to access and sections")
	}
	it.content.Digest = sha256.Sum256([]byte(*d.Text))
	it.outline = outline{text: *d.Text, format: d.Format}
	var err error
	it.Access, it.Sections, err = normalize(d.Access, d.Sections)
	return it, err
}

// spellable reports whether t, if given, can be written back in RFC 3339.
func spellable(t *time.Time) bool { return t == nil || 0 <= t.UTC().Year() && t.UTC().Year() <= 9999 }

func checkLimits(d corpus.Document) error {
	meta := 0
	for name, value := range d.Meta {
		meta += len(name) + len(value)
	}
	err := cmp.Or(
		corpus.CheckSize("bytes of text", len(*d.Text), corpus.MaxTextBytes),
		corpus.CheckSize("bytes in the title", len(d.Title), corpus.MaxTitleBytes),
		corpus.CheckSize("bytes in the uri", len(d.URI), corpus.MaxTitleBytes),
		corpus.CheckSize("bytes of meta", meta, corpus.MaxMetaBytes),
		corpus.CheckSize("documents superseded", len(d.Supersedes), corpus.MaxSuperseded),
	)
	if d.Source != "" {
		err = cmp.Or(err, corpus.CheckName("source", d.Source))
	}
	for _, id := range d.Supersedes {
		err = cmp.Or(err, corpus.CheckName("superseded id", id))
	}
	return err
}

// same reports whether a and b differ in nothing but their starts.
func same(a, b *corpus.Content) bool {
	return a.Digest == b.Digest && a.Title == b.Title && a.Source == b.Source && a.URI == b.URI &&
		a.Format == b.Format && a.To == b.To && maps.Equal(a.Meta, b.Meta)
}
