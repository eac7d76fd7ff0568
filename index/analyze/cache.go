package analyze

import "hash/maphash"

// Analysis is slow and text repeats itself, so an Analyzer remembers the forms
// of recent fields. The cache is a fixed table in memory, which says nothing of
// where a field was seen and never changes a result. Queries do not enter it.
const (
	cacheSlots     = 1 << 18 // 18 MB when full of words
	maxCachedBytes = 48
)

// An entry is a field and its packed forms. It never changes once stored.
type entry struct {
	data   []byte // the field, then the forms
	split  int
	inline [32]byte // holds data if it can, to keep a lookup within one cache line
}

// packed returns the forms of field, each as its role, its length and its text.
func (a *Analyzer) packed(field string) []byte {
	if len(field) > maxCachedBytes {
		return a.pack(make([]byte, 0, 4*len(field)), field)
	}
	// A field may be in either of two slots, so that two common words never
	// take turns to evict each other.
	i := maphash.String(a.seed, field) % cacheSlots
	first, second := &a.cache[i], &a.cache[i^1]
	if e := first.Load(); e.holds(field) {
		return e.data[e.split:]
	}
	if e := second.Load(); e.holds(field) {
		return e.data[e.split:]
	}
	e := &entry{split: len(field)}
	e.data = a.pack(append(e.inline[:0], field...), field)
	if old := first.Swap(e); old != nil {
		second.Store(old)
	}
	return e.data[e.split:]
}

func (e *entry) holds(field string) bool { return e != nil && string(e.data[:e.split]) == field }

func (a *Analyzer) pack(dst []byte, field string) []byte {
	a.analyse(field, func(f form) { dst = append(append(dst, byte(f.role), byte(len(f.text))), f.text...) })
	return dst
}
