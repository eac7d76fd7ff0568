package benchtest

import "github.com/dossier/dossier/embed"

// Read returns the texts in NAME.jsonl. If NAME.f32 is missing, it embeds them with e.
func Read(name string, e embed.Embedder) ([]Text, error) { return read(name, e) }

// Stored returns an embedder that gives c's passages their stored vectors, and
// leaves any other text to e.
func (c *Corpus) Stored(e embed.Embedder) embed.Embedder {
	s := stored{e, make(map[string][]float32, len(c.Passages))}
	for _, p := range c.Passages {
		s.vectors[p.input()] = p.Vector
	}
	return s
}
