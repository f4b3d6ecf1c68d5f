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

// Reset puts the loop at s. It queues a task of [Loop.Between] and returns, and the drivers
// finish the game tick in progress for it without waiting. Only a loop that has never been driven
// is reset before the call returns. It does not copy the slices of s.
//
// The old creatures get OnRemove, and code is then asked for each one of s. Posts, timers
// and spreads are dropped, unless s was taken just where the loop stands. Background
// tasks, the speed, a pause and the horizon stay. Frames show s.Snapshot at once. Poll,
// EngineTick and GameTick then return, so that their caller sees it too.
//
// What is added, posted or set before that task runs belongs to the old game, and goes with it.
// So call Between after Reset, and let that task put the game's own world back and set up what is new.
//
// A creature that cannot be added is left out, and the driver returns the error. Reset fails
// with [ErrClosed], if s.Next is no valid FirstTick, or if code is needed and nil. It is safe for concurrent use.
func (l *Loop[W, E]) Reset(s State[W], code func(CreatureID) Creature[W, E]) error {
	var codeOf func(CreatureID) roster.Code
	if code != nil {
		codeOf = func(id CreatureID) roster.Code { return code(id).code() }
	}
	bare := bareState{Next: s.Next, Shuffle: s.Shuffle, Creatures: s.Creatures, Owners: s.Owners, taken: s.taken}
	return l.core.Reset(bare, func() { l.game.published = s.Snapshot }, codeOf)
}

// Reset calls publish when the snapshot of s is due.
func (l *core) Reset(s bareState, publish func(), code func(CreatureID) roster.Code) error {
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
	atOnce := !l.lifecycle.driven && l.lifecycle.tryStandIn()
	r := &reset{core: l, to: s, publish: publish, code: code}
	l.offGrid.tasks.Push(betweenJob{job: job{Task: r.task()}, afterSpreads: true})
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

// A reset is a call to Reset that is being carried out.
type reset struct {
	*core
	to      bareState
	publish func()
	code    func(CreatureID) roster.Code

	stays    bool // the State was taken just where the loop stands
	dropping timers.Due[*scheduled]
}

func (r *reset) task() Task {
	const name = "Reset"
	stages := []Task{
		{name: name, count: 1, build: func(int) Task { return r.leave() }},
		Steps(name, r.dropTimer),
		Do(name, r.move),
		Each(name, r.to.Owners, r.addOwner),
		Each(name, r.to.Creatures, r.addCreature),
		Do(name, r.end),
	}
	return Lazy(name, stages, func(stage Task) Task { return stage })
}

// leave removes the creatures, and returns the task that calls OnRemove.
func (r *reset) leave() Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stays = r.to.taken == r.place() && r.to.Next == r.to.taken.next
	r.course.resetting = true
	return r.sched.creatures.removeAll(r.to.Shuffle, r.to.Next)
}

func (r *reset) dropTimer() (more bool, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.stays && r.dropNextTimer(&r.dropping), nil
}

// move comes before the new creatures, so that a timer that their code sets counts from the new game tick.
func (r *reset) move() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stays {
		r.course = new(course)
		r.inbox.posts, r.offGrid.spreadsThrough = store.Queue[Task]{}, math.MinInt64
	}
	*r.course = course{shuffle: r.to.Shuffle, resetting: true}
	r.tick.Game = r.to.Next - 1
	r.publish()
	r.game.showPublishedLocked()
	r.arrive()
	return nil
}

func (r *reset) addOwner(o OwnerState) error {
	r.roster.RestoreOwner(o.ID, roster.Account(o.Account), o.Orphan)
	return nil
}

func (r *reset) addCreature(c CreatureState) error {
	if err := r.Add(c.ID, r.code(c.ID)); err != nil {
		return err
	}
	if c.HasOwner && r.cfg.Owner != nil {
		r.roster.SetOwner(uint64(c.ID), c.Owner)
	}
	r.roster.RestoreMember(uint64(c.ID), roster.Account(c.Account))
	return nil
}

func (r *reset) end() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.course.resetting = false
	r.jump.resets--
	return nil
}
