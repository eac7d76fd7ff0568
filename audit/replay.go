package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// An Outcome says whether a context could be reproduced.
type Outcome string

// The outcomes.
const (
	Exact    Outcome = "exact"
	Erased   Outcome = "erased"
	Expired  Outcome = "expired"
	Tampered Outcome = "tampered"
)

// A Replay is a past answer, made again.
type Replay struct {
	Outcome     Outcome      `json:"outcome" enum:"exact,erased,expired,tampered"`
	Rerun       Rerun        `json:"rerun" enum:"same,differs,not_possible"`
	Reason      string       `json:"reason,omitempty" doc:"Why the outcome is not exact, or the rerun not possible."`
	Context     string       `json:"context" doc:"The bytes that were sent, if the outcome is exact."`
	Remains     []Quotation  `json:"remains,omitempty" doc:"After an erasure: what was shown of the documents that are left."`
	Differences []Difference `json:"differences"`
}

// A Quotation is the text that one passage showed, without its frame.
type Quotation struct {
	N        int      `json:"n"`
	Document string   `json:"document"`
	Revision int      `json:"revision"`
	Spans    []string `json:"spans"`
}

// A tampering is a sign that stored bytes are not those that were written.
type tampering struct{ error }

func tampered(format string, args ...any) error { return tampering{fmt.Errorf(format, args...)} }

// Replay reproduces a context from its manifest and the ledger, and runs its
// search again. Neither needs a model.
func (a *Auditor) Replay(ctx context.Context, c corpus.Caller, id string) (*Replay, error) {
	r, err := a.consult(c, "replay", id)
	if err != nil {
		return nil, err
	}
	replay := &Replay{Rerun: NotPossible, Differences: []Difference{}}
	m, err := a.reproduce(c, r, replay)
	if _, ok := errors.AsType[tampering](err); ok {
		replay.Outcome, replay.Reason, replay.Remains = Tampered, err.Error(), nil
		return replay, nil
	} else if err != nil || replay.Outcome != Exact {
		return replay, err
	}
	return replay, a.rerun(ctx, m, replay)
}

// reproduce fills in a replay's outcome and text.
func (a *Auditor) reproduce(c corpus.Caller, r *ledger.Record, replay *Replay) (*corpus.Manifest, error) {
	if err := a.authentic(r); err != nil {
		return nil, err
	}
	if r.Body.Erased() {
		replay.Outcome, replay.Reason = Expired, "the manifest is older than the retention period"
		return nil, nil
	}
	m, err := r.Manifest()
	if err != nil {
		return nil, err
	}
	if err := a.cleared(c, m.Shown); err != nil {
		return nil, err
	}
	texts, err := a.texts(m)
	if err != nil {
		return nil, err
	}
	if replay.Outcome, replay.Reason = a.forgotten(m); replay.Outcome != Exact {
		replay.Remains, err = quote(m, texts)
		return m, err
	}

	var written strings.Builder
	for _, part := range m.Detail.Parts {
		text, err := cut(texts[part.Entry], corpus.Span{Start: part.Start, End: part.End})
		if err != nil {
			return nil, err
		}
		written.WriteString(part.Literal)
		written.WriteString(text)
	}
	if !digests(written.String(), m.Detail.Digest) {
		return nil, tampered("the text on record does not make the context that was sent")
	}
	replay.Context = written.String()
	return m, nil
}

// authentic checks a record against its digests, and against the log if that has
// reached it.
func (a *Auditor) authentic(r *ledger.Record) error {
	if _, err := checkRecord(&a.ledger.Store, r); errors.Is(err, corpus.LedgerUnavailable) {
		return err
	} else if err != nil {
		return tampered("the manifest: %w", err)
	}
	end, err := a.sealer.sealed()
	if err != nil || r.Seq > end.Records {
		return err
	}
	inclusion, err := prove(a.ledger, end, a.ledger.RecordLeaf, r.Seq)
	if errors.Is(err, corpus.LedgerUnavailable) {
		return err
	} else if err := cmp.Or(err, inclusion.check(end.frontier.tree(), r.Leaf())); err != nil {
		return tampered("the manifest: %w", err)
	}
	return nil
}

// texts returns the revisions that m showed and the ledger still has.
func (a *Auditor) texts(m *corpus.Manifest) (map[corpus.Seq]string, error) {
	texts := map[corpus.Seq]string{}
	for _, shown := range m.Shown {
		if _, done := texts[shown.Entry]; done {
			continue
		}
		text, err := a.ledger.Text(shown.Entry)
		switch _, r := a.ledger.Revision(shown.Entry); { // after the read, since a purge follows its entry
		case r == nil:
		case err != nil && !errors.Is(err, corpus.NotFound) && !errors.Is(err, ledger.ErrAltered):
			return nil, err
		case err != nil:
			return nil, tampered("revision %d of %q is not the text that was written", shown.Revision, shown.Document)
		default:
			texts[shown.Entry] = text
		}
	}
	return texts, nil
}

// forgotten says whether the ledger has, by order, lost anything that m showed.
func (a *Auditor) forgotten(m *corpus.Manifest) (outcome Outcome, why string) {
	outcome = Exact
	for _, shown := range m.Shown {
		switch h, r := a.ledger.Revision(shown.Entry); {
		case r != nil:
		case h != nil && a.latest(h, shown.Entry).Erased != 0:
			return Erased, fmt.Sprintf("document %q was erased", shown.Document)
		default:
			outcome, why = Expired, fmt.Sprintf("revision %d of %q has expired", shown.Revision, shown.Document)
		}
	}
	if m.Detail == nil {
		return Erased, "the queries of " + m.Caller.Principal + " were erased"
	}
	return outcome, why
}

func quote(m *corpus.Manifest, texts map[corpus.Seq]string) (quotations []Quotation, _ error) {
	for i, shown := range m.Shown {
		text, ok := texts[shown.Entry]
		if !ok {
			continue
		}
		q := Quotation{N: i + 1, Document: shown.Document, Revision: shown.Revision}
		for _, span := range shown.Spans {
			words, err := cut(text, span)
			if err != nil {
				return nil, err
			}
			q.Spans = append(q.Spans, words)
		}
		quotations = append(quotations, q)
	}
	return quotations, nil
}

func cut(text string, s corpus.Span) (string, error) {
	if s.Start < 0 || s.Start > s.End || s.End > len(text) {
		return "", tampered("the manifest cites bytes that its revision does not have")
	}
	return s.Of(text), nil
}

func digests(text string, digest []byte) bool {
	sum := sha256.Sum256([]byte(text))
	return bytes.Equal(sum[:], digest)
}
