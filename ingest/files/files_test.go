package files

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/dossier/dossier/corpus"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func read(name, content string, o Options) (docs []corpus.Document, errs []error) {
	for doc, err := range Read(name, strings.NewReader(content), o) {
		if err != nil {
			errs = append(errs, err)
		} else {
			docs = append(docs, doc)
		}
	}
	return docs, errs
}

// readOne returns the only document of a file.
func readOne(t *testing.T, name, content string, o Options) corpus.Document {
	t.Helper()
	docs, errs := read(name, content, o)
	if len(docs) != 1 || errs != nil {
		t.Fatalf("%s: %d documents and errors %v, want one document", name, len(docs), errs)
	}
	return docs[0]
}

func wantText(t *testing.T, name, content, want string) {
	t.Helper()
	if got := *readOne(t, name, content, Options{}).Text; got != want {
		t.Errorf("%s: text is\n%s\nwant\n%s", name, got, want)
	}
}

// wantDocs compares a file's documents with want, which has a line of JSON for each.
func wantDocs(t *testing.T, name, content string, o Options, want string) {
	t.Helper()
	docs, errs := read(name, content, o)
	var got []string
	for _, doc := range docs {
		got = append(got, string(must(json.Marshal(doc))))
	}
	if strings.Join(got, "\n") != strings.TrimSpace(want) || errs != nil {
		t.Errorf("%s %q: errors %v and documents\n%s\nwant\n%s", name, content, errs, strings.Join(got, "\n"), want)
	}
}

// wantRefusal checks that a file gives one error, with its name and a cause, and no document.
func wantRefusal(t *testing.T, name, content string, o Options, code corpus.Code, cause string) {
	t.Helper()
	docs, errs := read(name, content, o)
	if docs != nil || len(errs) != 1 || corpus.CodeOf(errs[0]) != code ||
		!strings.HasPrefix(errs[0].Error(), name+": ") || !strings.Contains(errs[0].Error(), cause) {
		t.Errorf("%s %.60q: %d documents and errors %v, want only %s with %q", name, content, len(docs), errs, code, cause)
	}
}

func zipped(content string) string {
	var b bytes.Buffer
	w := must(gzip.NewWriterLevel(&b, gzip.BestSpeed))
	must(io.WriteString(w, content))
	must(0, w.Close())
	return b.String()
}

func encoded(name, text string) string {
	return must(must(htmlindex.Get(name)).NewEncoder().String(text))
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	const text = "Le café ferme à midi.\nLes employés déjeunent “à la cantine”.\n"
	for name, content := range map[string]string{
		"a.txt":           text,
		"README":          text,
		"A.RST":           text,
		"a.go.GZ":         zipped(text),
		"bom.txt":         "\ufeff" + text,
		"crlf.txt":        strings.ReplaceAll(text, "\n", "\r\n"),
		"cr.txt":          strings.ReplaceAll(text, "\n", "\r"),
		"unended.txt":     strings.TrimSpace(text),
		"blank lines.txt": text + "\n \n",
		"1252.txt":        encoded("windows-1252", text),
		"le.txt":          encoded("utf-16le", text),
		"be-bom.txt":      encoded("utf-16be", "\ufeff"+text),
	} {
		if doc := readOne(t, name, content, Options{}); doc.ID != name || *doc.Text != text || doc.Format != corpus.PlainText {
			t.Errorf("%s: id %q, format %q, text %q", name, doc.ID, doc.Format, *doc.Text)
		}
	}
	for charset, text := range map[string]string{
		"utf-8":        "The café is open on the weekends and in the evening for all of the staff.\n",
		"shift_jis":    strings.Repeat("社員は毎年二十日の休暇をとることができます。\n", 3),
		"gbk":          "员工每年有二十天的假期，请提前向经理申请。\n",
		"euc-kr":       "직원은 일년에 이십일의 휴가를 사용할 수 있습니다.\n",
		"windows-1251": "Отпуск составляет двадцать восемь дней в году.\n",
	} {
		wantText(t, charset+".txt", encoded(charset, text), text)
	}
	const czech = "říjen\n"
	if doc := readOne(t, "a.bin", encoded("windows-1250", czech), Options{Type: "TXT", Encoding: "windows-1250"}); *doc.Text != czech {
		t.Errorf("with the encoding given, text is %q", *doc.Text)
	}
}

func TestFirstAccentAnywhere(t *testing.T) {
	for _, around := range []int{window / 2, window, 3 * window} {
		for at := around - 3; at < around+3; at++ {
			text := strings.Repeat("the cat sat\n", at)[:at] + "é and the café\n" + strings.Repeat("the menu is in €\n", 3000)
			for _, charset := range []string{"utf-8", "windows-1252"} {
				if doc := readOne(t, "a.txt", encoded(charset, strings.ReplaceAll(text, "\n", "\r\n")), Options{}); *doc.Text != text {
					t.Errorf("%s with its first accent near byte %d is misread", charset, at)
				}
			}
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	long := zipped(strings.Repeat("words and more\n", 10_000))
	for _, c := range [][3]string{
		{"a.png", "\x89PNG", "unknown type"},
		{"id_rsa", "secret", "unknown type"},
		{"a.txt", "one\n\x00\x01\x02", "line 2 has a NUL"},
		{"a.txt", "é\n" + strings.Repeat("a", 2*window) + "\n\xe9\n", "line 3 is not UTF-8"},
		{"a.md", "---\ntitle: Only\n---\n \n", "no text"},
		{"a.txt.gz", "plain", "not a gzip"},
		{"a.txt.gz", long[:len(long)/2], "unexpected EOF"},
	} {
		wantRefusal(t, c[0], c[1], Options{}, corpus.UnreadableFile, c[2])
	}
	for _, kind := range kinds {
		if _, errs := read("empty."+kind, "", Options{}); len(errs) != 1 || !errors.Is(errs[0], ErrNoText) {
			t.Errorf("an empty %s file gives %v", kind, errs)
		}
	}
}

var kinds = []string{"txt", "md", "csv", "tsv", "json", "jsonl", "html", "docx", "pdf"}

func TestReadErrorIsNeverAnEnd(t *testing.T) {
	for _, kind := range kinds {
		// This reader fails once, and then reports the end of the file.
		r := iotest.TimeoutReader(strings.NewReader(`{"id": "a", "text": "b"}`))
		var last error
		for _, last = range Read("a."+kind, r, Options{}) {
		}
		if !errors.Is(last, iotest.ErrTimeout) {
			t.Errorf("%s ends with %v", kind, last)
		}
	}
}

func TestLimits(t *testing.T) {
	megabytes := func(unit string, n int) string {
		return strings.Repeat(zipped(strings.Repeat(unit, 1<<20/len(unit))), n)
	}
	for name, content := range map[string]string{
		"a.txt.gz":   megabytes("a", 4000),
		"a.csv.gz":   megabytes("a", 4000),
		"a.jsonl.gz": megabytes(" ", 4000),
		"a.pdf.gz":   megabytes("a", 4000),
	} {
		wantRefusal(t, name, content, Options{}, corpus.TooLarge, "over the limit")
	}
	f := must(os.Create(filepath.Join(t.TempDir(), "a")))
	defer func() { must(0, f.Close()) }()
	must(0, f.Truncate(corpus.MaxFileBytes+1))
	for _, err := range Read("a.jsonl", f, Options{}) {
		if !errors.Is(err, corpus.TooLarge) {
			t.Errorf("a file over the limit gives %v", err)
		}
	}
}

func TestRecordsStream(t *testing.T) {
	line := `{"id": "a", "valid_from": "2026-01-01T00:00:00Z", "text": "` + strings.Repeat("word ", 2000) + `"}` + "\n"
	content := strings.Repeat(zipped(strings.Repeat(line, 100)), 20)
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	for _, name := range []string{"a.jsonl.gz", "a.json.gz"} {
		n, before := 0, heap()
		for _, err := range Read(name, strings.NewReader(content), Options{}) {
			if n++; err != nil || n == 1900 && heap()-before > 2<<20 {
				t.Fatalf("%s: record %d: error %v, %d bytes held", name, n, err, heap()-before)
			}
		}
		if n != 2000 {
			t.Errorf("%s: %d records", name, n)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"---\ntitle: A\ndate: 3 Mar 2020\naccess: {allow: [group:a]}\nsections: [{heading: B, access: {}}]\n---\n# B\n",
		"sep=;\nid;text;valid_from;allow\n1;\"a\nb\";25/03/2026 10:00 +0100;group:a\n",
		"a,b\n1,5\" disk\n,\n",
		`{"documents": [{"id": 1, "text": "a", "meta": {"b": [1]}}, {"id": "c", "deleted": true}]}`,
		"<main><h1>A</h1><ol><li>b<ul><li>c</ul></ol><table><tr><td rowspan=2>d<td colspan=2>e<tr><td>f</table><pre>g</pre>",
		encoded("utf-16le", "\ufeffa,b\r\n1,2\r\n"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, kind := range kinds[:len(kinds)-1] { // the PDF parser is not ours
			checkRead(t, "a."+kind, content)
		}
	})
}

// checkRead checks what holds of any file, however broken.
func checkRead(t *testing.T, name, content string) {
	docs, errs := read(name, content, Options{})
	if docs == nil && errs == nil {
		t.Errorf("%s: an empty success", name)
	}
	for _, err := range errs {
		if code := corpus.CodeOf(err); code != corpus.UnreadableFile && code != corpus.TooLarge {
			t.Errorf("%s: %v has code %q", name, err, code)
		}
	}
	for _, doc := range docs {
		if doc.ID == "" || !doc.Deleted && !utf8.ValidString(*doc.Text) || doc.Access != nil && doc.Access.Allow != nil {
			t.Errorf("%s: %s", name, must(json.Marshal(doc)))
		}
	}
}

// BenchmarkRead reports speed in bytes of text produced, as ingest sees it.
func BenchmarkRead(b *testing.B) {
	const sentence = "Staff who work at the café may carry five days of leave into the next year. "
	paragraph := strings.Repeat(sentence, 6)
	many := func(format string) (s string) {
		for i := range 200 {
			s += fmt.Sprintf(format, i, paragraph)
		}
		return s
	}
	var pages []string
	for range 20 {
		pages = append(pages, strings.Repeat(strings.ReplaceAll(sentence, "é", "e")+"\n", 50))
	}
	for _, c := range [][2]string{
		{"short.md", "---\ntitle: Leave\ndate: 2020-01-01\n---\n" + paragraph},
		{"long.md", many("# %d\n\n%s\n\n")},
		{"latin.txt", encoded("windows-1252", many("%d %s\n"))},
		{"records.jsonl", many(`{"id": %d, "title": "Leave", "text": "%s"}` + "\n")},
		{"records.csv", "id,text\n" + many("%d,%s\n")},
		{"table.csv", "number,rule\n" + many("%d,%s\n")},
		{"main.html", "<main>" + many("<h2>%d</h2><p>%s</p>")},
		{"article.html", many("<h2>%d</h2><p>%s</p>")},
		{"a.docx", docx(many(para("Heading1", "%d")+para("", "%s")), nil)},
		{"timed.pdf", pdf("", pages...)},
		{"untimed.pdf", pdf("", pages...)},
	} {
		o := Options{Untimed: c[0] == "untimed.pdf"}
		b.Run(c[0], func(b *testing.B) {
			docs, errs := read(c[0], c[1], o)
			if errs != nil {
				b.Fatal(errs)
			}
			size := 0
			for _, doc := range docs {
				size += len(*doc.Text)
			}
			b.SetBytes(int64(size))
			for b.Loop() {
				read(c[0], c[1], o)
			}
		})
	}
}
