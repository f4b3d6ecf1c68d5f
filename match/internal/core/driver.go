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
	cancelRun  context.CancelCauseFunc // nil unless the driver is Run
	unreported []error                 // Failures of recordings and keyframes that no driver has returned yet.
	final      *history.State          // The loop's state at the end of Close. Only its debts are used.
}

// report makes one later driver call return err.
func (d *driver) report(err error) { d.unreported = append(d.unreported, err) }

func (d *driver) firstUnreported() error {
	if len(d.unreported) == 0 {
		return nil
	}
	return d.unreported[0]
}

// drive runs fn as the only driver, or returns ErrBusy. If fn panics, drive waits for the log to be
// written, because the process may be about to end.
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

// Run calls the loop's Run, and ends that call early when the match stops.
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
			err = errors.Join(reason, err) // the loop has returned the errors of tasks instead of the reason
		}
		return err
	})
}

// Poll calls the loop's Poll, and adds the match's errors.
func (m *Match) Poll(budget time.Duration) error {
	return m.explain(m.drive(func() error {
		m.mu.Lock()
		m.waitOnStoppedClockLocked(func() bool { return !m.readsLocallyLocked() })
		m.mu.Unlock()
		return m.loop.Poll(budget)
	}), true)
}

// EngineTick calls the loop's EngineTick, and adds the match's errors.
func (m *Match) EngineTick() (report gametick.Report, err error) {
	err = m.force(func() (err error) {
		report, err = m.loop.EngineTick()
		return err
	})
	return report, m.explain(err, false)
}

// GameTick calls the loop's GameTick, and adds the match's errors. One call plays all the game ticks of
// a seek.
func (m *Match) GameTick() error {
	err := m.force(m.loop.GameTick)
	for err == nil && m.playsSeek() {
		err = m.force(m.loop.GameTick)
	}
	return m.explain(err, false)
}

// force calls the loop's EngineTick or GameTick, which return an error at the horizon. If the match is
// at the horizon only because a reader has not delivered yet, force waits and calls the driver again.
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

// letRecorderRun yields to other goroutines, as Run does. On one core, a caller that never waits would
// otherwise starve the recorder.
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

// explain takes the result of one of the loop's drivers, and returns the result for the match's driver.
// waits is true for Poll, which would wait at the end of a recording, and so is told of that end at
// once. The other drivers are told in the call that fails to start a game tick.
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

// SetHorizon sets the user's horizon. horizonLocked combines it with the match's own limits.
func (m *Match) SetHorizon(game int64) { m.change(func() { m.userHorizon = game }) }
