package match

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gametick/gametick"
)

// Run is the loop's Run. It also ends, with the reason, when a replay or a
// lockstep can go no further or the recording has failed.
func (m *Match[W, E, I]) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m.mu.Lock()
	if m.cancelRun != nil {
		m.mu.Unlock()
		return gametick.ErrBusy
	}
	m.cancelRun = cancel
	m.interruptRun()
	m.mu.Unlock()

	var err error
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.cancelRun = nil
		if errors.Is(err, m.unreported) {
			m.unreported = nil
		}
	}()
	err = m.Loop.Run(ctx)
	return err
}

// Poll is the loop's Poll, with the further errors of [Match.Run].
func (m *Match[W, E, I]) Poll(budget time.Duration) error {
	return m.explain(m.Loop.Poll(budget), true)
}

// EngineTick is the loop's EngineTick, with the further errors of [Match.Run].
func (m *Match[W, E, I]) EngineTick() (gametick.Report, error) {
	report, err := m.Loop.EngineTick()
	return report, m.explain(err, false)
}

// GameTick is the loop's GameTick, with the further errors of [Match.Run]. The
// last game tick of a recording returns nil, and the call after it [ErrEnd].
func (m *Match[W, E, I]) GameTick() error { return m.explain(m.Loop.GameTick(), false) }

// Close is the loop's Close. It then ends the recording and waits up to ten
// seconds for its writer, and returns [ErrRecording] unless all was written.
// Inputs that still wait stay in [Match.Waiting], and go into the recording.
func (m *Match[W, E, I]) Close() error {
	err := m.Loop.Close()
	if err == gametick.ErrBusy { //nolint:errorlint // a step's error may wrap it
		return err
	}
	m.mu.Lock()
	recorder, waiting := m.recorder, m.waitingLines()
	m.closed, m.recorder = true, nil
	m.mu.Unlock()
	if recorder == nil {
		return err
	}
	return errors.Join(err, recorder.close(waiting))
}

// SetHorizon is the loop's SetHorizon. In a replay it is the way to go to a game
// tick: set it, and call GameTick until that returns an error.
func (m *Match[W, E, I]) SetHorizon(game int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.horizon = game
	m.updateHorizon()
}

// updateHorizon gives the loop the lowest of all horizons. It needs m.mu.
func (m *Match[W, E, I]) updateHorizon() {
	horizon := m.horizon
	if m.stop != nil {
		horizon = min(horizon, m.next-1)
	}
	if m.lockstep != nil {
		horizon = min(horizon, m.lockstep.horizon())
	}
	m.Loop.SetHorizon(horizon)
}

// halt lets no further game tick start. It needs m.mu.
func (m *Match[W, E, I]) halt(reason error) {
	if m.stop == nil {
		m.stop = reason
	}
	m.updateHorizon()
	m.interruptRun()
}

// recordingFailed makes the next driver that returns tell of it.
func (m *Match[W, E, I]) recordingFailed(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unreported = err
	m.interruptRun()
}

// interruptRun ends Run if there is something to tell. It needs m.mu.
func (m *Match[W, E, I]) interruptRun() {
	if reason := cmp.Or(m.unreported, m.stop); reason != nil && m.cancelRun != nil {
		m.cancelRun(reason)
	}
}

// explain adds what the match has to tell to what a driver of the loop returned.
// The end of a recording is told at once only to a driver that would wait there.
func (m *Match[W, E, I]) explain(err error, waits bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var desync *DesyncError
	switch {
	case m.stop != nil && errors.Is(err, gametick.ErrHorizon):
		return m.stop
	case err != nil:
		return err
	case m.unreported != nil:
		err, m.unreported = m.unreported, nil
		return err
	case waits || errors.As(m.stop, &desync):
		return m.stop
	}
	return nil
}
