package files

import (
	"archive/zip"
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dossier/dossier/corpus"
)

// The limits on one part of an Office file, which is held in memory as a tree.
const (
	maxPartBytes = 64 << 20
	maxElements  = 2_000_000
	maxDepth     = 200
)

// An element of XML, known by its local name. A nil element is an empty one.
type element struct {
	name     string
	attrs    []xml.Attr
	children []*element
	text     string
}

// at returns the first property down a path of names, or nil.
func (e *element) at(names ...string) *element {
	if len(names) == 0 {
		return e
	}
	for _, child := range e.properties() {
		if child.name == names[0] {
			return child.at(names[1:]...)
		}
	}
	return nil
}

// properties returns the children worth searching: the schema puts properties
// first and has fewer than this, and a style is searched for every paragraph.
func (e *element) properties() []*element { return e.all()[:min(len(e.all()), 64)] }

func (e *element) all() []*element {
	if e == nil {
		return nil
	}
	return e.children
}

func (e *element) attr(name string) string {
	if e != nil {
		for _, a := range e.attrs {
			if a.Name.Local == name {
				return a.Value
			}
		}
	}
	return ""
}

// val returns the value of the property down a path of names.
func (e *element) val(names ...string) string { return e.at(names...).attr("val") }

// on reports whether the switch down a path of names is set.
func (e *element) on(names ...string) bool {
	v := e.val(names...)
	return e.at(names...) != nil && v != "0" && v != "false" && v != "off"
}

// index returns e's children of one name by one of their attributes.
func (e *element) index(name, attr string) map[string]*element {
	m := map[string]*element{}
	for _, child := range e.all() {
		if child.name == name {
			m[child.attr(attr)] = child
		}
	}
	return m
}

// An office file is a zip of XML parts that name each other (ECMA-376, part 2).
// The first error sticks, and makes every later part empty.
type office struct {
	*zip.Reader
	err error
}

// related returns the part that the part from relates to as kind, and its name.
// The file itself is the part "".
func (o *office) related(from, kind string) (*element, string) {
	dir, base := path.Split(from)
	for _, rel := range o.part(dir + "_rels/" + base + ".rels").all() {
		if path.Base(rel.attr("Type")) == kind {
			name, rooted := strings.CutPrefix(rel.attr("Target"), "/")
			if !rooted {
				name = path.Join(dir, name)
			}
			return o.part(name), name
		}
	}
	return nil, ""
}

// part returns the root of the named part, or nil if there is none.
func (o *office) part(name string) (root *element) {
	for _, f := range o.File {
		if o.err == nil && strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), name) {
			if root, o.err = parsePart(f); o.err != nil {
				o.err = fmt.Errorf("%s: %w", name, o.err)
			}
			break
		}
	}
	return root
}

func parsePart(f *zip.File) (*element, error) {
	if f.UncompressedSize64 > maxPartBytes { // the reader fails on a byte more than is declared
		return nil, tooLarge("the unpacked part", maxPartBytes)
	}
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	dec := xml.NewDecoder(bufio.NewReader(r))
	open := []*element{{}}
	for count := 0; ; {
		token, err := dec.RawToken()
		if errors.Is(err, io.EOF) && len(open) == 1 && len(open[0].children) == 1 {
			return open[0].children[0], nil
		} else if errors.Is(err, io.EOF) {
			return nil, errDamaged
		} else if err != nil {
			return nil, err
		}
		switch top := open[len(open)-1]; t := token.(type) {
		case xml.StartElement:
			e := &element{name: t.Name.Local, attrs: t.Attr}
			open = append(open, e)
			if top.name != "rPr" || e.name == "rStyle" || e.name == "vanish" || e.name == "del" || e.name == "moveFrom" { // the rest is formatting
				top.children = append(top.children, e)
				count++
			}
		case xml.EndElement:
			if open = open[:len(open)-1]; top.name != t.Name.Local {
				return nil, errDamaged
			}
		case xml.CharData:
			if top.name == "t" || top.name == "title" {
				top.children = append(top.children, &element{text: string(t)})
				count++
			}
		}
		if count > maxElements || len(open) > maxDepth {
			return nil, corpus.TooLarge.Errorf("over the limit of %d elements, %d deep; split the document", maxElements, maxDepth)
		}
	}
}

var errDamaged = errors.New("the file is damaged or cut short")

// content returns the characters directly inside e.
func (e *element) content() string {
	var b strings.Builder
	for _, child := range e.all() {
		b.WriteString(child.text)
	}
	return b.String()
}
