package index

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A cache keeps the most recently used values within a limit on their bytes.
type cache[K comparable, V any] struct {
	mu           sync.Mutex
	lru          *simplelru.LRU[K, sized[V]]
	bytes, limit int
}

type sized[V any] struct {
	value V
	bytes int
}

// entryBytes is about what the cache spends on an entry, apart from its value.
const entryBytes = 256

func newCache[K comparable, V any](limit int) *cache[K, V] {
	c := &cache[K, V]{limit: limit}
	c.lru, _ = simplelru.NewLRU(math.MaxInt, func(_ K, v sized[V]) { c.bytes -= v.bytes }) // fails only for a size below 1
	return c
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, ok := c.lru.Get(key)
	return v.value, ok
}

func (c *cache[K, V]) put(key K, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lru.Remove(key)
	c.lru.Add(key, sized[V]{value, bytes + entryBytes})
	for c.bytes += bytes + entryBytes; c.bytes > c.limit; {
		c.lru.RemoveOldest()
	}
}

func (c *cache[K, V]) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
