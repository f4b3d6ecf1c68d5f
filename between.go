package gametick

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/store"
)

// offGrid is the work that belongs to no engine tick, and so goes on in a pause and at
// the horizon: the tasks of Between and Reset, and what they or FinishSpreads wait for.
type offGrid struct {
	used atomic.Bool // until then, a game tick costs the driver nothing here

	// These need the loop's lock.
	tasks          store.Queue[betweenJob]
	spreadsThrough int64 // the work of spreads that are due up to this game tick must be done
	running        bool  // a step of one of the tasks is running

	// These belong to the driver.
	stepper stepper
}

type betweenJob struct {
	job
	afterSpreads bool // it waits for FinishSpreads
}

// waiting reports whether a task has a step to take. Only the driver may call it.
func (o *offGrid) waiting() bool {
	for o.tasks.Len() > 0 && o.tasks.Front().finished() {
		o.tasks.Pop()
		o.tasks.Shrink()
	}
	return o.tasks.Len() > 0
}

// Between runs t between two game ticks: as soon as the one in progress has
// published, or at once if none is. No game tick starts until t is over. Tasks run in
// the order given, in slices with frames in between, and in Close at the latest.
//
// It works in a pause and at the horizon too. In a pause the rest of the game
// tick's work is done for it, while the frames' snapshots and Alpha stand.
//
// Between fails with [ErrClosed], or if t is the zero Task. It is safe for concurrent use.
func (l *Loop[W, E]) Between(t Task) error {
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

// FinishSpreads sees to it that the work of the spreads that are due up to a game
// tick gets done: it goes on in a pause, and Close and Reset finish it before they drop
// the spreads. A later call replaces an earlier one, and math.MinInt64 asks for nothing.
// It is safe for concurrent use.
func (l *Loop[W, E]) FinishSpreads(game int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offGrid.spreadsThrough = game
	l.wakeOffGrid()
}

// wakeOffGrid needs l.mu.
func (l *Loop[W, E]) wakeOffGrid() {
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
func (l *Loop[W, E]) nextOffGrid(c call) offGridPiece {
	o := &l.offGrid
	hasTask := o.waiting()
	paused := c.mode == whenDue && l.grid.Frozen()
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
// reports whether it has got anywhere.
func (l *Loop[W, E]) workOffGrid(c call, idleUntil time.Duration) (worked bool, err error) {
	if !l.offGrid.used.Load() {
		return false, nil
	}
	l.mu.Lock()
	arrived := l.endFastForward()
	piece := l.nextOffGrid(c)
	if piece == (offGridPiece{}) {
		l.mu.Unlock()
		return arrived, nil
	}
	m := l.moment(c, l.clock.Now())
	limit := l.pacer.OffGrid(&m, idleUntil)
	l.gate.Set(limit)
	l.mu.Unlock()

	switch {
	case m.Now >= c.until:
		return false, nil
	case l.beat == nil && l.frameIsOverdue(c):
		l.drawFrame(c)
		return true, nil
	case piece.gameTick:
		err = l.work(c)
		worked = l.sched.phase == PhaseDone || l.gate.Admits(l.sched.now, l.sched.nextCost()) || !l.gate.Open(l.sched.now)
	case piece.spread != nil:
		if worked = !limit.Budget.Holds(m.Now, piece.spread.work.cost); worked {
			err = l.runSpare(c, piece.spread, limit)
		}
	default:
		worked, err = true, l.runBetween(m.Now, piece.task)
	}
	return worked || err != nil, err
}

func (l *Loop[W, E]) runBetween(now time.Duration, j *job) error {
	setRunning := func(running bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.offGrid.running = running
	}
	setRunning(true)
	defer setRunning(false)
	l.offGrid.stepper.prepare(now, nil, 0, nil)
	return l.offGrid.stepper.run(l.tick, j)
}

// finishOffGrid does all of that work that can be done now, for a driver that has no budget.
func (l *Loop[W, E]) finishOffGrid(c call) error {
	for {
		if worked, err := l.workOffGrid(c, grid.Never); !worked || err != nil {
			return err
		}
		l.drawFrameIfDue(c)
	}
}

// drainOffGrid is finishOffGrid with no frames, and past any step errors.
func (l *Loop[W, E]) drainOffGrid() (errs []error) {
	for {
		err := l.finishOffGrid(call{context.Background(), forcedDrain, grid.Never})
		if err == nil {
			l.jump.arrived = false // the caller is about to return anyway
			return errs
		}
		errs = append(errs, err)
	}
}

func (o *offGrid) init(e env) {
	o.spreadsThrough = math.MinInt64
	o.stepper.init(e)
}
