package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest/files"
)

// A FileForm is the parts of an upload. Strings and times are sent as they are,
// and the others as JSON.
type FileForm struct {
	File string `json:"file" format:"binary" doc:"Its name's extension picks the reader."`

	ID          string            `json:"id,omitempty" doc:"The file's name unless given. Records keep their own."`
	Title       string            `json:"title,omitempty"`
	Source      string            `json:"source,omitempty"`
	URI         string            `json:"uri,omitempty"`
	Meta        map[string]string `json:"meta,omitempty"`
	ValidFrom   *time.Time        `json:"valid_from,omitempty"`
	ValidTo     *time.Time        `json:"valid_to,omitempty"`
	Supersedes  []string          `json:"supersedes,omitzero"`
	Access      *corpus.Label     `json:"access,omitempty" doc:"The file's own label can only narrow this one."`
	Sections    []corpus.Rule     `json:"sections,omitzero" doc:"Rules for headings."`
	IfRevision  *int              `json:"if_revision,omitempty"`
	RenamedFrom string            `json:"renamed_from,omitempty"`
	DryRun      bool              `json:"dry_run,omitempty"`

	Type         string          `json:"type,omitempty" doc:"An extension that picks the reader, whatever the name."`
	Encoding     string          `json:"encoding,omitempty" doc:"Such as windows-1250, in place of detection."`
	DateOrder    files.DateOrder `json:"date_order,omitempty" enum:"day-first,month-first"`
	IDField      string          `json:"id_field,omitempty"`
	TextField    string          `json:"text_field,omitempty"`
	MetaFields   []string        `json:"meta_fields,omitempty" doc:"Columns or fields to keep as metadata."`
	IgnoreFields []string        `json:"ignore_fields,omitempty"`
	TrustRecords bool            `json:"trust_records,omitempty" doc:"Let records' own labels and sources stand, where the form gives none."`
}

// maxFormBytes bounds all the parts of an upload but its file.
const maxFormBytes = 1 << 20

// An upload is a request whose body is left to its handler, since huma would
// spill a large file to disk, beyond the reach of erasure.
type upload struct{ request *http.Request }

func (u *upload) Resolve(ctx huma.Context) []error {
	u.request = humaecho.UnwrapV4(ctx).Request()
	return nil
}

func (s *Server) mountFiles() {
	route(s, op{"write-file", "POST /files", needs(corpus.Write), "Write the documents in a file, all or nothing"},
		func(ctx context.Context, c corpus.Caller, in *upload) (Written, error) {
			form, content, err := s.readForm(in.request)
			if err != nil {
				return Written{}, err
			}
			if err := s.reauthenticate(ctx); err != nil {
				return Written{}, err
			}
			var notes []string
			batch, options := Batch{DryRun: form.DryRun}, form.options()
			if err := options.Check(); err != nil {
				return Written{}, err
			}
			options.Note = func(note string) { notes = append(notes, note) }
			for d, err := range files.Read(form.File, bytes.NewReader(content), options) {
				if err = cmp.Or(err, corpus.CheckSize("documents in a batch", len(batch.Documents)+1, corpus.MaxBatch)); err != nil {
					return Written{}, err
				}
				batch.Documents = append(batch.Documents, d)
			}
			written, err := s.write(ctx, c, batch)
			written.Notes = notes
			return written, err
		})
	s.OpenAPI().Paths["/files"].Post.RequestBody = &huma.RequestBody{
		Required: true, Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: s.formSchema(true)}},
	}
}

func (s *Server) formSchema(ref bool) *huma.Schema {
	return s.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[FileForm](), ref, "")
}

// readForm returns an upload's fields, with the file's name as File, and its content.
func (s *Server) readForm(r *http.Request) (form FileForm, content []byte, err error) {
	if err := corpus.CheckSize("bytes in the upload", int(r.ContentLength), corpus.MaxFileBytes+maxFormBytes); err != nil {
		return form, nil, err
	}
	parts, err := r.MultipartReader()
	if err != nil {
		return form, nil, corpus.InvalidRequest.Errorf("the body must be multipart/form-data, as from curl -F file=@NAME")
	}
	schema, fields, room := s.formSchema(false), map[string]any{}, maxFormBytes
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // wrapped, it means that the body was cut short
			break
		} else if err != nil {
			return form, nil, cutShort(err)
		}
		name := part.FormName()
		switch field := schema.Properties[name]; {
		case field == nil || fields[name] != nil:
			err = corpus.InvalidRequest.Errorf("the part %.80q is unknown or repeated; /openapi.json lists the parts", name)
		case name == "file":
			fields[name] = part.FileName()
			content, err = readPart(part, corpus.MaxFileBytes)
		default:
			var value []byte
			if value, err = readPart(part, room); err == nil {
				room -= len(value)
				fields[name], err = fieldValue(name, field, value)
			}
		}
		if err != nil {
			return form, nil, err
		}
	}

	var check huma.ValidateResult
	huma.Validate(s.OpenAPI().Components.Schemas, schema, huma.NewPathBuffer([]byte("form"), len("form")), huma.ModeWriteToServer, fields, &check)
	if len(check.Errors) > 0 {
		return form, nil, corpus.InvalidRequest.Errorf("%s", transportProblem(http.StatusUnprocessableEntity, "", check.Errors...).Detail)
	}
	encoded, err := json.Marshal(fields)
	if err = errors.Join(err, json.Unmarshal(encoded, &form)); err != nil {
		return form, nil, corpus.InvalidRequest.Errorf("reading the form: %w", err)
	}
	if form.File = cmp.Or(form.File, form.ID); form.File == "" {
		return form, nil, corpus.InvalidRequest.Errorf("the file has no name; send it as curl -F file=@NAME does, with the @, or give an id")
	}
	return form, content, corpus.CheckName("file name", form.File)
}

func readPart(part *multipart.Part, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(part, int64(limit)+1))
	if err != nil {
		return nil, cutShort(err)
	}
	if len(content) > limit {
		return nil, corpus.TooLarge.Errorf("the part %q is over the limit of %d MB for a file, or %d MB for the other parts", part.FormName(), corpus.MaxFileBytes>>20, maxFormBytes>>20)
	}
	return content, nil
}

func fieldValue(name string, field *huma.Schema, raw []byte) (value any, _ error) {
	switch {
	case !utf8.Valid(raw):
		return nil, corpus.InvalidRequest.Errorf("the part %q is not UTF-8", name)
	case field.Type == huma.TypeString:
		return string(raw), nil
	case json.Unmarshal(raw, &value) != nil || value == nil:
		return nil, corpus.InvalidRequest.Errorf("the part %q must be JSON, as in POST /documents", name)
	}
	return value, checkJSON(raw)
}

func (f *FileForm) options() files.Options {
	return files.Options{
		Base: corpus.Document{
			ID: f.ID, Title: f.Title, Source: f.Source, URI: f.URI, Meta: f.Meta, ValidFrom: f.ValidFrom, ValidTo: f.ValidTo,
			Supersedes: f.Supersedes, Access: f.Access, Sections: f.Sections, IfRevision: f.IfRevision, RenamedFrom: f.RenamedFrom,
		},
		Type: f.Type, Encoding: f.Encoding, DateOrder: f.DateOrder,
		IDField: f.IDField, TextField: f.TextField, Meta: f.MetaFields, Ignore: f.IgnoreFields, TrustRecords: f.TrustRecords,
	}
}
