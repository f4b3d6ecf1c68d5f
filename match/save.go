package match

import (
	"errors"
	"fmt"
	"io"

	"github.com/gametick/gametick"
)

// ErrRecording is wrapped when a recording's writer has failed or fallen too far behind, a
// snapshot has no checksum, or the game was changed from outside. For Record, one driver
// call returns it, and so does Close. The game can go on, unrecorded or after another Record.
// What was written replays as a recording that is cut off.
var ErrRecording = errors.New("match: the recording has stopped")

var errNilWriter = errors.New("match: the writer is nil")

// SaveSoon writes all that [Load] or [Match.Reload] needs to go on: the snapshot, the next
// game tick's number, the scheduled and waiting inputs, and the creatures with their owners
// and accounts. It may be called at any moment, and changes neither the game nor its pace.
//
// The drivers, or Close at the latest, take the checkpoint as soon as no game tick is in
// progress, and wait for the values of its jobs. Both go on for it in a pause. Another
// goroutine encodes it and calls w.Write once, and then the channel gets one value.
//
// Nothing is written if something would be lost, and the error says what: a snapshot that
// would not come back equal or is over 64 MiB as JSON, or a post, timer or Spread of the loop.
func (m *Match[W, E, I]) SaveSoon(w io.Writer) <-chan error { return m.writeSoon(w, true) }

// RecordSoon is [Match.Record] from the checkpoint that [Match.SaveSoon] would take. Any
// number may run at once, say one for each spectator. The channel gets one value when the
// recording ends: nil if it is whole. One that fails ends alone, and stops no driver.
func (m *Match[W, E, I]) RecordSoon(w io.Writer) <-chan error { return m.writeSoon(w, false) }

func (m *Match[W, E, I]) writeSoon(w io.Writer, isSave bool) <-chan error {
	r := newRequest()
	if w == nil {
		return r.refuse(errNilWriter)
	}
	r.file, r.start = m.newRecorder(w), m.startFiles
	r.file.isSave, r.file.answer = isSave, r.answer
	return m.ask(r)
}

// startFiles serves all the saves and recordings that wait in a row with one checkpoint. It needs m.mu.
func (m *Match[W, E, I]) startFiles() {
	m.captureBetween(func() bool { return true }, func(cp *checkpoint[W, I], changed bool, err error) {
		files := m.requests.takeFiles()
		if err == nil {
			cp.waiting = m.inputs.waiting.all()
			m.encodeSoon(cp, true, func(text *checkpointText, err error) {
				for _, r := range files {
					m.startFile(r, text, err)
				}
			})
		}
		for _, r := range files {
			m.outputs.files = append(m.outputs.files, r)
			switch {
			case err != nil:
				r.abandon(err)
			case r.isSave:
				for _, e := range m.received() {
					r.addInput(e.line())
				}
				r.end()
			case changed:
				r.abandon(m.outside.err())
			}
		}
	})
}

// startFile needs m.mu.
func (m *Match[W, E, I]) startFile(r *recorder, text *checkpointText, err error) {
	if err != nil {
		r.abandon(err)
	} else if !r.over {
		r.start(m.rules, text)
	}
}

// Save is [Match.SaveSoon] for a game that can wait: it encodes and writes on the caller's
// goroutine. It works only between two game ticks, and fails with [ErrMidTick] otherwise.
// It also fails while a job of Compute has not ended.
func (m *Match[W, E, I]) Save(w io.Writer) error {
	if w == nil {
		return errNilWriter
	}
	var received []*entry[I]
	text, err := m.encodeNow(func() error { received = m.received(); return nil })
	if err != nil {
		return err
	}
	var e encoder
	e.addStart(m.rules, text)
	for _, input := range received {
		e.add(line{Input: input.line()})
	}
	e.add(line{End: &struct{}{}})
	if err = e.err; err == nil {
		_, err = w.Write(e.text)
	}
	if err != nil {
		return fmt.Errorf("match: the save cannot be written: %w", err)
	}
	return nil
}

// encodeNow takes a checkpoint, calls with under the same lock, and encodes the checkpoint.
func (m *Match[W, E, I]) encodeNow(with func() error) (*checkpointText, error) {
	cp, err := func() (cp *checkpoint[W, I], err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if cp, err = m.capture(nil); err != nil {
			return nil, err
		}
		cp.waiting = m.inputs.waiting.all()
		return cp, with()
	}()
	if err != nil {
		return nil, err
	}
	return cp.encode(func() {})
}

// Record writes the match to w from here on: first what [Match.Save] would, under the same
// conditions, and then each input when it is accepted, and the verdicts and checksum of each
// game tick. Close ends the recording, and does not close w. Use it to record a match from
// its start, and [Match.RecordSoon] for one that is running.
//
// The writing is done on another goroutine, within 10 ms of each game tick's
// Publish. If w fails, or falls 10 seconds or 64 MiB behind, the recording stops
// with [ErrRecording].
func (m *Match[W, E, I]) Record(w io.Writer) error {
	if w == nil {
		return errNilWriter
	}
	r, o := m.newRecorder(w), &m.outputs
	text, err := m.encodeNow(func() error { // the log queues up while the start is being encoded
		if o.primary != nil && !o.primary.ending {
			return errors.New("match: the match is being recorded already")
		}
		o.primary, o.files = r, append(o.files, r)
		return nil
	})
	m.change(func() {
		r.reported = err != nil
		if err != nil && o.primary == r {
			o.primary = nil
		}
		m.startFile(r, text, err)
	})
	return err
}

// noteFinalDebts lets a recording that Close ends tell what is owed. It needs m.mu.
func (m *Match[W, E, I]) noteFinalDebts() {
	if m.rules.Quantum == 0 || !m.recording() && !m.requests.wantRecording() {
		return
	}
	m.between(gametick.Coroutine("debts", func(yield func() bool) error {
		if s, ok := m.State(yield); ok {
			m.change(func() { m.outputs.final = &s })
		}
		return nil
	}))
}
