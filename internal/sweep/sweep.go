// Package sweep runs the project's seeded tests.
package sweep

import (
	"fmt"
	"runtime"
	"testing"
)

// Count returns how many of n seeds to try: a tenth with -short. The race detector, which is ten
// times as slow, is run that way.
func Count(n uint64) uint64 {
	if testing.Short() {
		return (n + 9) / 10
	}
	return n
}

// Seeds calls test for Count(n) seeds, on every core.
func Seeds(t *testing.T, n uint64, test func(t *testing.T, seed uint64)) {
	n = Count(n)
	parts := min(n, uint64(runtime.GOMAXPROCS(0)))
	for part := range parts {
		t.Run(fmt.Sprint("part ", part), func(t *testing.T) {
			t.Parallel()
			for seed := part; seed < n && !t.Failed(); seed += parts {
				test(t, seed)
			}
		})
	}
}
