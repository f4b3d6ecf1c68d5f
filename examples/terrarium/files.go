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
	recordingIsNew   bool
	replaces         string // the old recording that the new one is written beside; "" if there is none
	saved            bytes.Buffer
}

// from returns the file that the run starts from, if any.
func (f *files) from() string { return cmp.Or(f.replay, f.load) }

// open refuses what would destroy a file, or fail only when the game is over.
func (f *files) open(o *sim.Options) (err error) {
	f.record, f.save = resolve(f.record), resolve(f.save)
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
		f.input, err = os.Open(f.from())
		if err != nil {
			return err
		}
		o.From, o.Replay = f.input, f.replay != ""
	}
	if f.record != "" {
		err = f.openRecording()
		o.Record = f.recording
	}
	return err
}

// openRecording leaves an old file alone until the run has succeeded.
func (f *files) openRecording() (err error) {
	switch old, statErr := os.Stat(f.record); {
	case statErr != nil:
		f.recordingIsNew = true
		f.recording, err = os.OpenFile(f.record, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	case !old.Mode().IsRegular(): // such as a pipe
		f.recording, err = os.OpenFile(f.record, os.O_WRONLY, 0)
	default:
		f.recordingIsNew, f.replaces = true, f.record
		f.recording, err = createBeside(f.record)
		if err == nil {
			_ = f.recording.Chmod(old.Mode()) // not every file system has modes
		}
	}
	return err
}

// createBeside makes a file for what must not replace the one at path yet.
func createBeside(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
}

// resolve follows the symbolic links in a path, also to a file that does not exist yet.
func resolve(path string) string {
	for range 40 { // links may form a loop
		if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
			break
		}
		folder, name := filepath.Split(path)
		if real, err := filepath.EvalSymlinks(cmp.Or(folder, ".")); err == nil {
			folder, path = real+string(filepath.Separator), filepath.Join(real, name)
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		path = target
		if !filepath.IsAbs(target) {
			path = folder + target
		}
	}
	return path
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
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	probe, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// close takes how the game ended, writes the save, and returns how the run ends.
// Old files are replaced only if nothing has failed. The world is nil if the game never started.
func (f *files) close(world *sim.World, err error, stderr io.Writer) error {
	if f.input != nil {
		_ = f.input.Close()
		if err != nil && !errors.Is(err, match.ErrRecording) {
			err = fmt.Errorf("%s: %w", f.from(), err)
		}
	}
	if saved := f.save == "" || f.saved.Len() > 0; saved && world != nil && errors.Is(err, match.ErrCut) && !errors.Is(err, match.ErrRecording) {
		warn(stderr, "%v; the replay ends with its last whole game tick", err)
		err = nil
	}
	if f.recording != nil {
		err = errors.Join(err, f.recording.Close())
	}
	if f.saved.Len() > 0 {
		err = errors.Join(err, f.writeSave(world, err != nil, stderr))
	}
	if f.recording != nil {
		err = errors.Join(err, f.settleRecording(err != nil, world != nil && f.replay == "", stderr))
	}
	return err
}

func (f *files) writeSave(world *sim.World, failed bool, stderr io.Writer) error {
	if i := slices.IndexFunc(world.Animals, func(a sim.Animal) bool { return a.Species.Script != "" }); i >= 0 {
		warn(stderr, "%s cannot hold the globals of scripts such as %s; after -load, their animals start with fresh ones", f.save, world.Animals[i].Species.Name)
	}
	if _, err := os.Stat(f.save); !failed || err != nil {
		return atomic.WriteFile(f.save, &f.saved)
	}
	file, err := createBeside(f.save)
	if err != nil {
		return err
	}
	warn(stderr, "%s is as it was, and the new save is %s", f.save, file.Name())
	_, err = f.saved.WriteTo(file)
	return errors.Join(err, file.Close())
}

// settleRecording keeps that of a run that has failed only if it holds a game that is nowhere else.
func (f *files) settleRecording(failed, played bool, stderr io.Writer) error {
	switch written := f.recording.Name(); {
	case failed && !played && f.recordingIsNew:
		_ = os.Remove(written)
	case f.replaces == "":
	case failed:
		warn(stderr, "%s is as it was, and what was recorded is in %s", f.replaces, written)
	default:
		return atomic.ReplaceFile(written, f.replaces)
	}
	return nil
}

func warn(stderr io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(stderr, "terrarium:", sim.Printable(fmt.Sprintf(format, args...)))
}
