package files

import (
	"cmp"
	"strconv"
	"strings"
)

// listLevels is how many levels Word's lists and outlines have.
const listLevels = 9

// A numbering works out the labels of list items, which Word does not store
// and by which people cite a clause (ECMA-376, part 1, 17.9).
type numbering struct {
	lists, definitions map[string]*element
	counts             map[*element]*[listLevels]int // items so far, at each level
}

func newNumbering(part *element) *numbering {
	return &numbering{part.index("num", "numId"), part.index("abstractNum", "abstractNumId"), map[*element]*[listLevels]int{}}
}

// next counts an item of a list and returns its label, which is empty for a bullet.
func (n *numbering) next(id string, depth int) string {
	list := n.lists[id]
	definition := n.definitions[list.val("abstractNumId")]
	// Lists of one definition go on from each other, unless they restart.
	counter := definition
	if list.at("lvlOverride", "startOverride") != nil {
		counter = list
	}
	if n.counts[counter] == nil {
		n.counts[counter] = new([listLevels]int)
	}
	counts := n.counts[counter]
	counts[depth]++
	clear(counts[depth+1:])

	var label string
	for d := depth; d >= 0; d-- {
		override := list.level("lvlOverride", d)
		level := cmp.Or(override.at("lvl"), definition.level("lvl", d))
		if d == depth {
			if label = level.val("lvlText"); level.val("numFmt") == "bullet" || len(label) > 100 {
				return ""
			}
		}
		start := whole(override.val("startOverride"), whole(level.val("start"), 1))
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(d+1), numeral(level.val("numFmt"), start+max(counts[d], 1)-1))
	}
	return oneLine(label)
}

// level returns the child of a list's definition for one depth, or nil.
func (e *element) level(name string, depth int) *element {
	for _, child := range e.properties() {
		if child.name == name && whole(child.attr("ilvl"), -1) == depth {
			return child
		}
	}
	return nil
}

func numeral(format string, n int) string {
	var s string
	switch {
	case n < 1 || n > 3999:
		return strconv.Itoa(n)
	case strings.HasSuffix(format, "Letter"): // z is followed by aa, bb
		s = strings.Repeat(string(rune('a'+(n-1)%26)), 1+(n-1)/26)
	case strings.HasSuffix(format, "Roman"):
		digits := strings.Fields("m cm d cd c xc l xl x ix v iv i")
		for i, value := range []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
			s, n = s+strings.Repeat(digits[i], n/value), n%value
		}
	default:
		return strconv.Itoa(n)
	}
	if strings.HasPrefix(format, "upper") {
		return strings.ToUpper(s)
	}
	return s
}
