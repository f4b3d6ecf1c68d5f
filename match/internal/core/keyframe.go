package core

import (
	"errors"
	"fmt"

	"github.com/gametick/gametick/match/internal/history"
)

// keyframes tracks the keyframes that the match still has to take. The match takes a keyframe for
// memory before each game tick whose number is a multiple of Game.Keyframes, and a keyframe for
// recordings before each multiple of Game.FileKeyframes. It also takes a first keyframe wherever the
// history starts.
type keyframes struct {
	starting bool  // A first keyframe has been asked for.
	overdue  bool  // A first keyframe is to be taken when the game tick in progress ends.
	lost     error // The reason why the last keyframe could not be taken, or nil.
}

// usesKeyframes reports whether the match needs keyframes in memory.
func (m *Match) usesKeyframes() bool { return m.game.Keyframes > 0 && m.game.SetWorld != nil }

// takeKeyframeSoonLocked takes a checkpoint between two game ticks, and passes it to store under the
// lock. It does not call store if start returns false, if the checkpoint fails, or if a change from
// outside has spoiled the checkpoint.
func (m *Match) takeKeyframeSoonLocked(start func() bool, store func(*history.Checkpoint)) {
	c, k := new(capture), &m.keyframes
	_ = m.between(m.captureTask(c, start), do("checkpoint", func() { // a loop that refuses the tasks is closing, and needs no more keyframes
		m.change(func() {
			switch {
			case errors.Is(c.err, history.ErrNoClone) && k.lost == nil:
				k.lost = fmt.Errorf("%w. So there is no keyframe before game tick %d", c.err, m.inputs.Next())
				m.driver.report(k.lost)
			case c.err == nil && !m.spoiledLocked(c): // a change that spoils a checkpoint also asks for a new one
				k.lost = nil
				store(c.checkpoint)
			}
		})
	}))
}

// forgetPastLocked drops the keyframes, and asks for a new first keyframe.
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
		m.inputs.TakeRecent() // those inputs are in the checkpoint, so the log must not have them too
		m.history.AddKeyframe(c)
	})
}

// takeDueKeyframesLocked is called at the end of each game tick. It asks for a keyframe if one is due.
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
