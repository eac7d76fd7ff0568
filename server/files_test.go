package server_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"os"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/retrieve"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// uploadFile posts a file, followed by fields given as name and value.
func uploadFile(u servertest.User, name string, content io.Reader, fields ...string) (written server.Written, _ error) {
	var parts bytes.Buffer
	form := multipart.NewWriter(&parts)
	_, _ = form.CreateFormFile("file", name)
	head := strings.NewReader(parts.String())
	parts.Reset()
	for i := 0; i < len(fields); i += 2 {
		_ = form.WriteField(fields[i], fields[i+1])
	}
	_ = form.Close()
	reply, err := u.Client().Send(u.T.Context(), "POST", "/files", form.FormDataContentType(), io.MultiReader(head, content, &parts))
	if err != nil {
		return written, err
	}
	err = json.NewDecoder(reply.Body).Decode(&written)
	return written, errors.Join(err, reply.Body.Close())
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestUpload(t *testing.T) {
	w := servertest.New(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	staff, hr := w.Reader("sam"), w.Reader("hana", "hr")

	_, err := uploadFile(w.User, "pay.md", strings.NewReader("---\nallow: [group:hr]\n---\nSalaries"),
		"id", "hr/pay", "title", "2026", "valid_from", "2026-03-01T00:00:00Z", "meta", `{"site": "north"}`, "access", `{"allow": ["everyone"]}`)
	if err != nil {
		t.Fatal(err)
	}
	var got retrieve.Reading
	if hr.Do("GET /documents/hr%2Fpay", nil, &got); got.Text != "Salaries\n" || got.Title != "2026" || got.Meta["site"] != "north" || got.ValidFrom == nil {
		t.Errorf("the document is %+v", got)
	}
	staff.Refused(corpus.NotFound, "GET /documents/hr%2Fpay", nil)

	if _, err := uploadFile(w.User, "t.csv", strings.NewReader("key,note\n1,apples\n2,pears\n"), "id_field", "key", "text_field", "note"); err != nil {
		t.Fatal(err)
	}
	if w.Do("GET /documents/2", nil, &got); got.Text != "pears" {
		t.Errorf("the record is %+v", got)
	}

	head := w.Ledger.Head()
	for _, c := range []struct {
		code          corpus.Code
		name, content string
		fields        []string
	}{
		{corpus.UnreadableFile, "a.png", "PNG", nil},
		{corpus.UnreadableFile, "a.md", "", nil},
		{corpus.UnreadableFile, "a.jsonl", "{\"id\": \"good\", \"text\": \"a\"}\n{\"id\": \"bad\"}\n", nil},
		{corpus.InvalidRequest, "", "text", nil},
		{corpus.InvalidRequest, "a.md", "text", []string{"allow", "everyone"}},
		{corpus.InvalidRequest, "a.md", "text", []string{"access", "everyone"}},
		{corpus.InvalidRequest, "a.md", "text", []string{"access", `{"denied": ["user:sam"]}`}},
		{corpus.InvalidRequest, "a.md", "text", []string{"access", `{"allow": ["everyone"], "deny": ["user:sam"], "deny": []}`}},
		{corpus.InvalidRequest, "a.md", "text", []string{"valid_from", "March"}},
		{corpus.InvalidRequest, "a.md", "text", []string{"title", "a", "title", "b"}},
		{corpus.InvalidRequest, "a.md", "text", []string{"encoding", "latin9000"}},
		{corpus.Conflict, "a.md", "text", []string{"if_revision", "3"}},
		{corpus.TooLarge, "a.md", "text", []string{"title", strings.Repeat("x", 2<<20)}},
	} {
		if _, err := uploadFile(w.User, c.name, strings.NewReader(c.content), c.fields...); corpus.CodeOf(err) != c.code {
			t.Errorf("%s with %.40q: got %v, want %s", c.name, c.fields, err, c.code)
		}
	}
	if _, err := uploadFile(w.User, "endless.txt", zeros{}); corpus.CodeOf(err) != corpus.TooLarge {
		t.Errorf("an endless file: got %v", err)
	}
	w.Refused(corpus.InvalidRequest, "POST /files", map[string]string{"file": "a.md"})
	if left, _ := os.ReadDir(temporary); len(left) > 0 || w.Ledger.Head() != head {
		t.Errorf("refused uploads wrote entries, or left %v", left)
	}
}

func TestUploadNotesAScannedPage(t *testing.T) {
	content, err := os.ReadFile("../ingest/files/testdata/signed.pdf")
	if err != nil {
		t.Fatal(err)
	}
	written, err := uploadFile(servertest.New(t).User, "signed.pdf", bytes.NewReader(content))
	if err != nil || len(written.Results) != 1 || len(written.Notes) != 1 || !strings.Contains(written.Notes[0], "page 2 ") {
		t.Errorf("the reply is %+v, with error %v", written, err)
	}
}
