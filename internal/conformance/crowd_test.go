package conformance_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// Loops share timers only on real time. A slow machine makes this test slower,
// but only a wake-up that is lost or early makes it fail.
func TestEveryLoopOfACrowdKeepsItsOwnTime(t *testing.T) {
	t.Parallel()
	const crowd, gameTicks, step = 300, 8, 20 * ms
	var started, all sync.WaitGroup
	started.Add(crowd)
	for i := range crowd {
		ctx, cancel := context.WithCancel(t.Context())
		var l *gametick.Loop[int, int]
		l, err := gametick.New(gametick.Game[int, int]{Publish: func(at tick) int {
			switch {
			case at.Game == 0:
				started.Done()
				started.Wait()
			case at.Game == gameTicks-1:
				cancel()
			case i%3 == 1:
				time.AfterFunc(ms, func() { l.Pause(); time.AfterFunc(step, l.Resume) })
			case i%3 == 2:
				time.AfterFunc(ms, func() { _, _ = l.SetSpeed(1e-6), l.SetSpeed(1) })
			}
			return 0
		}}, config{Period: step})
		require.NoError(t, err)
		all.Go(func() {
			start := time.Now()
			assert.ErrorIs(t, l.Run(ctx), context.Canceled)
			assert.EqualValues(t, gameTicks, l.Stats().GameTicks)
			assert.GreaterOrEqual(t, time.Since(start), (gameTicks-1)*step-ms)
		})
	}
	all.Wait()
}
