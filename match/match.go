// Package match records, replays and saves a gametick game, and plays it in
// lockstep with peers.
//
// A loop gives the same world for the same inputs, but posts and timers are
// closures, which cannot be stored or sent. In a [Match] they are values of the
// game's own type: [Match.Send] takes the place of Post, and [Match.Schedule]
// that of AfterTicks. Everything that reaches the game from outside must come
// through Send. The game's own hooks and tasks may call any method of the loop, but
// not Send. OnRemove and OnEngineTick must leave the game alone, because a save
// does not repeat them.
//
//	m, err := match.New(game, cfg)  // in place of gametick.New
//	err = m.Record(file)            // or m.Save(file), between two game ticks
//
//	f, err := match.Open[World](file)
//	m, err = match.Replay(f, game, cfg) // or match.Load, for a save
//
// Snapshots and inputs are stored with encoding/json, and are refused unless they
// come back equal, by reflect.DeepEqual or by an Equal method of their type.
// Recordings and saves share one format, which docs/matches.md describes. Files of
// this release open in every later one.
package match

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"reflect"
	"sync"

	"github.com/gametick/gametick"
)

// A Game is a gametick.Game that takes inputs of type I.
type Game[W, E, I any] struct {
	gametick.Game[W, E]

	// Apply turns an input into the task that carries it out. These tasks run
	// after the game tick's posts and timers, and before RollUp's. Apply is called
	// before any of them, so only the task should read the world. It is required.
	Apply func(Input[I]) gametick.Task
	// Creature returns the code for a creature of a file. Load and Replay call it
	// once for each, by rising ID. It is required if there is one.
	Creature func(gametick.CreatureID) gametick.Creature[W, E]
	// Checksum sums up a snapshot. It runs after Publish while the match is being
	// recorded, replayed or played in lockstep. nil means a hash of the snapshot's
	// JSON, which is slow for a large world.
	Checksum func(W) uint64
}

// A Match is a loop whose inputs are values. Make one with [New], [Load] or [Replay].
//
// Drive it with its own Run, Poll, EngineTick, GameTick and Close, which also
// return what stops a replay, a lockstep or a recording. Its other methods are safe
// for concurrent use.
type Match[W, E, I any] struct {
	*gametick.Loop[W, E]
	game       Game[W, E, I]
	shuffle    uint64
	first      int64
	maxWaiting int
	hasTimeout bool

	mu                 sync.Mutex
	next               int64 // the first game tick whose Begin has not run
	inTick, closed     bool  // inTick lasts from Begin to Publish
	snapshot           W     // that the next game tick starts from
	waiting, scheduled agenda[I]
	horizon            int64 // the user's
	stop               error // why no further game tick can start
	unreported         error // a recording's failure, until a driver has returned it
	cancelRun          context.CancelCauseFunc
	recorder           *recorder
	replay             *replay[I]
	lockstep           *lockstep[I]

	// Of the game tick in progress; they belong to the driver.
	due    []entry[I]
	record tickLine
}

// A DesyncError says that a game tick's snapshot differs from the recording's, or
// from a peer's. The match goes no further. gameticktest.FindDesync looks for the cause.
type DesyncError struct {
	Tick int64 // the first game tick that differs
	Peer int   // -1 in a replay
}

// Error names the game tick.
func (e *DesyncError) Error() string {
	if e.Peer < 0 {
		return fmt.Sprintf("match: game tick %d differs from the recording", e.Tick)
	}
	return fmt.Sprintf("match: game tick %d differs from that of peer %d", e.Tick, e.Peer)
}

// New returns a match that stands before its first game tick.
func New[W, E, I any](game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	if game.Apply == nil {
		return nil, errors.New("match: Game.Apply is nil; it must turn an input into a task")
	}
	m := &Match[W, E, I]{
		game: game, shuffle: cfg.Shuffle, first: cfg.FirstTick, maxWaiting: cmp.Or(cfg.InboxSize, 4096), hasTimeout: cfg.Limits.Timeout > 0,
		next: cfg.FirstTick, snapshot: game.Initial, horizon: math.MaxInt64,
	}
	m.game.Initial = *new(W)
	hooks := game.Game
	hooks.Begin, hooks.RollUp, hooks.Publish = m.begin, m.rollUp, m.publish

	onVerdict, verdicts := cfg.OnVerdict, cfg.Verdicts
	cfg.OnVerdict = func(v gametick.Verdict) {
		m.record.addVerdict(v)
		if onVerdict != nil {
			onVerdict(v)
		}
	}
	cfg.Verdicts = func(tick int64) ([]gametick.Verdict, bool) {
		if recorded, ok := m.recordedVerdicts(); ok || verdicts == nil {
			return recorded, ok
		}
		return verdicts(tick)
	}
	var err error
	if m.Loop, err = gametick.New(hooks, cfg); err != nil {
		return nil, err
	}
	return m, nil
}

// begin fixes the game tick's inputs.
func (m *Match[W, E, I]) begin(tick gametick.Tick) {
	m.mu.Lock()
	m.next, m.inTick = tick.Game+1, true
	inputs := m.waiting.take(tick.Game)
	var packet func()
	switch {
	case m.replay != nil:
		inputs = m.replay.inputs
	case m.lockstep != nil:
		inputs, packet = m.exchange(tick.Game, inputs)
	}
	m.due = append(m.scheduled.take(tick.Game), inputs...)
	m.record = tickLine{Game: tick.Game, Inputs: linesOf(inputs)}
	m.mu.Unlock()

	if packet != nil {
		packet()
	}
	if m.game.Begin != nil {
		m.game.Begin(tick)
	}
}

func (m *Match[W, E, I]) rollUp(tick gametick.Tick, events []gametick.Event[E]) []gametick.Task {
	var tasks []gametick.Task
	for _, e := range m.due {
		task := m.game.Apply(e.Input)
		if reflect.ValueOf(task).IsZero() {
			task = gametick.Do("Apply", func() error { return errors.New("match: Game.Apply returned the zero Task") })
		}
		tasks = append(tasks, task)
	}
	m.due = nil
	switch {
	case m.game.RollUp == nil:
		return tasks
	case tasks == nil:
		return m.game.RollUp(tick, events)
	}
	return append(tasks, m.game.RollUp(tick, events)...)
}

func (m *Match[W, E, I]) publish(tick gametick.Tick) W {
	snapshot := m.Latest()
	defer func() { m.endGameTick(snapshot) }() // a Publish that panics counts as run
	if m.game.Publish != nil {
		snapshot = m.game.Publish(tick)
	}
	return snapshot
}

// endGameTick hands the game tick's checksum to whatever needs it.
func (m *Match[W, E, I]) endGameTick(snapshot W) {
	m.mu.Lock()
	needed := m.repeated()
	m.mu.Unlock()
	var err error
	if needed {
		m.record.Sum, err = m.checksum(snapshot)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.snapshot, m.inTick = snapshot, false
	if err != nil {
		err = fmt.Errorf("game tick %d has no checksum: %w", m.record.Game, err)
	}
	if m.recorder != nil {
		m.unreported = cmp.Or(m.recorder.add(m.record, err), m.unreported)
		m.interruptRun()
	}
	if err != nil && (m.lockstep != nil || m.replay != nil) {
		m.halt(fmt.Errorf("match: %w", err))
		return
	}
	if m.lockstep != nil {
		m.lockstep.sums = append(m.lockstep.sums, m.record.Sum)
	}
	if m.replay != nil {
		m.checkReplay()
	}
}

// repeated reports whether this game must come out the same as another play of it:
// a later replay, its recording, or a peer's. It needs m.mu.
func (m *Match[W, E, I]) repeated() bool {
	return m.recording() || m.replay != nil || m.lockstep != nil
}

func (m *Match[W, E, I]) checksum(snapshot W) (checksum, error) {
	if m.game.Checksum != nil {
		return checksum(m.game.Checksum(snapshot)), nil
	}
	hash := fnv.New64a()
	err := json.NewEncoder(hash).Encode(snapshot)
	return checksum(hash.Sum64()), err
}
