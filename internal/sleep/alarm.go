package sleep

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// Forever is the length of a sleep that only Ring ends.
const Forever = time.Duration(math.MaxInt64)

// An Alarm is a sleep that other goroutines can cut short.
//
// On real time it rings by firing its own timer early, because a receive costs
// much less than a select. On fake time timers may never run, so it has a Bell.
type Alarm struct {
	Bell chan struct{} // has a value after Ring; nil on real time

	timer *time.Timer
	rung  atomic.Bool
}

// Init must be called first.
func (a *Alarm) Init(realTime bool) {
	if a.timer = time.NewTimer(Forever); !realTime {
		a.Bell = make(chan struct{}, 1)
	}
	a.timer.Stop()
}

// Ring ends the present sleep, or else the next one. It is safe for concurrent use.
func (a *Alarm) Ring() {
	if a.Bell == nil {
		a.rung.Store(true)
		a.timer.Reset(0)
		return
	}
	select {
	case a.Bell <- struct{}{}:
	default:
	}
}

// RingAfter rings when ctx ends. Once stop returns, no goroutine is left of that.
func (a *Alarm) RingAfter(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() { a.Ring(); close(done) })
	return func() {
		if !cancel() {
			<-done
		}
	}
}

// Clear forgets the rings so far. Call it before looking at what they tell of.
func (a *Alarm) Clear() {
	if len(a.Bell) > 0 {
		<-a.Bell
	} else if a.rung.Load() {
		a.rung.Store(false)
	}
}

// Sleep returns after d, or after a Ring.
func (a *Alarm) Sleep(d time.Duration) {
	if d == Forever {
		a.timer.Stop()
	} else {
		a.timer.Reset(d)
	}
	switch {
	case a.Bell != nil:
		select {
		case <-a.Bell:
		case <-a.timer.C:
		}
	case !a.rung.Load(): // read after the timer is set, which may have undone a ring
		<-a.timer.C
	}
}
