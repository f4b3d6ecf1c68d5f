package core

import (
	"errors"
	"slices"
	"time"

	"github.com/gametick/gametick"
)

// readerPatience is the total time for which Close waits for the readers of Reload and GoTo.
const readerPatience = 10 * time.Second

// Close finishes the requests, closes the loop, and ends the files.
func (m *Match) Close() error {
	patience := readerPatience
	err := m.drive(func() error {
		m.change(func() {
			if m.driver.panicked { // as when Close is deferred
				m.suspendKeptLocked()
			}
		})
		defer m.change(func() { m.mode.setStage(open) }) // after a panic, the game can go on
		errs := m.settle(&patience)
		m.change(func() {
			m.mode.setStage(closing)
			m.noteTheEndLocked()
		})
		err := m.loop.Close()
		m.change(func() {
			m.mode.setStage(closed)
			m.leavePeersLocked()
			m.leaveCallersLocked(gametick.ErrClosed)
			m.cancelRequestsLocked(func(kind) bool { return true })
		})
		return errors.Join(append(errs, err)...)
	})
	if isBusy(err) {
		return err
	}
	m.mu.Lock()
	m.waitLocked(patience, func() bool { return m.localReaders == 0 })
	if m.kept != nil {
		m.kept.Add(m.receivedLocked()) // a save would have these inputs too
	}
	m.recorder.End(m.presentLocked(m.driver.final))
	m.driver.final = nil
	m.mu.Unlock()

	m.recorder.Close(gametick.ErrClosed)
	notKept := m.closeKept()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.primary.update(m.driver.report)
	errs := append([]error{err}, m.driver.unreported...)
	m.driver.unreported = nil
	for _, failure := range []error{notKept, m.primary.close(), m.saves.close()} {
		if !slices.Contains(errs, failure) { // the failure is in errs already if no driver has returned it
			errs = append(errs, failure)
		}
	}
	return errors.Join(errs...)
}

// noteTheEndLocked is called when Close begins, and after each game tick that Close plays. It asks for
// a new kept file. The last of those files has no game tick, and is therefore a save.
func (m *Match) noteTheEndLocked() {
	m.noteFinalDebtsLocked()
	m.askForFileLocked()
}

// isBusy does not look inside err, because a step's error may wrap ErrBusy.
func isBusy(err error) bool { return err == gametick.ErrBusy } //nolint:errorlint // see above

// settle ends the requests that move the match. It cancels a Join. It drives the loop for the other
// requests until they are answered, or until it has waited for their readers for as long as patience
// allows. It returns the errors of tasks.
func (m *Match) settle(patience *time.Duration) (errs []error) {
	m.change(func() {
		m.mode.setStage(settling)
		m.cancelJoinLocked(gametick.ErrClosed)
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.movingLocked() {
		seen := m.updates
		var err error
		m.unlocked(func() { err = m.loop.GameTick() })
		if atHorizon(err) {
			began := time.Now()
			m.waitLocked(*patience, func() bool { return m.updates != seen })
			*patience -= time.Since(began)
		} else if err != nil {
			errs = append(errs, err)
		}
		if *patience <= 0 {
			m.cancelRequestsLocked(kind.moves)
			m.updateLocked()
		}
	}
	return errs
}

func (m *Match) cancelRequestsLocked(of func(kind) bool) {
	for _, r := range slices.Clone(m.requests) {
		if of(r.kind) {
			r.cancel(gametick.ErrClosed)
		}
	}
}

// Draws reports whether Render is to be called.
func (m *Match) Draws() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.mode.draws()
}
