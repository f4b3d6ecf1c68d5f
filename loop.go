package gametick

import (
	"context"
	"errors"
	"math"
	"runtime/trace"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/cache"
	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
)

var (
	// ErrBusy is what a driver returns while another one is running, on any goroutine.
	ErrBusy = errors.New("gametick: another driver is running")
	// ErrClosed is what drivers, Add and Post return after Close.
	ErrClosed = errors.New("gametick: the loop is closed")
)

// A Loop runs a game. Make one with [New].
//
// Run, Poll, EngineTick, GameTick and Close are its drivers. One runs at a time,
// and a second gets [ErrBusy]. Every other method is safe from any goroutine and
// inside any callback, and never waits for the loop.
type Loop[W, E any] struct {
	// With many loops in a process each wakes to a cold cache. So the parts lie
	// in one block, and what every engine tick uses lies in one run of it, from the
	// end of the history to the start of the crew, which a waking loop prefetches.
	history history
	clock   timeline
	play    playback[W]

	engineTicks  int
	pacing       Pacing
	onEngineTick func(Report)
	busy, closed atomic.Bool

	// An engine tick stays open across driver calls after an error, a panic or
	// a spent budget.
	open, framed bool
	renderTime   time.Duration
	before       progress // the game tick's, when the engine tick opened

	load pace.Load     // of the game tick so far
	late time.Duration // its worst

	background background
	sched      scheduler[W, E]
	smooth     pace.Smooth
}

// New returns a loop that stands before its first game tick; its time starts
// with the first driver call. The error names each field of cfg that is wrong.
func New[W, E any](game Game[W, E], cfg Config) (*Loop[W, E], error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &Loop[W, E]{engineTicks: cfg.EngineTicks, pacing: cfg.Pacing, onEngineTick: cfg.OnEngineTick}
	l.clock.init(cfg.Clock, cfg.Precise, cfg.MaxLag)
	l.play = playback[W]{
		clock: &l.clock, gate: &l.sched.gate, speed: 1,
		grid:   grid.New(cfg.Period, cfg.EngineTicks, cfg.MaxLag),
		frame:  Frame[W]{Tick: Tick{Game: cfg.FirstTick}, Prev: game.Initial, Cur: game.Initial},
		latest: game.Initial,
	}
	l.sched.init(game, cfg, &l.clock, l.play.publish)
	l.background.clock = &l.clock.Clock
	l.clock.state = cache.Between(&l.history.present.len, &l.sched.creatures.crew.Tally)
	return l, nil
}

// Run drives the game in real time, until a step fails or ctx ends.
//
// When ctx ends, Run finishes the game tick in progress at once, with no more
// waiting or frames and past any step errors. It returns context.Cause(ctx),
// joined with those errors. Any driver can go on after Run.
func (l *Loop[W, E]) Run(ctx context.Context) error {
	if err := l.acquire(); err != nil {
		return err
	}
	defer l.release()
	defer l.clock.alarm.Open(ctx)()
	err := l.keepTime(ctx)
	if ctx.Err() == nil {
		return err
	}
	if err = errors.Join(append([]error{err}, l.finish()...)...); err == nil {
		return context.Cause(ctx)
	}
	return errors.Join(context.Cause(ctx), err)
}

// keepTime works and waits by turns, until a step fails or ctx ends.
func (l *Loop[W, E]) keepTime(ctx context.Context) error {
	for l.clock.alarm.Clear(); ctx.Err() == nil; l.clock.alarm.Clear() {
		idle, due, err := l.advance(ctx, grid.Never)
		if err != nil {
			return err
		}
		if idle {
			l.clock.wait(due)
			l.history.prefetch()
		}
		l.clock.breath.Take()
	}
	return nil
}

// Poll drives the game for a host that owns the main loop. It runs the engine
// ticks that are due, then background tasks, and never sleeps. Once budget is
// spent it starts nothing more, even in the drain, and the next call goes on
// from there. So a budget of 0 does nothing.
func (l *Loop[W, E]) Poll(budget time.Duration) error {
	if err := l.acquire(); err != nil {
		return err
	}
	defer l.release()
	now := l.clock.Now()
	for until := now + min(budget, maxDuration); now < until; now = l.clock.Now() {
		if !l.open && math.IsInf(l.Speed(), 1) && l.clock.stuck() {
			break
		}
		if idle, _, err := l.advance(context.Background(), until); idle || err != nil {
			return err
		}
	}
	return nil
}

// EngineTick runs the next engine tick now, even if it is early or the game is
// paused. An early one gets its whole window; a late call skips to the window that
// holds the present. After an error, the next call goes on with the same engine
// tick if that has time left, and reports all of it.
func (l *Loop[W, E]) EngineTick() (Report, error) {
	if err := l.acquire(); err != nil {
		return Report{}, err
	}
	defer l.release()
	err := l.force()
	return l.report(), err
}

// GameTick calls EngineTick until the game tick ends or a step fails.
func (l *Loop[W, E]) GameTick() error {
	if err := l.acquire(); err != nil {
		return err
	}
	defer l.release()
	for {
		if err := l.force(); err != nil || !l.inProgress() {
			return err
		}
	}
}

// Close refuses further posts, finishes the game tick in progress as a cancelled
// Run does, runs one more if posts are waiting, and removes every creature. It
// returns the step errors that it met. Cancel Run and wait for it first.
//
// A loop that nobody drives holds no goroutine, so Close is optional. Calling it
// again returns nil, and gives OnRemove the timed-out turns that have returned since.
func (l *Loop[W, E]) Close() error {
	if !l.busy.CompareAndSwap(false, true) {
		if l.closed.Load() {
			return nil
		}
		return ErrBusy
	}
	defer l.release()
	l.sched.tasks.posts.Close()
	errs := l.finish()
	if l.sched.tasks.posts.Len() > 0 {
		l.begin(hurried)
		errs = append(errs, l.finish()...)
	}
	l.sched.tasks.timers.Close()
	l.background.rota.Close()
	defer l.closed.Store(true)
	l.sched.creatures.close()
	return errors.Join(errs...)
}

func (l *Loop[W, E]) acquire() error {
	free := l.busy.CompareAndSwap(false, true)
	switch {
	case l.closed.Load():
		if free {
			l.busy.Store(false)
		}
		return ErrClosed
	case !free:
		return ErrBusy
	}
	return nil
}

func (l *Loop[W, E]) release() {
	l.play.settle(0)
	l.busy.Store(false)
}

// advance does the next thing that Run or Poll has to do, starting nothing from
// until on. If there is none, it tells when the next engine tick is due.
func (l *Loop[W, E]) advance(ctx context.Context, until time.Duration) (idle bool, due time.Duration, err error) {
	if !l.open {
		due = l.begin(ifDue)
	}
	if l.open {
		return false, due, l.work(ctx, until)
	}
	if due == grid.Never || l.background.rota.Len() == 0 || l.clock.stuck() {
		return true, due, nil
	}
	room := grid.Never
	if l.pacing == Smooth {
		room = due - l.clock.Now()
	}
	stepped, err := l.background.fill(l.sched.tick, room)
	return !stepped, due, err
}

// force runs an engine tick now.
func (l *Loop[W, E]) force() error {
	if l.open && l.clock.Now() >= l.sched.gate.Deadline() {
		l.end()
	}
	if !l.open {
		l.begin(atOnce)
	}
	return l.work(context.Background(), grid.Never)
}

// finish ends the game tick in progress in a hurry, and returns its step errors.
func (l *Loop[W, E]) finish() (errs []error) {
	for l.inProgress() {
		if l.open && !l.draining() {
			l.end()
		}
		if !l.open {
			l.begin(hurried)
		}
		l.background.forgive()
		if err := l.work(context.Background(), grid.Never); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func (l *Loop[W, E]) draining() bool   { return l.sched.tick.Engine == l.engineTicks-1 }
func (l *Loop[W, E]) inProgress() bool { return l.open || !l.draining() }

// begin opens an engine tick and renders its frame, or returns when one is due.
func (l *Loop[W, E]) begin(c cue) (due time.Duration) {
	at, ok := l.play.enter(c, l.stretch, l.sched.start)
	if !ok {
		return at
	}
	slot := &l.play.slot
	if slot.First {
		l.load, l.late = pace.Load{}, 0
		l.background.startRound()
	}
	l.open, l.framed, l.renderTime, l.before = true, c != hurried, 0, l.sched.progress()
	l.sched.tick.Engine = l.play.frame.Tick.Engine
	l.late = max(l.late, slot.Lost)
	if l.framed {
		l.late = max(l.late, slot.Late+slot.window*time.Duration(slot.Skipped))
		if l.sched.game.Render != nil {
			l.render(at)
		}
	}
	return at
}

func (l *Loop[W, E]) render(start time.Duration) {
	if trace.IsEnabled() {
		defer trace.StartRegion(context.Background(), "render").End()
	}
	defer func() {
		l.renderTime = l.play.overrun() - start
		l.sched.tick.Engine = l.play.frame.Tick.Engine
	}()
	l.sched.game.Render(l.play.frameAt(l.play.slot.alpha))
}

// work goes on with the open engine tick, and ends it unless a step fails or
// until comes first.
func (l *Loop[W, E]) work(ctx context.Context, until time.Duration) error {
	s := &l.sched
	s.gate.Budget, s.gate.Plan = until, l.plan()
	if err := s.work(); err != nil {
		return err
	}
	if s.phase != PhaseDone && s.at >= until && s.at < s.gate.Deadline() {
		return nil
	}
	if l.draining() {
		if done, err := l.background.repay(ctx, s.tick, until); !done {
			return err
		}
	}
	l.end()
	return nil
}

func (l *Loop[W, E]) stretch(period time.Duration) float64 {
	if l.pacing != Smooth {
		return 1
	}
	return l.smooth.Stretch(period, l.engineTicks)
}

func (l *Loop[W, E]) plan() pace.Plan {
	engine, all := l.sched.tick.Engine, l.engineTicks
	switch {
	case l.draining() || l.pacing == Eager:
		return pace.Plan{}
	case l.pacing == Classic:
		return pace.Classic(engine, all)
	}
	return l.smooth.Plan(l.clock.Now(), l.sched.progress().time, l.play.slot.window, all-1-engine)
}

// end closes the open engine tick, and the game tick with it if that was the drain.
func (l *Loop[W, E]) end() {
	l.open = false
	l.book()
	if l.draining() {
		if l.pacing == Smooth {
			l.smooth.Record(l.load)
		}
		l.play.settle(1)
	}
	if l.onEngineTick != nil {
		l.onEngineTick(l.report())
	}
}
