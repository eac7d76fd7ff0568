package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unique"

	"github.com/fxamacker/cbor/v2"

	"github.com/dossier/dossier/corpus"
)

// A decoder turns entries into their effects, for one goroutine at a time. What
// entries repeat, such as labels, it decodes once, and their effects share.
type decoder struct {
	labels  memo[corpus.Access]
	metas   memo[map[string]string]
	commons map[common]*common
	body    labelled // kept for its buffers

	block      strings.Builder // of names
	blockBytes int             // 0 if effects may be dropped, as a draft's are
}

// labelled is a Revise or a Relabel, with what may be shared still encoded.
type labelled struct {
	Content struct {
		corpus.Content
		Meta cbor.RawMessage `cbor:"meta"`
	} `cbor:"content"`
	Revision corpus.Seq      `cbor:"revision"`
	Origin   corpus.Seq      `cbor:"origin"`
	Access   cbor.RawMessage `cbor:"access"`
	Sent     cbor.RawMessage `cbor:"sent"`
}

// effects decodes each kind of entry about a document.
var effects = map[string]func(*decoder, *Entry) (effect, error){
	KindRevision: (*decoder).revise,
	"ending":     plain[End],
	"deletion":   plain[Delete],
	"retraction": plain[Retract],
	KindAccess:   (*decoder).relabel,
	"succession": plain[Supersede],
	KindErasure:  plain[Erase],
	KindExpiry:   (*decoder).expire,
}

// decode checks e, and returns its effect, or nil if it is a Register's.
func (d *decoder) decode(e *Entry) (effect, error) {
	open := effects[e.Kind]
	switch {
	case e.Erased() && (open == nil || e.Purged <= e.Seq):
		return nil, errBodyMissing
	case e.Erased():
		return purged{}, nil
	case open == nil:
		return nil, e.Check()
	}
	effect, err := open(d, e)
	if err != nil {
		return nil, fmt.Errorf("%s of %q: %w", e.Kind, e.Subject, err)
	}
	return effect, nil
}

// plain decodes a Change that is its own effect.
func plain[T any](_ *decoder, e *Entry) (effect, error) {
	change := new(T)
	return any(change).(effect), e.Open(change)
}

func (*decoder) expire(e *Entry) (effect, error) {
	change := new(Expire)
	err := e.Open(change)
	if err == nil && len(change.Entries) == 0 {
		err = errors.New("it names no revision")
	}
	return change, err
}

func (d *decoder) revise(e *Entry) (effect, error) {
	access, sent, err := d.open(e)
	if err != nil {
		return nil, err
	}
	c := &d.body.Content
	shared := common{e.Tenant, e.Actor, c.Source, c.Format, nil, c.To, c.Dated, access, sent, d.body.Origin}
	if len(c.Meta) > 0 {
		shared.meta, err = d.metas.decode(c.Meta)
	}
	title := uint32(len(e.Subject))
	return &packed{d.share(shared), d.join(e.Subject, c.Title, c.URI), title, title + uint32(len(c.Title)), c.Digest, c.From, e.Seq}, err
}

// join returns id+title+uri. In a load, strings of their own would lie among the
// garbage of reading them, and keep all of its pages in use.
func (d *decoder) join(id, title, uri string) string {
	if n := len(id) + len(title) + len(uri); n > d.block.Cap()-d.block.Len() {
		d.block.Reset()
		d.block.Grow(max(n, d.blockBytes))
	}
	start := d.block.Len()
	for _, s := range [...]string{id, title, uri} {
		d.block.WriteString(s)
	}
	return d.block.String()[start:]
}

func (d *decoder) share(c common) *common {
	shared := d.commons[c]
	if shared == nil {
		if d.commons == nil || len(d.commons) == maxCommons {
			d.commons = make(map[common]*common)
		}
		c.tenant, c.actor, c.source, c.format = intern(c.tenant), intern(c.actor), intern(c.source), intern(c.format)
		shared = new(c)
		d.commons[c] = shared
	}
	return shared
}

func (d *decoder) relabel(e *Entry) (effect, error) {
	access, sent, err := d.open(e)
	return &relabelled{d.body.Revision, access, sent}, err
}

// open decodes e into d.body, and returns its labels.
func (d *decoder) open(e *Entry) (access, sent *corpus.Access, _ error) {
	b := &d.body
	b.Origin, b.Content.Content, b.Content.Meta, b.Access, b.Sent = 0, corpus.Content{}, b.Content.Meta[:0], b.Access[:0], b.Sent[:0]
	if err := e.Open(b); err != nil {
		return nil, nil, err
	}
	access, err := d.labels.decode(b.Access)
	sent, sentErr := d.labels.decode(b.Sent)
	return access, sent, cmp.Or(err, sentErr)
}

// intern returns a copy of s that equal strings share.
func intern[S ~string](s S) S { return unique.Make(s).Value() }

// A memo keeps values by their encoding.
type memo[T any] struct {
	values map[string]*T
	bytes  int
}

// At these sizes a decoder starts afresh, so values that never repeat cost little.
const (
	memoBytes  = 1 << 20 // of encodings
	maxCommons = 1 << 14
)

func (m *memo[T]) decode(encoded []byte) (*T, error) {
	if value := m.values[string(encoded)]; value != nil {
		return value, nil
	}
	value := new(T)
	if err := decoding.Unmarshal(encoded, value); err != nil {
		return nil, err
	}
	if m.bytes += len(encoded); m.values == nil || m.bytes > memoBytes {
		m.values, m.bytes = make(map[string]*T), len(encoded)
	}
	m.values[string(encoded)] = value
	return value, nil
}
