package gametick

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/timers"
)

// A scheduled is a task that can be cancelled: a timer has only apply, a
// background task only work, and a Spread both.
type scheduled struct {
	// self is the only thing that the cancel function holds. It points to this scheduled until the task
	// is cancelled or over. So a cancel function that the game holds on to does not stop the task from
	// being freed.
	self    *atomic.Pointer[scheduled]
	work    *spareJob
	apply   Task
	running *job // The job of apply, while that job is in the task queue. Only the driver uses it.
	timer   timers.Timer[*scheduled]
	every   int        // The interval of an Every in game ticks, or 0.
	owners  *ownership // The loop's lock guards the list.
}

func (s *scheduled) isBackground() bool { return s.work != nil && s.work.isBackground }

// mayHaveCoroutine reports whether s may have a coroutine, which would have to be stopped. It does not
// look at a Spread's apply, because the driver may replace that field.
func (s *scheduled) mayHaveCoroutine() bool {
	if s.work != nil {
		return s.work.hasCoroutine
	}
	return s.apply.mayHaveCoroutine()
}

func (s *scheduled) cancelled() bool { return s.self.Load() == nil }

// hasSpreadWork reports whether s, which may be nil, is a Spread whose work is not over.
func (s *scheduled) hasSpreadWork() bool {
	return s != nil && s.work != nil && !s.work.isBackground && !s.work.finished()
}

// stop ends the coroutines of s, if it has any that are unfinished.
func (s *scheduled) stop(e *env) {
	if s.work != nil {
		s.work.stop(e)
	}
	if s.running != nil {
		s.running.stop(e)
	}
}

// failWork ends a Spread's work after an error. A task that returns the error replaces apply, so that
// the error comes out in the same game tick however early the work ran.
func (s *scheduled) failWork(err error) {
	s.work.next, s.work.built, s.work.only, s.apply = s.work.count, nil, nil, Task{}
	if err != nil {
		s.apply = Do(s.work.name, func() error { return err })
		s.apply.ties = s.work.ties
	}
	if s.running != nil {
		*s.running = job{Task: s.apply, booking: s.running.booking}
	}
}

// AfterTicks sets a timer that runs t once, n game ticks after the game tick that started last. Before
// the first game tick, n counts from Config.FirstTick-1. An n below 1 counts as 1. Timers that are due
// in the same game tick run in the order in which they were set, after the posts and before RollUp's
// tasks.
//
// After a call of cancel, t starts no further step. Close drops the timers that are not due yet.
// AfterTicks panics if t is the zero Task. AfterTicks and cancel are safe for concurrent use.
func (h *handle) AfterTicks(n int, t Task) (cancel func()) {
	return coreOf(h).schedule(n, &scheduled{apply: t.checked()})
}

// Every sets a timer that runs t once in every n game ticks, until you call cancel. It works like
// [Loop.AfterTicks], and sets the timer again each time t has ended. An error of t does not end the
// timer. To end the timer when a creature is removed, wrap t in [Loop.For].
//
// Every panics if t is the zero Task. Every and cancel are safe for concurrent use.
func (h *handle) Every(n int, t Task) (cancel func()) {
	return coreOf(h).schedule(n, &scheduled{apply: t.checked(), every: max(1, n)})
}

// Spread runs a long job, such as a path search, in spare time, and applies its result in a fixed game
// tick. That is the game tick in which AfterTicks(n) would run. Until then, work gets spare time.
// Spreads come before background tasks, and the Spread that is due first comes first. When the Spread
// is due, the rest of work runs where a timer would, and then apply runs.
//
// work must read only data that does not change, and only apply may change the world. The result is
// then the same on a slow machine as on a fast one.
//
// An error ends work. The loop reports that error when the Spread is due, and apply does not run. A
// panic in work is treated in the same way if [Config.OnTaskError] is set. Otherwise the panic leaves
// the driver at once.
//
// After a call of cancel, neither task starts a further step. Close drops the spreads that are not due
// yet. Spread panics if either Task is zero. Spread and cancel are safe for concurrent use.
func (h *handle) Spread(n int, work, apply Task) (cancel func()) {
	work.ties = work.ties.and(apply.ties)
	apply.ties = work.ties // or it would depend on time whether apply runs
	spare := &spareJob{job: job{Task: work.checked()}, hasCoroutine: work.mayHaveCoroutine() || apply.mayHaveCoroutine()}
	return coreOf(h).schedule(n, &scheduled{work: spare, apply: apply.checked()})
}

// Background runs t in spare time, which is the time that Run would spend waiting, and what is left of
// Poll's budget. Use it for work that must not change the world and that may be dropped, such as
// filling a cache. There is no spare time in a pause.
//
// Background tasks take turns. Even under overload, each gets one step in every game tick. The drain
// does not wait for them to finish, and they do not count as load.
//
// After a call of cancel, t starts no further step. Close drops unfinished background tasks, so do not
// use one for a save that must not be lost. Background panics if t is the zero Task. Background and
// cancel are safe for concurrent use.
func (h *handle) Background(t Task) (cancel func()) {
	s := &scheduled{work: &spareJob{job: job{Task: t.checked()}, isBackground: true, hasCoroutine: t.mayHaveCoroutine()}}
	if s.work.finished() {
		return func() {}
	}
	return coreOf(h).schedule(0, s)
}

// schedule adds s to the timetable, unless the loop is closed.
func (l *core) schedule(n int, s *scheduled) (cancel func()) {
	self := new(atomic.Pointer[scheduled])
	s.self = self
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage < refusingAll {
		l.timetable.addLocked(n, s)
	}
	return func() { l.cancel(self) }
}

// cancel cancels a timer, a Spread or a background task. A coroutine must not run its deferred calls at
// the same time as the game's other code, so cancel leaves it to the driver to stop a coroutine. If no
// driver is running, cancel stops the coroutine itself, as a stand-in.
func (l *core) cancel(self *atomic.Pointer[scheduled]) {
	l.mu.Lock()
	hasCoroutine := l.timetable.cancelLocked(self.Load())
	undriven := hasCoroutine && l.lifecycle.tryStandInLocked()
	l.mu.Unlock()
	if undriven {
		l.release(grid.Never)
	} else if hasCoroutine {
		l.clock.wakeUp()
	}
}

// A timetable holds a loop's timers and spreads until they are due. It also knows which timers,
// spreads and background tasks are tied to each creature, and cancels them when that creature leaves.
type timetable struct {
	env
	mu     *sync.Mutex // The loop's lock, which guards every field but orphaning.
	world  *worldTime
	roster *roster.Roster
	spare  *spareTime

	timers    timers.Table[*scheduled]            // the timers and the spreads
	cancelled store.Queue[*scheduled]             // cancelled tasks that may have a coroutine to stop
	owned     store.Map[*roster.Life, *list.List] // for each creature, a list of the *scheduled that are tied to it
	orphaning *roster.Life                        // the creature whose tasks the driver is dropping
}

// addLocked makes s due in n game ticks, or starts s if it is a background task. It ignores
// a task that is tied to a creature that is gone.
func (t *timetable) addLocked(n int, s *scheduled) {
	ties := s.apply.ties
	if s.work != nil {
		ties = s.work.ties
	}
	if ties.cut() {
		return
	}
	t.rememberLocked(s, ties)
	if s.isBackground() {
		t.spare.add(s)
	} else {
		t.setLocked(n, s)
	}
	if s.work != nil {
		t.clock.wakeUp()
	}
}

func (t *timetable) setLocked(n int, s *scheduled) {
	age := t.world.age
	due := age + min(int64(max(1, n)), math.MaxInt64-max(0, age))
	if s.work != nil {
		s.work.urgentFrom = age + 1 + (due-age-1)/4
	}
	t.timers.Set(&s.timer, due, s, s.hasSpreadWork())
}

// stopCancelledLocked stops at least one cancelled coroutine, and more until the given time. It
// releases the lock while a coroutine runs.
func (t *timetable) stopCancelledLocked(until time.Duration) {
	for more := t.cancelled.Len() > 0; more; more = t.cancelled.Len() > 0 && t.clock.Now() < until {
		s := t.cancelled.Pop()
		t.cancelled.Shrink()
		unlocked(t.mu, func() { s.stop(&t.env) })
	}
}

// stopSomeCancelled stops cancelled coroutines for one slice of time only, so that Run and Poll stay on
// time.
func (t *timetable) stopSomeCancelled(until time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cancelled.Len() > 0 {
		t.stopCancelledLocked(min(until, t.clock.Now()+pace.Slice))
		t.clock.wakeUp() // so that Run comes back for the rest
	}
}

// cancelLocked cancels s, which may be nil. It reports whether s may have a coroutine to stop.
func (t *timetable) cancelLocked(s *scheduled) (hasCoroutine bool) {
	if s == nil {
		return false
	}
	t.forgetLocked(s)
	if s.isBackground() {
		t.spare.remove(s.work)
	} else {
		t.timers.Remove(&s.timer)
	}
	if hasCoroutine = s.mayHaveCoroutine(); hasCoroutine {
		t.cancelled.Push(s)
	}
	return hasCoroutine
}

// dropAll cancels every timer, Spread and background task.
func (t *timetable) dropAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.spare.background.Len() > 0 {
		t.cancelLocked(t.spare.front())
	}
	var due timers.Due[*scheduled]
	for more := true; more; {
		more = t.dropNextLocked(&due)
	}
}

// dropNextLocked does one step of dropping every timer and Spread and stopping their coroutines.
// Between calls, due holds the timers that have been taken from the table and not dropped yet.
func (t *timetable) dropNextLocked(due *timers.Due[*scheduled]) (more bool) {
	if t.cancelled.Len() > 0 {
		t.stopCancelledLocked(0)
		return true
	}
	s, ok := due.Next()
	switch {
	case !ok:
		*due, ok = t.timers.TakeAny()
	case !s.cancelled():
		t.cancelLocked(s)
	}
	return ok
}

// ended is called when a timer or a Spread has left the task queue. It sets the timer of an Every
// again.
func (t *timetable) ended(s *scheduled) {
	if s.every == 0 && s.owners == nil {
		s.self.Store(nil) // nobody else knows of it, so this needs no lock
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.every == 0 || s.cancelled() || s.apply.ties.cut() {
		t.forgetLocked(s)
		return
	}
	t.setLocked(s.every, s)
}

// An ownership is the entry of a scheduled in one creature's list in timetable.owned.
type ownership struct {
	life  *roster.Life
	place *list.Element
	next  *ownership
}

// rememberLocked lets s be cancelled, both by its cancel function and by the removal of a creature that
// s is tied to.
func (t *timetable) rememberLocked(s *scheduled, ties *tie) {
	s.self.Store(s)
	for ; ties != nil; ties = ties.next {
		if ties.catch != nil {
			continue
		}
		owned, known := t.owned.Get(ties.life)
		if !known {
			owned = list.New()
			t.owned.Set(ties.life, owned)
		}
		s.owners = &ownership{ties.life, owned.PushBack(s), s.owners}
	}
}

// forgetLocked undoes rememberLocked.
func (t *timetable) forgetLocked(s *scheduled) {
	s.self.Store(nil)
	for o := s.owners; o != nil; o = o.next {
		if o.place == nil {
			continue
		}
		owned, _ := t.owned.Get(o.life)
		owned.Remove(o.place)
		if owned.Len() == 0 {
			t.owned.Delete(o.life)
		}
		o.life, o.place = nil, nil
	}
}

// dropOrphans cancels one batch of the tasks whose creatures had left when this game tick started. It
// reports whether all such tasks have been cancelled.
func (t *timetable) dropOrphans() (done bool) {
	for range batchSize {
		if t.orphaning == nil {
			t.orphaning = t.roster.TakeEnded()
		}
		if t.orphaning == nil {
			return true
		}
		if t.dropOrphan() {
			break // the game's code has run, which may take long
		}
	}
	return false
}

func (t *timetable) dropOrphan() (stoppedCoroutine bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owned, known := t.owned.Get(t.orphaning)
	if !known {
		t.orphaning = nil
		return false
	}
	if !t.cancelLocked(owned.Front().Value.(*scheduled)) {
		return false
	}
	t.stopCancelledLocked(0)
	return true
}
