package gametick

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/store"
)

// offGrid is the work that belongs to no engine tick, and so goes on in a pause and at
// the horizon: the tasks of Between and Reset, and what they or FinishSpreads wait for.
type offGrid struct {
	used atomic.Bool // until then, a game tick costs the driver nothing here

	// These need the loop's lock.
	tasks          store.Queue[betweenJob]
	spreadsThrough int64         // the work of spreads that are due up to this game tick must be done
	running        bool          // a step of one of the tasks is running
	busySince      time.Duration // when the first step ran, if tasks have waited ever since; otherwise Never

	// These belong to the driver.
	stepper stepper
	drew    bool // a frame has been drawn for this work, and none of it has run since
}

type betweenJob struct {
	job
	afterSpreads bool // it waits for FinishSpreads
}

// waiting drops the tasks that are over, and reports whether any is left. Only the driver may call it, with the lock.
func (o *offGrid) waiting() bool {
	for o.tasks.Len() > 0 && o.tasks.Front().finished() {
		o.tasks.Pop()
		o.tasks.Shrink()
	}
	if o.tasks.Len() == 0 {
		o.busySince = grid.Never
	}
	return o.tasks.Len() > 0
}

// Between runs t between two game ticks: as soon as the one in progress has
// published, or at once if none is. No game tick starts until t is over. Tasks run in
// the order given, in slices with frames in between, and in Close at the latest.
//
// One that t queues comes before the next game tick too, so a task must not queue itself
// for ever. To run after every game tick, call Between in Publish.
//
// It works in a pause and at the horizon too. In a pause the rest of the game
// tick's work is done for it, while the frames' snapshots and Alpha stand.
//
// Between fails with [ErrClosed], or if t is the zero Task. It is safe for concurrent use.
func (l *Loop[W, E]) Between(t Task) error { return l.core.Between(t) }

func (l *core) Between(t Task) error {
	if t.zero() {
		return errZeroTask
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage >= refusingAll {
		return ErrClosed
	}
	l.offGrid.tasks.Push(betweenJob{job: job{Task: t}})
	l.wakeOffGrid()
	return nil
}

// FinishSpreads lets the work of the spreads that are due up to the given game tick go on
// in a pause, as behind a loading screen. If a game tick up to that one is in progress, its work
// is done first, as for Between. Close and Reset finish that work before they drop the spreads.
//
// It holds until the next call or Reset, and math.MinInt64 asks for nothing. It is safe for
// concurrent use.
func (l *Loop[W, E]) FinishSpreads(game int64) { l.core.FinishSpreads(game) }

func (l *core) FinishSpreads(game int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offGrid.spreadsThrough = game
	l.wakeOffGrid()
}

// wakeOffGrid needs l.mu.
func (l *core) wakeOffGrid() {
	l.offGrid.used.Store(true)
	l.clock.wakeUp()
}

// An offGridPiece is what workOffGrid has to do next. At most one field is set.
type offGridPiece struct {
	gameTick bool // the rest of its work
	spread   *scheduled
	task     *job
}

// nextOffGrid needs l.mu.
func (l *core) nextOffGrid(c call) offGridPiece {
	o := &l.offGrid
	hasTask := o.waiting()
	paused := c.haste == pace.OnTime && l.grid.Frozen()
	if l.current.open || l.hurried() && l.inProgress() {
		return offGridPiece{} // engine ticks come first, and they are running
	}
	if l.midTick { // tasks wait for its end, and the spreads that are due in it are in its queue
		return offGridPiece{gameTick: paused && (hasTask || l.tick.Game <= o.spreadsThrough)}
	}
	spread, due, hasSpread := l.inbox.timers.NextWork()
	spreadIsOwed := hasSpread && due <= o.spreadsThrough
	taskWaitsForSpread := hasTask && spreadIsOwed && o.tasks.Front().afterSpreads
	gameStands := paused || l.atHorizon() || l.lifecycle.stage > running // otherwise the spread ends by itself
	switch {
	case hasTask && !taskWaitsForSpread:
		return offGridPiece{task: o.tasks.Front().current()}
	case taskWaitsForSpread, spreadIsOwed && gameStands:
		return offGridPiece{spread: spread}
	}
	return offGridPiece{}
}

// workOffGrid does a slice of that work, starting nothing from idleUntil on. It
// reports whether it has got anywhere, and otherwise whether a piece has to wait.
func (l *core) workOffGrid(c call, idleUntil time.Duration) (worked, waits bool, err error) {
	o := &l.offGrid
	if !o.used.Load() {
		return false, false, nil
	}
	l.mu.Lock()
	arrived := l.endFastForward()
	piece := l.nextOffGrid(c)
	if piece == (offGridPiece{}) {
		l.mu.Unlock()
		return arrived, false, nil
	}
	m := l.moment(c, l.clock.Now())
	limit := l.pacer.OffGrid(&m, idleUntil)
	l.gate.Set(limit)
	l.mu.Unlock()

	switch {
	case m.Now >= c.until:
	case l.beat == nil && !o.drew && l.frameIsOverdue(c): // frames that use up each Poll must not starve the work
		o.drew = true
		l.drawFrame(c)
		return true, false, nil
	case piece.gameTick:
		worked, err = l.workInPause(c)
	case piece.task != nil:
		worked, err = true, l.runBetween(m.Now, piece.task)
	case !limit.Budget.Holds(m.Now, piece.spread.work.cost):
		worked, err = true, l.runSpare(c, piece.spread, limit)
	}
	o.drew = o.drew && !worked
	return worked, !worked, err
}

// workInPause goes on with the game tick, and reports false if the pacing has held it back at once.
func (l *core) workInPause(c call) (worked bool, _ error) {
	before := l.sched.progress()
	if err := l.work(c); err != nil || l.sched.phase == PhaseDone {
		return true, err
	}
	done := l.sched.progress().since(before)
	heldBack := l.gate.Open(l.sched.now) && !l.gate.Admits(l.sched.now, l.sched.nextCost())
	return done.turns+done.steps > 0 || !heldBack, nil
}

func (l *core) runBetween(now time.Duration, j *job) error {
	o := &l.offGrid
	l.mu.Lock()
	o.running, o.busySince = true, min(o.busySince, now)
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		o.running = false
		o.waiting()
	}()
	o.stepper.prepare(now, nil, 0, nil)
	return o.stepper.run(l.tick, j)
}

// finishOffGrid does all of that work that can be done now, for a driver that has no budget.
func (l *core) finishOffGrid(c call) error {
	for {
		if worked, _, err := l.workOffGrid(c, grid.Never); !worked || err != nil {
			return err
		}
		l.drawFrameIfDue(c)
	}
}

// drainOffGrid is finishOffGrid with no frames, and past any step errors.
func (l *core) drainOffGrid() (errs []error) {
	for {
		err := l.finishOffGrid(call{context.Background(), pace.Draining, grid.Never})
		if err == nil {
			l.jump.arrived = false // the caller is about to return anyway
			return errs
		}
		errs = append(errs, err)
	}
}

func (o *offGrid) init(e env) {
	o.spreadsThrough, o.busySince = math.MinInt64, grid.Never
	o.stepper.init(e)
}

// A jump takes the loop to another game tick without waiting: a Reset or a FastForward.
// When it has arrived, the loop stands there as a new one does.
type jump struct {
	// These need the loop's lock.
	resets  int   // that have been asked for, and have not ended
	forward bool  // a FastForward is under way
	target  int64 // its last game tick

	arrived bool // the driver, to which this belongs, has yet to return for it
}

// FastForward plays up to the end of the given game tick without waiting, in a pause too.
// Frames go on. At the horizon it waits, and goes on when that moves. The loop then stands as
// after a Reset: frames show what was published last, and Poll, EngineTick and GameTick return.
//
// A later call replaces an earlier one, so a game tick that is past ends it, once the one in
// progress is finished. Reset and Close call it off. It is safe for concurrent use.
func (l *Loop[W, E]) FastForward(game int64) { l.core.FastForward(game) }

func (l *core) FastForward(game int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jump.forward, l.jump.target = true, game
	l.wakeOffGrid()
}

// hurried reports whether the next engine tick is to start without waiting, for a
// Reset or a FastForward. It needs l.mu.
func (l *core) hurried() bool {
	if l.inProgress() {
		return l.jump.forward || l.jump.resets > 0
	}
	return l.jump.forward && l.tick.Game < l.jump.target
}

// endFastForward ends a FastForward that has arrived, and reports whether there was one.
// It needs l.mu.
func (l *core) endFastForward() bool {
	if !l.jump.forward || l.hurried() || l.jump.resets > 0 {
		return false
	}
	l.jump.forward = false
	l.arrive()
	return true
}

// arrive makes the loop stand before its next game tick as a new loop does. It needs l.mu.
func (l *core) arrive() {
	l.game.settleFramesLocked()
	l.grid.Restart()
	l.jump.arrived = true
}

// reportArrival reports, once, that a jump has arrived and the tasks of Between behind it have run.
func (l *core) reportArrival(c call) bool {
	if !l.jump.arrived {
		return false
	}
	l.mu.Lock()
	over := !l.jump.forward && !l.offGrid.waiting()
	undrawn := l.beat == nil && l.standing()
	l.mu.Unlock()
	l.jump.arrived = !over
	if over && undrawn {
		l.drawFrame(c) // no engine tick is coming that would show it
	}
	return over
}
