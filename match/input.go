package match

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gametick/gametick"
)

const (
	maxAhead     = 1 << 16 // game ticks
	maxInput     = 8 << 10 // bytes of JSON
	maxScheduled = 1 << 20
)

// The reasons for which an input is refused, besides the loop's ErrInboxFull and ErrClosed.
var (
	ErrTooLate     = errors.New("match: the game tick's inputs are fixed already")
	ErrTooFarAhead = errors.New("match: the game tick is too far ahead")
)

// An Input is a value and the game tick in which it is applied.
type Input[I any] struct {
	Tick  int64
	Peer  int // who sent it: 0 outside lockstep, and -1 if it was scheduled
	Value I
}

// An entry is an input with its JSON.
type entry[I any] struct {
	Input[I]
	json   json.RawMessage
	loaded bool // it comes from a file, so in lockstep every peer has it
}

// An agenda holds inputs by game tick, in the order in which they came.
type agenda[I any] struct {
	byTick map[int64][]entry[I]
	len    int
}

func (a *agenda[I]) add(e entry[I]) {
	if a.byTick == nil {
		a.byTick = map[int64][]entry[I]{}
	}
	a.byTick[e.Tick] = append(a.byTick[e.Tick], e)
	a.len++
}

func (a *agenda[I]) take(tick int64) []entry[I] {
	entries := a.byTick[tick]
	delete(a.byTick, tick)
	if a.len -= len(entries); a.len == 0 {
		a.byTick = nil
	}
	return entries
}

func (a *agenda[I]) all() (entries []entry[I]) {
	for _, tick := range slices.Sorted(maps.Keys(a.byTick)) {
		entries = append(entries, a.byTick[tick]...)
	}
	return entries
}

// newEntry copies a value by way of its JSON, so that the sender may go on to change it.
func newEntry[I any](value I) (entry[I], error) {
	data, back, err := roundTrip("input", value, maxInput)
	return entry[I]{Input: Input[I]{Value: back}, json: data}, err
}

// Send queues an input for the first game tick that can still take one, and
// returns that game tick. It never waits for the game, and works while that is
// paused. It is for what comes from outside: a task uses Schedule.
//
// It fails with gametick.ErrInboxFull if Config.InboxSize inputs are waiting, with
// gametick.ErrClosed, during a replay, or if the value's JSON is over 8 KiB or
// would not come back equal.
func (m *Match[W, E, I]) Send(value I) (tick int64, err error) {
	return m.send(value, func(first int64) int64 { return first })
}

// SendAt is Send for a given game tick. It also fails with [ErrTooLate], or with
// [ErrTooFarAhead] beyond 65,536 game ticks.
func (m *Match[W, E, I]) SendAt(tick int64, value I) error {
	_, err := m.send(value, func(int64) int64 { return tick })
	return err
}

func (m *Match[W, E, I]) send(value I, choose func(first int64) int64) (int64, error) {
	e, err := newEntry(value)
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	first := m.next
	if m.lockstep != nil {
		first, e.Peer = m.next+m.lockstep.delay, m.lockstep.self
	}
	e.Tick = choose(first)
	switch {
	case m.closed:
		return 0, gametick.ErrClosed
	case m.replay != nil:
		return 0, errors.New("match: a replay takes no input until GoLive")
	case e.Tick < first:
		return 0, fmt.Errorf("%w: %d is before %d", ErrTooLate, e.Tick, first)
	case e.Tick-first > maxAhead:
		return 0, fmt.Errorf("%w: %d is after %d", ErrTooFarAhead, e.Tick, first+maxAhead)
	case m.waiting.len >= m.maxWaiting:
		return 0, gametick.ErrInboxFull
	}
	m.waiting.add(e)
	return e.Tick, nil
}

// Schedule is a timer that survives a save: the value is applied n game ticks
// after the one that began last, ahead of that game tick's inputs. An n below 1
// counts as 1. To cancel it, let its task look at the world and do nothing.
//
// It is for the game's own hooks and tasks, whose calls a replay makes again. It
// may also set up a new match before Record, and the file then holds the value.
// It refuses a value as Send does, and fails with gametick.ErrInboxFull if
// 1,048,576 are scheduled.
func (m *Match[W, E, I]) Schedule(n int, value I) error {
	e, err := newEntry(value)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return gametick.ErrClosed
	case !m.inTick && (m.next > m.first || m.repeated()):
		return errors.New("match: Schedule was called outside Begin to Publish, where it would not be repeated; use SendAt")
	case m.scheduled.len >= maxScheduled:
		return gametick.ErrInboxFull
	}
	e.Tick, e.Peer = m.next+min(int64(max(1, n))-1, math.MaxInt64-m.next), -1
	m.scheduled.add(e)
	return nil
}

// Waiting lists the inputs that were sent here and are not applied yet, by game
// tick. Their values must not be changed.
func (m *Match[W, E, I]) Waiting() []Input[I] {
	m.mu.Lock()
	defer m.mu.Unlock()
	var inputs []Input[I]
	for _, e := range m.waiting.all() {
		inputs = append(inputs, e.Input)
	}
	return inputs
}

// Add is the loop's Add. Between game ticks it fails once a recording or a replay
// has begun, or a lockstep has started, because others would lack the creature.
func (m *Match[W, E, I]) Add(id gametick.CreatureID, c gametick.Creature[W, E]) error {
	if m.wouldDesync() {
		return errors.New("match: a creature from outside would cause a desync; add it before Record, or in an input's task")
	}
	return m.Loop.Add(id, c)
}

// Post is the loop's Post, and fails where [Match.Add] does.
func (m *Match[W, E, I]) Post(t gametick.Task) error {
	if m.wouldDesync() {
		return errors.New("match: a post from outside would cause a desync; use Send")
	}
	return m.Loop.Post(t)
}

func (m *Match[W, E, I]) wouldDesync() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return (m.recording() || m.replay != nil || m.lockstep != nil && m.next > m.first) && m.betweenTicks() == nil
}
