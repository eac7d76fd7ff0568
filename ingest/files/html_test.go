package files

import (
	"strings"
	"testing"

	"github.com/dossier/dossier/corpus"
)

func TestHTML(t *testing.T) {
	const content = `<!doctype html><title>Leave &amp;
pay</title><header>Site</header><nav>Home</nav><div>Advert</div>
<main><header><h1>Leave<a href="#leave">¶</a></h1><ul><li><a href=/fr>Français</a></ul></header>
<script>x()</script><p hidden>Unseen<p style="DISPLAY: none">Unseen
<p>See <a href="https://example.com">the
rules</a> on an&shy;nual <b>le</b>ave.<br># one<img alt="A chart">
<ol start=3><li><p>Ask<ul><li>in writing</ul><li>Wait</ol>
<pre><code># code
  indented</code></pre>
<table><caption>Days</caption><tr><th>Region<th>Grade<th>Days
<tr><td rowspan=2>EU<td>A|B<td>25<tr><td>C<td><p>30<p>or more<tr><td colspan=2>Total<td>55</table>
<table><tr><td><h2>Pay</h2>Monthly<td>Net</table></main><footer>Imprint</footer>`
	wantText(t, "a.html", content, "# Leave\n\nSee the rules on annual leave.\n\\# one A chart\n\n3. Ask\n   - in writing\n4. Wait\n\n"+
		"```\n# code\n  indented\n```\n\nDays\n\n| Region | Grade | Days |\n| --- | --- | --- |\n"+
		"| EU | A\\|B | 25 |\n| EU | C | 30 or more |\n| Total | | 55 |\n\n## Pay\n\nMonthly\n\nNet\n")
	if title := readOne(t, "a.html", content, Options{}).Title; title != "Leave & pay" {
		t.Errorf("title is %q", title)
	}
	wantText(t, "a.htm", encoded("iso-8859-2", `<meta charset="ISO-8859-2"><p>říjen`), "říjen\n")
	wantText(t, "resaved.htm", `<meta charset="ISO-8859-2"><p>říjen`, "říjen\n")
	wantRefusal(t, "app.html", `<title>App</title><div id=root></div><script>run()</script>`, Options{}, corpus.UnreadableFile, "no text")
	wantRefusal(t, "a.html", "<table>"+strings.Repeat("<tr><td colspan=60000>a", 100), Options{}, corpus.TooLarge, "cells")
}

func TestHTMLNestedHeadingsEndNoSection(t *testing.T) {
	wantText(t, "a.html", `<main><h1>A</h1><h2>Pay</h2><aside><h2>Note</h2></aside>
<section><h2>Bands</h2><section><h1>Senior</h1><h2>Bonus</h2></section></section><section><h2>Leave</h2></section>`,
		"# A\n\n## Pay\n\n### Note\n\n## Bands\n\n### Senior\n\n#### Bonus\n\n## Leave\n")
}

func TestHTMLWithoutLandmarks(t *testing.T) {
	const menu = `<div class=sidebar><a href=/a>Products</a> <a href=/b>Careers</a></div>`
	prose := strings.Repeat("<p>"+strings.Repeat("Staff may carry five days over, if they ask in time. ", 6), 5)
	article := *readOne(t, "a.html", "<title>Leave</title>"+menu+"<h1>Leave</h1><div>"+prose+"</div>", Options{}).Text
	if strings.Contains(article, "Careers") || !strings.HasPrefix(article, "# Leave\n\nStaff") {
		t.Errorf("the article reads\n%s", article)
	}
	cards := strings.Repeat("<div class=related><h3>Office</h3><span>Open from nine to five</span></div>", 40)
	if page := *readOne(t, "a.html", menu+"<div>"+prose+"</div>"+cards, Options{}).Text; strings.Count(page, "nine to five") != 40 {
		t.Errorf("the page that is no article reads\n%s", page)
	}
}
