package match

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gametick/gametick"
)

// Run is the loop's Run. It also ends, with the reason, when a replay or a
// lockstep can go no further or the recording has failed. A panic that leaves this or
// another driver first waits for the log to be written.
func (m *Match[W, E, I]) Run(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m.change(func() {
		if m.cancelRun != nil {
			err = gametick.ErrBusy
			return
		}
		m.cancelRun = cancel
	})
	if err != nil {
		return err
	}
	defer m.change(func() {
		m.cancelRun = nil
		if errors.Is(err, m.outputs.unreported) {
			m.outputs.unreported = nil
		}
	})
	return m.drive(func() error { return m.Loop.Run(ctx) })
}

// Poll is the loop's Poll, with the further errors of [Match.Run].
func (m *Match[W, E, I]) Poll(budget time.Duration) error {
	if m.onFakeTime() {
		m.awaitLocalReads()
	}
	return m.explain(m.drive(func() error { return m.Loop.Poll(budget) }), true)
}

// EngineTick is the loop's EngineTick, with the further errors of [Match.Run]. In a replay
// it waits for the reader.
func (m *Match[W, E, I]) EngineTick() (report gametick.Report, err error) {
	err = m.force(func() (err error) {
		report, err = m.Loop.EngineTick()
		return err
	})
	return report, m.explain(err, false)
}

// GameTick is the loop's GameTick, with the further errors of [Match.Run]. In a replay it
// waits for the reader. The last game tick of a recording returns nil, and the call after it
// [ErrEnd]. One call does all of a GoTo, or of a Reload from memory or a disk, and nothing more.
func (m *Match[W, E, I]) GameTick() error {
	err := m.force(m.Loop.GameTick)
	for err == nil && m.isSeekUnderWay() {
		err = m.force(m.Loop.GameTick)
	}
	return m.explain(err, false)
}

// drive calls a driver of the loop.
func (m *Match[W, E, I]) drive(driver func() error) error {
	returned := false
	defer func() {
		if !returned {
			m.flush()
		}
	}()
	err := driver()
	returned = true
	return err
}

// force calls a driver that cannot wait at the horizon, and waits for it if only a reader is missing.
func (m *Match[W, E, I]) force(driver func() error) error {
	for {
		seen := m.awaitLocalReads()
		err := m.drive(driver)
		if !atHorizon(err) {
			return err
		}
		m.mu.Lock()
		for m.updates == seen && m.expectsLog() {
			m.changed.Wait()
		}
		again := m.updates != seen
		m.mu.Unlock()
		if !again {
			return err
		}
	}
}

func atHorizon(err error) bool {
	return errors.Is(err, gametick.ErrHorizon) && !errors.As(err, new(*gametick.TaskError))
}

// awaitLocalReads waits for a request that is reading from memory or a disk, so that a
// test is exact. It returns m.updates.
func (m *Match[W, E, I]) awaitLocalReads() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.requests.reading != nil && m.requests.reading.local {
		m.changed.Wait()
	}
	return m.updates
}

// Close is the loop's Close, after doing what SaveSoon, Reload and GoTo have asked for. It
// then ends the recordings and waits for their writers, up to ten seconds for one write.
// It returns [ErrRecording] unless all of Record's was written. Inputs that still wait stay
// in [Match.Waiting], and are in the recordings.
func (m *Match[W, E, I]) Close() error {
	m.change(func() { m.closing++ })
	defer m.change(func() { m.closing-- })
	err := m.settle()
	if err != gametick.ErrBusy { //nolint:errorlint // a step's error may wrap it
		m.change(m.noteFinalDebts)
		err = joinIfAny(err, m.drive(m.Loop.Close))
	}
	if err == gametick.ErrBusy { //nolint:errorlint // as above
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.dropRequests()
	m.leavePeers(gametick.ErrClosed)
	m.await(func() bool { return m.requests.localReaders == 0 })
	return errors.Join(err, m.closeOutputs())
}

// joinIfAny leaves err as it is if there was none before, so that it can be compared.
func joinIfAny(before, err error) error {
	if before == nil {
		return err
	}
	return errors.Join(before, err)
}

// SetHorizon is the loop's SetHorizon. GoTo ignores it.
func (m *Match[W, E, I]) SetHorizon(game int64) { m.change(func() { m.horizon = game }) }

// update acts on whatever has changed. It needs m.mu.
func (m *Match[W, E, I]) update() {
	m.serve()
	horizon := m.source.update()
	m.updateSeek()
	m.serve()
	m.updateOutputs()
	switch s := m.requests.seek; {
	case m.halted != nil || m.source.stopped() != nil:
		horizon = min(horizon, m.inputs.open-1)
	case s != nil && s.stage == playing:
		horizon = min(horizon, s.target)
	case s != nil || m.requests.settling || m.requests.reading != nil && m.requests.reading.local:
		horizon = min(horizon, m.inputs.open-1)
	default:
		horizon = min(horizon, m.horizon)
	}
	m.Loop.SetHorizon(horizon)
	if reason := cmp.Or(m.outputs.unreported, m.stop()); reason != nil && m.cancelRun != nil {
		m.cancelRun(reason)
	}
	m.updates++
	m.changed.Broadcast()
}

// stop returns why no further game tick can start, unless the match is about to be
// somewhere else. It needs m.mu.
func (m *Match[W, E, I]) stop() error {
	if m.requests.moving() || m.requests.chores > 0 {
		return nil
	}
	return cmp.Or(m.halted, m.source.stopped())
}

// await waits for up to maxWait, and reports whether done has come true. It needs m.mu.
func (m *Match[W, E, I]) await(done func() bool) bool {
	if done() {
		return true
	}
	expired := false
	defer time.AfterFunc(maxWait, func() { m.change(func() { expired = true }) }).Stop()
	for !done() && !expired {
		m.changed.Wait()
	}
	return done()
}

// explain adds what the match has to tell to what a driver of the loop returned.
// The end of a recording is told at once only to a driver that would wait there.
func (m *Match[W, E, I]) explain(err error, waits bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch stop := m.stop(); {
	case stop != nil && atHorizon(err):
		return stop
	case err != nil:
		return err
	case m.outputs.unreported != nil:
		err, m.outputs.unreported = m.outputs.unreported, nil
		return err
	case waits || errors.As(stop, new(*DesyncError)):
		return stop
	}
	return nil
}
