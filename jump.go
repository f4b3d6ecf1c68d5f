package gametick

import (
	"errors"
	"fmt"
	"math"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/timers"
)

// A State is everything about a loop between two game ticks, except for the game's code. [Loop.State]
// takes a State, and [Loop.Reset] goes back to one.
type State[W any] struct {
	Next     int64  // the number of the next game tick
	Shuffle  uint64 // the seed, which replaces Config.Shuffle
	Snapshot W      // the snapshot that the next game tick reads
	Held     bool   // whether the next game tick is held

	// Creatures and Owners are in no particular order.
	Creatures []CreatureState
	Owners    []OwnerState

	// Posts and Timers are the numbers of tasks that were waiting. A State cannot hold those tasks,
	// because they are code. Posts includes the work of Go, and Timers includes spreads.
	Posts, Timers int

	taken place
}

// A CreatureState is a creature's part of a [State].
type CreatureState struct {
	ID CreatureID
	Account
	// Owner is what Config.Owner has returned for the creature, if HasOwner is true.
	Owner    uint64
	HasOwner bool
}

// An OwnerState is an owner's part of a [State].
type OwnerState struct {
	ID uint64
	Account
	// Orphan is true if the owner's last creature has left. The loop forgets an orphan once its debt is
	// repaid.
	Orphan bool
}

// A place identifies one moment between two game ticks. After a Reset, another moment can have the same
// game tick number, but it has another timelineID.
type place struct {
	timeline timelineID
	next     int64
}

func (l *core) placeLocked() place { return place{l.timeline, l.tick.Game + 1} }

// A timelineID identifies a run of game ticks that no Reset has interrupted. It is unique among all
// loops.
type timelineID *byte

// State returns the loop's state, for a later [Loop.Reset]. Most games never need it. ok is false
// during a game tick, during a Reset, and after Close. State is safe for concurrent use.
//
// If yield is nil, the loop and its other methods wait while State copies the creatures. To let frames
// go on, call State in a [Coroutine] that runs by [Loop.Between], and pass that coroutine's yield.
func (l *Loop[W, E]) State(yield func() bool) (_ State[W], ok bool) {
	var snapshot W
	s, ok := l.state(yield, func() { snapshot = l.game.latest })
	return State[W]{s.Next, s.Shuffle, snapshot, s.Held, s.Creatures, s.Owners, s.Posts, s.Timers, s.taken}, ok
}

// A bareState is a State without its snapshot.
type bareState = State[struct{}]

// state calls takeSnapshot with the loop's lock held.
func (h *handle) state(yield func() bool, takeSnapshot func()) (_ bareState, ok bool) {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	here := l.placeLocked()
	stands := func() bool {
		return !l.midTick && !l.jump.replacing && l.lifecycle.stage < refusingAll && here == l.placeLocked()
	}
	if !stands() {
		return bareState{}, false
	}
	takeSnapshot()
	s := bareState{Next: here.next, Shuffle: l.shuffle, Held: l.controls.hold, Creatures: make([]CreatureState, 0, l.roster.Len()), taken: here}
	var pause func() bool
	if yield != nil {
		pause = func() bool {
			goOn := false
			unlocked(&l.mu, func() { goOn = yield() })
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
	s.Posts, s.Timers = l.inbox.unsaved(), l.timetable.timers.Len()
	return s, ok
}

// A jump is a Reset or a FastForward, which takes the loop to another game tick without waiting. When
// the jump has arrived, the loop stands before that game tick as a new loop stands before its first.
type jump struct {
	// The loop's lock guards these fields.
	resets    int   // The number of Resets that have been asked for and have not ended.
	replacing bool  // A Reset is replacing the creatures.
	forward   bool  // A FastForward is under way.
	target    int64 // The FastForward ends with this game tick.

	arrived bool // The jump has ended, and the driver must return once. Only the driver uses this.
}

// FastForward makes the drivers play up to the end of the given game tick without waiting, even in a
// pause. Most games never need it. Frames go on meanwhile. At the horizon, the loop waits until the
// horizon moves.
//
// When the loop arrives, frames show the snapshot that was published last, and Poll, EngineTick and
// GameTick return, as they do after a Reset.
//
// A later FastForward replaces an earlier one. So a call with a past game tick ends the fast-forward,
// once the game tick in progress is finished. Reset and Close also end it. FastForward is safe for
// concurrent use.
func (h *handle) FastForward(game int64) {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jump.forward, l.jump.target = true, game
	l.wakeBetweenLocked()
}

// hurriedLocked reports whether the next engine tick is to start without waiting, for a
// Reset or a FastForward.
func (l *core) hurriedLocked() bool {
	if l.inProgress() {
		return l.jump.forward || l.jump.resets > 0
	}
	return l.jump.forward && l.tick.Game < l.jump.target
}

// endFastForwardLocked ends a FastForward that has arrived, and reports whether there was one.
func (l *core) endFastForwardLocked() bool {
	if !l.jump.forward || l.hurriedLocked() || l.jump.resets > 0 {
		return false
	}
	l.jump.forward = false
	l.arriveLocked()
	return true
}

// arriveLocked makes the loop stand before its next game tick as a new loop does.
func (l *core) arriveLocked() {
	l.game.settleFramesLocked()
	l.grid.Restart()
	l.jump.arrived = true
}

// reportArrival reports true once for each jump, when the jump has arrived and the tasks of Between
// that were queued after it have run.
func (l *core) reportArrival(c call) bool {
	if !l.jump.arrived {
		return false
	}
	l.mu.Lock()
	over := !l.jump.forward && !l.between.waitingLocked()
	undrawn := l.beat == nil && l.standingLocked()
	l.mu.Unlock()
	l.jump.arrived = !over
	if over && undrawn {
		l.drawFrame(c) // no engine tick is coming that would show it
	}
	return over
}

// Reset puts the loop back to the state s, for example to start a level again. Most games never need
// it. The function code returns the function of each creature in s. Reset does not copy the slices of
// s.
//
// Reset queues a task of [Loop.Between] and returns. The drivers finish the game tick in progress
// without waiting, and then run that task. Only a loop that has never been driven is reset before Reset
// returns.
//
// The task calls Config.OnRemove for the old creatures, and then code for each new creature. It drops
// the posts, timers and spreads, unless s is the loop's present State. Background tasks, the speed, a
// pause and the horizon stay. Frames show s.Snapshot at once, and Poll, EngineTick and GameTick return,
// so that their caller sees the snapshot too.
//
// Creatures, posts and timers that you add before the task runs belong to the old game, and are dropped
// with it. So call Between after Reset, and let that second task restore your own world and set up the
// new game.
//
// Reset fails with [ErrClosed], if s.Next is not a valid Config.FirstTick, or if s has creatures and
// code is nil. If a creature cannot be added, it is left out, and the driver returns the error. Reset
// is safe for concurrent use.
func (l *Loop[W, E]) Reset(s State[W], code func(CreatureID) Creature[W, E]) error {
	var codeOf func(CreatureID) roster.Code
	if code != nil {
		codeOf = func(id CreatureID) roster.Code { return code(id).code() }
	}
	bare := bareState{Next: s.Next, Shuffle: s.Shuffle, Held: s.Held, Creatures: s.Creatures, Owners: s.Owners, taken: s.taken}
	return l.reset(bare, func() { l.game.published = s.Snapshot }, codeOf)
}

// reset calls publish at the moment when the snapshot of s is to replace the old snapshot.
func (h *handle) reset(s bareState, publish func(), code func(CreatureID) roster.Code) error {
	l := coreOf(h)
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
	atOnce := !l.lifecycle.driven && l.lifecycle.tryStandInLocked()
	r := &reset{core: l, to: s, publish: publish, code: code}
	l.between.tasks.Push(betweenJob{job: job{Task: r.task()}, isReset: true})
	l.jump.resets++
	l.jump.forward = false
	l.wakeBetweenLocked()
	l.mu.Unlock()
	if !atOnce {
		return nil
	}
	defer l.release(grid.Never)
	return errors.Join(l.drainBetween()...)
}

// A reset is a call to Reset that is being carried out.
type reset struct {
	*core
	to      bareState
	publish func()
	code    func(CreatureID) roster.Code

	stays    bool // The State is the loop's present State, so posts and timers stay.
	dropping timers.Due[*scheduled]
}

func (r *reset) task() Task {
	const name = "Reset"
	stages := []Task{
		{name: name, count: 1, fn: func(int) Task { return r.leave() }},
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
	r.stays = r.to.taken == r.placeLocked() && r.to.Next == r.to.taken.next
	r.jump.replacing = true
	if !r.stays {
		r.world.age = r.to.Next - 1
	}
	return r.sched.creatures.removeAll(r.to.Shuffle, r.world.next())
}

func (r *reset) dropTimer() (more bool, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.stays && r.timetable.dropNextLocked(&r.dropping), nil
}

// move sets the new game tick. It runs before the new creatures are added, so that a timer that the
// function code sets counts from the new game tick.
func (r *reset) move() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stays {
		r.timeline = new(byte)
		r.between.spreadsThrough = math.MinInt64
		r.inbox.drop()
	}
	r.tick.Game, r.shuffle, r.controls.hold = r.to.Next-1, r.to.Shuffle, r.to.Held
	r.publish()
	r.game.showPublishedLocked()
	r.arriveLocked()
	return nil
}

func (r *reset) addOwner(o OwnerState) error {
	r.roster.RestoreOwner(o.ID, roster.Account(o.Account), o.Orphan)
	return nil
}

func (r *reset) addCreature(c CreatureState) error {
	if err := r.core.addCreature(c.ID, r.code(c.ID)); err != nil {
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
	r.jump.replacing = false
	r.jump.resets--
	return nil
}
