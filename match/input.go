package match

import (
	"fmt"

	"github.com/gametick/gametick/match/internal/core"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// The reasons for which an input is refused, besides the loop's ErrInboxFull and ErrClosed.
var (
	ErrTooLate     = core.ErrTooLate
	ErrTooFarAhead = lockstep.ErrTooFarAhead
)

// An Input is a value and the game tick in which it is applied.
type Input[I any] struct {
	Tick  int64
	Peer  int // who sent it: 0 outside lockstep, and -1 if it was scheduled or is from Game.Presence
	Value I
}

// Send queues an input for the first game tick that can still take one, and
// returns that game tick. It never waits for the game, and works while that is
// paused. It is for what comes from outside: a task uses Schedule.
//
// It fails with gametick.ErrInboxFull if Config.InboxSize inputs are waiting, with
// gametick.ErrClosed, with [ErrTooLate] while the match is going to another game tick or
// joining, during a replay, or if the value's JSON is over Game.MaxInput or would not
// come back equal.
func (m *Match[W, E, I]) Send(value I) (tick int64, err error) { return m.core.Send(&value, nil) }

// SendAt is Send for a given game tick. It also fails with [ErrTooLate] if that one takes
// no more inputs, or with [ErrTooFarAhead] beyond 65,536 game ticks.
func (m *Match[W, E, I]) SendAt(tick int64, value I) error {
	_, err := m.core.Send(&value, &tick)
	return err
}

// Waiting lists the inputs that were sent here and are not applied yet, by game
// tick. In a replay those are everybody's. Their values must not be changed.
func (m *Match[W, E, I]) Waiting() []Input[I] {
	var inputs []Input[I]
	for _, in := range m.core.Waiting() {
		inputs = append(inputs, inputOf[I](in.Tick, in.Peer, in.Value))
	}
	return inputs
}

// Upcoming returns the latest snapshot, the game tick after it, and the inputs that are known for that
// game tick and each further one, up to the one that Send would use now. They are in the order in which they will
// be applied, with those that are scheduled, from peers or from Game.Presence. It changes nothing, and the values
// must not be changed.
//
// A game draws ahead with it: it steps a copy of the snapshot through the inputs and draws that,
// so that an order shows in the next frame. The match itself still waits for every packet.
//
// What Send has accepted is in either the snapshot or the inputs, at any moment but during a Join. What
// SendAt has put further ahead is in neither. A world that changes in place is whole only between game ticks.
func (m *Match[W, E, I]) Upcoming() (snapshot W, next int64, inputs [][]Input[I]) {
	latest, next, known := m.core.Upcoming()
	inputs = make([][]Input[I], len(known))
	for i := range known {
		for _, in := range known[i] {
			inputs[i] = append(inputs[i], inputOf[I](next+int64(i), in.Peer, in.Value))
		}
	}
	return snapshotOf[W](latest), next, inputs
}

// Schedule is a timer that survives a save: the value is applied n game ticks
// after the one that began last, ahead of that game tick's inputs. An n below 1
// counts as 1. To cancel it, let its task look at the world and do nothing.
//
// It is for the game's own hooks and tasks, whose calls a replay makes again. It
// may also set up a new match before Record, and the file then holds the value.
// It refuses a value as Send does, and fails with gametick.ErrInboxFull if
// 1,048,576 are scheduled.
func (m *Match[W, E, I]) Schedule(n int, value I) error { return m.core.Schedule(n, &value) }

// Compute is [Match.Schedule] for a value that takes long to find. Until the value is
// due, work runs in spare time, as the Coroutine of a Spread does. It must read only what
// does not change, and return once yield is false. Unlike a Spread it is no obstacle to
// SaveSoon, which waits for the value and stores that.
//
// A value that Schedule would refuse is an error from the driver when it is due.
func (m *Match[W, E, I]) Compute(n int, name string, work func(yield func() bool) I) error {
	if work == nil {
		return fmt.Errorf("match: Compute(%q) with a nil function", name)
	}
	return m.core.Compute(n, name, func(yield func() bool) history.Value {
		value := work(yield)
		return &value
	})
}
