// Package core is a match without its type parameters. It drives a loop, and connects the loop to the
// packages history, record, folder and lockstep.
//
// Four ideas explain the package:
//   - The mode says what the match is doing, and so which calls the match allows (mode.go).
//   - Each game tick takes its inputs from one source: the game, a log, or peers (tick.go).
//   - A call that is answered later is a request, which is written as one function (request.go).
//   - After any change, updateLocked lets the source and the requests go on, and tells the loop how
//     far it may play.
//
// A few words have a fixed meaning here. To restart is to put the match at a checkpoint. A request
// moves the match if it takes the match to another game tick, and a seek lands when it has reached its
// goal. "Kept" refers only to the folder of Persist, and the history is the log and the keyframes in
// memory. A game tick's age is its number, not counting held game ticks.
//
// One lock, Match.mu, guards everything. A method whose name ends in Locked needs that lock, and so
// does every method of a source or a request. Package match documents the exported methods.
package core

import (
	"cmp"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
	"github.com/gametick/gametick/internal/sleep"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/record"
)

// A Match is the body of a match.Match.
type Match struct {
	game      Game
	cfg       gametick.Config
	rules     format.Rules
	inputType *history.InputType
	loop      Loop
	recorder  *record.Recorder

	// mu is taken before the loop's lock and before the recorder's lock. None of the game's code runs
	// while mu is held, except for the game's Clock, and the code that copies the snapshot in Save and
	// Record.
	mu      sync.Mutex
	changed sync.Cond
	updates uint64 // the number of times that updateLocked has run

	latest         history.Snapshot // A copy of the loop's Latest, so that Upcoming can read it under the same lock as the inputs.
	inputs         history.Pending
	callers        map[*history.Input]*caller
	holdsNext      bool // The next game tick will be held. During a game tick, the loop's Held reports only on that game tick.
	history        history.History
	keyframes      keyframes
	unlogged       unlogged
	mode           mode
	peers          *peers     // The lockstep that gets the packets. It may not be the source yet, or not any more.
	tick           *tickState // the game tick in progress, or nil
	upcomingCalled bool       // Upcoming has been called.

	requests        []*request // the unfinished requests, in the order of the calls
	restarts        restarts
	picture         Picture // the frame that is drawn during a GoTo, and otherwise nil
	pendingRestores int     // the number of queued tasks that restore a recording's debts
	localReaders    int     // the number of goroutines that are reading from memory or a disk

	primary     primary
	saves       saves
	kept        *fileSchedule // nil until Persist has made the match safe on disk
	driver      driver
	userHorizon int64
	jobsThrough int64 // The loop has been told to finish the jobs that are due up to this age.

	inLockstep atomic.Bool // The game tick in progress takes its inputs from peers.

	// Only the driver uses these fields.
	copier  deep.Copier
	summer  deep.Summer
	summer2 deep.Summer // for recordings of version 2
	yielder sleep.Yielder
	sumSpan sumSpan
}

// New returns a match that stands before its first game tick.
func New(game Game, first history.Snapshot, cfg gametick.Config) (*Match, error) {
	if err := game.check(); err != nil {
		return nil, err
	}
	m, err := newMatch(game, first, cfg)
	if err == nil {
		m.change(m.forgetPastLocked)
	}
	return m, err
}

func newMatch(game Game, first history.Snapshot, cfg gametick.Config) (m *Match, err error) {
	m = &Match{
		game: game, cfg: cfg, latest: first, rules: game.rules(cfg),
		inputs: history.NewPending(cfg.FirstTick), history: history.New(cfg.FirstTick),
		callers: map[*history.Input]*caller{}, userHorizon: math.MaxInt64, jobsThrough: math.MinInt64,
	}
	m.summer2.Version2 = true
	m.game.MaxInput = cmp.Or(game.MaxInput, 8<<10)
	m.cfg.InboxSize, m.cfg.Period = cmp.Or(cfg.InboxSize, 4096), cmp.Or(cfg.Period, 500*time.Millisecond)
	m.game.FileKeyframes, m.changed.L = cmp.Or(game.FileKeyframes, game.Keyframes), &m.mu
	m.inputType = history.NewInputType(m.game.Input, m.game.MaxInput)
	m.mode.goLive(live{m})
	m.recorder = record.New(m.rules, game.Types, func() { m.change(func() {}) })
	cfg.Verdicts, cfg.OnVerdict, cfg.OnFault = m.verdictsFor, m.onVerdict, m.onFault
	if cfg.OnSpan != nil {
		cfg.OnSpan = m.onSpan
	}
	m.game.NewLoop = nil // the function may hold on to the first snapshot
	m.loop, err = game.NewLoop(m, first, cfg)
	if err != nil {
		return nil, err
	}
	if game.SetWorld != nil {
		game.SetWorld(first)
	}
	return m, nil
}

// change runs fn under the lock, and then calls updateLocked.
func (m *Match) change(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
	m.updateLocked()
}

// unlocked releases the lock while it calls fn.
func (m *Match) unlocked(fn func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	fn()
}

// updateLocked is called after every change of the match. It lets the source and the requests go on as
// far as they can, sets the loop's horizon, and ends Run if the match has stopped.
func (m *Match) updateLocked() {
	for more := true; more; more = m.resumeARequestLocked() {
		if !m.mode.restarting {
			m.mode.source.update()
		}
		m.updateKeptLocked()
	}
	m.updateJobsLocked()
	m.primary.update(m.driver.report)
	m.loop.SetHorizon(m.horizonLocked())
	if reason := cmp.Or(m.driver.firstUnreported(), m.stopLocked()); reason != nil && m.driver.cancelRun != nil {
		m.driver.cancelRun(reason)
	}
	m.updates++
	m.changed.Broadcast()
}

// waitLocked waits up to d for done to return true, and reports whether done has.
func (m *Match) waitLocked(d time.Duration, done func() bool) bool {
	if done() {
		return true
	}
	expired := false
	timer := time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		expired = true
		m.changed.Broadcast()
	})
	defer timer.Stop()
	for !done() && !expired {
		m.changed.Wait()
	}
	return done()
}

// waitOnStoppedClockLocked waits for done, but only while the game has a Clock of its own and that
// Clock has not advanced. So in a test on a fake clock, data that is read from memory or a disk always
// arrives in time.
func (m *Match) waitOnStoppedClockLocked(done func() bool) {
	if m.cfg.Clock == nil || done() {
		return
	}
	start := m.now()
	for pause := time.Microsecond; m.now().Equal(start) && !m.waitLocked(pause, done); {
		pause = min(2*pause, time.Millisecond)
	}
}

// now returns the time on the game's clock.
func (m *Match) now() time.Time {
	if m.cfg.Clock == nil {
		return time.Now()
	}
	return m.cfg.Clock.Now()
}

// clone replaces the snapshot of s by a copy. A panic of the game's own Clone is not recovered.
func (m *Match) clone(s *history.State) error {
	if m.game.Clone == nil {
		return m.game.Types.Clone(s)
	}
	s.Snapshot = m.game.Clone(s.Snapshot)
	return nil
}

// between queues tasks that run between two game ticks, with no other task between them. The loop
// refuses the tasks only at the very end of Close.
func (m *Match) between(tasks ...gametick.Task) error {
	all := inOrder(tasks...)
	// These tasks are the match's own, and call the game's hooks. A hook's panic must leave the driver,
	// and must not go to OnTaskError.
	if m.cfg.OnTaskError != nil {
		all = all.Catch(panicAgain)
	}
	return m.loop.Between(all)
}

// panicAgain is a handler that lets a task's panic leave the driver.
func panicAgain(e *gametick.TaskError) {
	if p := new(gametick.PanicError); errors.As(e, &p) {
		panic(p.Value)
	}
	panic(e)
}

// inOrder returns one task that runs the given tasks in order.
func inOrder(tasks ...gametick.Task) gametick.Task {
	return gametick.Lazy(tasks[0].Name(), tasks, func(t gametick.Task) gametick.Task { return t })
}

// do returns a task that cannot fail.
func do(name string, fn func()) gametick.Task {
	return gametick.Do(name, func() error { fn(); return nil })
}
