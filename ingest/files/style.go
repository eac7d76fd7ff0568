package files

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
)

// hiddenByStyle reports whether e is a run that its styles hide. Its own style
// reverses its paragraph's, and direct formatting overrules both (ECMA-376, part 1, 17.7.3).
func (w *word) hiddenByStyle(e *element) bool {
	return e.name == "r" && e.at("rPr", "vanish") == nil && w.hides(e.val("rPr", "rStyle")) != w.unseen
}

func (w *word) hides(id string) bool {
	for _, style := range w.ancestry(id) {
		if style.at("rPr", "vanish") != nil {
			return style.on("rPr", "vanish")
		}
	}
	return false
}

// ancestry yields a style and those that it is based on, with their ids.
func (w *word) ancestry(id string) iter.Seq2[string, *element] {
	return func(yield func(string, *element) bool) {
		for range 16 { // they can be based on each other in a circle
			if id == "" || !yield(id, w.styles[id]) {
				return
			}
			id = w.styles[id].val("basedOn")
		}
	}
}

// styled returns a paragraph as its properties, and those of its style and that
// style's ancestors, make it. Built-in styles have English names in every language.
func (w *word) styled(props *element, text string) block {
	outline, list, depth := props.val("outlineLvl"), props.val("numPr", "numId"), props.val("numPr", "ilvl")
	for id, style := range w.ancestry(props.val("pStyle")) {
		name := strings.ReplaceAll(strings.ToLower(cmp.Or(style.val("name"), id)), " ", "")
		if level, ok := strings.CutPrefix(name, "heading"); ok && whole(level, 0) > 0 {
			outline = cmp.Or(outline, fmt.Sprint(whole(level, 0)-1))
		} else if name == "title" {
			outline = cmp.Or(outline, "0")
		}
		outline = cmp.Or(outline, style.val("pPr", "outlineLvl"))
		list, depth = cmp.Or(list, style.val("pPr", "numPr", "numId")), cmp.Or(depth, style.val("pPr", "numPr", "ilvl"))
	}
	b := block{text: text, depth: min(whole(depth, 0), listLevels-1)}
	if level := whole(outline, listLevels); level < listLevels {
		b.heading = level + 1
	}
	if b.listed = list != "" && list != "0"; b.listed {
		b.label = w.numbering.next(list, b.depth)
	}
	return b
}
