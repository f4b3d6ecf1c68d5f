package gametick

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/store"
)

// A lifecycle says who is driving the loop, and how far Close has come.
type lifecycle struct {
	stage   stage
	driver  driver
	driven  bool      // A driver has been called.
	changed sync.Cond // Signalled when a stand-in has finished, and when work of Go has returned.
}

type stage int

const (
	running stage = iota
	refusingPosts
	refusingAll
	closed
)

type driver int

const (
	nobody driver = iota
	driving
	// A stand-in does a driver's work for a moment: it is a cancel function that stops a coroutine, or
	// Reset on a loop that has never been driven.
	standIn
)

// tryDriveLocked makes the caller the driver, unless another driver is running. It waits for a
// stand-in.
func (c *lifecycle) tryDriveLocked() bool {
	for c.driver == standIn {
		c.changed.Wait()
	}
	if c.driver == driving {
		return false
	}
	c.driver = driving
	return true
}

// tryStandInLocked makes the caller a stand-in if nobody is driving. A driver that starts meanwhile
// waits.
func (c *lifecycle) tryStandInLocked() bool {
	if c.driver != nobody {
		return false
	}
	c.driver = standIn
	return true
}

func (l *core) acquire() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage == closed {
		return ErrClosed
	}
	if !l.lifecycle.tryDriveLocked() {
		return ErrBusy
	}
	l.lifecycle.driven = true
	l.startBeat()
	l.spans.resume()
	return nil
}

func (l *core) beginClose() (_ stage, acquired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if acquired = l.lifecycle.tryDriveLocked(); acquired {
		l.lifecycle.stage = max(l.lifecycle.stage, refusingPosts)
		l.lifecycle.driven, l.jump.forward = true, false
	}
	return l.lifecycle.stage, acquired
}

func (l *core) setStage(s stage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lifecycle.stage = max(l.lifecycle.stage, s)
}

// release ends a driver call. It first stops cancelled coroutines, until the given time.
func (l *core) release(until time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer func() {
		l.lifecycle.driver = nobody
		l.lifecycle.changed.Broadcast()
	}()
	l.freezeIfPausedLocked()
	l.timetable.stopCancelledLocked(until)
	for more := l.spans != nil; more; more = l.spans.pending() {
		unlocked(&l.mu, l.spans.pause)
		if until == grid.Never { // OnSpan may have cancelled more
			l.timetable.stopCancelledLocked(until)
		}
	}
}

// unlocked releases the loop's lock while it runs some of the game's code.
func unlocked(mu *sync.Mutex, code func()) {
	mu.Unlock()
	defer mu.Lock()
	code()
}

// finish drains the game tick in progress at once, does the work between game ticks, and
// returns the step errors.
func (l *core) finish() (errs []error) {
	for c := (call{context.Background(), pace.Draining, grid.Never}); l.inProgress(); {
		if l.current.open && !l.draining() {
			l.endEngineTick(c)
		}
		if _, err := l.engineTick(c); err != nil {
			errs = append(errs, err)
		}
	}
	return append(errs, l.drainBetween()...)
}

// Close shuts the loop down without losing accepted work. Cancel Run and wait for Run to return before
// you call Close. Close does this, in order:
//
//   - It refuses further posts, and finishes the game tick in progress as a cancelled Run does.
//   - If posts are waiting, it runs one more game tick. At the horizon, the posts run without a game
//     tick.
//   - It waits for the work of [Loop.Go], and runs the resulting tasks as it runs posts, which may
//     take a further game tick.
//   - It drops the timers, spreads and background tasks, and removes every creature.
//   - It waits for the work of Go again, so that Config.OnRemove may call Go. The tasks from this
//     second wait run without a game tick, and cannot call Go.
//
// Close returns the errors of the tasks that it has run, or [ErrBusy] if a driver is running. If a wait
// for Go reaches ten seconds on the system clock, Close ends the context of that work, and returns an
// error that says so.
//
// A loop that nobody is driving holds no goroutine, except for unfinished coroutines and the work of
// Go. So a loop without those does not have to be closed. A second Close returns nil. It also calls
// OnRemove for the creatures whose timed-out turns have returned since the first Close.
func (h *handle) Close() error {
	l := coreOf(h)
	if stage, acquired := l.beginClose(); !acquired {
		if stage == closed {
			return nil
		}
		return ErrBusy
	}
	defer l.release(grid.Never)
	l.spans.resume()
	errs := append(l.finish(), l.runLastPosts()...) // the work of Go may be waiting for a Call
	errs = append(errs, l.awaitBlocking(false))
	errs = append(errs, l.runLastPosts()...)

	l.setStage(refusingAll)
	errs = append(errs, l.drainBetween()...) // what other goroutines have queued meanwhile
	defer l.setStage(closed)
	l.refuseWork(false) // a later Close may have timed-out turns for OnRemove
	defer l.refuseWork(true)
	l.timetable.dropAll()
	l.sched.creatures.close()
	errs = append(errs, l.awaitBlocking(true))
	errs = append(errs, l.runLastPosts()...)
	l.sched.close()
	return errors.Join(errs...)
}

// runLastPosts runs the waiting posts. They run in a game tick, unless the horizon forbids a game tick
// or the creatures have been removed.
func (l *core) runLastPosts() (errs []error) {
	l.mu.Lock()
	waiting, last, hasCreatures := l.inbox.waiting() > 0, l.tick.Game, l.lifecycle.stage < refusingAll
	l.mu.Unlock()
	if waiting && hasCreatures {
		_, err := l.engineTick(call{context.Background(), pace.Draining, grid.Never})
		errs = append(append(errs, err), l.finish()...)
	}
	var posts store.Queue[post]
	if waiting && l.tick.Game == last {
		l.mu.Lock()
		posts, l.inbox.posts = *l.inbox.take(), posts
		l.mu.Unlock()
	}
	errs = append(errs, l.runPosts(posts)...)
	return append(errs, l.drainBetween()...) // these tasks may still queue others
}

// runPosts runs posts without a game tick. Posts that a panic has left over from an earlier call run
// first.
func (l *core) runPosts(posts store.Queue[post]) []error {
	l.working.Store(true)
	defer l.working.Store(false)
	return l.sched.runPosts(l.tick, posts)
}
