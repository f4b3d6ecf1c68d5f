package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
)

// ErrUnanswered is match.ErrUnanswered.
var ErrUnanswered = errors.New("match: the input was accepted, and may still count")

// A caller is a goroutine that waits in Call.
type caller struct {
	// settled gets one value when the input's game tick has been published, or when it is clear that
	// the game tick never will be. That value is a second channel. The second channel gets nil once the
	// outcome is safe on disk, or else the reason why Call has no outcome.
	settled chan (<-chan error)

	// The match's lock guards these fields until settled has its value.
	reply any
	errs  []error
}

// Call sends a value, and waits for its outcome.
func (m *Match) Call(ctx context.Context, value history.Value) (reply any, _ error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	in, err := m.inputType.New(value)
	if err != nil {
		return nil, err
	}
	in.Call = true
	c := &caller{settled: make(chan (<-chan error), 1)}
	m.mu.Lock()
	if err = m.sendLocked(in, nil); err == nil {
		m.callers[in] = c
	}
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}

	switch err := c.wait(ctx); {
	case err != nil:
		m.giveUp(in, c)
		return nil, fmt.Errorf("%w: %w", ErrUnanswered, err)
	case len(c.errs) == 1:
		return c.reply, c.errs[0]
	}
	return c.reply, errors.Join(c.errs...)
}

func (c *caller) wait(ctx context.Context) error {
	select {
	case safe := <-c.settled:
		select {
		case err := <-safe:
			return err
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// giveUp ends a Call that has no outcome. If the task has panicked, the caller will not learn of that,
// so giveUp logs the panic.
func (m *Match) giveUp(in *history.Input, c *caller) {
	m.mu.Lock()
	delete(m.callers, in)
	errs := c.errs
	m.mu.Unlock()
	for _, err := range errs {
		logPanicOfCall(in, err)
	}
}

func logPanicOfCall(in *history.Input, err error) {
	if p := new(gametick.PanicError); errors.As(err, &p) {
		slog.Error("match: the task of a Call has panicked, and nobody waits for it", "tick", in.Tick, "peer", in.Peer, "err", err, "stack", string(p.Stack))
	}
}

// Reply stores the reply for the caller whose input is being applied.
func (m *Match) Reply(reply any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tick != nil {
		if c := m.callers[m.tick.replyTo]; c != nil {
			c.reply = reply
		}
	}
}

// callTask is apply for the input of a Call, also in a replay and for another peer's Call. The task's
// errors and panics go only to the caller.
func (m *Match) callTask(in *history.Input) gametick.Task {
	task := m.applyForCaller(in)
	enter, leave := do("Call", func() { m.replyTo(in) }), do("Call", func() { m.replyTo(nil) })
	return inOrder(enter, task.Catch(func(e *gametick.TaskError) { m.noteFailure(in, e) }), leave)
}

func (m *Match) applyForCaller(in *history.Input) (task gametick.Task) {
	m.replyTo(in)
	defer func() {
		if m.replyTo(nil); isZero(&task) {
			if p := recover(); p != nil {
				task = failing(panicked("match: Game.Apply", p))
			}
		}
	}()
	return m.apply(in)
}

func (m *Match) replyTo(in *history.Input) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tick.replyTo = in
}

func (m *Match) noteFailure(in *history.Input, e *gametick.TaskError) {
	err := e.Err
	if _, isOurs := err.(*codePanic); !isOurs && errors.As(err, new(*gametick.PanicError)) { //nolint:errorlint // nothing has wrapped it
		err = fmt.Errorf("match: task %q %w", e.Name, err)
	}
	m.mu.Lock()
	c, live := m.callers[in], m.tick.live
	if c != nil && (!errors.Is(err, gametick.ErrDropped) || !slices.Contains(c.errs, gametick.ErrDropped)) { // Each part of a Lazy is dropped separately, and one ErrDropped is enough.
		c.errs = append(c.errs, err)
	}
	m.mu.Unlock()
	if c == nil && live {
		logPanicOfCall(in, err)
	}
}

// answerCallersLocked is called when a game tick has been published and logged. All callers of that
// game tick share one sync.
func (m *Match) answerCallersLocked(t *tickState) {
	for i := 0; i < len(t.inputs) && len(m.callers) > 0; i++ {
		if in := t.inputs[i]; m.callers[in] != nil {
			m.answerOnceSafeLocked(in)
		}
	}
}

func (m *Match) answerOnceSafeLocked(in *history.Input) {
	if m.kept != nil {
		m.settleLocked(in, m.syncLocked())
	} else {
		m.settleLocked(in, refusal(nil))
	}
}

func (m *Match) settleLocked(in *history.Input, safe <-chan error) {
	m.callers[in].settled <- safe
	delete(m.callers, in)
}

// leaveCallersLocked ends every Call with the given cause, because this match will not apply their
// inputs.
func (m *Match) leaveCallersLocked(cause error) {
	for in := range m.callers {
		m.settleLocked(in, refusal(cause))
	}
}

// dropForgottenCallersLocked is called when a rewind or a recovery has landed. It answers each Call
// whose input has been forgotten. A Call whose input was accepted before the rewind's goal goes on
// waiting. The folder still has a forgotten input until its next file is safe, so the answer waits for
// that file.
func (m *Match) dropForgottenCallersLocked() {
	if len(m.callers) == 0 {
		return
	}
	waits := map[*history.Input]bool{}
	for _, in := range m.inputs.Waiting() {
		waits[in] = true
	}
	for in, c := range m.callers {
		if !waits[in] {
			c.reply, c.errs = nil, []error{fmt.Errorf("%w: a rewind or a recovery has forgotten the input", gametick.ErrDropped)}
			m.answerOnceSafeLocked(in)
		}
	}
}
