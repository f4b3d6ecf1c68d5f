package gametick

import (
	"context"
	"reflect"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/mono"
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

// A timeline turns a Clock into a time since New that never falls, and waits on
// it. Only Now is safe for concurrent use.
type timeline struct {
	*mono.Clock
	injected Clock // nil on the system clock
	flows    bool  // time passes by itself: the system clock, outside testing/synctest
	precise  bool
	timer    *time.Timer
	breath   sleep.Breath

	stillAt time.Duration
	still   int
}

func newTimeline(c Clock, precise bool) *timeline {
	// clock.New() only forwards to package time, which is cheaper to call directly.
	if c == nil || reflect.TypeOf(c) == reflect.TypeOf(clock.New()) {
		flows := sleep.RealTime()
		return &timeline{Clock: mono.System(), flows: flows, precise: precise && flows && sleep.Supported}
	}
	since := func(from time.Time) time.Duration { return c.Now().Sub(from) }
	if fast, ok := c.(interface{ Since(time.Time) time.Duration }); ok {
		since = fast.Since
	}
	return &timeline{Clock: mono.New(c.Now(), since), injected: c}
}

// wait returns at due, or before that if ctx ends or wake has a value.
func (t *timeline) wait(ctx context.Context, wake <-chan struct{}, due time.Duration) {
	var alarm <-chan time.Time
	if due != grid.Never {
		left := due - t.Now()
		if t.precise {
			if left -= sleep.Lead; left <= 0 {
				sleep.Until(due, t.Now)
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
			t.Raise(due) // the wait is over, even if the clock was set back meanwhile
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
	if now := t.Now(); now != t.stillAt {
		t.stillAt, t.still = now, 0
	}
	t.still = (t.still + 1) % (stillLimit + 1)
	return t.still == 0
}
