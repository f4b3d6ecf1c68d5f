package core

import (
	"math"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// These limits say how far a replay reads ahead, in game ticks and in bytes. It reads far ahead during
// a seek, and from a stream, whose writer would otherwise have to wait.
const (
	nearAhead, farAhead = 64, 4096
	maxAheadBytes       = 8 << 20
)

// A replay is the source that plays the log in the match's history. If the replay has a reader, a
// goroutine reads further game ticks into the history.
type replay struct {
	m      *Match
	reader *history.LogReader // nil in a rewind and a recovery; only the reading goroutine reads from it
	index  *format.Index      // nil unless the stream can seek
	accept func(...*history.Input)
	start  int64 // the first game tick of the replay

	reading  bool             // The reading goroutine is running.
	ended    error            // the reason why the reader has stopped
	rest     []*history.Input // the inputs that came after the last game tick
	tookRest bool
}

// Replay returns a match that plays a recording.
func Replay(f File, game Game, cfg gametick.Config) (*Match, error) {
	if err := game.checkForFile(); err != nil {
		return nil, err
	}
	rules := game.rules(cfg)
	file, err := f.take(&game, &rules)
	if err != nil {
		return nil, err
	}
	c, log, err := file.Start(game.Input)
	if err != nil {
		return nil, err
	}
	m, err := newMatchAt(c, game, cfg)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var index *format.Index
	if log.Stream().CanSeek() {
		index = format.NewIndex(file.Decoder, c.Next)
		m.goReadLocked(log.Stream().Local(), func() { index.Build(func() bool { return m.usesIndex(index) }) })
	}
	m.mode.playLog(m.newReplay(log, index))
	m.updateLocked()
	m.awaitLogLocked()
	return m, nil
}

func (m *Match) usesIndex(index *format.Index) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.mode.replay
	return m.mode.stage != closed && r != nil && r.index == index
}

func (m *Match) newReplay(log *history.LogReader, index *format.Index) *replay {
	return &replay{m: m, reader: log, index: index, accept: m.acceptLocked, start: m.inputs.Next()}
}

// GoLive ends a replay, lets a match go on after a failed Join, or accepts a recovery that has
// differed.
func (m *Match) GoLive() (err error) {
	differs := false
	m.change(func() {
		if err = m.refusalLocked(callGoLive); err != nil {
			return
		}
		m.userHorizon, differs = math.MaxInt64, m.mode.persist == differing
		if m.mode.replay != nil || m.mode.isStranded() {
			m.goLiveLocked()
		}
	})
	if differs {
		return m.acceptRecovery()
	}
	return err
}

func (m *Match) servesLocked(k kind) bool {
	r := m.servedLocked()
	return r != nil && r.kind == k
}

func (r *replay) horizon() int64                          { return r.m.history.End() - 1 }
func (r *replay) recorded(game int64) *history.TickRecord { return r.m.history.At(game) }
func (r *replay) firstOpen() int64                        { return none }
func (r *replay) end(*history.TickRecord)                 {}

// needsSum is false for a game tick that has no checksum in the log, as in the rewind of a match that
// is not recorded.
func (r *replay) needsSum(game int64) bool {
	recorded := r.recorded(game)
	return recorded != nil && recorded.HasSum
}

func (r *replay) begin(game int64) func() {
	r.accept(r.recorded(game).Accepted...)
	return nil
}

// playedOut reports whether the match stands after the last game tick that has been read.
func (r *replay) playedOut() bool { return r.m.inputs.Next() >= r.m.history.End() && r.m.tick == nil }

// starved reports whether the match cannot go on until the reader has delivered more.
func (r *replay) starved() bool { return r.reader != nil && r.ended == nil && r.playedOut() }

// waitsForStream reports whether the replay is starved, and its reader may be delivering a game that is
// still being played.
func (r *replay) waitsForStream() bool {
	return r.starved() && !r.reader.Stream().Local()
}

// hasReached reports whether a game tick has been played, or never will be.
func (r *replay) hasReached(game int64) bool {
	if r.m.inputs.Next() > game {
		return r.index == nil || !r.starved() // a file's last inputs and debts come after its last game tick
	}
	return r.playedOut() && !r.starved()
}

func (r *replay) stopped() error {
	if r.playedOut() {
		return r.ended
	}
	return nil
}

func (r *replay) update() {
	if r.stopped() != nil && !r.tookRest {
		r.tookRest = true
		r.accept(r.rest...)
	}
	if r.reader != nil && !r.reading && r.ended == nil && r.wantsMore(2) {
		r.reading = true
		r.m.goReadLocked(r.reader.Stream().Local(), r.read)
	}
}

// wantsMore reports whether the replay has read ahead by less than 1/fraction of the limits.
func (r *replay) wantsMore(fraction int64) bool {
	m, ahead := r.m, int64(farAhead)
	if r.reader.Stream().Local() && !m.mode.seeking {
		ahead = nearAhead
	}
	next, last := m.history.At(m.inputs.Next()), m.history.At(m.history.End()-1)
	return m.mode.stage != closed && (next == nil || last.Game-next.Game < ahead/fraction && last.Offset-next.Offset < maxAheadBytes/fraction)
}

// read is the body of the reading goroutine, so it does not hold the lock. It returns when it has read
// far enough ahead.
func (r *replay) read() {
	for more := true; more; {
		record, mark, err := r.reader.Read()
		r.m.change(func() {
			if more = r.m.mode.follows(r); more {
				r.deliver(record, mark, err)
			}
			more = more && err == nil && !r.m.mode.restarting && r.wantsMore(1)
			r.reading = more
		})
	}
}

func (r *replay) deliver(record *history.TickRecord, mark *format.Mark, err error) {
	m := r.m
	switch {
	case err != nil:
		r.ended, r.rest = err, r.reader.Rest()
	case record != nil:
		m.history.Add(record)
	case len(mark.Creatures)+len(mark.Owners) > 0:
		if before := m.history.At(mark.Game - 1); before != nil {
			before.Debts = mark
		}
		if m.inputs.Next() == mark.Game && m.tick == nil && !m.mode.restarting {
			m.restoreDebtsLocked(mark)
		}
	}
}

// restoreDebtsLocked gives a replay the debts that the recorded match had. The replay's own debts are
// never higher than those, because a replay charges no time.
func (m *Match) restoreDebtsLocked(mark *format.Mark) {
	restarts := m.restarts.count
	restore := func(ledger gametick.Ledger) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.noRestartSinceLocked(restarts) {
			_ = m.loop.Restore(ledger) // a creature that is missing shows as a desync
		}
		return nil
	}
	err := m.between(
		gametick.Each("debts", mark.Creatures, func(a *format.Account) error {
			return restore(gametick.Ledger{Creatures: map[gametick.CreatureID]gametick.Account{gametick.CreatureID(a.ID): a.Figures()}})
		}),
		gametick.Each("debts", mark.Owners, func(a *format.Account) error {
			return restore(gametick.Ledger{Owners: map[uint64]gametick.Account{a.ID: a.Figures()}})
		}),
		do("debts", func() { m.change(func() { m.pendingRestores-- }) }),
	)
	if err == nil {
		m.pendingRestores++
	}
}

// awaitLogLocked waits for the next game tick of a replay from memory or a disk, but only while a fake
// clock is stopped. It does not wait during a restart, which stops the reader, or during Close, which
// has its own time limit.
func (m *Match) awaitLogLocked() {
	if r := m.mode.replay; r != nil && r.starved() && r.reader.Stream().Local() {
		m.waitOnStoppedClockLocked(func() bool { return m.mode.replay != r || !r.starved() || m.mode.restarting || m.mode.stage != open })
	}
}

// expectsLogLocked reports whether the match is waiting only for something that is being read.
func (m *Match) expectsLogLocked() bool {
	r, served := m.mode.replay, m.servedLocked()
	if r == nil || m.mode.stage == closed {
		return false
	}
	return served != nil && served.reading != nil || r.starved() && (m.servesLocked(kindGoTo) || m.mode.halt == nil && m.inputs.Next() <= m.userHorizon)
}
