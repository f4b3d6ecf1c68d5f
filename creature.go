package gametick

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/gametick/gametick/internal/faultlog"
	"github.com/gametick/gametick/internal/merge"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/watchdog"
)

// ErrDuplicateID is wrapped by the error of [Loop.Add] when another creature has the ID.
var ErrDuplicateID = errors.New("gametick: duplicate creature ID")

// [Fault.Err] wraps one of these errors when a creature breaks one of the [Limits]. Test for them with
// errors.Is.
var (
	ErrTimeout       = errors.New("gametick: the turn reached Limits.Timeout")
	ErrInDebt        = errors.New("gametick: the creature's debt is over Limits.MaxDebt")
	ErrTooManyEvents = errors.New("gametick: the turn emitted more than Limits.MaxEvents")
)

// A CreatureID is the game's own number for a creature.
type CreatureID uint64

// A Creature is the code of something that acts by itself, such as a monster or a player's bot. The
// loop calls it once in each game tick, and that call is the creature's turn. A creature reads the
// snapshot and emits events. It must not change the world.
//
// A creature is removed if it returns an error, panics, times out or emits too many events. The events
// of that turn are dropped, and the other creatures go on.
type Creature[W, E any] func(*Turn[W, E]) error

// An Event is a value that a creature has emitted, together with that creature's ID.
type Event[E any] struct {
	From  CreatureID
	Value E
}

// A Turn is a creature's view of the game during one call. It is valid until the creature returns, and
// is not safe for concurrent use.
type Turn[W, E any] struct {
	state  turnState
	world  W
	events []Event[E]
}

// A turnState is a Turn without its type parameters. A creature can reach nothing but its Turn, and
// each worker has its own Turn. So when a timed-out turn is left running, it keeps that Turn, and
// shares nothing with the loop.
type turnState struct {
	run       func(roster.Code) error // calls a creature with this Turn
	id        CreatureID
	tick      Tick
	start     time.Duration
	missed    int
	allowance time.Duration
	clock     *steadyClock
	slot      *watchdog.Slot // nil without a watchdog

	buffered, capacity int // The length of the Turn's events, and the capacity that the slice started with.
	mark, maxEvents    int // This turn's events start at mark.

	requests                     turnRequests
	running, watched, leftBehind bool
}

func (t *turnState) bufferIsFull() bool { return t.capacity-t.buffered < merge.Reserve }

// countEvent reports whether the turn may emit one more event.
func (t *turnState) countEvent() bool {
	if t.buffered-t.mark >= t.maxEvents {
		t.requests.used, t.requests.flooded = true, true
		return false
	}
	t.buffered++
	return true
}

// turnRequests are what a turn has done besides emitting events.
type turnRequests struct {
	used             bool // true if any other field is set
	flooded, metered bool
	charged          time.Duration
	sleep            int
}

// ID returns the ID under which the creature was added.
func (t *Turn[W, E]) ID() CreatureID { return t.state.id }

// Tick returns the present game tick and engine tick. The engine tick depends on timing, so a game that
// must be repeatable reads only Tick.Game.
func (t *Turn[W, E]) Tick() Tick { return t.state.tick }

// World returns the game tick's snapshot, which the creature must not change.
func (t *Turn[W, E]) World() W { return t.world }

// Emit adds an event for this game tick's [Game.RollUp].
func (t *Turn[W, E]) Emit(e E) {
	if t.state.countEvent() {
		t.events = append(t.events, Event[E]{t.state.id, e})
	}
}

// Missed returns the number of turns that the creature has lost to debt since its last turn.
func (t *Turn[W, E]) Missed() int { return t.state.missed }

// Context returns a context that ends, with the cause [ErrTimeout], when the turn reaches
// [Limits.Timeout]. Pass it to a script engine, so that an endless script stops. Nothing else ends the
// context, not even the end of the turn.
func (t *Turn[W, E]) Context() context.Context { return t.state.Context() }

func (t *turnState) Context() context.Context {
	if !t.watched {
		return context.Background()
	}
	return t.slot.Context()
}

// Sleep gives up the creature's turns in the next n game ticks, or until [Loop.Wake]. A sleeping
// creature costs nothing. Each game tick of sleep repays one Quantum of debt, and does not count for
// [Turn.Missed]. If a turn calls Sleep more than once, the last call counts. An n below 1 means no
// sleep.
func (t *Turn[W, E]) Sleep(n int) { t.state.requests.used, t.state.requests.sleep = true, n }

// Charge sets the cost of the turn. A turn that calls Charge is charged the sum of its calls instead of
// the time that it took. Use Charge with a VM that counts instructions, so that debts are the same on
// every machine. A negative d counts as 0. [Limits.Timeout] still goes by the system clock.
func (t *Turn[W, E]) Charge(d time.Duration) { t.state.Charge(d) }

func (t *turnState) Charge(d time.Duration) {
	t.requests.used, t.requests.metered = true, true
	t.requests.charged = roster.SaturatingSum(t.requests.charged, max(0, d))
}

// Left returns how much more this turn can be charged before the creature would lose a later turn. Use
// it as the fuel for a VM. Without a Quantum, Left returns the longest Duration. Creatures that share
// an Owner each get an equal part of what the owner has left, whatever their order.
//
// Until the turn has called Charge, Left subtracts the time that the turn has taken, so its result
// depends on the clock. A turn that must be repeatable calls Charge(0) before it calls Left.
func (t *Turn[W, E]) Left() time.Duration { return t.state.Left() }

func (t *turnState) Left() time.Duration {
	switch {
	case t.allowance == math.MaxInt64:
		return t.allowance
	case t.requests.metered:
		return max(0, t.allowance-t.requests.charged)
	}
	return max(0, t.allowance-(t.clock.Now()-t.start))
}

// Add adds a creature, which gets a turn in every game tick from the next one on. Add fails with
// [ErrDuplicateID] or [ErrClosed], or if c is nil. It is safe for concurrent use.
func (l *Loop[W, E]) Add(id CreatureID, c Creature[W, E]) error { return l.add(id, c.code()) }

func (h *handle) add(id CreatureID, c roster.Code) error { return coreOf(h).addCreature(id, c) }

func (l *core) addCreature(id CreatureID, c roster.Code) error {
	if c == nil {
		return fmt.Errorf("gametick: creature %d is nil", id)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage >= refusingAll {
		return ErrClosed
	}
	if !l.roster.Add(uint64(id), c) {
		return fmt.Errorf("%w: %d", ErrDuplicateID, id)
	}
	return nil
}

// Remove removes a creature from the next game tick on. The ID can be used again at once. Remove
// ignores an unknown ID, and is safe for concurrent use.
//
// The creature still has its turn and its events in the game tick in progress, so a dead creature can
// act once more. To prevent that, wrap the tasks for the creature's events in [Loop.For].
func (h *handle) Remove(id CreatureID) { coreOf(h).roster.Remove(uint64(id)) }

// Has reports whether a creature with this ID has been added, and has not been removed by Remove or by
// a fault. It is safe for concurrent use.
func (h *handle) Has(id CreatureID) bool { return coreOf(h).roster.Has(uint64(id)) }

// Wake gives a sleeping creature a turn in the next game tick. That also holds if the creature goes to
// sleep later in the present game tick. Wake ignores an unknown ID, and is safe for concurrent use.
func (h *handle) Wake(id CreatureID) { coreOf(h).roster.Wake(uint64(id)) }

// A Fault tells [Config.OnFault] that a creature has been removed, or has begun to lose turns to debt.
type Fault struct {
	ID   CreatureID
	Tick Tick
	// Err is the creature's own error, a [*PanicError], [ErrTimeout], [ErrTooManyEvents] or
	// [ErrInDebt]. If a turn went wrong in several ways, Err wraps all of those errors.
	Err error
	// Removed says that the creature has been removed. It is false only for ErrInDebt.
	Removed bool
}

// A PanicError describes a panic in a creature, or a creature's call of runtime.Goexit. The error for a
// panic in a task, or in the work of Go, also wraps a PanicError.
type PanicError struct {
	Value any    // what was passed to panic, or nil for runtime.Goexit
	Stack []byte // as debug.Stack gives it
}

// Error returns a text with the panic's value, and without the stack.
func (e *PanicError) Error() string {
	if e.Value == nil {
		return "gametick: the creature called runtime.Goexit"
	}
	return fmt.Sprintf("gametick: the creature panicked: %v", e.Value)
}

// Unwrap returns Value if Value is an error, and otherwise nil.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// because puts the loop's reason for a fault in front of the turn's own error.
func because(reason, err error) error {
	if err == nil {
		return reason
	}
	return fmt.Errorf("%w: %w", reason, err)
}

func logFault(f Fault) {
	var stack []byte
	// A creature's own error is untrusted code too, so its chain is not walked.
	if p, ok := f.Err.(*PanicError); ok && p != nil { //nolint:errorlint // see above
		stack = p.Stack
	}
	faultlog.Log(uint64(f.ID), f.Tick.String(), f.Err, stack, f.Removed)
}

// An Account holds the debt and sleep of a creature or an owner, as they stand before the next turn.
type Account struct {
	// Debt is the debt that [Limits] describes. For a creature with an owner, it is the owner's debt,
	// once the loop has called Config.Owner for the creature.
	Debt time.Duration
	// Used is the total time that has been charged. When an owner has neither creatures nor debt, the
	// loop forgets the owner, and its Used with it.
	Used time.Duration
	// Missed is the number of turns that a creature has lost since its last turn. Sleep is the number
	// of game ticks for which the creature still sleeps. Both are 0 for an owner.
	Missed, Sleep int64
}

// A Ledger holds the account of every creature and owner.
type Ledger struct {
	Creatures map[CreatureID]Account
	Owners    map[uint64]Account
}

// A Verdict says that a creature's turn was lost to debt, or timed out. Verdicts are the only results
// of a game that depend on timing, unless the game reads the clock. Package match records them, so that
// a replay can repeat them.
type Verdict struct {
	ID       CreatureID
	TimedOut bool
}

// Ledger returns the accounts of all owners and creatures, for example to show which player's bots use
// the most time. The loop waits while Ledger copies the accounts, which takes longer with more
// creatures.
//
// Ledger is safe for concurrent use, but fails with [ErrBusy] while a turn is running. No turn is
// running during a hook, a task or an On… callback.
func (h *handle) Ledger() (Ledger, error) {
	l := coreOf(h)
	var creatures []roster.MemberEntry
	var owners []roster.OwnerEntry
	if !l.roster.Walk(nil, func(e roster.MemberEntry) { creatures = append(creatures, e) }, func(e roster.OwnerEntry) { owners = append(owners, e) }) {
		return Ledger{}, fmt.Errorf("gametick: the ledger cannot be read during a turn (%w)", ErrBusy)
	}
	ledger := Ledger{make(map[CreatureID]Account, len(creatures)), make(map[uint64]Account, len(owners))}
	for _, e := range creatures {
		ledger.Creatures[CreatureID(e.ID)] = Account(e.Account)
	}
	for _, e := range owners {
		ledger.Owners[e.Key] = Account(e.Account)
	}
	return ledger, nil
}

// Restore gives a new loop the accounts of an earlier loop. Most games never need it. Call Restore
// after adding the creatures and before the first game tick, or in a task of [Loop.Between].
//
// Restore fails, and changes nothing, if the ledger has a creature that has not been added, or a
// negative figure. It is safe for concurrent use.
func (h *handle) Restore(ledger Ledger) error {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.between.running:
	case l.lifecycle.stage != running:
		return ErrClosed
	case l.grid.Started():
		return errors.New("gametick: Restore must come before the first game tick, or in a task of Between")
	}
	for id, a := range ledger.Creatures {
		if !l.roster.Has(uint64(id)) {
			return fmt.Errorf("gametick: the ledger has creature %d, which has not been added", id)
		}
		if a.negative() {
			return fmt.Errorf("gametick: the account of creature %d is %+v; no figure may be negative", id, a)
		}
	}
	for owner, a := range ledger.Owners {
		if a.negative() {
			return fmt.Errorf("gametick: the account of owner %d is %+v; no figure may be negative", owner, a)
		}
	}
	for id, a := range ledger.Creatures {
		l.roster.RestoreMember(uint64(id), roster.Account(a))
	}
	for owner, a := range ledger.Owners {
		l.roster.RestoreOwner(owner, roster.Account(a), true)
	}
	return nil
}

func (a Account) negative() bool { return min(a.Debt, a.Used) < 0 || min(a.Missed, a.Sleep) < 0 }
