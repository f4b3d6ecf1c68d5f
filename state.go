package gametick

import (
	"github.com/gametick/gametick/internal/roster"
)

// A State is where a loop stands between two game ticks, without the game's code.
// [Loop.State] takes one, and [Loop.Reset] goes back to it.
type State[W any] struct {
	Next     int64  // the number of the next game tick
	Shuffle  uint64 // as in Config; it takes the place of that
	Snapshot W      // that the next game tick reads

	// These are in no particular order.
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

// place needs l.mu.
func (l *core) place() place { return place{l.course, l.tick.Game + 1} }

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
	var snapshot W
	s, ok := l.core.State(yield, func() { snapshot = l.game.latest })
	return State[W]{s.Next, s.Shuffle, snapshot, s.Creatures, s.Owners, s.Posts, s.Timers, s.taken}, ok
}

// A bareState is a State without its snapshot.
type bareState = State[struct{}]

// State calls takeSnapshot with l.mu held.
func (l *core) State(yield func() bool, takeSnapshot func()) (_ bareState, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	here := l.place()
	stands := func() bool {
		return !l.midTick && !l.course.resetting && l.lifecycle.stage < refusingAll && here == l.place()
	}
	if !stands() {
		return bareState{}, false
	}
	takeSnapshot()
	s := bareState{Next: here.next, Shuffle: l.course.shuffle, Creatures: make([]CreatureState, 0, l.roster.Len()), taken: here}
	var pause func() bool
	if yield != nil {
		pause = func() bool {
			goOn := false
			l.unlocked(func() { goOn = yield() })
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

// MidTick reports whether a game tick has started and not published. A world that is changed
// in place is whole only while none has. working is true while the driver is in a hook, a turn,
// a queued task or a notice, and false in Render, OnEngineTick, Between and spare time. It is
// safe for concurrent use, and tells any goroutine what the driver is doing.
func (l *Loop[W, E]) MidTick() (started, working bool) { return l.core.MidTick() }

func (l *core) MidTick() (started, working bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.midTick, l.working.Load()
}
