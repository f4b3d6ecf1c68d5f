package sleep_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/cache"
	"github.com/gametick/gametick/internal/sleep"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// A dorm is a wheel with open alarms.
type dorm struct {
	*sleep.Wheel
	alarms []*sleep.Alarm
	stops  []func()
}

func newDorm(n int) *dorm {
	d := &dorm{Wheel: sleep.NewWheel()}
	for range n {
		a := sleep.NewAlarm(d.Wheel)
		d.alarms, d.stops = append(d.alarms, a), append(d.stops, a.Open(context.Background()))
	}
	return d
}

func (d *dorm) now() time.Duration { return time.Since(d.Origin) }

// sleep has alarm i sleep until due, and returns when it woke.
func (d *dorm) sleep(i int, due time.Duration) time.Duration {
	d.alarms[i].Sleep(d.now(), due, cache.Span{})
	return d.now()
}

// wakes has one alarm sleep until each of dues, and returns when they woke.
func (d *dorm) wakes(dues ...time.Duration) []time.Duration {
	woke := make([]time.Duration, len(dues))
	var all sync.WaitGroup
	for i, due := range dues {
		all.Go(func() { woke[i] = d.sleep(i, due) })
	}
	all.Wait()
	return woke
}

func TestASleepEndsOnTimeOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, start := sleep.NewAlarm(nil), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		defer a.Open(ctx)()
		a.Ring()
		a.Ring()
		for _, want := range []time.Duration{0, time.Second} {
			a.Sleep(0, time.Second, cache.Span{})
			assert.Equal(t, want, time.Since(start))
		}
		a.Ring()
		a.Clear()
		a.Sleep(time.Second, sleep.Forever, cache.Span{})
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestABellKeepsARingUntilItIsCleared(t *testing.T) {
	a := sleep.NewAlarm(nil)
	a.Bell = make(chan struct{}, 1)
	a.Ring()
	a.Ring()
	assert.Len(t, a.Bell, 1)
	a.Clear()
	assert.Empty(t, a.Bell)
}

func TestOnlyACrowdSharesTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDorm(sleep.Crowd)
		assert.Equal(t, []time.Duration{50 * ms, 51 * ms, 51 * ms, 51 * ms, 52 * ms},
			d.wakes(50*ms, 50*ms+1, 50*ms+400*us, 51*ms, 51*ms+1))
		d.stops[sleep.Crowd-1]()
		dues := []time.Duration{100*ms + 1, 100*ms + 400*us}
		assert.Equal(t, dues, d.wakes(dues...))
	})
}

func TestOnlyThoseWhoCanAffordToBeLateGetTheSharedWheel(t *testing.T) {
	assert.Nil(t, sleep.Shared(10*ms-1))
	assert.NotNil(t, sleep.Shared(10*ms))
	assert.Same(t, sleep.Shared(10*ms), sleep.Shared(time.Hour))
}

func TestShortAndLongSleepsAreExactInACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []time.Duration{10*ms - 1, 11 * ms, 254 * ms, 254*ms + 1, time.Hour + 1},
			newDorm(sleep.Crowd).wakes(10*ms-1, 10*ms+1, 254*ms-1, 254*ms+1, time.Hour+1))
	})
}

func TestARingWakesOneOfACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDorm(sleep.Crowd)
		time.AfterFunc(5*ms, d.alarms[1].Ring)
		assert.Equal(t, []time.Duration{50 * ms, 5 * ms, 50 * ms}, d.wakes(50*ms, 50*ms, 50*ms))
	})
}

func TestASleepThatWasCutShortDelaysNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDorm(sleep.Crowd)
		time.AfterFunc(5*ms, d.alarms[0].Ring)
		assert.Equal(t, 5*ms, d.sleep(0, 200*ms))
		assert.Equal(t, 50*ms+1, d.sleep(0, 50*ms+1), "on its own timer")
		assert.Equal(t, 200*ms, d.sleep(0, 300*ms+1), "the first sleep's ring")
		assert.Equal(t, 301*ms, d.sleep(0, 300*ms+1), "on the wheel again")
	})
}

func TestAStalledCallerDoesNotWaitAWholeTurnOfTheWheel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDorm(sleep.Crowd)
		stale := d.now()
		time.Sleep(100 * ms)
		go d.sleep(1, 276*ms) // in the slot that 20 ms had
		synctest.Wait()
		d.alarms[0].Sleep(stale, 20*ms, cache.Span{})
		assert.Equal(t, 120*ms, d.now())
		d.alarms[1].Ring()
	})
}

func TestACrowdSleepsWithoutAllocating(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDorm(sleep.Crowd)
		for i := range d.alarms {
			go func() {
				for d.now() < 2*time.Second {
					d.sleep(i, d.now()+50*ms)
				}
			}()
		}
		assert.Zero(t, testing.AllocsPerRun(20, func() { time.Sleep(50 * ms) }))
		time.Sleep(time.Second)
	})
}

// On fake time a lost ring shows as time that has passed, or as a deadlock.
func TestNoRingIsLost(t *testing.T) {
	for _, size := range []int{1, sleep.Crowd} {
		synctest.Test(t, func(t *testing.T) {
			d := newDorm(size)
			var all sync.WaitGroup
			for i, a := range d.alarms {
				all.Go(func() {
					var told atomic.Int32
					for want := int32(1); int(want) <= 5000/size; want++ {
						go func() { told.Add(1); a.Ring() }()
						for a.Clear(); told.Load() < want; a.Clear() {
							d.sleep(i, []time.Duration{sleep.Forever, 50 * ms, time.Hour}[want%3])
						}
					}
				})
			}
			all.Wait()
			assert.Zero(t, d.now())
		})
	}
}
