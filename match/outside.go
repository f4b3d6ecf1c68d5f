package match

import (
	"context"
	"errors"
	"math"

	"github.com/gametick/gametick"
)

// These methods of the loop change the game without an input, so the match must know of them.

// Add is the loop's Add. From outside the game's hooks and tasks it fails once a recording
// or a replay has begun, or a lockstep has started, because others would lack the creature.
// While a hook or a task runs, a call from another goroutine cannot be told from theirs. It is
// accepted and causes a desync, so other goroutines must use Send.
func (m *Match[W, E, I]) Add(id gametick.CreatureID, c gametick.Creature[W, E]) error {
	return m.core.UnlessRepeated("Add", func() error { return m.Loop.Add(id, c) },
		"match: a creature from outside would cause a desync; add it before Record, or in an input's task")
}

// Post is the loop's Post, and fails where [Match.Add] does.
func (m *Match[W, E, I]) Post(t gametick.Task) error {
	return m.core.UnlessRepeated("Post", func() error { return m.Loop.Post(t) }, "match: a post from outside would cause a desync; use Send")
}

// Call is the loop's Call. Its task is a closure that comes when time decides, so it fails, from
// inside the game too, once a recording, a replay or a lockstep has begun. GoTo cannot go back to before it.
func (m *Match[W, E, I]) Call(ctx context.Context, t gametick.Task) error { return m.core.Call(ctx, t) }

// Go is the loop's Go, and fails where [Match.Call] does. No checkpoint can be taken until its task
// has run. So start a goroutine of your own instead, and let it [Match.Send] the result.
func (m *Match[W, E, I]) Go(work func(context.Context) gametick.Task) error { return m.core.Go(work) }

// Remove is the loop's Remove. A call from outside the game's hooks and tasks stops the
// recordings with [ErrRecording], and GoTo cannot go back to before it.
func (m *Match[W, E, I]) Remove(id gametick.CreatureID) {
	m.core.Unrefused("Remove", func() { m.Loop.Remove(id) })
}

// Wake is the loop's Wake. From outside it has the effects of [Match.Remove].
func (m *Match[W, E, I]) Wake(id gametick.CreatureID) {
	m.core.Unrefused("Wake", func() { m.Loop.Wake(id) })
}

// Hold is the loop's Hold. Call it in an input's task, and saves, recordings, peers and joiners agree on
// it. A held game tick applies the inputs that were sent. Schedule and Compute do not count it, and
// SendAt does. From outside, Hold has the effects of [Match.Remove].
func (m *Match[W, E, I]) Hold(on bool) {
	m.core.Unrefused("Hold", func() { m.Loop.Hold(on) })
}

// AfterTicks is the loop's AfterTicks. No checkpoint can be taken while the timer waits, so
// prefer [Match.Schedule]. From outside, it and cancel have the effects of [Match.Remove].
func (m *Match[W, E, I]) AfterTicks(n int, t gametick.Task) (cancel func()) {
	return m.core.WatchTimer("AfterTicks", n, m.Loop.AfterTicks(n, t))
}

// Every is the loop's Every, with the limits of [Match.AfterTicks] until it ends. Its cancel counts as a
// change even if it has ended with its creature. So prefer a [Match.Schedule] whose task schedules the next one.
func (m *Match[W, E, I]) Every(n int, t gametick.Task) (cancel func()) {
	return m.core.WatchTimer("Every", math.MaxInt, m.Loop.Every(n, t))
}

// Spread is the loop's Spread, with the limits of [Match.AfterTicks], so prefer [Match.Compute].
// A game that keeps its spreads in the snapshot may cancel one between two game ticks and
// start it again there, or start it just after Record, if it does so after Replay too.
func (m *Match[W, E, I]) Spread(n int, work, apply gametick.Task) (cancel func()) {
	return m.core.WatchTimer("Spread", n, m.Loop.Spread(n, work, apply))
}

// Reset always fails, because the loop's Reset would leave the match's inputs and log behind.
// Use [Match.Reload] or [Match.GoTo].
func (m *Match[W, E, I]) Reset(gametick.State[W], func(gametick.CreatureID) gametick.Creature[W, E]) error {
	return errors.New("match: Reset would leave the inputs and the log behind; use Reload or GoTo")
}
