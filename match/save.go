package match

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gametick/gametick"
)

// ErrMidTick is what Save, Record and GoLive return between a game tick's start
// and the end of its Publish. Try again in OnEngineTick when the report's phase
// is PhaseDone, after Run has ended by its context, or in a pause after a Step.
var ErrMidTick = errors.New("match: a game tick is in progress")

// Save writes all that [Load] needs to go on: the snapshot, the next game tick's
// number, the scheduled and waiting inputs, and the creatures with their accounts.
// No game time passes, and the game may be paused.
//
// It writes nothing if something would be lost, and says what: a snapshot that
// would not come back equal or is over 64 MiB as JSON, or a post, timer, Spread or
// background task of the loop, which are closures. So a Coroutine under way is not
// carried over: let it land, or cancel it and start it again from the snapshot.
// Save also fails with [ErrMidTick].
func (m *Match[W, E, I]) Save(w io.Writer) error {
	m.mu.Lock()
	s, err := m.capture()
	waiting := m.waitingLines()
	m.mu.Unlock()
	if err != nil {
		return err
	}
	e, err := s.encode()
	if err != nil {
		return err
	}
	e.end(waiting)
	if err = e.err; err == nil {
		_, err = w.Write(e.text)
	}
	if err != nil {
		return fmt.Errorf("match: the save cannot be written: %w", err)
	}
	return nil
}

// betweenTicks needs m.mu, which keeps the next game tick from getting past Begin.
func (m *Match[W, E, I]) betweenTicks() error {
	switch {
	case m.closed:
		return gametick.ErrClosed
	case m.inTick, m.next > m.first && m.Frame().Tick.Game >= m.next:
		return ErrMidTick
	case m.next == m.first && m.Restore(gametick.Ledger{}) != nil: // only this tells if the first game tick has started
		return ErrMidTick
	}
	return nil
}

// A state is what both a save and a recording start with.
type state[W any] struct {
	next      int64
	shuffle   uint64
	snapshot  W
	ledger    gametick.Ledger
	scheduled []inputLine
}

// capture needs m.mu, and so it leaves the slow part to encode.
func (m *Match[W, E, I]) capture() (*state[W], error) {
	stats := m.Stats() // first, because a game tick that starts takes its posts and timers out of these
	if err := m.betweenTicks(); err != nil {
		return nil, err
	}
	if stats.Inbox > 0 {
		return nil, fmt.Errorf("match: %d posted tasks would be lost; use Send instead of Post", stats.Inbox)
	}
	if stats.Pending > 0 {
		return nil, fmt.Errorf("match: %d timers, spreads or background tasks would be lost; wait for them, cancel them, or use Schedule", stats.Pending)
	}
	ledger, err := m.Ledger()
	return &state[W]{m.next, m.shuffle, m.snapshot, ledger, linesOf(m.scheduled.all())}, err
}

func (s *state[W]) encode() (*encoder, error) {
	snapshot, _, err := roundTrip("snapshot", s.snapshot, maxLine)
	if err != nil {
		return nil, err
	}
	e, ledger, scheduled := &encoder{}, s.ledger, s.scheduled
	e.add(line{Format: formatName, Version: version, Start: &startLine{s.next, s.shuffle, len(ledger.Creatures), len(ledger.Owners), len(scheduled), snapshot}})
	for _, id := range slices.Sorted(maps.Keys(ledger.Creatures)) {
		e.add(line{Creature: accountLineOf(uint64(id), ledger.Creatures[id])})
	}
	for _, id := range slices.Sorted(maps.Keys(ledger.Owners)) {
		e.add(line{Owner: accountLineOf(id, ledger.Owners[id])})
	}
	for i := range scheduled {
		e.add(line{Scheduled: &scheduled[i]})
	}
	if e.err != nil {
		return nil, fmt.Errorf("match: the snapshot cannot be stored: %w", e.err)
	}
	return e, nil
}

// waitingLines includes what has come from peers. It needs m.mu.
func (m *Match[W, E, I]) waitingLines() []inputLine {
	entries := m.waiting.all()
	if m.lockstep != nil {
		entries = append(entries, m.lockstep.received.all()...)
		slices.SortStableFunc(entries, inAgreedOrder)
	}
	return linesOf(entries)
}

func accountLineOf(id uint64, a gametick.Account) *accountLine {
	return &accountLine{id, a.Debt, a.Used, a.Missed, a.Sleep}
}

func (a *accountLine) valid() bool { return min(a.Debt, a.Used) >= 0 && min(a.Missed, a.Sleep) >= 0 }

func (a *accountLine) account() gametick.Account {
	return gametick.Account{Debt: a.Debt, Used: a.Used, Missed: a.Missed, Sleep: a.Sleep}
}
