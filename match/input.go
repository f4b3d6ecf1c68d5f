package match

import (
	"context"

	"github.com/gametick/gametick/match/internal/core"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// An input can be refused with these errors, and also with gametick.ErrInboxFull and
// gametick.ErrClosed.
var (
	// ErrTooLate says that the game tick takes no more inputs, or that the match is on its way to
	// another game tick.
	ErrTooLate = core.ErrTooLate
	// ErrTooFarAhead says that the game tick is more than 65,536 game ticks ahead.
	ErrTooFarAhead = lockstep.ErrTooFarAhead
)

// ErrUnanswered is wrapped, together with the cause, when [Match.Call] has accepted an input but
// returns without the input's outcome. The input may still be applied, in this process or after a
// restart.
var ErrUnanswered = core.ErrUnanswered

// An Input is what Game.Apply gets: a value, and the game tick in which the value is applied.
type Input[I any] struct {
	// Tick is the number of the game tick.
	Tick int64
	// Peer is the sender's number in lockstep, and 0 outside lockstep. Peer is -1 if the value is from
	// Schedule, Compute or Game.Presence.
	Peer int
	// Value is what was given to Send, Call or Schedule.
	Value I
}

// Send queues an input from outside the game, such as a player's command. It returns the game tick in
// which the input will be applied, which is the first game tick that can still take inputs. Send never
// waits for the game, and works while the game is paused.
//
// In a task, use [Match.Schedule] instead. In lockstep every peer runs the task, so a value that the
// task sends would count once for each peer.
//
// Send fails:
//
//   - with gametick.ErrInboxFull if Config.InboxSize inputs are waiting;
//   - with gametick.ErrClosed after Close;
//   - with [ErrTooLate] while a Reload, a GoTo or a Join is under way;
//   - in a replay;
//   - if the value's JSON is larger than Game.MaxInput, or would not come back as an equal value.
func (m *Match[W, E, I]) Send(value I) (tick int64, err error) { return m.core.Send(&value, nil) }

// SendAt queues an input for the given game tick. It fails as [Match.Send] does. It also fails with
// [ErrTooLate] if that game tick takes no more inputs, and with [ErrTooFarAhead] if that game tick is
// more than 65,536 game ticks ahead.
func (m *Match[W, E, I]) SendAt(tick int64, value I) error {
	_, err := m.core.Send(&value, &tick)
	return err
}

// Call sends an input and waits for its outcome. Use Call in a server's request handler, while another
// goroutine runs a driver. Call returns what the input's task gave to [Match.Reply], and the errors of
// that task. A panic in Game.Apply or in the task comes back as an error that wraps a
// *gametick.PanicError. The game goes on in either case.
//
// Call returns once the input's game tick has been published. In a kept match, Call also waits until
// that game tick would survive a crash. Calls that overlap share one sync of the disk.
//
// If the input has no outcome, the error is one of these:
//
//   - Call refuses an input as [Match.Send] does, and also if ctx has ended already.
//   - The error wraps gametick.ErrDropped if a rewind or a recovery has forgotten the input, or if
//     [Match.For] has dropped its task.
//   - Otherwise the error wraps [ErrUnanswered] and the cause, which is the end of ctx, Close, Reload,
//     Join or a failed sync. The input may then still be applied. So if players can repeat a command,
//     give the command an ID that the world remembers.
//
// The task's errors and panics never reach the driver or Config.OnTaskError. That also holds when the
// game tick is played again, and on other peers. If the task panics in a live game tick and no caller
// is waiting, the panic is logged.
//
// Do not use Call in a hook or a task. It would wait for its own goroutine, until ctx ends.
func (m *Match[W, E, I]) Call(ctx context.Context, value I) (reply any, err error) {
	return m.core.Call(ctx, &value)
}

// Reply sets the reply that [Match.Call] returns. Call Reply in the task of the input. If the task
// calls Reply more than once, the last reply counts. The reply goes to another goroutine and is not
// copied, so it must share no memory with the world.
//
// Reply does nothing if no caller is waiting: for an input from Send or Schedule, in a replay or a
// recovery, and on the other peers.
func (m *handle) Reply(reply any) { m.core.Reply(reply) }

// Waiting returns the inputs that were sent to this match and have not been applied yet, in the order
// of their game ticks. In a replay, it returns the waiting inputs of all peers. Do not change their
// values.
func (m *Match[W, E, I]) Waiting() []Input[I] {
	var inputs []Input[I]
	for _, in := range m.core.Waiting() {
		inputs = append(inputs, inputOf[I](in.Tick, in.Peer, in.Value))
	}
	return inputs
}

// Upcoming lets a game draw an order before the match has applied the order. It returns the latest
// snapshot, the number of the next game tick, and the inputs that are known so far: inputs[i] are those
// of game tick next+i. The last of these game ticks is the one that Send would use now. The game copies
// the snapshot, steps the copy through the inputs, and draws the copy.
//
// The inputs are in the order in which they will be applied. They include scheduled inputs, and inputs
// from peers and from Game.Presence. Do not change their values. Upcoming changes nothing, and the
// match itself still waits for every packet.
//
// An input that Send has accepted is either in the snapshot or among the inputs, at any moment except
// during a Join. An input that SendAt has put further ahead is in neither. If the world changes in
// place, the snapshot is whole only between game ticks; see [Match.MidTick].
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
