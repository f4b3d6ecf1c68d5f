package match

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gametick/gametick"
)

// The ways in which a replay ends, besides a [*DesyncError] and an error that names a damaged line.
var (
	// ErrEnd says that the whole recording has been played.
	ErrEnd = errors.New("match: the recording has ended")
	// ErrCut is wrapped, with the line, when a file stops before its end. Every
	// whole game tick before that has been played.
	ErrCut = errors.New("the file is cut off")
)

// A replay holds the recording's next game tick.
type replay[I any] struct {
	decoder *decoder
	tick    *tickLine
	inputs  []entry[I]
}

// Replay returns a match that plays a recording, with the same worlds, lost turns
// and timeouts under any workers, pacing and speed. It waits for no timeout. The
// file gives Game.Initial, Config.FirstTick, Config.Shuffle and the creatures. The
// rules, Owner and Limits must be as they were.
//
// Its drivers return [ErrEnd] or [ErrCut] at the end, and a [*DesyncError] after
// the first game tick whose checksum differs.
func Replay[W, E, I any](f *File[W], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	d := f.decoder
	if d == nil {
		return nil, errors.New("match: the File is not from Open, or has been used")
	}
	if game.Creature == nil && len(f.ledger.Creatures) > 0 {
		return nil, errors.New("match: Game.Creature is nil, and the file has creatures")
	}
	scheduled, err := entriesOf[I](f.scheduled...)
	if err != nil {
		return nil, d.fail(err)
	}
	game.Initial, cfg.FirstTick, cfg.Shuffle = f.Snapshot, f.first, f.shuffle
	m, err := New(game, cfg)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(f.ledger.Creatures)) {
		if err := m.Add(id, game.Creature(id)); err != nil {
			return nil, fmt.Errorf("match: Game.Creature(%d): %w", id, err)
		}
	}
	if err := m.Restore(f.ledger); err != nil {
		return nil, err
	}
	for _, e := range scheduled {
		m.scheduled.add(e)
	}
	f.decoder, m.replay = nil, &replay[I]{decoder: d}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readAhead()
	return m, nil
}

// GoLive ends a replay where it stands, also after it has stopped, and lets the
// game go on with inputs and verdicts of its own. It lifts the horizon, and does
// nothing else to a match that is live. It fails with [ErrMidTick]. A Run that has
// met the end of the recording still returns, and can be called again.
func (m *Match[W, E, I]) GoLive() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.betweenTicks(); err != nil {
		return err
	}
	if m.replay != nil {
		m.replay, m.stop = nil, nil
	}
	m.horizon = math.MaxInt64
	m.updateHorizon()
	return nil
}

// Verdicts returns those that a replay imposes on the game tick in progress, and
// nil in a live match. A turn that is said to time out is not started. If that
// timeout stopped other creatures too, say by killing a process that they share,
// look here in Begin, and keep those from running as well.
func (m *Match[W, E, I]) Verdicts() []gametick.Verdict {
	verdicts, _ := m.recordedVerdicts()
	return verdicts
}

func (m *Match[W, E, I]) recordedVerdicts() (verdicts []gametick.Verdict, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replay == nil || m.replay.tick == nil {
		return nil, false
	}
	for _, id := range m.replay.tick.Lost {
		verdicts = append(verdicts, gametick.Verdict{ID: id})
	}
	for _, id := range m.replay.tick.TimedOut {
		verdicts = append(verdicts, gametick.Verdict{ID: id, TimedOut: true})
	}
	return verdicts, true
}

// checkReplay holds the game tick that has ended against the recording. It needs m.mu.
func (m *Match[W, E, I]) checkReplay() {
	if m.record.Sum != m.replay.tick.Sum {
		m.halt(&DesyncError{Tick: m.record.Game, Peer: -1})
		return
	}
	m.readAhead()
}

// readAhead reads the next game tick, or halts the match before it. It needs m.mu.
func (m *Match[W, E, I]) readAhead() {
	if err := m.readTick(); err != nil {
		m.halt(err)
	}
}

func (m *Match[W, E, I]) readTick() error {
	r := m.replay
	l, err := r.decoder.next()
	if err == nil && l.Tick != nil && l.Tick.Game == m.next {
		if r.inputs, err = entriesOf[I](l.Tick.Inputs...); err != nil {
			return r.decoder.fail(err)
		}
		r.tick = l.Tick
		return nil
	}
	for ; err == nil && l.Waiting != nil && l.Waiting.Game >= m.next; l, err = r.decoder.next() {
		waiting, err := entriesOf[I](*l.Waiting)
		if err != nil {
			return r.decoder.fail(err)
		}
		m.waiting.add(waiting[0])
	}
	if err != nil {
		return err
	}
	if l.End == nil {
		return r.decoder.fail(errOutOfPlace)
	}
	switch _, err := r.decoder.nextText(); {
	case err == nil:
		return r.decoder.fail(errors.New("there is more after the end"))
	case !errors.Is(err, ErrCut):
		return r.decoder.fail(err)
	}
	return ErrEnd
}
