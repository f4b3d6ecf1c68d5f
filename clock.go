package gametick

import (
	"reflect"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/gametick/gametick/internal/cache"
	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/mono"
	"github.com/gametick/gametick/internal/sleep"
)

// A Clock tells the time and waits. clock.New() and clock.NewMock() of
// github.com/benbjohnson/clock fit as they are, and so does gameticktest.Clock.
//
// Now must be safe for concurrent use if the loop has workers or is called from
// other goroutines. If the Clock also has a method Since(time.Time)
// time.Duration, the loop reads that instead, so the two must agree, also where
// Since is inherited. While a Clock goes backwards it counts as standing still.
// After is called only by [Loop.Run], to wait for an engine tick, and always with
// a duration above 0.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// stillLimit is how often in a row work that only the clock can end is repeated
// on a fake clock that has not moved.
const stillLimit = 100

// A timeline turns a Clock into a time that never falls, and waits on it.
// Only Now and alarm.Ring are safe for concurrent use.
type timeline struct {
	stillAt time.Duration
	still   int

	mono.Clock
	injected Clock // nil on the system clock
	flows    bool  // time passes by itself: the system clock, outside testing/synctest
	precise  bool
	alarm    *sleep.Alarm
	breath   sleep.Breath
	state    cache.Span // what the loop uses on waking
}

func (t *timeline) init(c Clock, precise bool, maxLag time.Duration) {
	// clock.New() only forwards to package time, which is cheaper to call directly.
	if c == nil || reflect.TypeOf(c) == reflect.TypeOf(clock.New()) {
		t.flows = sleep.RealTime()
		t.precise = precise && t.flows && sleep.Supported
		var wheel *sleep.Wheel
		origin := time.Now()
		if t.flows && !precise {
			wheel = sleep.Shared(maxLag)
		}
		if wheel != nil {
			origin = wheel.Origin
		}
		t.Init(origin, nil)
		t.alarm = sleep.NewAlarm(wheel)
		return
	}
	since := func(from time.Time) time.Duration { return c.Now().Sub(from) }
	if fast, ok := c.(interface{ Since(time.Time) time.Duration }); ok {
		since = fast.Since
	}
	t.Init(c.Now(), since)
	t.injected, t.alarm = c, sleep.NewAlarm(nil)
	t.alarm.Bell = make(chan struct{}, 1)
}

// wait returns at due, or before that if the alarm rings.
func (t *timeline) wait(due time.Duration) {
	switch now := t.Now(); {
	case due <= now:
	case t.injected != nil:
		t.waitInjected(now, due)
	case t.precise && due-now <= sleep.Lead:
		sleep.Until(due, t.Now)
	default:
		if t.precise && due != grid.Never {
			due -= sleep.Lead
		}
		t.breath.Rested()
		t.alarm.Sleep(now, due, t.state)
	}
}

func (t *timeline) waitInjected(now, due time.Duration) {
	var over <-chan time.Time
	setBack := t.SetBack()
	if due != grid.Never {
		over = t.injected.After(due - now)
	}
	select {
	case <-t.alarm.Bell:
	case <-over:
		if t.Now() < due && t.SetBack() != setBack {
			t.Raise(due) // the wait is over, though the jump hides it
		}
	}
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
