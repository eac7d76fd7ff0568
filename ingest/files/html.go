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
	var own corpus.Document
	if title := findNode(root, is(atom.Title)); title != nil {
		own.Title = oneLine(rawText(title))
	}
	var f flow
	f.children(mainContent(root))
	f.flush()
	return in.whole(own, f.String(), corpus.Markdown)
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
	if article, err := readability.FromDocument(root, nil); err == nil && article.Node != nil && all > 0 &&
		10*prose(article.Node) >= 9*all && readability.CheckDocument(root) {
		return article.Node
	}
	return root
}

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
