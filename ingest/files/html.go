package files

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/dossier/dossier/corpus"
)

var declaredCharset = regexp.MustCompile(`(?i)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?([\w.:-]+)`)

func (in *input) html(r io.Reader) error {
	src := bufio.NewReader(r)
	head, _ := src.Peek(src.Size()) // an error comes again on reading
	var declared string
	if m := declaredCharset.FindSubmatch(head); m != nil {
		declared = string(m[1])
	}
	// Without scripts, what noscript holds is markup and not text.
	root, err := html.ParseWithOptions(limit(in.decode(src, declared), "the page", corpus.MaxTextBytes), html.ParseOptionEnableScripting(false))
	if err != nil {
		return fmt.Errorf("reading HTML: %w", err)
	}
	var title string
	if n := findNode(root, is(atom.Title)); n != nil {
		title = oneLine(rawText(n))
	}
	var f flow
	f.children(mainContent(root))
	f.flush()
	return in.converted(title, &f.page)
}

// mainContent strips root of what surrounds its content, and returns the rest.
//
// A page that marks its main content is taken at its word. For others there is
// Readability, which assumes an article and cuts most of an index or a list of
// questions. What it should cut is mostly links, so its choice stands only if
// it keeps nearly all other text.
func mainContent(root *html.Node) *html.Node {
	prune(root, false)
	if main := findNode(root, isMain); main != nil && prose(main) > 0 {
		return main
	}
	all := prose(root)
	if all > maxArticle || !readability.CheckDocument(root) {
		return root
	}
	parser := readability.NewParser()
	parser.MaxElemsToParse = maxArticle / 16
	article, err := parser.ParseDocument(root, nil)
	if err != nil || article.Node == nil || 10*prose(article.Node) < 9*all {
		return root
	}
	// Readability takes the first heading for a title, and leaves it out.
	if h1 := findNode(root, is(atom.H1)); h1 != nil {
		if first := findNode(article.Node, isHeading); first == nil || oneLine(rawText(first)) != oneLine(rawText(h1)) {
			h1.Parent.RemoveChild(h1)
			article.Node.InsertBefore(h1, article.Node.FirstChild)
		}
	}
	return article.Node
}

// maxArticle is the most text that Readability is given, since it goes over
// the text once for each level of nesting.
const maxArticle = 256 << 10

func isMain(n *html.Node) bool { return n.DataAtom == atom.Main || attr(n, "role") == "main" }

var hiddenStyle = regexp.MustCompile(`(?i)display\s*:\s*none|visibility\s*:\s*hidden`)

// prune removes what a reader does not see as text, and the page's furniture.
// A header, footer or aside inside the content belongs to the content.
func prune(parent *html.Node, inContent bool) {
	for _, n := range slices.Collect(parent.ChildNodes()) {
		if n.Type != html.ElementNode {
			continue
		}
		role := attr(n, "role")
		unseen := slices.ContainsFunc(n.Attr, func(a html.Attribute) bool {
			return a.Key == "hidden" && a.Val != "until-found" || a.Key == "style" && hiddenStyle.MatchString(a.Val)
		})
		drop := unseen && role != "tabpanel" && n.DataAtom != atom.Body && n.DataAtom != atom.Html ||
			slices.Contains([]string{"navigation", "banner", "contentinfo", "search", "menu", "dialog"}, role)
		switch n.DataAtom {
		case atom.Script, atom.Style, atom.Template, atom.Svg, atom.Iframe, atom.Noembed, atom.Noframes,
			atom.Select, atom.Textarea, atom.Nav, atom.Dialog:
			drop = true
		case atom.Header:
			drop = drop || !inContent && findNode(n, is(atom.H1)) == nil
		case atom.Ul: // links and nothing else, in a header: a menu
			drop = drop || inside(n, atom.Header) && prose(n) == 0
		case atom.Footer, atom.Aside:
			drop = drop || !inContent
		}
		if drop {
			parent.RemoveChild(n)
		} else {
			prune(n, inContent || isMain(n) || n.DataAtom == atom.Article || n.DataAtom == atom.Section)
		}
	}
}

// prose counts the bytes of text under n that are not in links.
func prose(n *html.Node) (size int) {
	if n.Type == html.TextNode {
		return len(strings.TrimSpace(n.Data))
	}
	if n.DataAtom != atom.Head && !isLink(n) {
		for child := range n.ChildNodes() {
			size += prose(child)
		}
	}
	return size
}

func inside(n *html.Node, a atom.Atom) bool {
	for ancestor := range n.Ancestors() {
		if ancestor.DataAtom == a {
			return true
		}
	}
	return false
}

func isLink(n *html.Node) bool { return n.DataAtom == atom.A && attr(n, "href") != "" }

func is(atoms ...atom.Atom) func(*html.Node) bool {
	return func(n *html.Node) bool { return n.Namespace == "" && slices.Contains(atoms, n.DataAtom) }
}

func findNode(root *html.Node, match func(*html.Node) bool) *html.Node {
	for n := range root.Descendants() {
		if match(n) {
			return n
		}
	}
	return nil
}

func attr(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}
