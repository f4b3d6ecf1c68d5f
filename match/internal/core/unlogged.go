package core

import (
	"reflect"
	"runtime"
	"strings"

	"github.com/gametick/gametick"
)

// unlogged tracks the changes that the log lacks. Those are the changes that were made from outside the
// game's hooks and tasks, and not by an input.
type unlogged struct {
	changes  int    // the number of such changes
	lastCall string // the name of the call that made the last change
}

func (u *unlogged) err() error { return outsideCall(u.lastCall) }

// An outsideCall is the error for such a change. It builds its text only when asked, because every call
// that sets up a new game makes an outsideCall, and nobody reads those.
type outsideCall string

func (name outsideCall) Error() string {
	return string(name) + " was called from outside the game's hooks and tasks, and a replay would lack that; call it in an input's task"
}

// Add calls add. It refuses instead if the call comes from outside, and a replay or a peer would lack
// the creature.
func (m *Match) Add(add func() error) error {
	if _, working := m.loop.MidTick(); working {
		return add()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.refusalLocked(callAddFirst)
	if err == nil {
		err = add()
	}
	if err == nil {
		m.changedFromOutsideLocked("Add")
	}
	return err
}

// Remove calls the loop's Remove, and drops the creature's scheduled values.
func (m *Match) Remove(id gametick.CreatureID) {
	m.TrackChange("Remove", func() {
		m.loop.Remove(id)
		if !m.mode.restarting { // during a restart, the values belong to the old game, which may be put back
			m.inputs.CreatureLeft(id)
		}
	})
}

// Hold calls the loop's Hold.
func (m *Match) Hold(on bool) {
	m.TrackChange("Hold", func() { m.loop.Hold(on); m.holdsNext = on })
}

// TrackChange runs a change that cannot return an error, under the lock. If the call comes from
// outside, TrackChange records that the log lacks the change. A call from outside also waits for the
// requests that are moving the match, because it would otherwise change the game ticks that a seek is
// playing again.
func (m *Match) TrackChange(name string, change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, working := m.loop.MidTick(); working && (!m.mode.seeking || calledByLoop()) {
		change()
		return
	}
	track := func(*request) error {
		m.changedFromOutsideLocked(name)
		change()
		return nil
	}
	if setsUp := m.mode.restarting && calledByLoop(); m.movingLocked() && !setsUp {
		m.requests = append(m.requests, m.newRequest(kindChange, track))
	} else {
		_ = track(nil) // it cannot fail
	}
	m.updateLocked()
}

// ChangePause runs Pause, Resume or Step. It ignores the call if the game's own code makes it during a
// seek, a recovery or a join. Calls from Render always count, because a game under Run reads the
// player's keys there.
func (m *Match) ChangePause(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.rushesLocked() || !calledByLoop() || m.loop.Stats().Running == "Render" {
		change()
	}
}

// calledByLoop reports whether the calling code was itself called by a loop, as a hook, a turn, a task
// or a callback is. The loop's MidTick is far cheaper, but it gives every goroutine the same answer.
// During a seek the driver is nearly always working, so MidTick would make a Resume from the player's
// goroutine look like a call by the game.
func calledByLoop() bool {
	root := reflect.TypeFor[gametick.Task]().PkgPath()
	var stack [256]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, root+".") || strings.HasPrefix(frame.Function, root+"/internal/coroutine.") {
			return true
		}
	}
	return false
}

// changedFromOutsideLocked stops the recordings and drops the keyframes, because playing from them
// would now give another game.
func (m *Match) changedFromOutsideLocked(call string) {
	if m.mode.stage != open || m.mode.restarting {
		return
	}
	m.unlogged.changes, m.unlogged.lastCall = m.unlogged.changes+1, call
	m.recorder.Stop(m.unlogged.err())
	m.forgetPastLocked()
}
