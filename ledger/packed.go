package ledger

import "github.com/dossier/dossier/corpus"

// A packed revision is the effect of a Revise. Most documents never have another
// entry, and the fold keeps them in this form, which takes a third of the memory
// of a History and has two pointers for the collector to follow.
type packed struct {
	*common
	names      string // the document's id, the title and the URI, end to end
	title, uri uint32 // where they start
	digest     [32]byte
	from       corpus.Time
	entry      corpus.Seq
}

// common is the part of a revision that many have alike, and share.
type common struct {
	tenant, actor, source string
	format                corpus.Format
	meta                  *map[string]string // nil if there is none
	to                    corpus.Time
	dated                 bool
	access, sent          *corpus.Access
	origin                corpus.Seq
}

// unpacked is the room for a Revision and its first labels, as one object.
type unpacked struct {
	revision corpus.Revision
	access   [1]corpus.Stamped[corpus.Access]
}

// unpack returns p, in u, as the revision with the given number.
func (p *packed) unpack(u *unpacked, number int) *corpus.Revision {
	r := &u.revision
	r.Title, r.Source, r.URI, r.Format, r.Digest = p.names[p.title:p.uri], p.source, p.names[p.uri:], p.format, p.digest
	r.From, r.To, r.Dated, r.Meta = p.from, p.to, p.dated, nil
	if p.meta != nil {
		r.Meta = *p.meta
	}
	u.access[0].Seq, u.access[0].Value = p.entry, p.access
	r.Entry, r.Origin, r.Number, r.Access, r.Sent = p.entry, p.origin, number, u.access[:], p.sent
	return r
}

// A room has the space for the history of a packed document, as one object.
type room struct {
	history   corpus.History
	revisions [1]*corpus.Revision
	unpacked
}

// history returns, in r, the history of a document that has no entry but p.
func (p *packed) history(r *room) *corpus.History {
	h := &r.history
	*h, r.revisions[0] = *corpus.NewHistory(p.tenant, p.names[:p.title]), p.unpack(&r.unpacked, 1)
	h.Owner, h.Revisions, h.Written = p.actor, r.revisions[:], 1
	return h
}
