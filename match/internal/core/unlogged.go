package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/gametick/gametick"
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

// refuseTimedLocked refuses Call and Go while the game is repeated. When their tasks run depends on time, whoever calls.
func (m *Match) refuseTimedLocked(call string) error {
	if m.driver.stage == open && (m.recordsLocked() || m.repeatsLocked()) {
		return fmt.Errorf("match: %s would cause a desync; use Send, from a goroutine of your own if you must wait", call)
	}
	return nil
}

// Call is the loop's, unless it is refused.
func (m *Match) Call(ctx context.Context, t gametick.Task) error {
	m.mu.Lock()
	err := m.refuseTimedLocked("Call")
	m.mu.Unlock()
	if err != nil {
		return err
	}
	if isZero(t) {
		return m.loop.Call(ctx, t)
	}
	// The lock cannot be held until t is posted, so a recording may begin first. That then stops here.
	return m.loop.Call(ctx, gametick.Lazy(t.Name(), []gametick.Task{t}, func(t gametick.Task) gametick.Task {
		m.change(func() { m.changedFromOutsideLocked("Call") })
		return t
	}))
}

// Go is the loop's, unless it is refused. No checkpoint can be taken until its task has run.
func (m *Match) Go(work func(context.Context) gametick.Task) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.refuseTimedLocked("Go")
	if err == nil {
		err = m.loop.Go(work)
	}
	if err == nil {
		m.changedFromOutsideLocked("Go")
	}
	return err
}

// Unrefused makes a change that cannot be refused. One from outside is noted before it, so that no log goes on
// past it, and again after it, because a checkpoint may have been taken in between.
func (m *Match) Unrefused(call string, change func()) {
	if _, working := m.loop.MidTick(); !working {
		note := func() { m.changedFromOutsideLocked(call) }
		m.change(note)
		defer m.change(note)
	}
	change()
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
	case !started && call == "Spread" && m.kept == nil && m.recorder.Recording() && !m.recorder.HasGameTicks():
		slog.Warn("match: the recording lacks a Spread from outside, so start it again after Replay, or use Compute")
		m.forgetPastLocked()
	default:
		m.changedFromOutsideLocked(call)
		m.updateLocked()
	}
	setIn, restarts, waits := m.inputs.Age(), m.restarts.count, true
	return func() {
		started, working := m.loop.MidTick()
		m.mu.Lock()
		if waits && !working && restarts == m.restarts.count && m.inputs.Age()-setIn < int64(max(1, n)) {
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
