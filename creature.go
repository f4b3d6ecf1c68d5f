package gametick

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/gametick/gametick/internal/crew"
	"github.com/gametick/gametick/internal/roster"
)

// ErrDuplicateID is what [Loop.Add] wraps when the ID is taken.
var ErrDuplicateID = errors.New("gametick: duplicate creature ID")

// The faults for which the loop gives the reason. Test for them with errors.Is.
var (
	ErrTimeout       = errors.New("gametick: the turn reached Limits.Timeout")
	ErrInDebt        = errors.New("gametick: the creature's debt is over Limits.MaxDebt")
	ErrTooManyEvents = errors.New("gametick: the turn emitted more than Limits.MaxEvents")
)

// A CreatureID is the game's own number for a creature.
type CreatureID uint64

// A Creature takes one turn in each game tick: it reads the snapshot and emits
// events. If it returns an error, panics, times out or emits too many events,
// it is removed, that turn's events are dropped, and the others go on.
type Creature[W, E any] func(*Turn[W, E]) error

// An Event is what a creature emitted.
type Event[E any] struct {
	From  CreatureID
	Value E
}

// A Turn is a creature's view of the game. It is valid until the creature
// returns, and is not safe for concurrent use.
type Turn[W, E any] struct {
	seat crew.Seat[W, Event[E]]
}

// ID returns the ID under which the creature was added.
func (t *Turn[W, E]) ID() CreatureID { return CreatureID(t.seat.ID) }

// Tick returns the present tick. Its Engine depends on timing, so a game that
// must be repeatable reads only Game.
func (t *Turn[W, E]) Tick() Tick { return Tick{t.seat.Game, t.seat.Engine} }

// World returns the game tick's snapshot, which the creature must not change.
func (t *Turn[W, E]) World() W { return t.seat.World }

// Emit hands an event to this game tick's RollUp.
func (t *Turn[W, E]) Emit(e E) { t.seat.Emit(Event[E]{t.ID(), e}) }

// Missed returns how many turns the creature has lost to debt since its last one.
func (t *Turn[W, E]) Missed() int { return t.seat.Missed }

// Context returns a context that ends, with the cause [ErrTimeout], if the turn
// reaches [Limits.Timeout]. Nothing else ends it, not even the turn's return.
func (t *Turn[W, E]) Context() context.Context { return t.seat.Context() }

// Add gives c a turn in every game tick, from the next one on. It fails with
// [ErrDuplicateID] or [ErrClosed], or if c is nil. It is safe for concurrent use.
func (l *Loop[W, E]) Add(id CreatureID, c Creature[W, E]) error {
	if c == nil {
		return fmt.Errorf("gametick: creature %d is nil", id)
	}
	err := l.sched.creatures.roster.Add(uint64(id), c)
	switch {
	case errors.Is(err, roster.ErrTaken):
		return fmt.Errorf("%w: %d", ErrDuplicateID, id)
	case err != nil:
		return ErrClosed
	}
	return nil
}

// Remove takes a creature out from the next game tick on, and frees its ID at
// once. It ignores an unknown ID. It is safe for concurrent use.
func (l *Loop[W, E]) Remove(id CreatureID) { l.sched.creatures.roster.Remove(uint64(id)) }

// A Fault tells that a creature was removed, or has begun to lose turns to debt.
type Fault struct {
	ID   CreatureID
	Tick Tick
	// Err is the creature's own error, a [*PanicError], [ErrTimeout],
	// [ErrTooManyEvents] or [ErrInDebt]. If a turn went wrong in several ways,
	// Err wraps them all.
	Err error
	// Removed is false only for ErrInDebt.
	Removed bool
}

// A PanicError is a panic in a creature, or its call to runtime.Goexit.
type PanicError struct {
	Value any    // nil for runtime.Goexit
	Stack []byte // as debug.Stack gives it
}

// Error gives the value without the stack.
func (e *PanicError) Error() string {
	if e.Value == nil {
		return "gametick: the creature called runtime.Goexit"
	}
	return fmt.Sprintf("gametick: the creature panicked: %v", e.Value)
}

// explain turns a mishap into a Fault's Err.
func explain(m crew.Mishap) error {
	err := m.Err
	if m.Stack != nil {
		err = &PanicError{m.Panic, m.Stack}
	}
	blame := func(applies bool, reason error) {
		switch {
		case applies && err == nil:
			err = reason
		case applies:
			err = fmt.Errorf("%w: %w", reason, err)
		}
	}
	blame(m.InDebt, ErrInDebt)
	blame(m.Flooded, ErrTooManyEvents)
	blame(m.TimedOut, ErrTimeout)
	return err
}

// logFault keeps what a creature wrote in attributes, which slog quotes.
func logFault(f Fault) {
	attrs := []slog.Attr{slog.Uint64("creature", uint64(f.ID)), slog.String("tick", f.Tick.String()), slog.Any("err", f.Err)}
	// A creature's own error is untrusted code too, so its chain is not walked.
	if p, ok := f.Err.(*PanicError); ok && p != nil { //nolint:errorlint // see above
		attrs = append(attrs, slog.String("stack", string(p.Stack)))
	}
	level, message := slog.LevelWarn, "gametick: creature is losing turns"
	if f.Removed {
		level, message = slog.LevelError, "gametick: creature removed"
	}
	slog.LogAttrs(context.Background(), level, message, attrs...)
}
