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

// A betweenQueue holds the work that belongs to no engine tick, and that therefore goes on in a pause
// and at the horizon. That work is the tasks of Between and Reset, and whatever those tasks or
// FinishSpreads are waiting for.
type betweenQueue struct {
	used atomic.Bool // Until the queue is first used, the driver does not look at it.

	// The loop's lock guards these fields.
	tasks          store.Queue[betweenJob]
	spreadsThrough int64         // Spreads that are due up to this age (see worldTime) must finish their work.
	running        bool          // A step of one of the tasks is running.
	busySince      time.Duration // When the present run of tasks began, or Never if there is no task.

	// Only the driver uses these fields.
	stepper stepper
	drew    bool // A frame has been drawn for this work, and none of the work has run since.
}

type betweenJob struct {
	job
	// isReset marks the job of a Reset. That job waits for the spreads that FinishSpreads has named,
	// and its errors do not go to OnTaskError.
	isReset bool
}

// waitingLocked drops the tasks that are over, and reports whether any is left. Only the driver may call it.
func (q *betweenQueue) waitingLocked() bool {
	for q.tasks.Len() > 0 && q.tasks.Front().finished() {
		q.tasks.Pop()
		q.tasks.Shrink()
	}
	if q.tasks.Len() == 0 {
		q.busySince = grid.Never
	}
	return q.tasks.Len() > 0
}

// Between runs t between two game ticks, when the world is whole. Most games never need it. The task
// runs as soon as the game tick in progress has published, and if no game tick is in progress, a
// running driver runs the task at once. No game tick starts until t is over. Tasks run in the order
// given, with frames between their steps, and in Close at the latest.
//
// Between fails with [ErrClosed], or if t is the zero Task. It is safe for concurrent use.
//
// A task that t passes to Between also runs before the next game tick, so a task must not queue itself
// for ever. To run a task after every game tick, call Between in Publish.
//
// Between also works in a pause and at the horizon. In a pause, the loop first finishes the work of the
// game tick in progress, while the frames' snapshots and Alpha stand still.
func (h *handle) Between(t Task) error {
	l := coreOf(h)
	if t.zero() {
		return errZeroTask
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lifecycle.stage >= refusingAll {
		return ErrClosed
	}
	l.between.tasks.Push(betweenJob{job: job{Task: t}})
	l.wakeBetweenLocked()
	return nil
}

// FinishSpreads lets the work of spreads go on during a pause or a hold, as behind a loading screen.
// Most games never need it. It applies to the spreads that are due up to the given game tick. If that
// game tick or an earlier one is in progress, the loop first finishes that game tick's work, as it does
// for Between. Close and Reset finish the work of those spreads before they drop the spreads.
//
// The request lasts until the next call of FinishSpreads or Reset. Pass math.MinInt64 to withdraw it.
// FinishSpreads is safe for concurrent use.
func (h *handle) FinishSpreads(game int64) {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	heldTicks := l.tick.Game - l.world.age
	l.between.spreadsThrough = max(game, math.MinInt64+heldTicks) - heldTicks
	l.wakeBetweenLocked()
}

func (l *core) wakeBetweenLocked() {
	l.between.used.Store(true)
	l.clock.wakeUp()
}

// A betweenPiece is what workBetween has to do next. At most one field is set.
type betweenPiece struct {
	gameTick bool // The game tick in progress has work left.
	spread   *scheduled
	task     *job
}

func (l *core) nextBetweenLocked(c call) betweenPiece {
	q := &l.between
	hasTask := q.waitingLocked()
	paused := c.haste == pace.OnTime && l.grid.Frozen()
	if l.current.open || l.hurriedLocked() && l.inProgress() {
		return betweenPiece{} // engine ticks come first, and they are running
	}
	if l.midTick { // tasks wait for the game tick's end, and the spreads that are due in it are in the task queue
		return betweenPiece{gameTick: paused && (hasTask || l.world.age <= q.spreadsThrough)}
	}
	spread, due, hasSpread := l.timetable.timers.NextWork()
	spreadIsOwed := hasSpread && due <= q.spreadsThrough
	taskWaitsForSpread := hasTask && spreadIsOwed && q.tasks.Front().isReset
	gameStands := paused || l.controls.hold || l.atHorizonLocked() || l.lifecycle.stage > running // otherwise the spread ends by itself
	switch {
	case hasTask && !taskWaitsForSpread:
		return betweenPiece{task: q.tasks.Front().current()}
	case taskWaitsForSpread, spreadIsOwed && gameStands:
		return betweenPiece{spread: spread}
	}
	return betweenPiece{}
}

// workBetween does one slice of the betweenQueue's work, and starts nothing from idleUntil on. It
// reports whether it has done any work, and if not, whether there is work that has to wait.
func (l *core) workBetween(c call, idleUntil time.Duration) (worked, waits bool, err error) {
	q := &l.between
	if !q.used.Load() {
		return false, false, nil
	}
	l.spans.makeRoom()
	l.mu.Lock()
	arrived := l.endFastForwardLocked()
	piece := l.nextBetweenLocked(c)
	if piece == (betweenPiece{}) {
		l.mu.Unlock()
		return arrived, false, nil
	}
	m := l.momentLocked(c, l.clock.Now())
	limit := l.pacer.Between(&m, idleUntil)
	l.gate.Set(limit)
	l.mu.Unlock()

	switch {
	case m.Now >= c.until:
	case l.beat == nil && !q.drew && l.frameIsOverdue(c): // frames that use up each Poll must not starve the work
		q.drew = true
		l.drawFrame(c)
		return true, false, nil
	case piece.gameTick:
		worked, err = l.workInPause(c)
	case piece.task != nil:
		worked, err = true, l.runBetween(m.Now, piece.task)
	case !limit.Budget.Holds(m.Now, piece.spread.work.cost):
		worked, err = true, l.runSpare(c, piece.spread, limit)
	}
	q.drew = q.drew && !worked
	return worked, !worked, err
}

// workInPause goes on with the game tick's work. It reports false if the pacer has held back the very
// first piece.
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
	q, name := &l.between, j.name
	l.mu.Lock()
	q.running, q.busySince = true, min(q.busySince, now)
	q.stepper.onError = l.cfg.OnTaskError
	if q.tasks.Front().isReset {
		q.stepper.onError = nil
	}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		q.running = false
		l.recordBetweenLocked(name, q.stepper.now-now, q.stepper.longest)
		q.waitingLocked()
	}()
	q.stepper.prepare(now, nil, 0, nil)
	return q.stepper.run(l.tick, j)
}

// finishBetween does all the betweenQueue's work that can be done now. It is for a driver that has no
// budget.
func (l *core) finishBetween(c call) error {
	for {
		if worked, _, err := l.workBetween(c, grid.Never); !worked || err != nil {
			return err
		}
		l.drawFrameIfDue(c)
	}
}

// drainBetween is finishBetween with no frames, and past any step errors.
func (l *core) drainBetween() (errs []error) {
	for {
		err := l.finishBetween(call{context.Background(), pace.Draining, grid.Never})
		if err == nil {
			l.jump.arrived = false // the caller is about to return anyway
			return errs
		}
		errs = append(errs, err)
	}
}

func (q *betweenQueue) init(e env) {
	q.spreadsThrough, q.busySince = math.MinInt64, grid.Never
	q.stepper.init(e, SpanBetween)
}

// MidTick reports what the driver is doing. Most games never need it.
//
// started is true if a game tick has started and has not published yet. A world that changes in place
// is whole only while started is false.
//
// working is true while the driver is in Begin, RollUp, Publish, a turn or a queued task, or in a game
// tick's OnFault, OnVerdict or OnRemove. It is false in Render, in OnEngineTick, in a task of Between
// and in spare time.
//
// MidTick is safe for concurrent use, and gives the same answer to every goroutine.
func (h *handle) MidTick() (started, working bool) {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.midTick, l.working.Load()
}
