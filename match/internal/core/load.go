package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

var errNoSetWorld = errors.New("match: Game.SetWorld is nil, so the match cannot be put at another game tick")

// A File is the body of a match.File.
type File struct {
	Opened   *history.File    // nil if the File is not from Open, and the zero value once the File has been used
	Snapshot history.Snapshot // The game may have changed the snapshot since Open.
}

// take checks that the file fits the game, and marks the file as used. A recording must have been made
// with the given rules. For a save, rules is nil.
func (f File) take(game *Game, rules *format.Rules) (*history.File, error) {
	switch {
	case f.Opened == nil || f.Opened.Decoder == nil:
		return nil, errors.New("match: the File is not from Open, or has been used")
	case game.Creature == nil && len(f.Opened.Creatures) > 0:
		return nil, errors.New("match: Game.Creature is nil, and the file has creatures")
	case rules != nil:
		if err := checkRules(f.Opened, *rules); err != nil {
			return nil, err
		}
	case game.Migrate == nil:
		if err := format.CheckVersions(game.Version, f.Opened.GameVersion(), "the save"); err != nil {
			return nil, fmt.Errorf("match: %w; set Game.Migrate to take it", err)
		}
	}
	taken := *f.Opened
	taken.Snapshot, *f.Opened = f.Snapshot, history.File{}
	return &taken, nil
}

// checkRules refuses a recording whose game ticks were played by other rules.
func checkRules(f *history.File, rules format.Rules) error {
	theirs := rules // a file of version 1 stores no rules, and has no Codec
	if theirs.Codec = false; f.Rules != nil {
		theirs = *f.Rules
	}
	if err := rules.Check(theirs, "the recording"); err != nil {
		return format.AtLine(1, err)
	}
	return nil
}

// checkForFile is check for a match that starts from a file. Such a match also needs SetWorld.
func (g *Game) checkForFile() error {
	return cmp.Or(g.check(), errIf(g.SetWorld == nil, errors.New("match: Game.SetWorld is nil; it must put the file's snapshot into the game's world")))
}

func (g *Game) needsMigration(version string) bool { return g.Migrate != nil && version != g.Version }

// migrate passes the checkpoint's snapshot through Game.Migrate, if another Game.Version has written
// the checkpoint.
func (g *Game) migrate(c *history.Checkpoint, version string) (err error) {
	if !g.needsMigration(version) {
		return nil
	}
	if c.Snapshot, err = g.Migrate(version, c.Snapshot); err != nil {
		return fmt.Errorf("match: Game.Migrate, from Version %.100q to %.100q: %w", version, g.Version, err)
	}
	return nil
}

// migrate calls Game.migrate on the driving goroutine.
func (r *request) migrate(c *history.Checkpoint, version string) error {
	game := &r.m.game
	if !game.needsMigration(version) {
		return nil
	}
	return r.call("Game.Migrate", func() error {
		r.m.change(func() { r.m.mode.setMigrating(true) })
		defer r.m.change(func() { r.m.mode.setMigrating(false) })
		return game.migrate(c, version)
	})
}

// Load returns a match that goes on from a save.
func Load(f File, game Game, cfg gametick.Config) (*Match, error) {
	if err := game.checkForFile(); err != nil {
		return nil, err
	}
	file, err := f.take(&game, nil)
	if err != nil {
		return nil, err
	}
	c, err := file.ReadSave(game.Input)
	if err == nil {
		err = game.migrate(c, file.GameVersion())
	}
	if err != nil {
		return nil, err
	}
	return newMatchAt(c, game, cfg)
}

func newMatchAt(c *history.Checkpoint, game Game, cfg gametick.Config) (*Match, error) {
	cfg.FirstTick, cfg.Shuffle = c.Next, c.Shuffle
	m, err := newMatch(game, c.Snapshot, cfg)
	if err != nil {
		return nil, err
	}
	if err := m.loop.Reset(c.State, game.Creature); err != nil {
		return nil, fmt.Errorf("match: Game.Creature: %w", err)
	}
	m.change(func() {
		m.inputs, m.holdsNext = c.Pending(func() {}), c.Held
		m.forgetPastLocked()
	})
	return m, nil
}

// Reload asks for a save to be put into the running match.
func (m *Match) Reload(f File) <-chan error {
	if m.game.SetWorld == nil {
		return refusal(errNoSetWorld)
	}
	return m.ask(callMove, func() (*request, error) {
		file, err := f.take(&m.game, nil)
		return m.newRequest(kindReload, func(r *request) error { return r.reload(file) }), err
	})
}

// reload is the procedure of Reload.
func (r *request) reload(file *history.File) error {
	m := r.m
	var save *history.Checkpoint
	err := r.read(file.Decoder.Stream().Local(), func(func() bool) (err error) {
		save, err = file.ReadSave(m.game.Input)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.migrate(save, file.GameVersion()); err != nil {
		return err
	}
	if m.inLockstepLocked() {
		return errInLockstep
	}
	if err := r.restart(save); err != nil {
		return err
	}
	m.startHistoryLocked()
	m.goLiveLocked()
	m.mode.startAfresh()
	return nil
}
