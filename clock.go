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
// time.Duration, the loop reads that instead, so the two must agree, also where
// Since is inherited. While a Clock goes backwards it counts as standing still.
// After is called only by [Loop.Run], to wait for an engine tick or a frame, and
// always with a duration above 0.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// stillLimit is how often in a row work that only the clock can end is repeated
// on a fake clock that has not moved.
const stillLimit = 100

// A timeline turns a Clock into a time that never falls, and waits on it.
// Only Now and wakeUp are safe for concurrent use.
type timeline struct {
	mono.Clock
	injected Clock // nil on the system clock
	real     bool  // time passes by itself: the system clock, outside testing/synctest
	precise  bool

	wakeUps chan struct{} // with room for one
	timer   *time.Timer
	yielder sleep.Yielder

	stillAt time.Duration
	still   int
}

func (t *timeline) init(c Clock, precise bool) {
	t.wakeUps = make(chan struct{}, 1)
	// clock.New() only forwards to package time, which is cheaper to call directly.
	if c == nil || reflect.TypeOf(c) == reflect.TypeOf(clock.New()) {
		t.real = sleep.RealTime()
		t.precise = precise && t.real && sleep.Supported
		t.Init(time.Now(), nil)
		return
	}
	since := func(from time.Time) time.Duration { return c.Now().Sub(from) }
	if fast, ok := c.(interface{ Since(time.Time) time.Duration }); ok {
		since = fast.Since
	}
	t.injected = c
	t.Init(c.Now(), since)
}

// wakeUp ends the present wait, or else the next one.
func (t *timeline) wakeUp() {
	select {
	case t.wakeUps <- struct{}{}:
	default:
	}
}

// forgetWakeUp clears a wake-up. Call it before reading the state that may have
// caused one, so that no change is missed.
func (t *timeline) forgetWakeUp() {
	if t.woken() {
		<-t.wakeUps
	}
}

func (t *timeline) woken() bool { return len(t.wakeUps) > 0 }

// yield lets other goroutines run now and then, beside a loop that does not wait.
func (t *timeline) yield() { t.yielder.Yield() }

// wait returns at due, or before that for a wake-up or the end of ctx. The
// caller must look at the clock afterwards.
func (t *timeline) wait(ctx context.Context, due time.Duration) {
	defer t.yield()
	now := due
	if due > 0 {
		now = t.Now()
	}
	if due <= now {
		return
	}
	if t.precise && due-now <= sleep.Lead {
		sleep.Until(due, t.Now)
		return
	}
	if t.injected == nil { // an injected clock may not really wait
		t.yielder.Reset()
	}
	setBack := t.SetBack()
	select {
	case <-t.wakeUps:
	case <-ctx.Done():
	case <-t.after(now, due):
		if t.injected != nil && t.Now() < due && t.SetBack() != setBack {
			t.Raise(due) // the wait is over, though a jump back hides it
		}
	}
}

func (t *timeline) after(now, due time.Duration) <-chan time.Time {
	d := due - now
	if t.precise {
		d -= sleep.Lead
	}
	switch {
	case due == grid.Never:
		return nil
	case t.injected != nil:
		return t.injected.After(d)
	case t.timer == nil:
		t.timer = time.NewTimer(d)
	default:
		t.timer.Reset(d)
	}
	return t.timer.C
}

// stuck reports, once in stillLimit calls, that a fake clock is not moving.
func (t *timeline) stuck() bool {
	if t.real {
		return false
	}
	if now := t.Now(); now != t.stillAt {
		t.stillAt, t.still = now, 0
	}
	t.still = (t.still + 1) % (stillLimit + 1)
	return t.still == 0
}
