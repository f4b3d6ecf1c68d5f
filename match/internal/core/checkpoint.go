package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
)

// ErrMidTick is match.ErrMidTick.
var ErrMidTick = errors.New("match: a game tick is in progress")

// checkCaptureLocked returns the reason why no checkpoint can be taken now, or nil. ok is the result of
// the loop's State.
func (m *Match) checkCaptureLocked(ok bool) error {
	switch {
	case m.mode.stage == closed:
		return gametick.ErrClosed
	case !ok || m.mode.restarting:
		return ErrMidTick
	}
	return nil
}

// captureNowLocked takes a complete checkpoint in one go. Holding the lock stops the next game tick
// from beginning meanwhile.
func (m *Match) captureNowLocked() (*history.Checkpoint, error) {
	s, ok := m.loop.State(nil)
	if err := m.checkCaptureLocked(ok); err != nil {
		return nil, err
	}
	if jobs := m.inputs.Jobs(); jobs > 0 {
		return nil, fmt.Errorf("match: %d jobs of Compute have not ended; SaveSoon and RecordSoon wait for them", jobs)
	}
	if err := m.clone(&s); err != nil {
		return nil, err
	}
	c := m.inputs.Capture(s, func() {})
	c.Waiting = m.inputs.Waiting()
	return c, nil
}

// A capture is a checkpoint that is taken in slices, with frames in between. The checkpoint has no
// waiting inputs until the caller adds them.
type capture struct {
	checkpoint *history.Checkpoint
	err        error
	changes    int // The value of unlogged.changes when the capture began.
}

var errUnwanted = errors.New("match: the checkpoint is no longer wanted")

// captureTask returns a task for Between that fills in c. The task first calls start under the lock,
// and gives up if start returns false.
func (m *Match) captureTask(c *capture, start func() (wanted bool)) gametick.Task {
	var s history.State
	return inOrder(
		gametick.Coroutine("checkpoint", func(yield func() bool) error {
			m.mu.Lock()
			defer m.mu.Unlock()
			if !start() {
				c.err = errUnwanted
				return nil
			}
			c.changes, c.err = m.unlogged.changes, gametick.ErrClosed
			var ok bool
			m.unlocked(func() { s, ok = m.loop.State(yield) })
			if ok {
				c.err = m.checkCaptureLocked(ok)
			}
			return nil
		}),
		do("Clone", func() {
			if c.err == nil {
				c.err = errors.New("match: Game.Clone panicked")
				c.err = m.clone(&s)
			}
		}),
		gametick.Coroutine("checkpoint", func(yield func() bool) error {
			if c.err != nil {
				return nil
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			pieces := 0
			c.checkpoint = m.inputs.Capture(s, func() {
				pieces++
				if pieces%256 == 0 {
					m.unlocked(func() { yield() })
				}
			})
			return nil
		}),
	)
}

// capture takes a checkpoint that includes the waiting inputs. It calls begun, under the lock, when the
// taking begins.
func (r *request) capture(begun func()) (*capture, error) {
	c := new(capture)
	err := r.between(r.m.captureTask(c, func() bool { begun(); return true }))
	if err = cmp.Or(err, c.err); err != nil {
		return nil, err
	}
	c.checkpoint.Waiting = r.m.inputs.Waiting()
	return c, nil
}

// spoiledLocked reports whether the game has been changed from outside since c began. A log that
// started at c would then not replay.
func (m *Match) spoiledLocked(c *capture) bool { return c.changes != m.unlogged.changes }
