package gametick

import (
	"errors"
	"fmt"
	"math"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/timers"
)

// A State is where a loop stands between two game ticks, without the game's code.
// [Loop.State] takes one, and [Loop.Reset] goes back to it.
type State[W any] struct {
	Next      int64  // the number of the next game tick
	Shuffle   uint64 // as in Config
	Snapshot  W      // that the next game tick reads
	Creatures []CreatureState
	Owners    []OwnerState

	// Posts and Timers count what was waiting and is not in the State, because it is
	// code. Timers includes spreads.
	Posts, Timers int

	taken place
}

// A CreatureState is a creature's part of a [State].
type CreatureState struct {
	ID CreatureID
	Account
	// Owner is what Config.Owner has said of it, if HasOwner is true.
	Owner    uint64
	HasOwner bool
}

// An OwnerState is an owner's part of a [State].
type OwnerState struct {
	ID uint64
	Account
	// Orphan is true if its last creature has left. It is then forgotten once it has no debt.
	Orphan bool
}

// A place tells one moment between two game ticks from all others, also from those
// that a Reset has given the same number.
type place struct {
	course *course
	next   int64
}

// A course is a run of game ticks without a Reset to somewhere else. It needs the loop's lock.
type course struct {
	shuffle   uint64
	resetting bool // the creatures are being replaced
}

// State returns where the loop stands, and false during a game tick or a Reset, or
// after Close. It is safe for concurrent use.
//
// If yield is nil, the loop and its other methods wait while the creatures are
// copied. In a [Coroutine] that runs by [Loop.Between], pass its yield, and the
// copying is done in slices.
func (l *Loop[W, E]) State(yield func() bool) (_ State[W], ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	here := place{l.course, l.tick.Game + 1}
	stands := func() bool {
		return !l.midTick && !l.course.resetting && l.lifecycle.stage < refusingAll && here == place{l.course, l.tick.Game + 1}
	}
	if !stands() {
		return State[W]{}, false
	}
	s := State[W]{Next: here.next, Shuffle: l.course.shuffle, Snapshot: l.latest, Creatures: make([]CreatureState, 0, l.roster.Len()), taken: here}
	var pause func() bool
	if yield != nil {
		pause = func() bool {
			l.mu.Unlock()
			goOn := yield()
			l.mu.Lock()
			return goOn && stands()
		}
	}
	ok = l.roster.Walk(pause,
		func(e roster.MemberEntry) {
			s.Creatures = append(s.Creatures, CreatureState{CreatureID(e.ID), Account(e.Account), e.Owner, e.HasOwner})
		},
		func(e roster.OwnerEntry) {
			s.Owners = append(s.Owners, OwnerState{e.Key, Account(e.Account), e.Orphan})
		})
	s.Posts, s.Timers = l.inbox.posts.Len(), l.inbox.timers.Len()
	return s, ok
}

// Reset puts the loop at s, as a task of [Loop.Between] and after finishing the game
// tick in progress without waiting. On a loop that has never been driven, it does so
// before it returns. Putting the game's own world back is the caller's part.
//
// The old creatures get OnRemove, and code is then asked for each one of s. Posts, timers
// and spreads are dropped, unless s was taken just where the loop stands. Background
// tasks, the speed, a pause and the horizon stay. Frames show s.Snapshot at once. Poll,
// EngineTick and GameTick then return, so that their caller sees it too.
//
// A creature that cannot be added is left out, and the driver returns the error.
// Reset fails with [ErrClosed], or if s.Next is negative. It is safe for concurrent use.
func (l *Loop[W, E]) Reset(s State[W], code func(CreatureID) Creature[W, E]) error {
	if s.Next < 0 || s.Next > maxFirstTick {
		return fmt.Errorf("gametick: State.Next is %d; it must be from 0 to %d", s.Next, int64(maxFirstTick))
	}
	if code == nil && len(s.Creatures) > 0 {
		return fmt.Errorf("gametick: the State has %d creatures, and the function for their code is nil", len(s.Creatures))
	}
	l.mu.Lock()
	if l.lifecycle.stage >= refusingAll {
		l.mu.Unlock()
		return ErrClosed
	}
	atOnce := !l.lifecycle.driven && l.offGrid.tasks.Len() == 0 && l.lifecycle.tryDrive()
	l.offGrid.tasks.Push(betweenJob{job{Task: l.resetTask(s, code)}, true})
	l.controls.resets++
	l.controls.fastForward = false
	l.wakeOffGrid()
	l.mu.Unlock()
	if !atOnce {
		return nil
	}
	defer l.release(grid.Never)
	return errors.Join(l.drainOffGrid()...)
}

// resetTask builds each stage when the one before it has run.
func (l *Loop[W, E]) resetTask(s State[W], code func(CreatureID) Creature[W, E]) Task {
	const name = "Reset"
	stays := false
	stages := []func() Task{
		func() Task {
			l.mu.Lock()
			defer l.mu.Unlock()
			stays = s.taken == place{l.course, l.tick.Game + 1} && s.Next == s.taken.next
			l.course.resetting = true
			return l.sched.creatures.removeAll(s.Shuffle, s.Next)
		},
		func() Task {
			if stays {
				return Do(name, func() error { return nil })
			}
			return l.dropTimers(name)
		},
		func() Task {
			return Each(name, s.Owners, func(o OwnerState) error {
				l.roster.RestoreOwner(o.ID, roster.Account(o.Account), o.Orphan)
				return nil
			})
		},
		func() Task {
			return Each(name, s.Creatures, func(c CreatureState) error { return l.addAgain(c, code(c.ID)) })
		},
		func() Task { return Do(name, func() error { l.arriveAt(&s, stays); return nil }) },
	}
	return Lazy(name, stages, func(stage func() Task) Task {
		return Task{name: name, count: 1, build: func(int) Task { return stage() }}
	})
}

// dropTimers drops the posts, and returns a task that cancels the timers and spreads.
func (l *Loop[W, E]) dropTimers(name string) Task {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox.posts = store.Queue[Task]{}
	l.offGrid.spreadsThrough = math.MinInt64
	var due timers.Due[*scheduled]
	return Steps(name, func() (more bool, _ error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if s, ok := due.Next(); ok {
			if !s.cancelled() {
				l.unschedule(s)
			}
			return true, nil
		}
		due, more = l.inbox.timers.TakeAny()
		return more, nil
	})
}

func (l *Loop[W, E]) addAgain(c CreatureState, code Creature[W, E]) error {
	if err := l.Add(c.ID, code); err != nil {
		return err
	}
	if c.HasOwner && l.cfg.Owner != nil {
		l.roster.SetOwner(uint64(c.ID), c.Owner)
	}
	l.roster.RestoreMember(uint64(c.ID), roster.Account(c.Account))
	return nil
}

// arriveAt is the last step of a Reset.
func (l *Loop[W, E]) arriveAt(s *State[W], stays bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !stays {
		l.course = new(course)
	}
	*l.course = course{shuffle: s.Shuffle}
	l.controls.resets--
	l.tick.Game, l.sched.world, l.latest = s.Next-1, s.Snapshot, s.Snapshot
	l.land()
}

// FastForward plays up to the end of a game tick without waiting, in a pause too, but
// not above the horizon. Frames go on. It finishes the game tick in progress at least.
// The loop then stands as after a Reset: frames show what was published last, and Poll,
// EngineTick and GameTick return. A later call replaces an earlier one, and Reset and
// Close call it off. It is safe for concurrent use.
func (l *Loop[W, E]) FastForward(game int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.controls.fastForward, l.controls.fastForwardTo = true, game
	l.wakeOffGrid()
}

// hurried reports whether the next engine tick is to start without waiting, for a
// Reset or a FastForward. It needs l.mu.
func (l *Loop[W, E]) hurried() bool {
	c := &l.controls
	if l.inProgress() {
		return c.fastForward || c.resets > 0
	}
	return c.fastForward && l.tick.Game < c.fastForwardTo
}

// landFastForward ends a FastForward that has arrived, and reports whether there was one.
// It needs l.mu.
func (l *Loop[W, E]) landFastForward() bool {
	if !l.controls.fastForward || l.hurried() || l.controls.resets > 0 {
		return false
	}
	l.controls.fastForward = false
	l.land()
	return true
}

// land makes the loop stand before its next game tick as a new loop does. It needs l.mu.
func (l *Loop[W, E]) land() {
	l.prev, l.cur = l.latest, l.latest
	l.grid.Restart()
	l.offGrid.landed = true
}

// reportLanding reports, once, that the loop has landed and has nothing left to do about it.
func (l *Loop[W, E]) reportLanding(c call) bool {
	if !l.offGrid.landed {
		return false
	}
	l.mu.Lock()
	over := !l.controls.fastForward && !l.offGrid.waiting()
	undrawn := l.beat == nil && l.standing()
	l.mu.Unlock()
	if l.offGrid.landed = !over; over && undrawn {
		l.drawFrame(c) // no engine tick is coming that would show it
	}
	return over
}
