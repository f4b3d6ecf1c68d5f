// Package match saves, records, replays and rewinds a gametick game, and plays it in
// lockstep with peers.
//
// A loop gives the same world for the same inputs, but posts, timers and spreads are
// closures, which cannot be stored or sent. In a [Match] they are values of the game's
// own type: [Match.Send] takes the place of Post, [Match.Schedule] that of AfterTicks,
// and [Match.Compute] that of Spread. Everything that reaches the game from outside must
// come through Send. OnRemove and OnEngineTick count as outside.
//
//	m, err := match.New(game, cfg) // in place of gametick.New
//	saved := m.SaveSoon(file)      // or m.RecordSoon(file), at any moment
//
//	f, err := match.Open[World](file)
//	loaded := m.Reload(f)          // or match.Load or match.Replay, for a new match
//
// All of it is made of two things. A checkpoint is what a match needs to go on from
// between two game ticks, and the log is the inputs, verdicts and checksums after it. A
// save is a checkpoint, and a recording is a checkpoint and a log. To load, rewind or
// seek is to go back to a checkpoint, and play the log from there.
//
// Snapshots and inputs are stored with encoding/json, and are refused unless they come
// back equal. docs/format.md describes the files, which open in every later release.
package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
)

// A Game is a gametick.Game that takes inputs of type I.
type Game[W, E, I any] struct {
	gametick.Game[W, E]

	// Apply turns an input into the task that carries it out. These tasks run
	// after the game tick's posts and timers, and before RollUp's. Apply is called
	// before any of them, so only the task should read the world. It is required.
	Apply func(Input[I]) gametick.Task
	// Creature returns the code for a creature of a checkpoint. It is called once for
	// each, after SetWorld, and for a file by rising ID. It is required if there is one.
	Creature func(gametick.CreatureID) gametick.Creature[W, E]
	// Checksum sums up a snapshot. It runs after Publish while the match is being
	// recorded, replayed or played in lockstep. nil means a walk through all of the
	// snapshot, unexported fields included. Of a type with an Equal method, that counts
	// what JSON stores.
	Checksum func(W) uint64

	// SetWorld makes the working world a copy of a snapshot. It is called whenever the
	// match starts from one, in New, Load and Replay too. Reload, GoTo and Join need it.
	// A game without it copies File.Snapshot into its world before Load or Replay.
	SetWorld func(W)
	// Clone copies a snapshot in depth, for a world that is changed in place or reused.
	// What the match keeps is then a clone, taken between two game ticks. nil means that
	// snapshots never change.
	Clone func(W) W
	// Version names the game's rules. A recording or a peer with another one is refused,
	// unless either is empty. A save is not, so that the game can migrate it.
	Version string
	// Keyframes is how many game ticks lie between the checkpoints that recordings hold,
	// and of which the match keeps the last 64 for GoTo. 0 means none.
	Keyframes int
	// MaxInput is the most bytes of JSON that an input may have, up to 32 MiB. 0 means 8 KiB.
	MaxInput int
}

// A Match is a loop whose inputs are values. Make one with [New], [Load] or [Replay].
//
// Drive it with its own Run, Poll, EngineTick, GameTick and Close, which also
// return what stops a replay, a lockstep or a recording. Its other methods are safe
// for concurrent use. Leave the loop's Reset, FastForward, FinishSpreads and Nudge to it.
type Match[W, E, I any] struct {
	*gametick.Loop[W, E]
	game  Game[W, E, I]
	cfg   gametick.Config
	rules rules

	// mu is taken before the loop's own lock. No code of the game runs under it, but for
	// Clone in Save and Record.
	mu        sync.Mutex
	changed   sync.Cond
	updates   uint64 // how often it has been signalled
	inputs    inputs[I]
	jobs      map[*job]struct{} // of Compute, that have not ended
	source    source[I]
	peers     *lockstep[W, E, I] // the one that packets go to; it may not be the source yet, or any more
	history   history[W, I]
	outputs   outputs[W, I]
	requests  requests
	outside   outside
	tick      *tickState[I] // from Begin to Publish
	played    bool          // a game tick has begun since the match was made or reloaded
	horizon   int64         // the user's
	halted    error         // why no further game tick can start, besides the source's reasons
	closing   int           // calls to Close that are under way
	closed    bool
	cancelRun context.CancelCauseFunc

	summer deep.Summer // belongs to the driver
}

// A DesyncError says that a game tick's snapshot differs from the recording's, or
// from a peer's. The match goes no further. gameticktest.FindDesync looks for the cause.
// It is also wrapped when a peer has gone on without this one.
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

const (
	maxKeyframes = 1 << 30
	maxMaxInput  = 32 << 20
	maxTick      = 1 << 62
)

// New returns a match that stands before its first game tick.
func New[W, E, I any](game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	m, err := newMatch(game, cfg)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgetPast()
	return m, nil
}

func newMatch[W, E, I any](game Game[W, E, I], cfg gametick.Config) (m *Match[W, E, I], err error) {
	switch {
	case game.Apply == nil:
		return nil, errors.New("match: Game.Apply is nil; it must turn an input into a task")
	case game.Keyframes < 0 || game.Keyframes > maxKeyframes:
		return nil, fmt.Errorf("match: Game.Keyframes is %d; it must be from 0 to %d", game.Keyframes, maxKeyframes)
	case game.MaxInput < 0 || game.MaxInput > maxMaxInput:
		return nil, fmt.Errorf("match: Game.MaxInput is %d; it must be from 0 to %d", game.MaxInput, maxMaxInput)
	}
	m = &Match[W, E, I]{game: game, cfg: cfg, rules: rulesOf(game.Version, cfg), jobs: map[*job]struct{}{}, horizon: math.MaxInt64}
	m.game.Initial, m.game.MaxInput = *new(W), cmp.Or(game.MaxInput, 8<<10)
	m.cfg.InboxSize, m.cfg.Period = cmp.Or(cfg.InboxSize, 4096), cmp.Or(cfg.Period, 500*time.Millisecond)
	m.changed.L, m.inputs.open, m.source = &m.mu, cfg.FirstTick, live[I]{&m.inputs}
	m.history.first, m.history.due = cfg.FirstTick, m.keyframeAfter(cfg.FirstTick)
	m.Loop, err = gametick.New(m.wrap(game.Game, cfg))
	if err != nil {
		return nil, err
	}
	if game.SetWorld != nil {
		game.SetWorld(game.Initial)
	}
	return m, nil
}

// now is the time on the game's clock.
func (m *Match[W, E, I]) now() time.Time {
	if m.cfg.Clock == nil {
		return time.Now()
	}
	return m.cfg.Clock.Now()
}

// onFakeTime reports whether the game has a clock of its own, as it has in a test.
func (m *Match[W, E, I]) onFakeTime() bool {
	return m.cfg.Clock != nil && reflect.TypeOf(m.cfg.Clock) != reflect.TypeOf(clock.New())
}

func (m *Match[W, E, I]) clone(snapshot W) W {
	if m.game.Clone == nil {
		return snapshot
	}
	return m.game.Clone(snapshot)
}

// locked returns a task that runs fn under m.mu, and then acts on what it has changed.
func (m *Match[W, E, I]) locked(name string, fn func()) gametick.Task {
	return gametick.Do(name, func() error { m.change(fn); return nil })
}

// change runs fn under m.mu, and then acts on what it has changed.
func (m *Match[W, E, I]) change(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
	m.update()
}

// between queues tasks that run between two game ticks, with nothing else between them.
// The loop refuses them only when it is all but closed, and Close answers whoever is left.
func (m *Match[W, E, I]) between(tasks ...gametick.Task) {
	_ = m.Between(gametick.Lazy(tasks[0].Name(), tasks, func(t gametick.Task) gametick.Task { return t }))
}
