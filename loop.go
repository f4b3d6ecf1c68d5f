package gametick

import (
	"context"
	"errors"
	"math"
	"runtime/trace"
	"sync/atomic"
	"time"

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
	// The parts lie in one block. With many loops in a process each wakes to a
	// cold cache, and pays for every pointer that it follows.
	cfg        Config
	clock      timeline
	play       playback[W]
	sched      scheduler[W, E]
	background background
	smooth     pace.Smooth

	busy, closed atomic.Bool

	// An engine tick stays open across driver calls after an error, a panic or
	// a spent budget.
	open   bool
	slot   slot
	report Report
	before progress // the game tick's, when the engine tick opened
	framed int      // 1 if it has had a frame

	load pace.Load     // of the game tick so far
	late time.Duration // its worst

	history history
}

// New returns a loop that stands before its first game tick; its time starts
// with the first driver call. The error names each field of cfg that is wrong.
func New[W, E any](game Game[W, E], cfg Config) (*Loop[W, E], error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &Loop[W, E]{cfg: cfg}
	l.clock.init(cfg.Clock, cfg.Precise)
	l.play = playback[W]{
		clock: &l.clock, gate: &l.sched.gate, speed: 1,
		grid:   grid.New(cfg.Period, cfg.EngineTicks, cfg.MaxLag),
		frame:  Frame[W]{Tick: Tick{Game: cfg.FirstTick}, Prev: game.Initial, Cur: game.Initial},
		latest: game.Initial,
	}
	l.sched.init(game, cfg, &l.clock, l.play.publish)
	l.background.clock = &l.clock.Clock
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
	defer l.clock.alarm.RingAfter(ctx)()
	var errs []error
	for l.clock.alarm.Clear(); ctx.Err() == nil; l.clock.alarm.Clear() {
		idle, due, err := l.advance(ctx, grid.Never)
		switch {
		case err != nil && ctx.Err() == nil:
			return err
		case err != nil:
			errs = append(errs, err)
		case idle:
			l.clock.wait(due)
		}
		l.clock.breath.Take()
	}
	if errs = append(errs, l.finish()...); len(errs) == 0 {
		return context.Cause(ctx)
	}
	return errors.Join(context.Cause(ctx), errors.Join(errs...))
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
	return l.reportSoFar(), err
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
	if l.cfg.Pacing == Smooth {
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

func (l *Loop[W, E]) draining() bool   { return l.sched.tick.Engine == l.cfg.EngineTicks-1 }
func (l *Loop[W, E]) inProgress() bool { return l.open || !l.draining() }

// begin opens an engine tick and renders its frame, or returns when one is due.
func (l *Loop[W, E]) begin(c cue) (due time.Duration) {
	slot, at, ok := l.play.enter(c, l.stretch, l.sched.start)
	if !ok {
		return at
	}
	if slot.First {
		l.load, l.late = pace.Load{}, 0
		l.background.startRound()
	}
	l.open, l.slot, l.before, l.framed = true, slot, l.sched.progress(), 0
	l.sched.tick.Engine = slot.engine
	l.report = Report{Skipped: slot.Skipped, Late: slot.Late, Lost: slot.Lost + slot.Stretched}
	l.late = max(l.late, slot.Lost)
	if c != hurried {
		l.late = max(l.late, slot.Late+slot.window*time.Duration(slot.Skipped))
		if l.framed = 1; l.sched.game.Render != nil {
			l.render(at)
		}
	}
	return at
}

func (l *Loop[W, E]) render(start time.Duration) {
	defer trace.StartRegion(context.Background(), "render").End()
	defer func() {
		skipped, now := l.play.overrun()
		l.report.RenderTime = now - start
		l.report.Skipped += skipped
		l.sched.tick.Engine += skipped
	}()
	l.sched.game.Render(l.play.frameAt(l.slot.alpha))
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
	if l.cfg.Pacing != Smooth {
		return 1
	}
	return l.smooth.Stretch(period, l.cfg.EngineTicks)
}

func (l *Loop[W, E]) plan() pace.Plan {
	engine, all := l.sched.tick.Engine, l.cfg.EngineTicks
	switch {
	case l.draining() || l.cfg.Pacing == Eager:
		return pace.Plan{}
	case l.cfg.Pacing == Classic:
		return pace.Classic(engine, all)
	}
	return l.smooth.Plan(l.clock.Now(), l.sched.progress().time, l.slot.window, all-1-engine)
}

// end closes the open engine tick, and the game tick with it if that was the drain.
func (l *Loop[W, E]) end() {
	l.open = false
	report := l.book()
	if l.draining() {
		if l.cfg.Pacing == Smooth {
			l.smooth.Record(l.load)
		}
		l.play.settle(1)
	}
	if l.cfg.OnEngineTick != nil {
		l.cfg.OnEngineTick(report)
	}
}
