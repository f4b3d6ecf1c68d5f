package core

import (
	"errors"
	"fmt"
	"log/slog"
)

// unlogged is what the match knows of changes that are no inputs, and that the game's own
// hooks and tasks did not make. The log lacks them.
type unlogged struct {
	changes   int    // There have been so many.
	lastCall  string // This call made the last one.
	cancelled int    // So many timers and spreads were cancelled since the last game tick, and not set again.
}

func (u *unlogged) err() error {
	return fmt.Errorf("%s was called from outside the game's hooks and tasks, and a replay would lack that; call it in an input's task", u.lastCall)
}

// UnlessRepeated makes a change that can be refused. It is, if it comes from outside and another play of the game would lack it.
func (m *Match) UnlessRepeated(call string, change func() error, refusal string) error {
	if _, working := m.loop.MidTick(); working {
		return change()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, inLockstep := m.source.(*peers)
	if m.driver.stage == open && (m.recordsLocked() || m.repeatsLocked() && (m.played || !inLockstep)) {
		return errors.New(refusal)
	}
	err := change()
	if err == nil {
		m.changedFromOutsideLocked(call)
	}
	return err
}

// NoteCall comes before a change that cannot be refused.
func (m *Match) NoteCall(call string) {
	if _, working := m.loop.MidTick(); !working {
		m.change(func() { m.changedFromOutsideLocked(call) })
	}
}

// WatchTimer comes after a timer or a Spread of the loop has been set for n game ticks. It returns
// the cancel function for the game.
func (m *Match) WatchTimer(call string, n int, cancel func()) func() {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch started, working := m.loop.MidTick(); {
	case working:
	case !started && m.unlogged.cancelled > 0:
		m.unlogged.cancelled--
	case !started && call == "Spread" && m.recorder.Recording() && !m.recorder.HasGameTicks():
		slog.Warn("match: the recording lacks a Spread from outside, so start it again after Replay, or use Compute")
		m.forgetPastLocked()
	default:
		m.changedFromOutsideLocked(call)
		m.updateLocked()
	}
	setIn, restarts, waits := m.inputs.Next(), m.restarts.count, true
	return func() {
		started, working := m.loop.MidTick()
		m.mu.Lock()
		if waits && !working && restarts == m.restarts.count && m.inputs.Next()-setIn < int64(max(1, n)) {
			m.cancelledFromOutsideLocked(started)
			m.updateLocked()
		}
		waits = false
		m.mu.Unlock()
		cancel()
	}
}

func (m *Match) cancelledFromOutsideLocked(midTick bool) {
	m.forgetPastLocked()
	if m.recorder.Recording() {
		m.unlogged.cancelled++
	}
	if midTick {
		m.checkCancelledLocked()
	}
}

// checkCancelledLocked comes when it is too late to set a cancelled timer again.
func (m *Match) checkCancelledLocked() {
	if m.unlogged.cancelled > 0 {
		m.unlogged.cancelled = 0
		m.changedFromOutsideLocked("the cancel function of a timer or a Spread")
	}
}

// changedFromOutsideLocked gives up what would repeat the game wrongly.
func (m *Match) changedFromOutsideLocked(call string) {
	if m.driver.stage != open || m.restarts.underWay {
		return
	}
	m.unlogged.changes, m.unlogged.lastCall = m.unlogged.changes+1, call
	m.recorder.Stop(m.unlogged.err())
	m.forgetPastLocked()
}
