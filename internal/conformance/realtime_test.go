package conformance_test

import (
	"bytes"
	"context"
	"math"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// How exactly Precise wakes is for the benchmarks. This looks at what Run waits
// in, so a slow machine only makes it take longer.
func TestPreciseDoesNotLeaveTheEndOfAWaitToTheGoTimer(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("Precise has no effect on wasm")
	}
	seen := func(precise bool, looks int) bool {
		defer newSystemRig(t, config{Period: ms, Precise: precise}).start()()
		stacks := make([]byte, 1<<20)
		for range looks {
			if time.Sleep(ms / 7); bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("sleep.Until")) {
				return true
			}
		}
		return false
	}
	assert.True(t, seen(true, 20_000))
	assert.False(t, seen(false, 50))
}

// Without a yield, the other goroutine would wait for the runtime to preempt Run,
// which takes thousands of game ticks.
func TestRunAtInfiniteSpeedYieldsToOtherGoroutines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	l, err := gametick.New(game{Begin: func(k tick) {
		if k.Game == 0 {
			go cancel()
		}
	}}, config{EngineTicks: 1})
	require.NoError(t, err)
	require.NoError(t, l.SetSpeed(math.Inf(1)))
	require.Equal(t, context.Canceled, l.Run(ctx))
	assert.Less(t, l.Stats().GameTicks, int64(200))
}

// On the Playground's clock, time passes only while every goroutine sleeps.
func TestPreciseEndsOnThePlaygroundsClock(t *testing.T) {
	t.Parallel()
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("it builds a Linux program with another runtime")
	}
	out, err := exec.CommandContext(t.Context(), "go", "run", "-tags", "faketime", "./testdata/precise").CombinedOutput()
	require.NoError(t, err, "%q", out)
	assert.Contains(t, string(out), "3 game ticks")
}
