package ingest

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

// normalize checks a label and rules, and returns copies in which equal meaning
// is equal form. What is nil stays nil.
func normalize(label *corpus.Label, rules []corpus.Rule) (*corpus.Label, []corpus.Rule, error) {
	if label != nil {
		normal, err := entitle.Normalize(*label)
		if err != nil {
			return nil, nil, err
		}
		label = &normal
	}
	if err := corpus.CheckSize("section rules", len(rules), corpus.MaxRules); err != nil {
		return nil, nil, err
	}
	rules = slices.Clone(rules)
	for i := range rules {
		rule := &rules[i]
		rule.Heading = strings.Join(strings.Fields(rule.Heading), " ")
		if (rule.Heading == "") == (rule.Range == nil) {
			return nil, nil, corpus.InvalidRequest.Errorf("section rule %d must have either a heading or a range", i+1)
		}
		var err error
		if rule.Access, err = entitle.Normalize(rule.Access); err != nil {
			return nil, nil, err
		}
	}
	return label, rules, nil
}

// An outline is a text whose sections are found only if a rule needs them.
type outline struct {
	text     string
	format   corpus.Format
	sections *[]chunk.Section
}

// fit refuses a rule that covers nothing in the text: the part it was meant for
// would be left open.
//
// A heading is shown with every chunk under it, so a range that touches one is
// widened to the whole section.
func (o *outline) fit(rules []corpus.Rule) ([]corpus.Rule, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	if o.sections == nil {
		o.sections = new(chunk.Sections(o.text, o.format))
	}
	rules = slices.Clone(rules)
	for i := range rules {
		rule := &rules[i]
		if rule.Range == nil {
			if !slices.ContainsFunc(*o.sections, func(s chunk.Section) bool { return entitle.Names(rule, s.Heading) }) {
				return nil, corpus.UnmatchedSection.Errorf("the rule for heading %.200q fits no section; restore the heading, or change the rules", rule.Heading)
			}
			continue
		}
		span := *rule.Range
		if span.Start < 0 || span.Len() <= 0 || span.End > len(o.text) || !o.between(span.Start) || !o.between(span.End) {
			return nil, corpus.UnmatchedSection.Errorf("the rule for bytes %d to %d does not cover whole characters of the text, which has %d bytes", span.Start, span.End, len(o.text))
		}
		for _, s := range *o.sections {
			if s.Line.Overlaps(span) {
				span = corpus.Span{Start: min(span.Start, s.Span.Start), End: max(span.End, s.Span.End)}
			}
		}
		rule.Range = &span
	}
	return rules, nil
}

// between reports whether a byte offset lies between characters.
func (o *outline) between(at int) bool { return at == len(o.text) || utf8.RuneStart(o.text[at]) }

// carry is fit for rules from another revision. Its ranges mean nothing here,
// unless the text is the same.
func (o *outline) carry(rules []corpus.Rule, sameText bool) ([]corpus.Rule, error) {
	if i := slices.IndexFunc(rules, func(r corpus.Rule) bool { return r.Range != nil }); i >= 0 && !sameText {
		return nil, corpus.UnmatchedSection.Errorf("the rule for bytes %d to %d was written for another text; send sections with this one", rules[i].Range.Start, rules[i].Range.End)
	}
	return o.fit(rules)
}
