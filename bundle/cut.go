package bundle

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/dossier/dossier/chunk"
	"github.com/dossier/dossier/corpus"
)

// A Draft is what a bundle needs to cut a revision.
type Draft struct {
	Tenant, Title, Text string
	Format              corpus.Format
	Bounds              []int // where its range rules start and end
}

// DraftOf returns the draft of a revision, bounded by every range rule it has had.
func DraftOf(tenant string, r *corpus.Revision, text string) Draft {
	d := Draft{Tenant: tenant, Title: r.Title, Text: text, Format: r.Format}
	for _, access := range r.Access {
		for _, rule := range access.Value.Sections {
			if rule.Range != nil {
				d.Bounds = append(d.Bounds, rule.Range.Start, rule.Range.End)
			}
		}
	}
	return d
}

// Cut chunks and embeds drafts. Text that the tenant has had embedded before, in
// any document or revision, is not embedded again.
func (b *Loaded) Cut(ctx context.Context, drafts []Draft) ([]*corpus.Cut, error) {
	e, err := b.Model(ctx)
	if err != nil {
		return nil, err
	}
	cuts := make([]*corpus.Cut, len(drafts))
	vectors := make(map[corpus.VectorKey][]float32)
	var keys []corpus.VectorKey
	var inputs []string
	for i, d := range drafts {
		cuts[i] = new(corpus.Cut)
		for _, piece := range chunk.Split(d.Title, d.Text, chunk.Options{Count: e.Count, MaxTokens: b.Chunking.MaxTokens, Format: d.Format, Cuts: d.Bounds}) {
			key := b.key(d.Tenant, piece.Input)
			cuts[i].Chunks, cuts[i].Keys = append(cuts[i].Chunks, piece.Chunk), append(cuts[i].Keys, key)
			if _, seen := vectors[key]; seen {
				continue
			}
			if vectors[key], err = b.set.ledger.Vector(&b.Embedder, key); err != nil {
				return nil, err
			} else if vectors[key] == nil {
				keys, inputs = append(keys, key), append(inputs, piece.Input)
			}
		}
	}

	made, err := e.Passages(ctx, inputs)
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		vectors[key] = made[i]
	}
	for _, cut := range cuts {
		for _, key := range cut.Keys {
			cut.Vectors = append(cut.Vectors, vectors[key])
		}
	}
	return cuts, nil
}

func (b *Loaded) key(tenant, input string) corpus.VectorKey {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", tenant, b.Embedder.Version, input))
	return corpus.VectorKey(sum[:len(corpus.VectorKey{})])
}
