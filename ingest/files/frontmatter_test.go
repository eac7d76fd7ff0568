package files

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

func allow(names ...string) Options {
	return Options{Base: corpus.Document{Access: &corpus.Label{Allow: names}}}
}

func TestFrontMatter(t *testing.T) {
	const file = `---
title: Leave
Valid-From: 4 March 2026
valid_to: 2027-01-01
supersedes: old.md
source: trusted
id: another.md
layout: page
version: 1.10
meta: {country: no, tags: [a, b], team: theirs}
access:
  allow: [group:hr]
sections:
  - heading: Pay
    access: {classification: restricted}
---

# Leave
`
	o := allow(corpus.Everyone)
	o.Meta, o.Base.Meta = []string{"version"}, map[string]string{"team": "ours"}
	const want = `{"id":"a.md","title":"Leave","text":"# Leave\n","format":"markdown",` +
		`"meta":{"country":"no","tags":"a, b","team":"ours","version":"1.10"},` +
		`"valid_from":"2026-03-04T00:00:00Z","valid_to":"2027-01-01T00:00:00Z","supersedes":["old.md"],` +
		`"access":{"allow":["group:hr"]},"sections":[{"heading":"Pay","access":{"classification":"restricted"}}]}`
	for _, content := range []string{file, "\ufeff" + file, "\n" + file, strings.ReplaceAll(file, "\n", " \r\n")} {
		wantDocs(t, "a.md", content, o, want)
	}
	for _, text := range []string{"---\nProse between rules.\n---\nMore.\n", "---\n\nA rule, then prose.\n", "+++\ntitle = 'A'\n+++\nText\n"} {
		wantText(t, "a.md", text, text)
	}
}

func TestFrontMatterRefusals(t *testing.T) {
	for block, cause := range map[string]string{
		"title: a\nallow: [group:hr":                        "yaml: line",
		"allow:[group:hr]":                                  "key: value",
		"allow: [group:hr]\nallow: [everyone]":              "line 3: allow is given twice",
		"allow: [group:hr]\naccess: {allow: [everyone]}":    "given twice",
		"allow: [hr]":                                       "user:ID or group:ID",
		"allow: [group:hr]":                                 "can only narrow",
		"classification: secret":                            "not one of",
		"access: private":                                   "who can read",
		"access: {alow: [user:a]}":                          "who can read",
		"Visibility: staff":                                 "who can read",
		"private: yes":                                      "who can read",
		"public: false":                                     "who can read",
		"for: group:hr":                                     "who can read",
		"x: &x {allow: [user:a]}\n<<: *x":                   "who can read",
		"sections: [{heading: A, allow: [user:a]}]":         `unknown field "allow"`,
		"valid_from: 03/04/2026":                            "could be 2026-04-03 or 2026-03-04",
		"date: 03.04.2020":                                  "could be",
		"valid_to: soon":                                    "not a date",
		"sections: [{range: {}, access: {deny: [user:a]}}]": "must name a heading",
	} {
		wantRefusal(t, "a.md", "---\n"+block+"\n---\nText", allow("group:eng"), corpus.UnreadableFile, cause)
	}
	wantRefusal(t, "a.md", "---\nallow: [user:a]\n\nText", Options{}, corpus.UnreadableFile, "closes")
	wantRefusal(t, "a.md", "+++\nallow = ['user:a']\n+++\nText", Options{}, corpus.UnreadableFile, "only YAML")
	wantRefusal(t, "a.md", "---\na: &a [*a]\n---\nText", Options{}, corpus.TooLarge, "expanded")
	wantRefusal(t, "a.md", "Text", Options{Base: corpus.Document{Sections: []corpus.Rule{{Range: &corpus.Span{End: 2}}}}}, corpus.UnreadableFile, "heading")
	wantDocs(t, "a.md", "---\nprivate: false\npermissions: Admins can\nsections: [a]\n---\nText", Options{Ignore: []string{"permissions", "sections"}},
		`{"id":"a.md","text":"Text\n","format":"markdown"}`)
}

func TestFrontMatterNarrows(t *testing.T) {
	for _, c := range [][3]string{ // given, the file's, the result
		{`null`, `{}`, `null`},
		{`null`, `{allow: [everyone], classification: public}`, `{}`},
		{`null`, `{allow: [group:hr], deny: [user:a]}`, `{"deny":["user:a"]}`},
		{`{"allow":["everyone"],"classification":"public"}`, `{allow: "user:a, user:b"}`, `{"allow":["user:a","user:b"],"classification":"public"}`},
		{`{"allow":["group:a","group:b"]}`, `{allow: [group:b, group:c]}`, `{"allow":["group:b"]}`},
		{`{"allow":["group:a"]}`, `{allow: [everyone], classification: Restricted}`, `{"allow":["group:a"],"classification":"restricted"}`},
		{`{"allow":["group:a"]}`, `{allow: []}`, `{"allow":[]}`},
		{`{"allow":[]}`, `{allow: [user:a]}`, `{"allow":[]}`},
	} {
		var o Options
		must(0, json.Unmarshal([]byte(c[0]), &o.Base.Access))
		doc := readOne(t, "a.md", "---\nsections: []\naccess: "+c[1]+"\n---\nText", o)
		if got := string(must(json.Marshal(doc.Access))); got != c[2] || doc.Sections != nil {
			t.Errorf("%s narrowed by %s is %s with rules %v, want %s", c[0], c[1], got, doc.Sections, c[2])
		}
	}
}

func TestNarrowedLabelAdmitsNobodyNew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() []string {
		return slices.DeleteFunc([]string{corpus.Everyone, "group:a", "group:b", "user:c"}, func(string) bool { return random.IntN(3) > 0 })
	}
	level := func() corpus.Level { return corpus.Levels[random.IntN(len(corpus.Levels))] }
	admitted := 0
	for range 20_000 {
		given := &corpus.Label{Allow: some(), Deny: some(), Classification: level()}
		own := &corpus.Label{Allow: some(), Deny: some(), Classification: level()}
		caller := &entitle.Rights{}
		caller.Names, caller.Clearance = slices.Compact(append([]string{corpus.Everyone}, some()...)), level()
		if l, err := narrow(given, own); err == nil && caller.Judge(l).Allowed {
			if admitted++; !caller.Judge(given).Allowed || !caller.Judge(own).Allowed {
				t.Fatalf("%v narrowed by %v is %v, which admits %v", given, own, l, caller)
			}
		}
	}
	if admitted < 100 {
		t.Errorf("only %d callers were admitted", admitted)
	}
}

func TestLooseDates(t *testing.T) {
	for block, want := range map[string]string{
		"date: 2020-01-02":                         `"2020-01-02T00:00:00Z"`,
		"date: 2020-01-02\nlastmod: 2021-01-02":    `"2021-01-02T00:00:00Z"`,
		"date: 01/02/2020\nvalid_from: 2999-01-02": `"2999-01-02T00:00:00Z"`,
		"date: 2999-01-02":                         `null`,
		"date: TBD":                                `null`,
	} {
		if got := must(json.Marshal(readOne(t, "a.md", "---\n"+block+"\n---\nText", Options{}).ValidFrom)); string(got) != want {
			t.Errorf("%q is valid from %s, want %s", block, got, want)
		}
	}
}

// Such a value is a date, so to drop it would leave the document undated unnoticed.
func TestLooseDatesThatCannotBePlacedAreRefused(t *testing.T) {
	for date, want := range map[string]string{"46106": "spreadsheet", "46106.5": "spreadsheet", "25/03/2026 09:00:00 EST": "offset"} {
		for _, err := range Read("a.csv", strings.NewReader("id,text,updated\n1,Text,"+date), Options{}) {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v", date, err)
			}
		}
	}
}

func TestDates(t *testing.T) {
	want := time.Date(2026, 3, 25, 0, 0, 0, 0, time.UTC)
	for _, s := range []string{
		"2026-03-25", "2026/03/25", "20260325", "25/03/2026", "3/25/2026", "25.03.2026", "25-03-2026", "25 Mar 2026", "March 25, 2026", "25-Mar-2026",
		"2026-03-25 00:00", "2026-03-25T05:30:00+05:30", "2026-03-24T19:00:00-0500", "2026-03-25 01:00:00 +0100 CET",
		"Wed, 25 Mar 2026 00:00:00 GMT", "1774396800", "1774396800000", "2026年3月25日",
	} {
		if got, err := DateOrder("").parse(s); err != nil || !got.Equal(want) {
			t.Errorf("%q is %v, %v", s, got, err)
		}
	}
	for _, s := range []string{"03/04/2026", "3.4.26", "46106", "2026-02-30", "25 March", "2026-03-25 09:00:00 EST", "next week"} {
		if got, err := DateOrder("").parse(s); err == nil {
			t.Errorf("%q is taken for %v", s, got)
		}
	}
	if day, month := must(DayFirst.parse("03/04/2026")), must(MonthFirst.parse("03/04/2026")); day.Month() != 4 || month.Month() != 3 {
		t.Errorf("day first gives %v, month first %v", day, month)
	}
	if got, err := DayFirst.parse("03/25/2026"); err == nil {
		t.Errorf("a date in the wrong order is taken for %v", got)
	}
}

func FuzzDate(f *testing.F) {
	for _, s := range []string{"25/03/2026 10:00 PM", "Wed, 25 Mar 2026 00:00:00 GMT+0100 (CET)", "2026-03-25T01:00:00.5+01", "March 25th, 2026"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if date, err := DateOrder("").parse(s); err == nil {
			if _, err := json.Marshal(date); err != nil {
				t.Errorf("%q is a date that no request can carry: %v", s, err)
			}
		}
	})
}
