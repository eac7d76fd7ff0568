package corpus

// A note is a document that a model wrote for itself, and has this metadata.
// It may repeat whatever the model read, so it is untrusted in any source.
const (
	NoteField = "dossier"
	NoteValue = "note"

	MaxNoteBytes = 64 << 10
)

// IsNote reports whether a revision with this metadata is a note.
func IsNote(meta map[string]string) bool { return meta[NoteField] == NoteValue }
