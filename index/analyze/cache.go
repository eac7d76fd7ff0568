package analyze

import (
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"
)

// Analysis is slow and text repeats itself, so an Analyzer remembers the forms
// of the fields that it has met in texts.
const (
	arenaBits   = 24 // 16 MB, for about half a million entries
	slotCount   = 1 << 20
	maxProbes   = 8
	maxKeyBytes = 64
)

// A cache is a map of bounded size that starts again when it is full. It is
// only in memory, knows nothing of documents and never changes a result.
type cache struct{ current atomic.Pointer[table] }

// A table is a hash table without locks or pointers. Entries lie in the order
// of first use, which keeps the common words together in the processor's cache.
//
//	slot:   8 bits of hash | 24 bits of offset in arena; 0 if free
//	entry:  key length (1 byte) | value length (2) | key | value
//
// An entry is written before its slot and never changes.
type table struct {
	used  atomic.Int64
	_     [56]byte // keeps writes to used off the slots' cache lines
	slots [slotCount]atomic.Uint32
	arena [1 << arenaBits]byte
}

const entryHeader = 3

var seed = maphash.MakeSeed()

// get returns compute(key), which the caller must not change.
func (c *cache) get(key string, compute func(string) []byte) []byte {
	t := c.current.Load()
	if t == nil {
		c.current.CompareAndSwap(nil, new(table))
		return compute(key)
	}
	if len(key) > maxKeyBytes {
		return compute(key)
	}
	hash := maphash.String(seed, key)
	tag := uint32(hash>>56) | 1
	for probe := range uint64(maxProbes) {
		slot := &t.slots[(hash+probe)%slotCount]
		switch s := slot.Load(); s >> arenaBits {
		case tag:
			entry := t.arena[s%(1<<arenaBits):]
			if end := entryHeader + int(entry[0]); string(entry[entryHeader:end]) == key {
				return entry[end:][:binary.LittleEndian.Uint16(entry[1:])]
			}
		case 0:
			value := compute(key)
			if offset, ok := t.append(key, value); ok {
				slot.CompareAndSwap(0, tag<<arenaBits|offset) // losing a race only wastes the entry
			} else {
				c.current.CompareAndSwap(t, nil)
			}
			return value
		}
	}
	return compute(key)
}

// append writes an entry and returns its offset, if there is room.
func (t *table) append(key string, value []byte) (offset uint32, ok bool) {
	size := int64(entryHeader + len(key) + len(value))
	end := t.used.Add(size)
	if end > int64(len(t.arena)) {
		return 0, false
	}
	entry := t.arena[end-size : end]
	entry[0] = byte(len(key))
	binary.LittleEndian.PutUint16(entry[1:], uint16(len(value)))
	copy(entry[entryHeader+copy(entry[entryHeader:], key):], value)
	return uint32(end - size), true
}
