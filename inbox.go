package gametick

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/timers"
)

// ErrInboxFull is what [Loop.Post] returns when [Config.InboxSize] tasks are waiting.
var ErrInboxFull = errors.New("gametick: the inbox is full")

// The inbox holds tasks from the call that hands them in until they run.
type inbox struct {
	posts     store.Queue[Task]
	timers    timers.Table[*scheduled] // It holds the spreads too.
	cancelled store.Queue[*scheduled]  // Each of these may have a coroutine to stop.
}

// Post queues t for the next game tick, ahead of that one's timers and RollUp's
// tasks. An accepted task runs exactly once, in the order posted, in Close at
// the latest, unless [Loop.Reset] drops it. Post never waits: it fails with
// [ErrInboxFull] or [ErrClosed], or if t is the zero Task. It is safe for concurrent use.
func (l *Loop[W, E]) Post(t Task) error { return l.core.Post(t) }

func (l *core) Post(t Task) error {
	if t.zero() {
		return errZeroTask
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.lifecycle.stage >= refusingPosts:
		return ErrClosed
	case l.inbox.posts.Len() >= l.cfg.InboxSize:
		return ErrInboxFull
	}
	l.inbox.posts.Push(t)
	return nil
}

// AfterTicks queues t for n game ticks after the one that started last, and for
// the next one if n is less than 1. Timers that fall due together run in the
// order they were set. After cancel, t starts no further step. Close drops the
// timers that are not due.
//
// AfterTicks panics if t is the zero Task. It and cancel are safe for concurrent use.
func (l *Loop[W, E]) AfterTicks(n int, t Task) (cancel func()) { return l.core.AfterTicks(n, t) }

func (l *core) AfterTicks(n int, t Task) (cancel func()) {
	return l.setTimer(n, &scheduled{apply: newJob(t)})
}

// Spread runs a long job beside the game, and lands its result in a fixed game
// tick: the one in which AfterTicks(n) would run. Until then work gets spare time,
// ahead of background tasks, the earliest due first. When it is due, what is left
// of work and then apply run in the timers' place. An error from work ends it,
// comes out of the driver only then, and drops apply. A panic in work drops
// apply too, but comes out at once.
//
// The world stays the same however the time was sliced if work reads only what
// does not change, and only apply changes the world. After cancel neither starts
// a further step. Close drops the spreads that are not due.
//
// Spread panics if a Task is zero. It and cancel are safe for concurrent use.
func (l *Loop[W, E]) Spread(n int, work, apply Task) (cancel func()) {
	return l.core.Spread(n, work, apply)
}

func (l *core) Spread(n int, work, apply Task) (cancel func()) {
	return l.setTimer(n, &scheduled{work: &spareJob{job: newJob(work)}, apply: newJob(apply)})
}

// Background runs t in the time that Run would spend waiting and in what is left
// of Poll's budget, but not while the loop is paused. Background tasks take
// turns, and even under overload each gets one step in every game tick. They
// are never drained, do not count as load, and must not change the world.
//
// After cancel, t starts no further step. Close drops what is unfinished, so
// Background is no place for a save that must not be lost. It panics if t is the
// zero Task. It and cancel are safe for concurrent use.
func (l *Loop[W, E]) Background(t Task) (cancel func()) { return l.core.Background(t) }

func (l *core) Background(t Task) (cancel func()) {
	s := &scheduled{work: &spareJob{job: newJob(t)}, isBackground: true}
	if s.work.finished() {
		return func() {}
	}
	return l.schedule(s, func() { l.spare.add(s) })
}

func (l *core) setTimer(n int, s *scheduled) (cancel func()) {
	return l.schedule(s, func() {
		age := l.world.age
		due := age + min(int64(max(1, n)), math.MaxInt64-max(0, age))
		if s.work != nil {
			s.work.urgentFrom = age + 1 + (due-age-1)/4
		}
		s.timer = l.inbox.timers.Set(due, s, s.hasSpreadWork())
	})
}

// schedule calls add under the lock, unless the loop is closed.
func (l *core) schedule(s *scheduled, add func()) (cancel func()) {
	handle := new(atomic.Pointer[scheduled])
	s.handle, s.hasCoroutine = handle, s.apply.mayHaveCoroutine() || s.work != nil && s.work.mayHaveCoroutine()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage < refusingAll {
		handle.Store(s)
		add()
		if s.work != nil {
			l.clock.wakeUp()
		}
	}
	return func() { l.cancel(handle) }
}

// cancel takes a task out. A coroutine must not run its defers concurrently with
// the game, so stopping one is left to the driver. If there is none, cancel takes
// the driver's place to do it.
func (l *core) cancel(handle *atomic.Pointer[scheduled]) {
	l.mu.Lock()
	hasCoroutine := l.unscheduleLocked(handle.Load())
	undriven := hasCoroutine && l.lifecycle.tryStandInLocked()
	l.mu.Unlock()
	if undriven {
		l.release(grid.Never)
	} else if hasCoroutine {
		l.clock.wakeUp()
	}
}

// unscheduleLocked cancels s, which may be nil, and reports whether it has to be stopped.
func (l *core) unscheduleLocked(s *scheduled) (hasCoroutine bool) {
	if s == nil {
		return false
	}
	s.handle.Store(nil)
	if s.isBackground {
		l.spare.remove(s.work)
	} else {
		l.inbox.timers.Remove(&s.timer)
	}
	if s.hasCoroutine {
		l.inbox.cancelled.Push(s)
	}
	return s.hasCoroutine
}
