package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/ledger"
)

const evidenceFormat = "dossier evidence 1"

// Evidence shows what one answer was and why it was allowed, to someone who has
// only the log's public key. Of other rows it has nothing but salted hashes.
type Evidence struct {
	Format     string        `json:"format"`
	Findings   *Findings     `json:"findings" doc:"For people to read. Checking derives it again from the rest."`
	Context    string        `json:"context"`
	Record     ProvenRecord  `json:"record" doc:"The manifest, as it was sealed."`
	Entries    []ProvenEntry `json:"entries" doc:"The revisions, labels and memberships that it rested on."`
	Checkpoint string        `json:"checkpoint"`
}

// A ProvenRecord is a record and its place in the log.
type ProvenRecord struct {
	ledger.Record
	Inclusion
}

// A ProvenEntry is an entry and its place in the log.
type ProvenEntry struct {
	ledger.Entry
	Inclusion
}

// Findings are what a piece of evidence proves.
type Findings struct {
	Stamp
	Sealed      time.Time                    `json:"sealed" doc:"The time of the checkpoint."`
	Caller      corpus.Caller                `json:"caller"`
	Request     corpus.Request               `json:"request"`
	Rights      entitle.Rights               `json:"rights"`
	Memberships map[string]*corpus.Principal `json:"memberships"`
	Passages    []Grounds                    `json:"passages"`
	Manifest    corpus.Manifest              `json:"manifest"`
}

// Grounds are one passage, and what allowed it.
type Grounds struct {
	Quotation
	Labels   []Judgement `json:"labels" doc:"Its revision's, and for a past revision the then present one's."`
	Sections []Judgement `json:"sections,omitempty" doc:"Every section rule of those revisions, whether or not it is over this passage."`
}

// A Judgement is a label, and how the caller fared against it.
type Judgement struct {
	Entry corpus.Seq `json:"entry" doc:"The one that set the label."`
	corpus.Rule
	Verdict entitle.Verdict `json:"verdict"`
}

// Export returns the evidence for a manifest. It holds the rules of whole
// documents, so the auditor must be cleared for every section of them.
func (a *Auditor) Export(c corpus.Caller, id string) (*Evidence, error) {
	r, err := a.consult(c, "export", id)
	if err != nil {
		return nil, err
	}
	end, err := a.sealer.seal()
	if err != nil {
		return nil, err
	}
	var replay Replay
	m, err := a.reproduce(c, r, &replay)
	if _, ok := errors.AsType[tampering](err); ok {
		return nil, corpus.Conflict.Errorf("%v; run `dossier audit verify`", err)
	} else if err != nil {
		return nil, err
	} else if replay.Outcome != Exact {
		return nil, corpus.NotFound.Errorf("manifest %s can no longer be proved: %s", id, replay.Reason)
	}

	e := &Evidence{Format: evidenceFormat, Context: replay.Context, Record: ProvenRecord{Record: *r}, Checkpoint: end.note}
	if e.Record.Inclusion, err = prove(a.ledger, end, a.ledger.RecordLeaf, r.Seq); err != nil {
		return nil, err
	}
	entries, err := a.grounds(m, a.clearance(c))
	if err != nil {
		return nil, err
	}
	for _, seq := range entries {
		entry, err := a.ledger.Entry(seq)
		if entry == nil {
			return nil, cmp.Or(err, corpus.LedgerUnavailable.Errorf("entry %d is missing", seq))
		}
		inclusion, err := prove(a.ledger, end, a.ledger.EntryLeaf, seq)
		if err != nil {
			return nil, err
		}
		e.Entries = append(e.Entries, ProvenEntry{*entry, inclusion})
	}
	if e.Findings, err = e.derive(a.sealer.public); err != nil {
		return nil, corpus.Conflict.Errorf("the evidence does not hold: %v; run `dossier audit verify`", err)
	}
	return e, nil
}

// grounds returns the entries that m's passages were allowed by, in order.
func (a *Auditor) grounds(m *corpus.Manifest, clearance corpus.Level) ([]corpus.Seq, error) {
	entries, seq := map[corpus.Seq]bool{}, m.Moment.Seq
	rights := a.rights(m.Caller, seq)
	for _, name := range slices.Concat(rights.Names, rights.Dormant) {
		entries[ledger.Principals.Entry(a.ledger, seq, m.Caller.Tenant, name)] = true
	}
	delete(entries, 0) // the names without a record
	for _, shown := range m.Shown {
		h, own := a.ledger.Revision(shown.Entry)
		for _, r := range []*corpus.Revision{own, freshness.Today(h, m.Moment)} {
			if r == nil {
				continue
			}
			for _, access := range r.Access {
				if access.Seq > seq {
					break
				}
				if highest(access.Value) > clearance.Rank() {
					return nil, errAbove(clearance)
				}
				entries[access.Seq] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(entries)), nil
}

func highest(a *corpus.Access) int {
	rank := a.Label.Classification.Rank()
	for _, rule := range a.Sections {
		rank = max(rank, rule.Access.Classification.Rank())
	}
	return rank
}

// Check returns nil if the holder of a key sealed everything that e says.
func (e *Evidence) Check(publicKey string) error {
	findings, err := e.derive(publicKey)
	if err != nil {
		return err
	}
	derived, _ := json.Marshal(findings) // our own types
	stated, _ := json.Marshal(e.Findings)
	if !bytes.Equal(derived, stated) {
		return errors.New("its findings are not what its sealed rows say")
	}
	return nil
}

// derive checks e's rows against its checkpoint, and returns what follows from them.
func (e *Evidence) derive(publicKey string) (*Findings, error) {
	if e.Format != evidenceFormat {
		return nil, fmt.Errorf("its format is %.40q, not %q", e.Format, evidenceFormat)
	}
	signed, err := openCheckpoint(e.Checkpoint, publicKey)
	if err != nil {
		return nil, fmt.Errorf("its checkpoint: %w", err)
	}
	r := &e.Record.Record
	if err := e.Record.check(signed.Tree, r.Leaf()); err != nil {
		return nil, fmt.Errorf("its manifest: %w", err)
	}
	m, err := r.Manifest()
	if err != nil || r.Kind != ledger.KindManifest || m.Detail == nil {
		return nil, cmp.Or(err, errors.New("it has no whole manifest"))
	}
	if !digests(e.Context, m.Detail.Digest) {
		return nil, errors.New("its context is not the one that was sent")
	}

	f := &Findings{Stamp: stampOf(r), Sealed: signed.time, Caller: m.Caller, Request: m.Detail.Request, Manifest: *m, Memberships: map[string]*corpus.Principal{}}
	f.Manifest.Detail = nil
	labels := labelling{}
	var last corpus.Seq
	for _, p := range e.Entries {
		err := cmp.Or(p.check(signed.Tree, p.Entry.Leaf()), labels.add(&p.Entry, f.Memberships))
		if err == nil && (p.Seq <= last || p.Seq > m.Moment.Seq || p.Tenant != r.Tenant) {
			err = errors.New("it is out of place")
		}
		if last = p.Seq; err != nil {
			return nil, fmt.Errorf("entry %d: %w", p.Seq, err)
		}
	}
	f.Rights = entitle.Resolve(m.Caller, func(name string) *corpus.Principal { return f.Memberships[name] })
	for i, shown := range m.Shown {
		g, err := labels.judge(&f.Rights, shown)
		if err != nil {
			return nil, fmt.Errorf("passage %d: %w", i+1, err)
		}
		g.Quotation = Quotation{i + 1, shown.Document, shown.Revision, quoted(e.Context, m.Detail.Parts, shown)}
		f.Passages = append(f.Passages, g)
	}
	return f, nil
}

// A labelling is the last labels that some entries give each revision.
type labelling map[corpus.Seq]labelled

type labelled struct {
	document string
	entry    corpus.Seq
	access   corpus.Access
}

func (l labelling) add(e *ledger.Entry, memberships map[string]*corpus.Principal) error {
	if r := opened[ledger.Revise](e, ledger.KindRevision); r != nil {
		l[e.Seq] = labelled{e.Subject, e.Seq, r.Access}
	} else if r := opened[ledger.Relabel](e, ledger.KindAccess); r != nil {
		if l[r.Revision].document != e.Subject {
			return errors.New("the revision that it labels is missing")
		}
		l[r.Revision] = labelled{e.Subject, e.Seq, r.Access}
	} else if p := opened[corpus.Principal](e, ledger.Principals.Kind); p != nil {
		memberships[e.Subject] = p
	} else {
		return cmp.Or(e.Check(), errors.New("it is no revision, label or membership"))
	}
	return nil
}

func (l labelling) judge(rights *entitle.Rights, shown corpus.Shown) (g Grounds, _ error) {
	if l[shown.Entry].document != shown.Document {
		return g, errors.New("its revision is missing")
	}
	for _, revision := range slices.Sorted(maps.Keys(l)) {
		r := l[revision]
		if r.document != shown.Document {
			continue
		}
		verdict := rights.Judge(&r.access.Label)
		if !verdict.Allowed {
			return g, fmt.Errorf("the labels and memberships given do not allow it: %s", verdict)
		}
		g.Labels = append(g.Labels, Judgement{r.entry, corpus.Rule{Access: r.access.Label}, verdict})
		for _, rule := range r.access.Sections {
			g.Sections = append(g.Sections, Judgement{r.entry, rule, rights.Judge(&rule.Access)})
		}
	}
	return g, nil
}

// quoted finds a passage's spans in its context, as they were sent: with any
// forged frame escaped.
func quoted(context string, parts []corpus.Part, shown corpus.Shown) (spans []string) {
	for _, span := range shown.Spans {
		at, start := 0, -1
		for _, part := range parts {
			at += len(part.Literal)
			if part.Entry == shown.Entry && part.Start == span.Start && start < 0 {
				start = at
			}
			at += part.End - part.Start
			if part.Entry == shown.Entry && part.End == span.End && start >= 0 && at <= len(context) {
				spans = append(spans, context[start:at])
				break
			}
		}
	}
	return spans
}
