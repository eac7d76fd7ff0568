package stale

import (
	"fmt"
	"html"
	"strings"
	"unicode"
)

// The chart's grid, in pixels.
const (
	margin    = 24
	labels    = 170 // the width of the rankings' names
	column    = 158
	track     = 92 // the length of a bar at 100%
	line      = 21
	bar       = 13
	heading   = 40 // above each scenario
	firstRows = 112
)

var glosses = map[Scenario]string{
	Undeclared: "each edition is a dated document of its own",
	Declared:   "editions are revisions of one document",
	Unsynced:   "declared, but the latest edition has not been loaded",
}

const style = `text{font:12px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,"DejaVu Sans",sans-serif;fill:#24292f}
.title{font-size:18px;font-weight:600}.head,.ours text{font-weight:600}.note{fill:#59636e;font-weight:400}
.track{fill:#eff1f3}.bad{fill:#efbba4}.good{fill:#a9c8e6}.ours .bad{fill:#d1571f}.ours .good{fill:#2f76b9}
.interval{stroke:#24292f;fill:none}.rule{stroke:#d1d9e0}`

// SVG draws r as a grid of bars: a row for each scenario and ranking, and a
// column for each measure.
func (r *Report) SVG(subject string) []byte {
	var b strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	text := func(x, y int, class, s string) {
		put(`<text x="%d" y="%d" class="%s">%s</text>`, x, y, class, escape(s))
	}
	measures := Row{}.Measures()
	width := 2*margin + labels + column*len(measures)
	height := firstRows + heading*len(Scenarios) + line*len(r.Rows) + 2*margin
	title := "Stale context in " + subject

	put(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" role="img">`, width, height)
	put(`<title>%s</title><style>%s</style><rect width="100%%" height="100%%" fill="#fff"/>`, escape(title), style)
	text(margin, 36, "title", title)
	text(margin, 56, "note", r.Summary())
	for i, m := range measures {
		better := "higher is better"
		if m.Bad {
			better = "lower is better"
		}
		text(margin+labels+i*column, firstRows-20, "head", m.Name)
		text(margin+labels+i*column, firstRows-5, "note", better)
	}

	y := firstRows
	for i, row := range r.Rows {
		if i == 0 || row.Scenario != r.Rows[i-1].Scenario {
			put(`<path class="rule" d="M%d %d.5H%d"/>`, margin, y+8, width-margin)
			put(`<text x="%d" y="%d" class="head">%s<tspan class="note">: %s</tspan></text>`, margin, y+29, row.Scenario, glosses[row.Scenario])
			y += heading
		}
		class := "other"
		if strings.HasPrefix(row.Ranking, Default) {
			class = "ours"
		}
		put(`<g class="%s" transform="translate(%d %d)">`, class, margin, y)
		text(0, bar-2, "", row.Ranking)
		for j, m := range row.Measures() {
			x, colour := labels+j*column, "good"
			if m.Bad {
				colour = "bad"
			}
			put(`<rect class="track" x="%d" width="%d" height="%d"/>`, x, track, bar)
			put(`<rect class="%s" x="%d" width="%.1f" height="%d"/>`, colour, x, track*m.Mean, bar)
			put(`<path class="interval" d="M%.1f 4v5m0-2.5H%.1fm0-2.5v5"/>`, float64(x)+track*m.Low, float64(x)+track*m.High)
			text(x+track+5, bar-2, "", m.Percent())
		}
		put(`</g>`)
		y += line
	}
	text(margin, y+margin, "note", "Shares of questions, with 95% confidence intervals. Embedder: "+r.Model+". "+Caveat)
	put(`</svg>`)
	return []byte(b.String())
}

// escape makes text of s. XML has no way to write a control character.
func escape(s string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, s))
}
