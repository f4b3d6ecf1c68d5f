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
	l.jump.resets++
	l.jump.forward = false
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
	l.jump.resets--
	l.tick.Game, l.sched.world, l.latest = s.Next-1, s.Snapshot, s.Snapshot
	l.arrive()
}
