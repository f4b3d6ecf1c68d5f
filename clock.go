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

// A Clock gives the loop its time. Set Config.Clock to a fake Clock in tests. gameticktest.Clock is a
// Clock, and so are clock.NewMock() and clock.New() of github.com/benbjohnson/clock.
//
// Now must be safe for concurrent use if the loop has workers, or if other goroutines call the loop.
// Only [Loop.Run] calls After, to wait for an engine tick or a frame, and always with a duration above
// 0. While a Clock goes backwards, the loop treats it as standing still.
//
// If the Clock also has a method Since(time.Time) time.Duration, the loop calls Since in place of Now.
// So Since must agree with Now, also if Since comes from an embedded type.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// Work that takes no fake time never moves a fake clock, so a driver would repeat that work for ever. A
// driver therefore stops after stillLimit rounds in which the clock has stood still.
const stillLimit = 100

// A steadyClock reads a Clock as a duration that never decreases, and waits on that Clock. Only Now and
// wakeUp are safe for concurrent use.
type steadyClock struct {
	origin      time.Time
	since       func(time.Time) time.Duration
	high, shift atomic.Int64 // The highest reading, and the total by which an injected clock has gone back.

	injected Clock // nil on the system clock
	system   sleep.Observer
	precise  bool

	wakeUps chan struct{} // holds at most one wake-up
	timer   *time.Timer
	yielder sleep.Yielder

	stillAt time.Duration
	still   int
}

func (t *steadyClock) init(c Clock, precise bool) {
	t.wakeUps = make(chan struct{}, 1)
	// clock.New() only forwards to package time, which is cheaper to call directly.
	if c == nil || reflect.TypeOf(c) == reflect.TypeOf(clock.New()) {
		t.precise = precise && sleep.Supported && t.runsByItself()
		t.origin, t.since = time.Now(), time.Since
		return
	}
	since := func(from time.Time) time.Duration { return c.Now().Sub(from) }
	if fast, ok := c.(interface{ Since(time.Time) time.Duration }); ok {
		since = fast.Since
	}
	t.injected, t.origin = c, c.Now()
	t.since = func(origin time.Time) time.Duration {
		// Loading high and shift before the reading tells a clock that went back from a reader that
		// another goroutine overtook.
		high, shift := t.high.Load(), t.shift.Load()
		now := int64(since(origin)) + shift
		if now < high {
			t.shift.CompareAndSwap(shift, shift+high-now)
		}
		return t.raise(time.Duration(now))
	}
}

// Now returns the present. It is inlined, so a hot loop calls time.Since itself.
func (t *steadyClock) Now() time.Duration { return t.since(t.origin) }

// raise makes now the highest reading of an injected clock, unless there has been a higher one. It
// returns the highest reading.
func (t *steadyClock) raise(now time.Duration) time.Duration {
	for {
		high := t.high.Load()
		if int64(now) <= high || t.high.CompareAndSwap(high, int64(now)) {
			return max(now, time.Duration(high))
		}
	}
}

// wakeUp ends the present wait, or the next wait if the driver is not waiting.
func (t *steadyClock) wakeUp() {
	select {
	case t.wakeUps <- struct{}{}:
	default:
	}
}

// forgetWakeUp clears a wake-up. Call it before reading the state whose change may have caused the
// wake-up, so that no change is missed.
func (t *steadyClock) forgetWakeUp() {
	if t.woken() {
		<-t.wakeUps
	}
}

func (t *steadyClock) woken() bool { return len(t.wakeUps) > 0 }

// wait returns at due, or earlier for a wake-up or the end of ctx. The caller must read the clock
// afterwards.
func (t *steadyClock) wait(ctx context.Context, due time.Duration) {
	defer t.yielder.Yield()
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
	shift := t.shift.Load()
	select {
	case <-t.wakeUps:
	case <-ctx.Done():
	case <-t.after(now, due):
		if t.injected != nil && t.Now() < due && t.shift.Load() != shift {
			t.raise(due) // the wait is over, although the clock's jump back hides that
		}
	}
}

func (t *steadyClock) after(now, due time.Duration) <-chan time.Time {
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

// runsByItself reports whether time passes whatever the game does. The loop never assumes that of an
// injected clock.
func (t *steadyClock) runsByItself() bool { return t.injected == nil && t.system.ClockRuns() }

// stuck reports true once the clock has not moved for stillLimit calls, and then starts counting again.
func (t *steadyClock) stuck() bool {
	if t.runsByItself() {
		return false
	}
	if now := t.Now(); now != t.stillAt {
		t.stillAt, t.still = now, 0
	}
	t.still = (t.still + 1) % (stillLimit + 1)
	return t.still == 0
}
