package core

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/record"
)

// A primary is the recording that Record has started. Record returns no channel, so the drivers report
// the recording's failure.
type primary struct {
	file     *record.File // nil until Record has succeeded
	starting bool         // Record is encoding the first checkpoint.
	watched  []*watched   // The recordings of Record that are still being written, which may include earlier ones.
}

type watched struct {
	*record.File
	told error // The error that the drivers have been given. A recording that has ended with one error may still get a second, from its writer.
}

// update calls report with each new error of a recording.
func (p *primary) update(report func(error)) {
	p.watched = slices.DeleteFunc(p.watched, func(f *watched) bool {
		over := len(f.Answer()) > 0
		if _, err := f.Status(); !errors.Is(err, f.told) {
			f.told = err
			report(err)
		}
		return over
	})
}

func (p *primary) running() bool {
	if p.file == nil {
		return p.starting
	}
	goesOn, _ := p.file.Status()
	return goesOn || p.starting
}

// close returns the reason why the last recording is not complete, or nil. A second call returns nil.
func (p *primary) close() (err error) {
	if p.file != nil {
		_, err = p.file.Status()
	}
	*p = primary{}
	return err
}

// Record starts the primary recording on the caller's goroutine.
func (m *Match) Record(w io.Writer) (err error) {
	if w == nil {
		return errNilWriter
	}
	f, attached := m.recorder.NewPrimary(w, history.Reach(int64(m.game.Keyframes))), false
	var text *history.Text
	defer m.change(func() { // also if a marshaler panics
		if !attached {
			return
		}
		m.primary.starting = false
		if text == nil {
			f.Abandon(cmp.Or(err, errors.New("its first checkpoint could not be encoded")))
			return
		}
		m.primary.file, m.primary.watched = f, append(m.primary.watched, &watched{File: f})
		f.StartWith(text)
	})
	text, err = m.encodeNow(func() error { // the log queues up while the start is being encoded
		if m.primary.running() {
			return errors.New("match: the match is being recorded already")
		}
		m.primary.starting, attached = true, true
		m.recorder.Attach(f, m.inputs.Next())
		return nil
	})
	if err == nil && text.NoLog != nil {
		text, err = nil, fmt.Errorf("match: the game cannot be recorded: %w", text.NoLog)
	}
	return err
}

// resumeRecording lets the primary recording go on from where a rewind has landed, if the rewind has
// suspended the recording.
func (r *request) resumeRecording() {
	m := r.m
	f := m.recorder.CutBack(m.inputs.Next())
	if f == nil {
		return
	}
	if c, err := r.capture(func() {}); err != nil {
		f.EndWithError(err)
	} else {
		f.BeginAnew(c.checkpoint)
	}
}

// presentLocked returns s if the match stands at the same game tick as s, and otherwise nil. A
// recording that ends at that game tick can store the debts of s.
func (m *Match) presentLocked(s *history.State) *history.State {
	if s != nil && s.Next != m.inputs.Next() {
		return nil
	}
	return s
}

// noteFinalDebtsLocked takes the creatures' debts, so that the recordings that Close ends can store
// them.
func (m *Match) noteFinalDebtsLocked() {
	if m.rules.Quantum == 0 || !m.recordsLocked() {
		return
	}
	_ = m.between(gametick.Coroutine("debts", func(yield func() bool) error { // a loop that refuses the task is closed, and has no debts
		if s, ok := m.loop.State(yield); ok {
			m.change(func() { m.driver.final = &s })
		}
		return nil
	}))
}
