package files

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
)

// pdf returns a file with the given pages and extra entries in its trailer.
// Its font draws @ for the ligature ﬁ and ^ for 𠮷, which takes two UTF-16 units.
func pdf(trailer string, pages ...string) string {
	stream := func(s string) string { return fmt.Sprintf("<< /Length %d >>\nstream\n%s\nendstream", len(s), s) }
	objects := []string{
		"<< /Type /Catalog /Pages 2 0 R >>",
		"",
		"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 4 0 R >>",
		stream("begincmap 1 begincodespacerange <00> <FF> endcodespacerange 2 beginbfchar <40> <FB01> <5E> <D842DFB7> endbfchar endcmap"),
		"<< /Title (Handbook) >>",
	}
	kids := ""
	for _, text := range pages {
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		draw := "0 0 100 100 re f"
		if text != "" {
			draw = "BT /F 10 Tf 12 TL 50 750 Td (" + strings.ReplaceAll(text, "\n", ") Tj T* (") + ") Tj ET"
		}
		objects = append(objects, fmt.Sprintf("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> /Contents %d 0 R >>",
			len(objects)+2), stream(draw))
	}
	objects[1] = fmt.Sprintf("<< /Type /Pages /Kids [%s] /Count %d >>", kids, len(pages))
	file, xref := "%PDF-1.4\n", fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		xref += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%s%strailer\n<< /Size %d /Root 1 0 R /Info 5 0 R %s >>\nstartxref\n%d\n%%%%EOF\n", file, xref, len(objects)+1, trailer, len(file))
}

func TestPDF(t *testing.T) {
	for _, untimed := range []bool{false, true} {
		wantDocs(t, "a.PDF", pdf("", "The @rst para-\ngraph on KTX-\n4471", "", "# Page ^ three"), Options{Untimed: untimed},
			`{"id":"a.PDF","title":"Handbook","text":"The first paragraph on KTX-4471\f\f# Page 𠮷 three\n","format":"text"}`)
	}

	good, key := pdf("", "One", "Two"), strings.Repeat("ab", 32)
	for content, cause := range map[string]string{
		good[:strings.Index(good, "Two")]: "cut short",
		good + "9 0 obj\n<<":              "cut short",
		"%PDF-1.4\nnothing\n%%EOF":        "damaged",
		pdf("", "", ""):                   "OCR",
		pdf("/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <"+key+"> /U <"+key+"> >>", "One"): "encrypted",
	} {
		wantRefusal(t, "a.pdf", content, Options{}, corpus.UnreadableFile, cause)
	}
}

func TestSlowPDFIsStopped(t *testing.T) {
	slow := []byte(pdf("", strings.Repeat("A line of text\n", 200_000)))
	for range 3 {
		if _, _, err := extractPDF(must(timedEngine()), slow, 10*time.Millisecond); !errors.Is(err, corpus.TooLarge) {
			t.Fatalf("error is %v", err)
		}
	}
	wantText(t, "next.pdf", pdf("", "Fine"), "Fine\n")
}
