package gametick

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/timers"
)

var (
	// ErrBusy is returned by a driver while another driver is running, on any goroutine.
	ErrBusy = errors.New("gametick: another driver is running")
	// ErrClosed is returned by the drivers, Add, Post, Call and Go after Close.
	ErrClosed = errors.New("gametick: the loop is closed")
	// ErrHorizon is wrapped by the error of EngineTick and GameTick when [Loop.SetHorizon] forbids the
	// next game tick.
	ErrHorizon = errors.New("gametick: the next game tick is above the horizon")
)

// A Loop runs a game. Make a Loop with [New]. These are its methods, by job:
//
//   - Drivers, which make the loop go: [Loop.Run], [Loop.Poll], [Loop.GameTick], [Loop.EngineTick],
//     [Loop.Close].
//   - Creatures: [Loop.Add], [Loop.Remove], [Loop.Has], [Loop.Wake].
//   - Tasks: [Loop.Post], [Loop.Call] and [Loop.Go] from outside; [Loop.AfterTicks], [Loop.Every] and
//     [Loop.For] for timers; [Loop.Spread] and [Loop.Background] for long work.
//   - Controls: [Loop.Hold], [Loop.Held], [Loop.Pause], [Loop.Resume], [Loop.Step], [Loop.Paused],
//     [Loop.SetSpeed], [Loop.Speed].
//   - Observing: [Loop.Frame], [Loop.Latest], [Loop.LatestTick], [Loop.Stats], [Loop.Ledger].
//   - What package match is built from, and most games never need: [Loop.Between], [Loop.State],
//     [Loop.Reset], [Loop.Restore], [Loop.FastForward], [Loop.FinishSpreads], [Loop.SetHorizon],
//     [Loop.Nudge], [Loop.MidTick].
//
// One driver runs at a time, and a second driver gets [ErrBusy]. Every other method is safe to call
// from any goroutine, and all except Call are safe inside any hook, task or callback. Only Call waits
// for a driver.
type Loop[W, E any] struct {
	handle
	game adapter[W, E]
}

// A handle has the methods of a Loop that need no type parameters. Go compiles generic code again in
// every package that uses it, so Loop itself has only the methods that take or return the game's types.
//
// No field and no method signature of a handle may name the type core. The compiler would then
// compile the core's generic containers again in each of a game's packages, which doubles that work.
type handle struct{ core any }

func coreOf(h *handle) *core { return h.core.(*core) }

// A core is the state of a Loop, without the game's snapshots and events.
type core struct {
	cfg        Config
	game       typedGame
	renders    bool // The game has a Render hook.
	clock      steadyClock
	gate       pace.Gate
	roster     *roster.Roster
	statistics statistics
	activity   activity
	spans      *spanLog    // nil without an OnSpan
	working    atomic.Bool // The scheduler is doing a game tick's work.

	// mu guards the fields that other goroutines share with the driver. It is never held while the
	// game's code runs. Only Restore, State and Close hold it for work that grows with the size of the
	// game.
	mu        sync.Mutex
	tick      Tick // The engine tick that started last. Only the driver writes it.
	midTick   bool // The game tick of tick has not published yet.
	world     worldTime
	timeline  timelineID
	shuffle   uint64 // Config.Shuffle, until a Reset replaces it
	grid      grid.Grid
	deadline  time.Duration // When the engine tick ends. A pause does not move the deadline.
	controls  controls
	inbox     inbox
	timetable timetable
	spare     spareTime
	between   betweenQueue
	jump      jump
	lifecycle lifecycle

	// Only the driver uses the remaining fields.
	sched   scheduler
	current engineTickState
	load    gameTickLoad
	beat    *grid.Beat // nil without a FrameInterval
	pacer   pace.Pacer

	idleFrames frameTotals   // the frames that were drawn since the last engine tick ended
	lastFrame  time.Duration // when the last frame ended
}

// An engineTickState describes the engine tick that started last. After an error, a panic or a spent
// budget, the engine tick stays open, and the next driver call goes on with it.
type engineTickState struct {
	grid.Entry
	open          bool
	ended         Tick // The engine tick's number once it has ended. A Reset may change core.tick after that.
	hurried       bool // The engine tick started without waiting, for a Reset or a FastForward.
	stretched     time.Duration
	before, after progress    // The game tick's progress at this engine tick's start and end.
	frames        frameTotals // the frames that were drawn since the last engine tick ended
	ownFrames     int         // How many of those frames were drawn after this engine tick started.
}

// A call is what a driver asks of an engine tick.
type call struct {
	ctx   context.Context
	haste pace.Haste    // OnTime, Forced or Draining
	until time.Duration // when Poll's budget ends, or Never for the other drivers
}

// polled reports whether the driver is Poll.
func (c call) polled() bool { return c.until != grid.Never }

// New returns a loop for the game. Nothing runs until you call a driver such as [Loop.Run], and the
// game's time starts with that first call. If cfg is not valid, the error names each field that is
// wrong.
func New[W, E any](game Game[W, E], cfg Config) (*Loop[W, E], error) {
	l := &Loop[W, E]{game: newAdapter(game)}
	var err error
	if l.core, err = newCore(&l.game, game.Render != nil, cfg); err != nil {
		return nil, err
	}
	return l, nil
}

func newCore(game typedGame, renders bool, cfg Config) (any, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	l := &core{
		cfg:      cfg,
		game:     game,
		renders:  renders,
		roster:   roster.New(cfg.Limits.rules(), cfg.Shuffle, cfg.FirstTick),
		tick:     Tick{cfg.FirstTick - 1, cfg.EngineTicks - 1},
		world:    worldTime{age: cfg.FirstTick - 1},
		timeline: new(byte),
		shuffle:  cfg.Shuffle,
		grid:     grid.New(cfg.Period, cfg.EngineTicks),
		controls: controls{speed: 1, horizon: math.MaxInt64},
		pacer: pace.New(pace.Config{
			Mode: pace.Mode(cfg.Pacing), EngineTicks: cfg.EngineTicks, FrameInterval: cfg.FrameInterval,
			Workers: cfg.Workers > 0, SnapToHost: cfg.SnapToHost,
		}),
	}
	l.lifecycle.changed.L = &l.mu
	l.clock.init(cfg.Clock, cfg.Precise)
	l.spans = newSpanLog(cfg.OnSpan, &l.clock, &l.activity, &l.tick)
	shared := env{&l.cfg, &l.clock, &l.tick, &l.gate, &l.activity, l.spans, l.pacer.Forecast}
	l.timetable = timetable{env: shared, mu: &l.mu, world: &l.world, roster: l.roster, spare: &l.spare}
	l.sched.init(game, shared, l.roster, &l.timetable)
	l.spare.init(shared)
	l.between.init(shared)
	return l, nil
}

// engineTick is one engine tick from top to bottom: frame, skip, work, drain. It starts the next engine
// tick, or goes on with the engine tick that is open.
//
// engineTick returns early for an error or a spent budget. If the driver has to wait, idleUntil is the
// time at which to call again. It is grid.Never if the wait is for something other than time: the end
// of a pause, a new horizon, or the next Poll. If the driver need not wait, idleUntil is 0.
func (l *core) engineTick(c call) (idleUntil time.Duration, err error) {
	if !l.current.open {
		if due, started := l.startEngineTick(c); !started {
			return due, nil
		}
		// The frame comes first, unless frames have a beat of their own.
		if l.beat == nil && c.haste != pace.Draining && (!l.current.hurried || l.frameIsOverdue(c)) {
			l.drawFrame(c)
			// A slow frame may have used up this engine tick's window, and later windows too.
			l.skipMissedWindows()
		}
	}

	// Work until the deadline, or until the game tick is done. The last engine tick
	// is the drain: it has no deadline.
	for over := false; !over; {
		l.drawFrameIfDue(c)
		if l.sched.phase == PhaseDone {
			break
		}
		deadline := l.openGate(c)
		if err := l.work(c); err != nil {
			return 0, err
		}
		switch now := l.sched.now; {
		case l.sched.phase == PhaseDone:
			continue // a frame may have fallen due
		case now >= deadline:
			over = true
		case now >= c.until:
			return 0, nil
		case !l.gate.Open(now):
			continue // after a break for a frame, or a change of speed
		default: // there is time, but the pacing has stopped the work
			if idleUntil, over = l.holdBack(c, l.sched.nextCost()); idleUntil > 0 {
				return idleUntil, nil
			}
		}
	}

	// Before the game tick ends, each background task gets at least one step.
	if l.draining() {
		if done, idleUntil, err := l.runStarved(c); !done {
			return idleUntil, err
		}
	}
	l.endEngineTick(c)
	return 0, nil
}

// Run plays the game in real time until ctx ends. Use it in a server, or in any program that has no
// main loop of its own.
//
// When ctx ends, Run finishes the game tick in progress at once, without waiting, without frames, and
// past any errors of tasks. Run returns those errors, or context.Cause(ctx) if there are none.
//
// Unless [Config.OnTaskError] is set, Run also returns as soon as a task fails, with a [*TaskError].
// After Run has returned, any driver can go on with the game.
func (h *handle) Run(ctx context.Context) error {
	l := coreOf(h)
	if err := l.acquire(); err != nil {
		return err
	}
	defer l.release(grid.Never)
	var err error
	for err == nil && ctx.Err() == nil {
		var idleUntil time.Duration
		idleUntil, err = l.advance(call{ctx, pace.OnTime, grid.Never})
		l.wait(ctx, idleUntil)
	}
	if ctx.Err() == nil {
		return err
	}
	return cmp.Or(errors.Join(append([]error{err}, l.finish()...)...), context.Cause(ctx))
}

// wait waits until idleUntil. If idleUntil is 0, wait only lets other goroutines run now and then.
func (l *core) wait(ctx context.Context, idleUntil time.Duration) {
	if idleUntil > 0 {
		l.spans.pause()
		defer l.spans.resume()
	}
	l.clock.wait(ctx, idleUntil)
}

// Poll does the work that is due, and never sleeps. Use it in an engine that owns the main loop, such
// as Ebitengine: call Poll once in each frame, and draw [Loop.Frame]. Poll runs the engine ticks that
// are due, and then the spare-time work.
//
// Once budget is spent, Poll starts no further turn, step or hook, even in the drain. The next call
// goes on from that point. So a budget of 0 does nothing. Unless [Config.OnTaskError] is set, Poll
// returns the error of a task as a [*TaskError].
//
// The time between regular calls does not count as lateness, so a program that calls Poll at a steady
// rate loses no game time. Gaps of over 750 ms count as regular only from the third such gap on.
func (h *handle) Poll(budget time.Duration) error {
	l := coreOf(h)
	if err := l.acquire(); err != nil {
		return err
	}
	now := l.clock.Now()
	c := call{context.Background(), pace.OnTime, now + min(max(0, budget), maxDuration)}
	defer l.release(c.until)
	if budget <= 0 {
		return nil
	}
	l.mu.Lock()
	left := l.pacer.PollStarted(now, budget, l.grid.Period())
	l.mu.Unlock()
	defer func() { l.pacer.PollEnded(l.clock.Now()) }()
	if l.beat != nil {
		l.beat.Away(left, now)
	}
	for ; now < c.until; now = l.clock.Now() {
		if !l.current.open && l.neverWaits() && l.clock.stuck() {
			break
		}
		if idleUntil, err := l.advance(c); idleUntil > 0 || err != nil {
			return err
		}
	}
	return nil
}

// neverWaits reports whether engine ticks start without waiting.
func (l *core) neverWaits() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.controls.unlimited() || l.jump.forward
}

// hasteLocked returns whether the loop keeps time, runs at unlimited speed, or hurries for a jump.
func (l *core) hasteLocked() pace.Haste {
	switch {
	case l.hurriedLocked():
		return pace.Jumping
	case l.controls.unlimited():
		return pace.Unlimited
	}
	return pace.OnTime
}

// advance does the most urgent work that Run or Poll has: an engine tick, a frame, work between game
// ticks, or spare-time work. If there is no work, advance returns the time at which there will be.
func (l *core) advance(c call) (idleUntil time.Duration, err error) {
	l.clock.forgetWakeUp()
	l.timetable.stopSomeCancelled(c.until)
	if l.reportArrival(c) && c.polled() {
		return grid.Never, nil
	}
	if idleUntil, err = l.engineTick(c); idleUntil == 0 || l.drawFrameIfDue(c) {
		return 0, err
	}
	worked, workWaits, err := l.workBetween(c, idleUntil)
	if worked {
		return 0, err
	}
	if worked, err := l.useSpareTime(c, idleUntil); worked {
		return 0, err
	}
	if l.beat != nil && !l.current.open && !workWaits {
		l.beat.Idle()
		if l.drawFrameIfDue(c) {
			return 0, nil
		}
	}
	return min(idleUntil, max(1, l.nextFrame(c))), nil
}

// EngineTick runs the next engine tick now, without waiting, even if the game is paused. Use it in a
// test of what happens in which engine tick. An engine tick that is called early gets its whole window.
// A late call skips to the engine tick whose window holds the present.
//
// If a task fails, EngineTick returns the error. The next call goes on with the same engine tick if
// that engine tick has time left, and its Report covers the whole engine tick.
//
// A call that first has to carry out a [Loop.Reset] runs no engine tick, and returns the zero Report.
func (h *handle) EngineTick() (Report, error) {
	l := coreOf(h)
	if err := l.acquire(); err != nil {
		return Report{}, err
	}
	defer l.release(grid.Never)
	ran, _, err := l.forceEngineTick()
	if !ran {
		return Report{}, err
	}
	return l.report(), err
}

// GameTick runs one game tick now, without waiting, even if the game is paused. Use it in tests, and on
// a platform that calls you once for each tick. A test does not have to move a fake clock between
// calls.
//
// GameTick calls [Loop.EngineTick] until the game tick ends. If a task fails, GameTick returns the
// error, and the next call finishes the same game tick.
//
// A call that carries out a [Loop.Reset] or a [Loop.FastForward] returns when the loop has reached that
// call's game tick.
func (h *handle) GameTick() error {
	l := coreOf(h)
	if err := l.acquire(); err != nil {
		return err
	}
	defer l.release(grid.Never)
	for {
		if _, more, err := l.forceEngineTick(); err != nil || !more {
			return err
		}
	}
}

// forceEngineTick runs an engine tick, and the work between game ticks that comes before and after it.
// It reports whether the engine tick ran, and whether GameTick has more to do.
func (l *core) forceEngineTick() (ran, more bool, err error) {
	c := call{context.Background(), pace.Forced, grid.Never}
	if l.current.open && l.clock.Now() >= l.openGate(c) {
		l.endEngineTick(c)
	}
	for {
		if err := l.finishBetween(c); err != nil || l.reportArrival(c) {
			return ran, false, err
		}
		l.mu.Lock()
		atHorizon, more := l.atHorizonLocked() && !l.current.open, l.inProgress() || l.jump.forward
		l.mu.Unlock()
		switch {
		case ran:
			return true, more, nil
		case atHorizon:
			l.drawFrameIfDue(c)
			return false, false, fmt.Errorf("%w: game tick %d cannot start", ErrHorizon, l.tick.Game+1)
		}
		idleUntil, err := l.engineTick(c)
		ran = idleUntil == 0
		if err != nil {
			return ran, false, err
		}
	}
}

// startEngineTick starts the next engine tick, or else returns the time at which the next engine tick
// is due. Every game tick starts here.
func (l *core) startEngineTick(c call) (due time.Duration, started bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now()
	hurried, haste := l.hurriedLocked(), max(c.haste, l.hasteLocked())
	if l.atHorizonLocked() || l.draining() && (l.between.waitingLocked() || l.jump.forward && !hurried) {
		return grid.Never, false
	}
	if haste >= pace.Jumping {
		l.grid.Freeze(now, false) // until the driver returns
	}
	dueBy, maxLag := now, l.cfg.MaxLag
	if c.polled() && l.grid.Started() {
		var excused time.Duration
		dueBy, excused = l.pacer.PollTime(now, l.draining())
		maxLag = roster.SaturatingSum(maxLag, excused)
	}
	if haste == pace.OnTime || l.grid.Frozen() {
		switch due := l.grid.Due(l.tick.Engine, now); {
		case due <= dueBy:
			now = max(now, due) // an engine tick that SnapToHost starts early must not move the grid
		case due > now:
			return due, false
		default: // SnapToHost leaves the engine tick to the next Poll
			return grid.Never, false
		}
	}

	var entry grid.Entry
	if c.haste == pace.Draining {
		l.tick.Engine, entry = l.grid.EnterDrain(l.tick.Engine, now, maxLag)
	} else {
		l.tick.Engine, entry = l.grid.Enter(l.tick.Engine, now, maxLag, l.pacer.Stretch(l.grid.Period(), l.controls.hold))
	}
	l.deadline = l.grid.WindowEnd(l.tick.Engine, now)
	l.current = engineTickState{Entry: entry, open: true, hurried: hurried, before: l.current.after, frames: l.idleFrames}
	l.idleFrames = frameTotals{}
	if entry.First {
		l.startGameTickLocked(now, maxLag)
	}
	l.load.late = max(l.load.late, entry.Lost)
	if c.haste != pace.Draining {
		l.load.late = max(l.load.late, entry.Late+l.grid.Window()*time.Duration(entry.Skipped))
	}
	return 0, true
}

// startGameTickLocked fixes the creatures, posts and timers of a new game tick. The lock is held, so it
// runs none of the game's code, and leaves all slow work to the scheduler.
func (l *core) startGameTickLocked(now, maxLag time.Duration) {
	l.tick.Game++
	l.midTick, l.current.before = true, progress{}
	l.game.advanceFramesLocked()
	l.current.stretched = l.grid.Stretched()
	l.load = gameTickLoad{Load: pace.Load{MaxLag: maxLag}, started: l.grid.Running(now)}
	l.spare.startRound()
	l.roster.Commit()
	var due timers.Due[*scheduled]
	l.world.held = l.controls.hold
	if !l.world.held {
		l.world.age++
		due = l.timetable.timers.Take(l.world.age)
	}
	l.sched.start(l.world, l.inbox.take(), due)
}

// skipMissedWindows moves on to the first engine tick whose deadline is not
// behind the present, without a second frame. It never passes the drain.
func (l *core) skipMissedWindows() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock.Now()
	missed := l.grid.Overrun(l.tick.Engine, now)
	l.tick.Engine += missed
	l.current.Skipped += missed
	l.deadline = l.grid.WindowEnd(l.tick.Engine, now)
}

// work lets the scheduler work while the gate is open. It then makes a newly published snapshot visible
// to other goroutines.
func (l *core) work(c call) error {
	l.working.Store(true)
	defer func() { // also after a panic
		l.working.Store(false)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.game.showPublishedLocked()
		l.midTick = l.sched.phase != PhaseDone
		l.aimAlphaLocked(c, l.sched.now)
	}()
	return l.sched.work(l.tick)
}

// endEngineTick ends the engine tick. After the drain, it also ends the game tick.
func (l *core) endEngineTick(c call) {
	l.mu.Lock()
	l.current.open, l.current.ended = false, l.tick
	l.load.Period = l.grid.Period()
	l.recordEngineTickLocked()
	if l.draining() {
		if !l.current.hurried {
			l.controls.steps = max(0, l.controls.steps-1)
		}
		l.freezeIfPausedLocked()
		l.spare.endRound()
		l.pacer.Forecast.EndGameTick(l.load.Load)
		l.landAlphaLocked(c)
	}
	l.mu.Unlock()
	if l.cfg.OnEngineTick != nil {
		took := l.sched.call(SpanHook, "OnEngineTick", func() { l.cfg.OnEngineTick(l.report()) })
		l.load.onEngineTick += took
		if l.draining() {
			l.statistics.addToLast(Profile{Callbacks: took})
		}
	}
	l.spans.flush()
}

// draining reports whether the engine tick that started last is a drain.
func (l *core) draining() bool { return l.tick.Engine == l.cfg.EngineTicks-1 }

// inProgress reports whether a game tick has started and not ended.
func (l *core) inProgress() bool { return l.current.open || !l.draining() }

// atHorizonLocked reports whether the next engine tick would start a game tick that
// SetHorizon forbids.
func (l *core) atHorizonLocked() bool { return l.draining() && l.tick.Game >= l.controls.horizon }

// standingLocked reports whether the game is paused or waits at the horizon.
func (l *core) standingLocked() bool { return l.grid.Frozen() || l.atHorizonLocked() }
