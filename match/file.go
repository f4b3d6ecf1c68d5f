package match

import (
	"errors"
	"fmt"
	"io"

	"github.com/gametick/gametick"
)

// A File is a recording or a save whose start has been read. Give it to [Load], [Replay]
// or [Match.Reload], once.
type File[W any] struct {
	// Snapshot is where the match starts. A game may change it, to migrate an old save.
	Snapshot W
	// Version is the Game.Version that wrote the file.
	Version string

	stream  *stream
	decoder *decoder // nil once it is used
	rules   *rules   // nil in version 1
	start   storedCheckpoint[W]
}

// Open reads the start of a recording or a save. Its errors name the line. What W
// has no place for is an error, since it would be lost. The rest is read as it is
// needed, on other goroutines, so r must stay open during a replay.
func Open[W any](r io.Reader) (*File[W], error) {
	if r == nil {
		return nil, errors.New("match: the reader is nil")
	}
	f := &File[W]{stream: newStream(r)}
	f.decoder = f.stream.decoder(position{}, 0)
	l, err := f.decoder.next()
	if err == nil {
		f.start, err = readCheckpoint[W](f.decoder, l.Start)
	}
	if err != nil {
		return nil, err
	}
	f.rules = l.Rules
	if f.rules != nil {
		f.Version = f.rules.Version
	}
	f.Snapshot, f.start.Snapshot = f.start.Snapshot, f.Snapshot
	return f, nil
}

// An opened is what a match takes from a File.
type opened[W any] struct {
	stream  *stream
	decoder *decoder
	start   storedCheckpoint[W]
}

// use takes a file for a game, which must have the same rules unless those are nil.
func use[W, E, I any](f *File[W], game *Game[W, E, I], own *rules) (o opened[W], err error) {
	switch {
	case f == nil || f.decoder == nil:
		return o, errors.New("match: the File is not from Open, or has been used")
	case game.Creature == nil && len(f.start.Creatures) > 0:
		return o, errors.New("match: Game.Creature is nil, and the file has creatures")
	case own != nil && f.rules != nil:
		if err := own.check(*f.rules, "the recording"); err != nil {
			return o, atLine(1, err)
		}
	}
	o = opened[W]{f.stream, f.decoder, f.start}
	o.start.Snapshot, f.decoder, f.start = f.Snapshot, nil, storedCheckpoint[W]{}
	return o, nil
}

// readSave reads the rest of a save.
func readSave[W, I any](o opened[W]) (*checkpoint[W, I], error) {
	cp, err := decodeInputs[W, I](o.start)
	if err != nil {
		return nil, err
	}
	log := logReader[I]{decoder: o.decoder, next: cp.Next}
	for {
		switch s, _, err := log.read(); {
		case s != nil:
			return nil, errors.New("match: the file is a recording with game ticks, not a save; replay it")
		case errors.Is(err, ErrEnd):
			cp.waiting = append(cp.waiting, log.accepted...)
			return cp, o.decoder.checkEnd()
		case err != nil:
			return nil, err
		}
	}
}

// Load returns a match that goes on from a save. The file gives Game.Initial,
// Config.FirstTick, Config.Shuffle and the creatures; all else must be as it was.
// To load into a match that is running, use [Match.Reload].
func Load[W, E, I any](f *File[W], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	o, err := use(f, &game, nil)
	if err != nil {
		return nil, err
	}
	cp, err := readSave[W, I](o)
	if err != nil {
		return nil, err
	}
	return newMatchAt(cp, game, cfg)
}

func newMatchAt[W, E, I any](cp *checkpoint[W, I], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	game.Initial, cfg.FirstTick, cfg.Shuffle = cp.Snapshot, cp.Next, cp.Shuffle
	m, err := newMatch(game, cfg)
	if err != nil {
		return nil, err
	}
	if err := m.Reset(cp.State, game.Creature); err != nil {
		return nil, fmt.Errorf("match: Game.Creature: %w", err)
	}
	m.change(func() {
		m.inputs.start(cp.Next, cp.scheduled, cp.waiting)
		m.forgetPast()
	})
	return m, nil
}
