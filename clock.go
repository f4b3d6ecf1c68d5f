package gametick

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/sleep"
)

// A Clock tells the time and waits. clock.New() and clock.NewMock() of
// github.com/benbjohnson/clock fit as they are, and so does gameticktest.Clock.
//
// Now must be safe for concurrent use if the loop has workers or is called from
// other goroutines. If the Clock also has a method Since(time.Time)
// time.Duration, the loop reads that instead. While a Clock goes backwards it
// counts as standing still. After is called only by [Loop.Run], to wait for an
// engine tick, and always with a duration above 0.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// stillLimit is how often in a row work that only the clock can end is repeated
// on a fake clock that has not moved.
const stillLimit = 100

// A timeline turns a Clock into a time since New that never falls. Only now is
// safe for concurrent use.
type timeline struct {
	now func() time.Duration

	injected    Clock // nil on the system clock
	high, shift atomic.Int64

	flows   bool // time passes by itself: the system clock, outside testing/synctest
	precise bool
	timer   *time.Timer
	breath  sleep.Breath

	stillAt time.Duration
	still   int
}

func newTimeline(c Clock, precise bool) *timeline {
	t := &timeline{}
	if c == nil || reflect.TypeOf(c) == reflect.TypeOf(clock.New()) {
		t.now, t.flows = systemTime(), sleep.RealTime()
		t.precise = precise && t.flows && sleep.Supported
		return t
	}
	origin := c.Now()
	since := func(from time.Time) time.Duration { return c.Now().Sub(from) }
	if fast, ok := c.(interface{ Since(time.Time) time.Duration }); ok {
		since = fast.Since
	}
	t.injected = c
	t.now = func() time.Duration {
		// Loading these first tells a clock that went back from a reader that was overtaken.
		high, shift := t.high.Load(), t.shift.Load()
		now := int64(since(origin)) + shift
		if now < high {
			t.shift.CompareAndSwap(shift, shift+high-now)
		}
		return t.raise(time.Duration(now))
	}
	return t
}

// systemTime reads only the monotonic clock, at half the price of time.Now.
func systemTime() func() time.Duration {
	origin := time.Now()
	return func() time.Duration { return time.Since(origin) }
}

// raise moves an injected clock's time up to now, and returns where it stands.
func (t *timeline) raise(now time.Duration) time.Duration {
	for {
		high := t.high.Load()
		if int64(now) <= high || t.high.CompareAndSwap(high, int64(now)) {
			return max(now, time.Duration(high))
		}
	}
}

// wait returns at due, or before that if ctx ends or wake has a value.
func (t *timeline) wait(ctx context.Context, wake <-chan struct{}, due time.Duration) {
	var alarm <-chan time.Time
	if due != grid.Never {
		left := due - t.now()
		if t.precise {
			if left -= sleep.Lead; left <= 0 {
				sleep.Until(due, t.now)
			}
		}
		if left <= 0 {
			return
		}
		alarm = t.after(left)
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-alarm:
		if t.injected != nil {
			t.raise(due) // the wait is over, even if the clock was set back meanwhile
		}
	}
}

func (t *timeline) after(d time.Duration) <-chan time.Time {
	if t.injected != nil {
		return t.injected.After(d)
	}
	t.breath.Rested()
	if t.timer == nil {
		t.timer = time.NewTimer(d)
	} else {
		t.timer.Reset(d)
	}
	return t.timer.C
}

// stuck reports, once in stillLimit calls, that a fake clock is not moving.
func (t *timeline) stuck() bool {
	if t.flows {
		return false
	}
	if now := t.now(); now != t.stillAt {
		t.stillAt, t.still = now, 0
	}
	t.still = (t.still + 1) % (stillLimit + 1)
	return t.still == 0
}
