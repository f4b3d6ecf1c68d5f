package sleep_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/sleep"
)

func TestRealTimeTellsABubbleApart(t *testing.T) {
	assert.True(t, sleep.RealTime())
	synctest.Test(t, func(t *testing.T) { assert.False(t, sleep.RealTime()) })
}

func TestUntilReturnsAsSoonAsTheTimeIsReached(t *testing.T) {
	var now time.Duration
	sleep.Until(sleep.Lead, func() time.Duration { now += 100 * time.Microsecond; return now })
	assert.Equal(t, sleep.Lead, now)
}

func TestNoRingIsLost(t *testing.T) {
	const rings = 2000
	for _, realTime := range []bool{true, false} {
		var a sleep.Alarm
		a.Init(realTime)
		var told atomic.Int32
		for want := int32(1); want <= rings; want++ {
			go func() { told.Add(1); a.Ring() }()
			for a.Clear(); told.Load() < want; a.Clear() {
				a.Sleep([]time.Duration{sleep.Forever, time.Hour}[want%2])
			}
		}
		assert.EqualValues(t, rings, told.Load())
	}
}

func TestASleepEndsOnTimeOrWithItsContext(t *testing.T) {
	for _, realTime := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var a sleep.Alarm
			a.Init(realTime)
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			defer a.RingAfter(ctx)()
			a.Ring()
			a.Clear()
			a.Sleep(time.Second)
			assert.Equal(t, time.Second, time.Since(start))
			a.Sleep(time.Hour)
			assert.Equal(t, time.Minute, time.Since(start))
		})
	}
}
