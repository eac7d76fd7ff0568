package files

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

// docx returns a Word file with a body and other parts, by their kinds.
func docx(body string, parts map[string]string) string {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	add := func(name, content string) {
		must(io.WriteString(must(z.Create(name)), `<?xml version="1.0" encoding="UTF-8"?><root>`+content+"</root>"))
	}
	const relation = `<Relationship Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s" Target="%s"/>`
	add("_rels/.rels", fmt.Sprintf(relation+relation, "officeDocument", "/word/document2.xml", "core-properties", "core.xml"))
	add("core.xml", "<dc:title>Handbook</dc:title>")
	add("word/document2.xml", "<w:body>"+body+"</w:body>")
	relations := ""
	for kind, content := range parts {
		relations += fmt.Sprintf(relation, kind, kind+".xml")
		add("word/"+kind+".xml", content)
	}
	add("word/_rels/document2.xml.rels", relations)
	must(0, z.Close())
	return b.String()
}

func run(text string) string { return "<w:r><w:t>" + text + "</w:t></w:r>" }

func para(style, text string) string {
	return `<w:p><w:pPr><w:pStyle w:val="` + style + `"/></w:pPr>` + run(text) + "</w:p>"
}

func listed(list, depth int, text string) string {
	return fmt.Sprintf(`<w:p><w:pPr><w:numPr><w:ilvl w:val="%d"/><w:numId w:val="%d"/></w:numPr></w:pPr>%s</w:p>`, depth, list, run(text))
}

// table takes rows of cells between commas. A cell is its text, after < to
// span two columns, v to start a merge down, or ^ to go on with one.
func table(rows ...string) string {
	var all []string
	for _, row := range rows {
		s := "<w:tr>"
		for c := range strings.SplitSeq(row, ",") {
			props := map[byte]string{'<': `<w:gridSpan w:val="2"/>`, 'v': `<w:vMerge w:val="restart"/>`, '^': "<w:vMerge/>"}[c[0]]
			s += "<w:tc><w:tcPr>" + props + "</w:tcPr>" + para("", strings.TrimLeft(c, "<v^")) + "</w:tc>"
		}
		all = append(all, s+"</w:tr>")
	}
	return "<w:tbl>" + strings.Join(all, "") + "</w:tbl>"
}

var wordParts = map[string]string{
	"styles": `<w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
		<w:style w:styleId="Mine"><w:basedOn w:val="Outlined"/></w:style>
		<w:style w:styleId="Outlined"><w:basedOn w:val="Mine"/><w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>
		<w:style w:styleId="Contents"><w:basedOn w:val="berschrift1"/><w:pPr><w:outlineLvl w:val="9"/></w:pPr></w:style>
		<w:style w:styleId="Hidden"><w:rPr><w:vanish/></w:rPr></w:style>
		<w:style w:styleId="Guidance"><w:basedOn w:val="Hidden"/></w:style>
		<w:style w:styleId="Shown"><w:basedOn w:val="Hidden"/><w:rPr><w:vanish w:val="0"/></w:rPr></w:style>`,
	"numbering": `<w:abstractNum w:abstractNumId="0">
			<w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>
			<w:lvl w:ilvl="1"><w:start w:val="4"/><w:numFmt w:val="lowerRoman"/><w:lvlText w:val="%1(%2)"/></w:lvl>
			<w:lvl w:ilvl="2"><w:numFmt w:val="bullet"/><w:lvlText w:val="o"/></w:lvl></w:abstractNum>
		<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
		<w:num w:numId="2"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>`,
	"footnotes": `<w:footnote w:id="2">` + para("", "A note") + `</w:footnote><w:footnote w:id="3">` + para("", "Unused") + "</w:footnote>",
}

var wordCases = map[string][2]string{
	"headings": {
		para("berschrift1", "Leave") + para("Mine", "Pay") + para("Contents", "Contents") + para("", "# ERR_CONN_RESET"),
		"# Leave\n\n## Pay\n\nContents\n\n\\# ERR_CONN_RESET\n",
	},
	"lists": {
		listed(1, 0, "a") + listed(1, 1, "b") + listed(1, 2, "c") + listed(1, 0, "d") + listed(1, 1, "e") + listed(0, 0, "f") + listed(2, 0, "g"),
		"1. a\n   - 1(iv) b\n     - c\n2. d\n   - 2(iv) e\n\nf\n\n7. g\n",
	},
	"changes": {
		`<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr>` + run("Staff ") + `<w:del><w:r><w:delText>never </w:delText></w:r></w:del></w:p>` +
			`<w:p><w:pPr><w:pPrChange><w:pPr><w:pStyle w:val="Mine"/></w:pPr></w:pPrChange></w:pPr><w:ins>` + run("get ") + `</w:ins>` +
			`<w:moveFrom>` + run("moved ") + `</w:moveFrom><w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>` +
			`<w:r><w:instrText>PAGE</w:instrText></w:r><w:hyperlink>` + run("KTX") + `<w:r><w:noBreakHyphen/></w:r>` + run("1") + `</w:hyperlink></w:p>` +
			strings.Replace(table("Old,Row", "A,B", "C,D"), "<w:tr>", "<w:tr><w:trPr><w:del/></w:trPr>", 1),
		"Staff get KTX-1\n\n| A | B |\n| --- | --- |\n| C | D |\n",
	},
	"hidden by style": {
		para("Guidance", "Ask legal first") + para("Shown", "A") + `<w:p>` + run("B") + `<w:r><w:rPr><w:rStyle w:val="Hidden"/></w:rPr><w:t>secret</w:t></w:r></w:p>` +
			`<w:p><w:pPr><w:pStyle w:val="Hidden"/></w:pPr>` + run("secret") + `<w:r><w:rPr><w:vanish w:val="0"/></w:rPr><w:t>C</w:t></w:r></w:p>`,
		"A\n\nB\n\nC\n",
	},
	"notes and boxes": {
		`<w:sdt><w:sdtContent><w:p>` + run("Pay") + `<w:r><w:footnoteReference w:id="2"/><mc:AlternateContent><mc:Choice><w:txbxContent>` + para("", "A box") +
			`</w:txbxContent></mc:Choice><mc:Fallback>` + para("", "A box") + `</mc:Fallback></mc:AlternateContent></w:r></w:p></w:sdtContent></w:sdt>` + para("Mine", "Next"),
		"Pay\n\nA note\n\nA box\n\n## Next\n",
	},
	"merged cells": {
		table("Region,Grade,Days", "vEU,A|B,25", "^,C,30", "<Total,55"),
		"| Region | Grade | Days |\n| --- | --- | --- |\n| EU | A\\|B | 25 |\n| EU | C | 30 |\n| Total | | 55 |\n",
	},
	"form": {table("Name,<Ann", "<Signed,Today"), "Name\tAnn\n\nSigned\tToday\n"},
	"layout": {
		strings.Replace(table("A,B", "C,D"), para("", "C"), para("Mine", "Pay")+table("E,F", "G,H"), 1),
		"A\n\nB\n\n## Pay\n\n| E | F |\n| --- | --- |\n| G | H |\n\nD\n",
	},
}

func TestDOCX(t *testing.T) {
	for name, c := range wordCases {
		wantText(t, name+".docx", docx(c[0], wordParts), c[1])
	}
	good := docx(para("", "Text"), nil)
	if title := readOne(t, "a.docx", good, Options{}).Title; title != "Handbook" {
		t.Errorf("title is %q", title)
	}
	for content, cause := range map[string]string{
		good[:len(good)/2]:        "damaged",
		docx("<w:p>", nil):        "damaged",
		docx("<w:p/>", nil):       "no text",
		compoundFile + "\xa1\xb1": "encrypted",
	} {
		wantRefusal(t, "a.docx", content, Options{}, corpus.UnreadableFile, cause)
	}
	for _, body := range []string{
		strings.Repeat(" ", maxPartBytes),
		strings.Repeat("<a>", 1000),
		table(append([]string{"A,v" + strings.Repeat("a", 1<<20)}, strings.Fields(strings.Repeat("B,^ ", 5000))...)...),
	} {
		wantRefusal(t, "a.docx", docx(body, nil), Options{}, corpus.TooLarge, "over the limit")
	}
}

func FuzzDOCX(f *testing.F) {
	for _, c := range wordCases {
		f.Add(c[0], wordParts["styles"]+wordParts["numbering"]+wordParts["footnotes"])
	}
	f.Fuzz(func(t *testing.T, body, part string) {
		checkRead(t, "a.docx", docx(body, map[string]string{"styles": part, "numbering": part, "footnotes": part}))
	})
}
