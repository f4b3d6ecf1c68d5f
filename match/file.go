package match

import (
	"errors"
	"fmt"
	"io"

	"github.com/gametick/gametick"
)

// A File is a recording or a save whose start has been read. Give it to [Load] or
// [Replay], once.
type File[W any] struct {
	// Snapshot is where the match starts. Build the game's working world from it.
	Snapshot W

	decoder   *decoder // nil once it is used
	first     int64
	shuffle   uint64
	ledger    gametick.Ledger
	scheduled []inputLine
}

// Open reads the start of a recording or a save. Its errors name the line. A
// field that W lacks is an error, since it would be lost. The rest is read as it is
// needed, so r must stay open during a replay.
func Open[W any](r io.Reader) (*File[W], error) {
	d := newDecoder(r)
	l, err := d.next()
	if err != nil {
		return nil, err
	}
	start := l.Start
	if start == nil {
		return nil, d.fail(errOutOfPlace)
	}
	f := &File[W]{decoder: d, first: start.Game, shuffle: start.Shuffle, ledger: gametick.Ledger{
		Creatures: map[gametick.CreatureID]gametick.Account{}, Owners: map[uint64]gametick.Account{},
	}}
	if err := unmarshalWhole(start.Snapshot, &f.Snapshot); err != nil {
		return nil, d.fail(fmt.Errorf("the snapshot is not of this game: %w", err))
	}
	for len(f.ledger.Creatures) < start.Creatures || len(f.ledger.Owners) < start.Owners || len(f.scheduled) < start.Scheduled {
		switch l, err := d.next(); {
		case err != nil:
			return nil, err
		case l.Creature != nil && l.Creature.valid():
			f.ledger.Creatures[gametick.CreatureID(l.Creature.ID)] = l.Creature.account()
		case l.Owner != nil && l.Owner.valid():
			f.ledger.Owners[l.Owner.ID] = l.Owner.account()
		case l.Scheduled != nil && l.Scheduled.Game >= f.first:
			f.scheduled = append(f.scheduled, *l.Scheduled)
		default:
			return nil, d.fail(errOutOfPlace)
		}
	}
	return f, nil
}

var errOutOfPlace = errors.New("the line does not belong here")

// Load returns a match that goes on from a save. The file gives Game.Initial,
// Config.FirstTick, Config.Shuffle and the creatures; all else must be as it was.
func Load[W, E, I any](f *File[W], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	m, err := Replay(f, game, cfg)
	switch {
	case err != nil:
		return nil, err
	case m.stop == nil:
		return nil, errors.New("match: the file is a recording with game ticks, not a save; replay it")
	case !errors.Is(m.stop, ErrEnd):
		return nil, m.stop
	}
	return m, m.GoLive()
}
