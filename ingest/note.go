package ingest

import (
	"cmp"
	"context"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// defaultNoteSource holds the notes of keys that name no source.
const defaultNoteSource = "notes"

// Note saves or revises one of c's notes, as the document SOURCE/PRINCIPAL/NAME.
// The name may be that whole id. A new note is private to c's principal.
func (w *Writer) Note(ctx context.Context, c corpus.Caller, name, text string) (Result, error) {
	source := defaultNoteSource
	if len(c.Sources) > 0 {
		source = c.Sources[0]
	}
	folder := source + "/" + c.Principal + "/"
	name = strings.TrimPrefix(name, folder)
	if err := cmp.Or(corpus.CheckName("name", name), corpus.CheckSize("bytes in the note", len(text), corpus.MaxNoteBytes)); err != nil {
		return Result{}, err
	}
	if strings.Contains(name, "/") {
		return Result{}, corpus.InvalidRequest.Errorf("a note's name cannot contain a slash; use one like project-decisions")
	}

	// The key may be allowed to change more than its notes; the model is not.
	// IfRevision makes this check hold until the commit.
	id, last := folder+name, 0
	if h := w.Ledger.History(c.Tenant, id); h != nil {
		if r := governing(h, w.Ledger.Now().Now); r != nil {
			if h.Owner != c.Principal || !corpus.IsNote(r.Meta) {
				return Result{}, corpus.Conflict.Errorf("%q is not one of your notes; choose another name", id)
			}
			last = h.Written
		}
	}
	results, err := w.Write(ctx, c, []corpus.Document{{
		ID: id, Title: name, Text: &text, Source: source, Meta: map[string]string{corpus.NoteField: corpus.NoteValue}, IfRevision: &last,
	}})
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}
