package index

import (
	"cmp"
	"slices"
)

// best collects the k rows with the greatest keys, and all that tie with the
// last of them. That set does not depend on the order in which rows come.
type best[K cmp.Ordered] struct {
	k     int
	least K // no smaller key can be among the best
	found []keyed[K]
	limit int // the size at which found is next pruned
}

type keyed[K cmp.Ordered] struct {
	key K
	row Row
}

func newBest[K cmp.Ordered](k int, least K) *best[K] {
	return &best[K]{k: k, least: least, limit: 2 * k, found: make([]keyed[K], 0, 2*k)}
}

// offer adds a row whose key is at least b.least.
func (b *best[K]) offer(key K, row Row) {
	if b.found = append(b.found, keyed[K]{key, row}); len(b.found) >= b.limit {
		b.prune()
		b.limit = 2 * len(b.found)
	}
}

// prune leaves only the best, in no order.
func (b *best[K]) prune() []keyed[K] {
	if len(b.found) > b.k {
		b.least = kth(b.found, b.k-1)
		b.found = slices.DeleteFunc(b.found, func(f keyed[K]) bool { return f.key < b.least })
	}
	return b.found
}

// kth returns the key that would be at k if list were in descending order.
// It is Hoare's Find, and reorders list.
func kth[K cmp.Ordered](list []keyed[K], k int) K {
	for low, high := 0, len(list)-1; low < high; {
		pivot, i, j := list[k].key, low, high
		for i <= j {
			for list[i].key > pivot {
				i++
			}
			for list[j].key < pivot {
				j--
			}
			if i <= j {
				list[i], list[j] = list[j], list[i]
				i, j = i+1, j-1
			}
		}
		if j < k {
			low = i
		}
		if k < i {
			high = j
		}
	}
	return list[k].key
}
