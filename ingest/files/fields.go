package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
)

// A field is a column of a row, a member of a JSON object or a key of front
// matter. Nested members have dotted names, so access.allow is one thing in all three.
type field struct {
	name  string // as written
	key   string // as compared
	value any    // nil, string, json.Number, bool or []any
}

type fields []field

// keyOf makes "Valid From", validFrom and valid_from one name.
func keyOf(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// flatten appends the members of object to fs, in order of name.
func flatten(fs fields, prefix string, object map[string]any) fields {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		// The bound keeps long names, repeated in every member's, from filling memory.
		if inner, ok := object[name].(map[string]any); ok && len(prefix)+len(name) < 128 {
			fs = flatten(fs, prefix+name+".", inner)
		} else {
			fs = append(fs, field{prefix + name, keyOf(prefix + name), object[name]})
		}
	}
	return fs
}

// find returns the position of the first of names that fs has, or -1.
func (fs fields) find(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(fs, func(f field) bool { return f.name == name }); i >= 0 {
			return i
		}
		key := keyOf(name)
		if i := slices.IndexFunc(fs, func(f field) bool { return f.key == key }); i >= 0 {
			return i
		}
	}
	return -1
}

func (f field) among(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return f.key == keyOf(name) || strings.HasPrefix(f.key, keyOf(name)+".")
	})
}

// text spells a value: a list as its items, with commas between.
func text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return strings.TrimSpace(v)
	case []any:
		return strings.Join(items(v), ", ")
	}
	spelled, _ := json.Marshal(value) // it was decoded from JSON or YAML
	return string(spelled)
}

// items returns a list's items, or a lone value as a list of one.
func items(value any) []string {
	list, ok := value.([]any)
	if !ok {
		return []string{text(value)}
	}
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = text(item)
	}
	return out
}

// blank reports whether f says nothing. An empty list says something.
func (f field) blank() bool {
	_, list := f.value.([]any)
	return !list && text(f.value) == ""
}

// Keys that date a document less firmly than valid_from does, best first.
var looseDates = []string{"updated", "last_updated", "updated_at", "modified", "last_modified", "lastmod", "date"}

// describe returns what fs say of a document, apart from its id and text.
// Fields that only a record can have go to more, which reports whether it took them.
func (o *Options) describe(fs fields, more func(*corpus.Document, field) (bool, error)) (doc corpus.Document, err error) {
	var said fields
	for _, f := range fs {
		if f.blank() || f.among(o.Ignore) {
			continue
		}
		said = append(said, f)
		known, err := o.set(&doc, f)
		if !known {
			known, err = more(&doc, f)
		}
		if f.among(o.Meta) {
			setMeta(&doc, strings.TrimSpace(o.metaName(f)), f.value)
		} else if !known {
			err = f.checkNotAccess()
		}
		if err != nil {
			return doc, fmt.Errorf("%s: %w", strings.TrimSpace(f.name), err)
		}
	}
	if i := said.find(looseDates...); i >= 0 && doc.ValidFrom == nil && o.Base.ValidFrom == nil {
		// "TBD", or the day of a meeting to come, is no reason to withhold the text.
		switch t, err := o.DateOrder.parse(text(said[i].value)); {
		case err == nil && t.Before(time.Now()):
			doc.ValidFrom = &t
		case err != nil && !errors.Is(err, errNotDate):
			return doc, fmt.Errorf("%s: %w", said[i].name, err)
		}
	}
	if doc.Access != nil {
		*doc.Access, err = entitle.Normalize(*doc.Access)
	}
	return doc, err
}

// metaName spells f's name as the caller did, since filters will.
func (o *Options) metaName(f field) string {
	if i := slices.IndexFunc(o.Meta, func(name string) bool { return keyOf(name) == f.key }); i >= 0 {
		return o.Meta[i]
	}
	return f.name
}

// set stores f in doc, if it is one of a document's fields.
func (o *Options) set(doc *corpus.Document, f field) (known bool, err error) {
	date := func() (*time.Time, error) {
		t, err := o.DateOrder.parse(text(f.value))
		return &t, err
	}
	switch f.key {
	case "title":
		doc.Title = oneLine(text(f.value))
	case "uri", "url":
		doc.URI = text(f.value)
	case "validfrom":
		doc.ValidFrom, err = date()
	case "validto":
		doc.ValidTo, err = date()
	case "supersedes":
		doc.Supersedes = items(f.value)
	case "sections":
		var more []corpus.Rule
		more, err = rules(f.value)
		doc.Sections = append(doc.Sections, more...)
	case "allow", "deny", "classification", "access.allow", "access.deny", "access.classification":
		if doc.Access == nil {
			doc.Access = &corpus.Label{}
		}
		err = setLabel(doc.Access, strings.TrimPrefix(f.key, "access."), f.value)
	default:
		if !strings.HasPrefix(f.key, "meta.") {
			return false, nil
		}
		_, name, _ := strings.Cut(f.name, ".")
		setMeta(doc, strings.TrimSpace(name), f.value)
	}
	return true, err
}

func setMeta(doc *corpus.Document, name string, value any) {
	if doc.Meta == nil {
		doc.Meta = map[string]string{}
	}
	doc.Meta[name] = text(value)
}

func setLabel(l *corpus.Label, part string, value any) error {
	names := items(value)
	if s, ok := value.(string); ok {
		names = strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ';' || r == '\n' })
		for i := range names {
			names[i] = strings.TrimSpace(names[i])
		}
	}
	switch {
	case part == "allow" && l.Allow == nil:
		l.Allow = names
	case part == "deny":
		l.Deny = append(l.Deny, names...)
	case part == "classification" && l.Classification == "":
		l.Classification = corpus.Level(strings.ToLower(text(value)))
	default:
		return errors.New("given twice")
	}
	return nil
}

// rules reads section rules as strictly as the API does: a misspelt key in one
// would leave its section open.
func rules(value any) (list []corpus.Rule, err error) {
	spelled, ok := value.(string) // a cell holds them as JSON
	if !ok {
		encoded, _ := json.Marshal(value)
		spelled = string(encoded)
	}
	dec := json.NewDecoder(strings.NewReader(spelled))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&list); err != nil {
		return nil, fmt.Errorf("not a list of {heading, access} rules (%w); if it means something else, name it as a field to ignore", err)
	}
	return list, nil
}

// accessName matches the keys under which other systems export who may read.
var accessName = regexp.MustCompile(`(^|\.)(` +
	`(read)?acls?|access(list|control(list)?|level|rights|groups?|roles?|users?)?|` +
	`(allow(ed)?|den(y|ied)|permitted|authori[sz]ed|security|read)(list|to|users?|groups?|roles?|principals|readers|access)|` +
	`allow(ed)?|den(y|ied)|permissions?|entitlements?|principals|readers|viewers|groups|roles|` +
	`visibility|visibleto|sharedwith|restrictedto|(is)?(private|restricted|confidential)|` +
	`confidentiality|(security|data)?classification|clearance|sensitivity(label)?` +
	`)($|\.)`)

var errMayBeAccess = errors.New("this may say who can read the text, and would not be enforced; " +
	"rewrite it as allow, deny or classification, or name it as metadata or as a field to ignore")

// checkNotAccess refuses a field that we would drop and that may limit access.
func (f field) checkNotAccess() error {
	value := text(f.value)
	on, err := strconv.ParseBool(value)
	off := err == nil && !on
	if value == "" || off && isFlag.MatchString(f.key) {
		return nil
	}
	if accessName.MatchString(f.key) || strings.HasPrefix(value, entitle.Group) || off && f.among([]string{"public", "is_public"}) {
		return errMayBeAccess
	}
	return nil
}

// isFlag matches the keys that limit nothing when they are false.
var isFlag = regexp.MustCompile(`(private|restricted|confidential)$`)

// checkColumns refuses data that is read whole although its parts may each have
// their own readers. Even allow and deny mean nothing there.
func (o *Options) checkColumns(fs fields) error {
	for _, f := range fs {
		if accessName.MatchString(f.key) && !f.among(o.Meta) && !f.among(o.Ignore) {
			return fmt.Errorf("%s: this may say who can read each row, but the file would be one document; "+
				"name its id and text fields, or name this one as a field to ignore", strings.TrimSpace(f.name))
		}
	}
	return nil
}
