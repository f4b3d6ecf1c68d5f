package sleep

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/cache"
)

// Forever is the end of a sleep that only Ring ends.
const Forever = time.Duration(math.MaxInt64)

// An Alarm is a sleep that other goroutines can cut short.
type Alarm struct {
	next *Alarm // in its slot of the wheel

	mu     sync.Mutex
	rung   atomic.Bool // while awake; Clear does without mu
	asleep bool
	listed bool       // in a slot, maybe still for a sleep that was cut short
	stack  cache.Span // of the sleeper
	woken  sync.Cond  // cheaper to wait on than a channel

	// Bell is for an owner that waits in a select instead of calling Sleep. If it
	// is set, with room for one value, Ring puts one there.
	Bell  chan struct{}
	wheel *Wheel
	timer *time.Timer
}

// NewAlarm returns an Alarm. If wheel is not nil, the alarm may use its timers,
// and times are counted from its Origin.
func NewAlarm(wheel *Wheel) *Alarm {
	a := &Alarm{wheel: wheel}
	a.woken.L, a.timer = unlocker{&a.mu}, time.AfterFunc(Forever, a.Ring)
	a.timer.Stop()
	return a
}

// An unlocker makes Wait return without the lock, which Sleep has no more use for.
type unlocker struct{ *sync.Mutex }

func (unlocker) Lock() {}

// Ring ends the present sleep, or else the next one. It is safe for concurrent use.
func (a *Alarm) Ring() {
	select {
	case a.Bell <- struct{}{}:
	default:
		a.ring(false)
	}
}

func (a *Alarm) ring(unlist bool) {
	a.mu.Lock()
	asleep, stack := a.asleep, a.stack
	a.asleep, a.listed = false, a.listed && !unlist
	if !asleep {
		a.rung.Store(true)
	}
	a.mu.Unlock()
	if asleep {
		stack.Prefetch()
		a.woken.Signal()
	}
}

// Open counts the alarm among its wheel's crowd, and rings when ctx ends. Once
// stop returns, no goroutine is left of that.
func (a *Alarm) Open(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() { a.Ring(); close(done) })
	a.wheel.count(1)
	return func() {
		a.wheel.count(-1)
		if !cancel() {
			<-done
		}
	}
}

// Clear forgets the rings so far. Call it before looking at what the rings tell of.
func (a *Alarm) Clear() {
	if len(a.Bell) > 0 {
		<-a.Bell
	}
	if a.rung.Load() {
		a.rung.Store(false)
	}
}

// Sleep returns at due, or after a Ring. A sleep that was cut short may still
// ring at its own time, so the caller must look at the clock afterwards. On
// waking it prefetches state, which is what the caller goes on to use.
func (a *Alarm) Sleep(now, due time.Duration, state cache.Span) {
	a.mu.Lock()
	switch {
	case a.rung.Load():
		a.rung.Store(false)
		a.mu.Unlock()
		return
	case due == Forever:
	case !a.listed && a.wheel.list(a, now, due):
		a.listed = true
	default:
		a.timer.Reset(due - now)
		defer a.timer.Stop()
	}
	stack := cache.Stack()
	a.asleep, a.stack = true, stack
	a.woken.Wait()
	state.Prefetch()
	stack.Prefetch() // again, as this may be another core
}
