package analyze

import (
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestCacheIsRightAcrossRestarts(t *testing.T) {
	var c cache
	value := func(key string) []byte { return []byte(strings.Repeat(key, 100)) }
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 40_000 { // fills the arena several times
				key := strconv.Itoa(i * (worker + 1) / 2)
				if got := c.get(key, value); string(got) != string(value(key)) {
					t.Errorf("get(%q) = %q", key, got)
					return
				}
			}
		})
	}
	group.Wait()

	computed := 0
	for range 10 {
		c.get("word", func(key string) []byte { computed++; return value(key) })
	}
	if computed > 3 { // one more for a full table, and one for a new one
		t.Errorf("one key was computed %d times", computed)
	}
}
