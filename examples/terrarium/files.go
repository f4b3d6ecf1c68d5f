package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"

	"github.com/gametick/gametick/examples/terrarium/sim"
	"github.com/gametick/gametick/match"
)

// files are the recordings and saves of one run.
type files struct {
	record, replay, save, load string

	input, recording *os.File
	saved            bytes.Buffer
}

// from returns the file that the run starts from, if any.
func (f *files) from() string { return cmp.Or(f.replay, f.load) }

// open refuses what would destroy a file, or fail only when the game is over.
func (f *files) open(o *sim.Options) (err error) {
	switch {
	case f.replay != "" && f.load != "":
		return errors.New("-replay and -load cannot be used together")
	case sameFile(f.record, f.from()) || sameFile(f.record, f.save) || sameFile(f.save, f.replay):
		return errors.New("a recording needs a file of its own")
	}
	if f.save != "" {
		if err := canReplace(f.save); err != nil {
			return fmt.Errorf("-save %s: %w", f.save, err)
		}
		o.Save = &f.saved
	}
	if f.from() != "" {
		if f.input, err = os.Open(f.from()); err != nil {
			return err
		}
		o.From, o.Replay = f.input, f.replay != ""
	}
	if f.record != "" {
		// It is emptied at the first write, so a run that cannot start spares an old recording.
		if f.recording, err = os.OpenFile(f.record, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
			return err
		}
		o.Record = &overwriter{file: f.recording}
	}
	return nil
}

type overwriter struct {
	file    *os.File
	started bool
}

func (w *overwriter) Write(p []byte) (int, error) {
	if !w.started {
		w.started = true
		_ = w.file.Truncate(0) // a pipe cannot be, and need not be
	}
	return w.file.Write(p)
}

func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b || os.SameFile(infoA, infoB)
}

func canReplace(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	probe, err := os.CreateTemp(filepath.Dir(path), "terrarium")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// close takes how the game ended, writes the save, and returns how the run ends.
// The world is nil if the game never started.
func (f *files) close(world *sim.World, err error, stderr io.Writer) error {
	if f.input != nil {
		_ = f.input.Close()
		if err != nil && !errors.Is(err, match.ErrRecording) {
			err = fmt.Errorf("%s: %w", f.from(), err)
		}
	}
	if world != nil && errors.Is(err, match.ErrCut) && !errors.Is(err, match.ErrRecording) {
		warn(stderr, "%v; the replay ends with its last whole game tick", err)
		err = nil
	}
	if f.recording != nil {
		err = errors.Join(err, f.recording.Close())
	}
	if f.saved.Len() == 0 {
		return err
	}
	if i := slices.IndexFunc(world.Animals, func(a sim.Animal) bool { return a.Species.Script != "" }); i >= 0 {
		warn(stderr, "%s cannot hold the globals of scripts such as %s; after -load, their animals start with fresh ones", f.save, world.Animals[i].Species.Name)
	}
	return errors.Join(err, atomic.WriteFile(f.save, &f.saved))
}

func warn(stderr io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(stderr, "terrarium:", sim.Printable(fmt.Sprintf(format, args...)))
}
