package match

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/gametick/gametick"
)

// outside is what the match knows of changes that are no inputs, and that the game's own
// hooks and tasks did not make. The log lacks them.
type outside struct {
	changes   int    // so far
	lastCall  string // that made one
	cancelled int    // timers and spreads, since the last game tick, that have not been set again
}

// Add is the loop's Add. From outside the game's hooks and tasks it fails once a recording
// or a replay has begun, or a lockstep has started, because others would lack the creature.
func (m *Match[W, E, I]) Add(id gametick.CreatureID, c gametick.Creature[W, E]) error {
	return m.unlessRepeated("Add", func() error { return m.Loop.Add(id, c) },
		"match: a creature from outside would cause a desync; add it before Record, or in an input's task")
}

// Post is the loop's Post, and fails where [Match.Add] does.
func (m *Match[W, E, I]) Post(t gametick.Task) error {
	return m.unlessRepeated("Post", func() error { return m.Loop.Post(t) }, "match: a post from outside would cause a desync; use Send")
}

func (m *Match[W, E, I]) unlessRepeated(call string, change func() error, refusal string) error {
	if _, working := m.MidTick(); working {
		return change()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, inLockstep := m.source.(*lockstep[W, E, I])
	if m.closing == 0 && !m.closed && (m.recording() || m.requests.wantRecording() || m.source.repeats() && (m.played || !inLockstep)) {
		return errors.New(refusal)
	}
	err := change()
	if err == nil {
		m.changedFromOutside(call)
	}
	return err
}

// Remove is the loop's Remove. A call from outside the game's hooks and tasks stops the
// recordings with [ErrRecording], and GoTo cannot go back to before it.
func (m *Match[W, E, I]) Remove(id gametick.CreatureID) {
	m.noteCall("Remove")
	m.Loop.Remove(id)
}

// Wake is the loop's Wake. From outside it has the effects of [Match.Remove].
func (m *Match[W, E, I]) Wake(id gametick.CreatureID) {
	m.noteCall("Wake")
	m.Loop.Wake(id)
}

func (m *Match[W, E, I]) noteCall(call string) {
	if _, working := m.MidTick(); !working {
		m.change(func() { m.changedFromOutside(call) })
	}
}

// AfterTicks is the loop's AfterTicks. No checkpoint can be taken while the timer waits, so
// prefer [Match.Schedule]. From outside, it and cancel have the effects of [Match.Remove].
func (m *Match[W, E, I]) AfterTicks(n int, t gametick.Task) (cancel func()) {
	return m.watchTimer("AfterTicks", n, m.Loop.AfterTicks(n, t))
}

// Spread is the loop's Spread, with the limits of [Match.AfterTicks], so prefer [Match.Compute].
// A game that keeps its spreads in the snapshot may cancel one between two game ticks and
// start it again there, or start it just after Record, if it does so after Replay too.
func (m *Match[W, E, I]) Spread(n int, work, apply gametick.Task) (cancel func()) {
	return m.watchTimer("Spread", n, m.Loop.Spread(n, work, apply))
}

func (m *Match[W, E, I]) watchTimer(call string, n int, cancel func()) func() {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch started, working := m.MidTick(); {
	case working:
	case !started && m.outside.cancelled > 0:
		m.outside.cancelled--
	case !started && call == "Spread" && m.recording() && !m.outputs.haveGameTicks():
		slog.Warn("match: the recording lacks a Spread from outside, so start it again after Replay, or use Compute")
		m.forgetPast()
	default:
		m.changedFromOutside(call)
		m.update()
	}
	setIn, restarts, waits := m.inputs.open, m.requests.restarts, true
	return func() {
		if started, working := m.MidTick(); !working {
			m.change(func() {
				if waits && restarts == m.requests.restarts && m.inputs.open-setIn < int64(max(1, n)) {
					m.cancelledFromOutside(started)
				}
			})
		}
		m.mu.Lock()
		waits = false
		m.mu.Unlock()
		cancel()
	}
}

// cancelledFromOutside needs m.mu.
func (m *Match[W, E, I]) cancelledFromOutside(midTick bool) {
	m.forgetPast()
	if m.recording() {
		m.outside.cancelled++
	}
	if midTick {
		m.checkCancelled()
	}
}

// checkCancelled comes when it is too late to set a cancelled timer again. It needs m.mu.
func (m *Match[W, E, I]) checkCancelled() {
	if m.outside.cancelled > 0 {
		m.outside.cancelled = 0
		m.changedFromOutside("the cancel function of a timer or a Spread")
	}
}

// changedFromOutside gives up what would repeat the game wrongly. It needs m.mu.
func (m *Match[W, E, I]) changedFromOutside(call string) {
	if m.closing > 0 || m.closed || m.requests.restarting {
		return
	}
	m.outside.changes, m.outside.lastCall = m.outside.changes+1, call
	if m.recording() {
		m.stopRecordings(m.outside.err())
	}
	m.forgetPast()
}

func (o *outside) err() error {
	return fmt.Errorf("%s was called from outside the game's hooks and tasks, and a replay would lack that; call it in an input's task", o.lastCall)
}
