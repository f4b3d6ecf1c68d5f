package core

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/record"
)

var errNilWriter = errors.New("match: the writer is nil")

// SaveSoon asks for a save.
func (m *Match) SaveSoon(w io.Writer) <-chan error {
	return m.writeSoon(m.recorder.NewSave(w), errIf(w == nil, errNilWriter))
}

// SaveFile asks for a save that replaces a file.
func (m *Match) SaveFile(path string) <-chan error {
	absolute, err := absolutePath(path, "SaveFile needs the path of a file")
	return m.writeSoon(m.recorder.NewSaveFile(absolute), err)
}

// absolutePath makes a path absolute, because the program may change its working folder later.
func absolutePath(path, ifEmpty string) (string, error) {
	if path == "" {
		return "", errors.New("match: " + ifEmpty)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("match: %w", err)
	}
	return path, nil
}

// RecordSoon asks for a recording.
func (m *Match) RecordSoon(w io.Writer) <-chan error {
	if w == nil {
		return refusal(errNilWriter)
	}
	return m.writeSoon(m.recorder.NewRecording(w), nil)
}

// writeSoon asks for a checkpoint to be written to f. Files that are asked for in a row share one
// request, and so one checkpoint. If refused is not nil, the file fails with that error.
func (m *Match) writeSoon(f *record.File, refused error) <-chan error {
	answer := f.Answer()
	m.change(func() {
		if f.IsSave() && m.mode.stage != closed {
			m.saves.add(f)
		}
		switch err := cmp.Or(refused, m.refusalLocked(callWrite)); {
		case err != nil && f.IsSave():
			f.Abandon(err)
		case err != nil:
			answer = refusal(err)
		default:
			r := m.lastRequestLocked(kindWrite)
			if r == nil || r.sealed {
				r = m.newRequest(kindWrite, (*request).write)
				m.requests = append(m.requests, r)
			}
			r.files = append(r.files, f)
		}
	})
	return answer
}

// The match watches the channels of at most maxUnreadSaves failed saves. If there are more, the match
// stops watching the oldest. Close returns such an old failure even if its channel has been read since.
const maxUnreadSaves = 1024

// saves tracks the saves that could still turn out to be failures whose channel nobody reads.
type saves struct {
	watched []*record.File
	pruned  int   // The length of watched after the last prune.
	unheard error // A failure that was still unread when the match stopped watching it.
}

func (s *saves) add(f *record.File) {
	if s.watched = append(s.watched, f); len(s.watched) > 2*s.pruned {
		s.prune(maxUnreadSaves)
	}
}

// prune stops watching the saves that have succeeded, and the saves whose channel has been read. Of the
// unread failures, it goes on watching only the last keep.
func (s *saves) prune(keep int) {
	for i, f := range slices.Backward(s.watched) {
		over, unread := f.UnreadFailure()
		if unread != nil && keep > 0 {
			keep--
		} else if over {
			s.watched[i], s.unheard = nil, cmp.Or(s.unheard, unread)
		}
	}
	s.watched = slices.DeleteFunc(s.watched, func(f *record.File) bool { return f == nil })
	s.pruned = len(s.watched)
}

// close returns the failure of a save whose channel nobody has read, or nil. A second call returns nil.
func (s *saves) close() error {
	s.prune(0)
	defer func() { *s = saves{} }()
	if s.unheard != nil {
		return fmt.Errorf("match: a save has failed, and its channel has not been read: %w", s.unheard)
	}
	return nil
}

// write is the procedure of SaveSoon and RecordSoon. It takes a checkpoint, and leaves the rest to the recorder.
func (r *request) write() error {
	m := r.m
	c, err := r.capture(func() { r.sealed = true })
	if err != nil {
		for _, f := range r.files {
			f.Abandon(err)
		}
		return err
	}
	m.recorder.Start(r.files, c.checkpoint, m.receivedLocked())
	for _, f := range r.files {
		if !f.IsSave() && m.spoiledLocked(c) {
			f.Abandon(m.unlogged.err())
		}
	}
	return nil
}

// recordsLocked reports whether a recording is running, or has been asked for.
func (m *Match) recordsLocked() bool {
	isRecording := func(f *record.File) bool { return !f.IsSave() }
	return m.kept != nil || m.recorder.Recording() || slices.ContainsFunc(m.requests, func(r *request) bool { return slices.ContainsFunc(r.files, isRecording) })
}

// Save writes a save on the caller's goroutine.
func (m *Match) Save(w io.Writer) error {
	if w == nil {
		return errNilWriter
	}
	var received []*history.Input
	text, err := m.encodeNow(func() error { received = m.receivedLocked(); return nil })
	if err != nil {
		return err
	}
	e := format.NewSave(w, m.rules, text.Checkpoint)
	for _, in := range received {
		e.Add(format.Line{Input: in.Line()})
	}
	e.Add(format.Line{End: &struct{}{}})
	if err := e.Flush(); err != nil {
		return fmt.Errorf("match: the save cannot be written: %w", err)
	}
	return nil
}

// encodeNow takes a checkpoint, calls the function with before it releases the lock, and then encodes
// the checkpoint.
func (m *Match) encodeNow(with func() error) (*history.Text, error) {
	c, err := func() (*history.Checkpoint, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if err := m.refusalLocked(callWrite); err != nil {
			return nil, err
		}
		c, err := m.captureNowLocked()
		if err != nil {
			return nil, err
		}
		return c, with()
	}()
	if err != nil {
		return nil, err
	}
	return c.Encode(m.game.Types, func() {})
}
