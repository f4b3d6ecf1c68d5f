package core

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gametick/gametick/match/internal/folder"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// A recovery holds the whole file that Persist has found in the folder, and the result of playing that
// file.
type recovery struct {
	folder *folder.Folder
	files  *fileSchedule

	path    string
	version string // the Game.Version that wrote the file
	first   *history.Checkpoint
	ticks   []*history.TickRecord
	rest    []*history.Input // the inputs that came after the last game tick

	differsAt    int64 // the first game tick whose checksum has differed, or none
	desync       error // the error that Persist has returned for that game tick
	awaitsGoLive bool
}

// readKept reads the folder's newest file, and returns nil if the folder has no match. It reads the
// whole file before anything is played, so that a damaged file changes nothing.
func (m *Match) readKept(f *folder.Folder, dir string) (*recovery, error) {
	name, text, err := f.Read()
	if name == "" {
		return nil, nil
	}
	found := &recovery{folder: f, path: filepath.Join(dir, name), differsAt: none}
	if err == nil {
		err = found.parse(text, &m.game)
	}
	switch {
	case format.IsDamage(err):
		return nil, fmt.Errorf("%s: %w. %s", found.path, err, m.fallback(f))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", found.path, err)
	}
	return found, nil
}

// fallback returns a sentence for the user that says what would happen without the damaged file.
func (m *Match) fallback(f *folder.Folder) string {
	name, text, err := f.ReadPrevious()
	if name == "" {
		return "The folder has no older file, so without this one a new game would start"
	}
	var older recovery
	if err == nil {
		err = older.parse(text, &m.game)
	}
	if err != nil {
		return fmt.Sprintf("The older file %s cannot take its place: %v", name, err)
	}
	return fmt.Sprintf("If you move it out of the folder, the match goes on from %s, and stands after game tick %d", name, older.first.Next+int64(len(older.ticks))-1)
}

func (rec *recovery) parse(text []byte, game *Game) error {
	file, err := history.Open(bytes.NewReader(text), game.Types)
	if err == nil {
		file, err = File{file, file.Snapshot}.take(game, nil)
	}
	var log *history.LogReader
	if err == nil {
		rec.version = file.GameVersion()
		rec.first, log, err = file.Start(game.Input)
	}
	if err != nil {
		return err
	}
	for err == nil {
		var record *history.TickRecord
		var mark *format.Mark
		if record, mark, err = log.Read(); record != nil {
			rec.ticks = append(rec.ticks, record)
		} else if mark != nil && len(rec.ticks) > 0 {
			rec.ticks[len(rec.ticks)-1].Debts = mark
		}
	}
	rec.rest = log.Rest()
	if errors.Is(err, history.ErrEnd) || errors.Is(err, format.ErrCut) {
		return nil
	}
	return err
}

func (rec *recovery) noteDifference(game int64) {
	if rec.differsAt == none {
		rec.differsAt = game
	}
}

// ticksToKeep returns the game ticks for a new kept file that begins with the same checkpoint as the
// recovered file. It leaves out the checksums from the first difference on, because otherwise every
// later recovery would differ too.
func (rec *recovery) ticksToKeep() (ticks []*history.TickRecord) {
	for _, tick := range rec.ticks {
		copied := *tick
		copied.HasSum = copied.HasSum && (rec.differsAt == none || copied.Game < rec.differsAt)
		ticks = append(ticks, &copied)
	}
	return ticks
}

// recover plays a kept match to its end. If a checksum differs on the way, the match waits for GoLive
// afterwards.
func (r *request) recover(found *recovery) error {
	m := r.m
	if err := r.migrate(found.first, found.version); err != nil {
		return fmt.Errorf("%s: %w", found.path, err)
	}
	if err := r.restart(found.first); err != nil {
		return fmt.Errorf("%s: %w", found.path, err)
	}
	m.startHistoryLocked()
	for _, record := range found.ticks {
		m.history.Add(record)
	}
	replay := m.newReplay(nil, nil)
	replay.ended, replay.rest = history.ErrEnd, found.rest
	m.mode.playLog(replay)
	m.mode.beginRecovery(found)
	if err := cmp.Or(r.playTo(m.history.End()-1), r.land()); err != nil || found.differsAt == none {
		return err
	}
	m.startHistoryLocked() // a rewind to before this point would meet the checksums that differ
	found.awaitsGoLive = true
	found.desync = fmt.Errorf("%s: %w. Every input has been played, and the folder is unchanged. GoLive accepts this world. "+
		"If the game's rules have not changed, the desync finder, gameticktest.FindDesyncIn, looks for the cause", found.path, m.game.Desync(found.differsAt, -1))
	if found.version != m.game.Version {
		found.desync = fmt.Errorf("%w. But Version %.100q wrote this file and did not get to Close, so its last inputs have now been played by the rules of Version %.100q. "+
			"To get the outcomes that players were told, Close this match, and let the old Version open and Close the folder first", found.desync, found.version, m.game.Version)
	}
	if m.game.Codec != nil {
		found.desync = fmt.Errorf("%w. With package graph, one cause is that the world points into a table of the program that has a cycle; name its entries with Assets", found.desync)
	}
	return found.desync
}
