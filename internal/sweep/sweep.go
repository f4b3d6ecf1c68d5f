// Package sweep runs the project's seeded tests.
package sweep

import (
	"fmt"
	"runtime"
	"testing"
)

// Seeds calls test for the seeds below n, on every core. With -short it takes a tenth of them,
// and the race detector, which is ten times as slow, is run that way.
func Seeds(t *testing.T, n uint64, test func(t *testing.T, seed uint64)) {
	if testing.Short() {
		n = (n + 9) / 10
	}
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
