package core

import (
	"errors"
	"fmt"

	"github.com/gametick/gametick/match/internal/history"
)

// keyframes is what the match knows of the keyframes that it should have. They stand before
// each multiple of Game.Keyframes in memory, and of Game.FileKeyframes in recordings.
type keyframes struct {
	starting bool  // A first one has been asked for.
	overdue  bool  // A first one is to be taken as the game tick in progress ends.
	lost     error // The last one is missing for this reason. It is nil if that one was taken.
}

// usesKeyframes reports whether there is any use for keyframes in memory.
func (m *Match) usesKeyframes() bool { return m.game.Keyframes > 0 && m.game.SetWorld != nil }

// takeKeyframeSoonLocked calls keep under the lock, unless start says no or there is no checkpoint that a log could follow.
func (m *Match) takeKeyframeSoonLocked(start func() bool, store func(*history.Checkpoint)) {
	c, k := new(capture), &m.keyframes
	_ = m.between(m.captureTask(c, start), do("checkpoint", func() { // a loop that refuses needs no more keyframes
		m.change(func() {
			switch {
			case errors.Is(c.err, history.ErrNoClone) && k.lost == nil:
				k.lost = fmt.Errorf("%w. So there is no keyframe before game tick %d", c.err, m.inputs.Next())
				m.driver.report(k.lost)
			case c.err == nil && !m.spoiledLocked(c): // whatever has spoiled it has asked for another
				k.lost = nil
				store(c.checkpoint)
			}
		})
	}))
}

// forgetPastLocked drops the keyframes, and asks for a first one.
func (m *Match) forgetPastLocked() {
	k := &m.keyframes
	m.history.ForgetKeyframes()
	if k.starting || !m.usesKeyframes() {
		return
	}
	if started, _ := m.loop.MidTick(); started {
		k.overdue = true // a task of Between would make a paused game tick go on
		return
	}
	k.starting = true
	start := func() bool {
		k.starting = false
		return !m.mode.restarting && m.history.Oldest() == nil
	}
	m.takeKeyframeSoonLocked(start, func(c *history.Checkpoint) {
		c.Waiting = m.inputs.Waiting()
		m.inputs.TakeRecent() // they are in the checkpoint, so the log must not have them too
		m.history.AddKeyframe(c)
	})
}

// takeDueKeyframesLocked comes at the end of each game tick.
func (m *Match) takeDueKeyframesLocked() {
	next, interval := m.inputs.Next(), int64(m.game.Keyframes)
	m.history.Trim(next, interval)
	forMemory := m.usesKeyframes() && (next%interval == 0 || m.keyframes.overdue) && !m.history.Has(next)
	forFiles := m.game.FileKeyframes > 0 && next%int64(m.game.FileKeyframes) == 0 && m.recorder.TakesKeyframes()
	if !forMemory && !forFiles || m.mode.halt != nil {
		return
	}
	m.keyframes.overdue = false
	mark := m.restarts.count
	m.takeKeyframeSoonLocked(func() bool { return m.noRestartSinceLocked(mark) }, func(c *history.Checkpoint) {
		c.Waiting = m.inputs.WaitingAtTickEnd()
		if forMemory {
			m.history.AddKeyframe(c)
			m.history.Trim(next, interval)
		}
		if forFiles {
			m.recorder.AddKeyframe(c)
		}
	})
}
