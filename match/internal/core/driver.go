package core

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
)

// A driver is what the match knows of the calls that drive it.
type driver struct {
	busy       bool
	panicked   bool                    // A driver has panicked since the last game tick began.
	cancelRun  context.CancelCauseFunc // It is nil unless the driver is Run.
	unreported []error                 // No driver has returned these failures of recordings and keyframes yet.
	final      *history.State          // Close has left the loop here. It is taken only for the debts.
}

// report lets one driver call return err.
func (d *driver) report(err error) { d.unreported = append(d.unreported, err) }

func (d *driver) firstUnreported() error {
	if len(d.unreported) == 0 {
		return nil
	}
	return d.unreported[0]
}

// drive runs fn as the only driver, or returns ErrBusy. If fn panics, it waits for the log to be
// written, since the process may be about to end.
func (m *Match) drive(fn func() error) error {
	m.mu.Lock()
	refused := m.driver.busy && m.mode.stage != closed
	m.driver.busy = true
	m.mu.Unlock()
	if refused {
		return gametick.ErrBusy
	}
	returned := false
	defer func() {
		if !returned {
			m.recorder.Flush()
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.driver.busy, m.driver.panicked = false, m.driver.panicked || !returned
	}()
	err := fn()
	returned = true
	return err
}

// Run is the loop's, and also ends when the match stops.
func (m *Match) Run(ctx context.Context) error {
	return m.drive(func() (err error) {
		run, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		m.change(func() { m.driver.cancelRun = cancel })
		defer m.change(func() {
			m.driver.cancelRun = nil
			m.driver.unreported = slices.DeleteFunc(m.driver.unreported, func(e error) bool { return errors.Is(err, e) })
		})
		err = m.loop.Run(run)
		if reason := context.Cause(run); reason != nil && !errors.Is(reason, context.Cause(ctx)) && !errors.Is(err, reason) {
			err = errors.Join(reason, err) // the loop has returned step errors in its place
		}
		return err
	})
}

// Poll is the loop's, with the match's errors.
func (m *Match) Poll(budget time.Duration) error {
	return m.explain(m.drive(func() error {
		m.mu.Lock()
		m.waitOnStoppedClockLocked(func() bool { return !m.readsLocallyLocked() })
		m.mu.Unlock()
		return m.loop.Poll(budget)
	}), true)
}

// EngineTick is the loop's, with the match's errors.
func (m *Match) EngineTick() (report gametick.Report, err error) {
	err = m.force(func() (err error) {
		report, err = m.loop.EngineTick()
		return err
	})
	return report, m.explain(err, false)
}

// GameTick is the loop's, with the match's errors. It does all of a seek.
func (m *Match) GameTick() error {
	err := m.force(m.loop.GameTick)
	for err == nil && m.playsSeek() {
		err = m.force(m.loop.GameTick)
	}
	return m.explain(err, false)
}

// force calls a driver that cannot wait at the horizon, and waits for it if only a reader is missing.
func (m *Match) force(driver func() error) error {
	for {
		m.mu.Lock()
		for m.readsLocallyLocked() {
			m.changed.Wait()
		}
		seen := m.updates
		m.mu.Unlock()

		err := m.drive(func() error {
			m.letRecorderRun()
			return driver()
		})
		if !atHorizon(err) {
			return err
		}
		m.mu.Lock()
		for m.updates == seen && m.expectsLogLocked() {
			m.changed.Wait()
		}
		again := m.updates != seen
		m.mu.Unlock()
		if !again {
			return err
		}
	}
}

// letRecorderRun yields as Run does. A caller that never waits would starve the recorder on one core.
func (m *Match) letRecorderRun() {
	if m.recorder.Behind() {
		m.yielder.Yield()
	} else {
		m.yielder.Reset()
	}
}

func atHorizon(err error) bool {
	return errors.Is(err, gametick.ErrHorizon) && !errors.As(err, new(*gametick.TaskError))
}

// explain adds what the match has to tell to what a driver of the loop returned.
// The end of a recording is told at once only to a driver that would wait there.
func (m *Match) explain(err error, waits bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch stop := m.stopLocked(); {
	case stop != nil && atHorizon(err):
		return stop
	case err != nil:
		return err
	case len(m.driver.unreported) > 0:
		err, m.driver.unreported = m.driver.unreported[0], m.driver.unreported[1:]
		return err
	case waits || m.mode.isDesynced():
		return stop
	}
	return nil
}

// SetHorizon sets the user's.
func (m *Match) SetHorizon(game int64) { m.change(func() { m.userHorizon = game }) }
