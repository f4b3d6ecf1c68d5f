// Package core is a match without its type parameters. It drives a loop, and connects it to the
// packages history, record, folder and lockstep.
//
// Four things make it up:
//   - The mode says what the match is doing, and so which calls it allows (mode.go).
//   - Each game tick takes its inputs from one source: the game, a log, or peers (tick.go).
//   - A call that is answered later is a request, written as one function (request.go).
//   - After any change, updateLocked lets the source and the requests go on, and tells the loop how far it may play.
//
// One lock guards it all. A method whose name ends in Locked needs it, and so does every method of
// a source or a request. The exported methods are documented in package match.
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

	// mu is taken before the loop's lock and the recorder's. No code of the game runs under it,
	// but for its Clock, and for what copies the snapshot in Save and Record.
	mu      sync.Mutex
	changed sync.Cond
	updates uint64 // updateLocked has run so often.

	latest         history.Snapshot // It is the loop's Latest, kept here so that Upcoming gets it under one lock with the inputs.
	inputs         history.Pending
	callers        map[*history.Input]*caller
	holdsNext      bool // The next game tick is to be held. During a game tick, the loop tells only of that one.
	history        history.History
	keyframes      keyframes
	unlogged       unlogged
	mode           mode
	peers          *peers     // Packets go to this lockstep. It may not be the source yet, or any more.
	tick           *tickState // It is set from Begin to Publish.
	upcomingCalled bool       // Upcoming has been called.

	requests        []*request // They are in the order of the calls, and have not ended.
	restarts        restarts
	picture         Picture // It is what is drawn during a GoTo, and otherwise nil.
	pendingRestores int     // So many tasks have yet to restore a recording's debts.
	localReaders    int     // So many goroutines are reading from memory or a disk.

	primary     primary
	saves       saves
	kept        *fileSchedule // It is nil until Persist has made the match safe.
	driver      driver
	userHorizon int64
	jobsThrough int64 // The loop has been told to finish the jobs that are due up to this age.

	inLockstep atomic.Bool // The game tick in progress takes its inputs from peers.

	// These belong to the driver.
	copier  deep.Copier
	summer  deep.Summer
	summer2 deep.Summer // It is for recordings of version 2.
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
	m.game.NewLoop = nil // it may keep the first snapshot alive
	m.loop, err = game.NewLoop(m, first, cfg)
	if err != nil {
		return nil, err
	}
	if game.SetWorld != nil {
		game.SetWorld(first)
	}
	return m, nil
}

// change runs fn under the lock, and then acts on what it has changed.
func (m *Match) change(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
	m.updateLocked()
}

// unlocked lets go of the lock while it calls fn.
func (m *Match) unlocked(fn func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	fn()
}

// updateLocked acts on whatever has changed.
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

// waitLocked waits up to d, and reports whether done has come true.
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

// waitOnStoppedClockLocked waits for done, but only while the game has a Clock of its own that has not
// advanced. On such a clock, what is read from memory or a disk therefore always comes in time.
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

// between queues tasks that run between two game ticks, with nothing else between them.
// The loop refuses them only when it is all but closed.
func (m *Match) between(tasks ...gametick.Task) error {
	all := inOrder(tasks...)
	if m.cfg.OnTaskError != nil { // These are not the game's tasks. They call its hooks, whose panics leave the driver.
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

// inOrder returns one task that stands for several.
func inOrder(tasks ...gametick.Task) gametick.Task {
	return gametick.Lazy(tasks[0].Name(), tasks, func(t gametick.Task) gametick.Task { return t })
}

// do returns a task that cannot fail.
func do(name string, fn func()) gametick.Task {
	return gametick.Do(name, func() error { fn(); return nil })
}
