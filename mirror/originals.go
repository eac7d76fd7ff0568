package mirror

import (
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ingest"
)

// originals are the documents whose labels were set by hand, by the digests of their
// texts. Such text takes its labels along, even when its old file stays or is reused.
type originals map[string]string

func (o originals) add(s ingest.Summary) {
	if s.Relabelled && o[s.Digest] == "" {
		o[s.Digest] = s.ID
	}
}

// of returns the other document that d is a copy of, or "".
func (o originals) of(d corpus.Document) string {
	if len(o) == 0 || d.Deleted {
		return ""
	}
	if digest, _, _ := ingest.Marks(d); o[digest] != d.ID { // the server will say what is wrong with it
		return o[digest]
	}
	return ""
}
