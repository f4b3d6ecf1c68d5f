package gametick

import (
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
)

// spareSlice is how long one job may go on before the driver looks around, and
// lets other goroutines run.
const spareSlice = time.Millisecond

// spareTime is the driver's state for spreads and background tasks, which run
// when no engine tick has anything to do. A round is a game tick.
type spareTime struct {
	gate    pace.Gate
	stepper stepper
	call    call      // that is running a step
	longest namedTime // step, since the last game tick ended

	round       int64
	unchecked   int           // background tasks that runStarved has yet to look at; negative until it starts
	starvedCost time.Duration // of a step of each background task that has had none in this round
}

func (s *spareTime) init(clock *timeline) {
	s.stepper.init(clock, &s.gate)
	// On a fake clock steps go one at a time, so that the driver sees if it is stuck.
	s.stepper.goOn = func() bool { return clock.real && !clock.woken() && s.call.ctx.Err() == nil }
}

func (s *spareTime) startRound(backgroundCost time.Duration) {
	s.round, s.unchecked, s.starvedCost = s.round+1, -1, backgroundCost
}

func (s *spareTime) endRound() { s.longest = namedTime{} }

// useSpareTime works on a Spread or a background task, starting nothing from
// idleUntil on. It reports whether it has done anything.
func (l *Loop[W, E]) useSpareTime(c call, idleUntil time.Duration) (worked bool, err error) {
	s, limit := l.pickSpare(c, idleUntil)
	if s == nil {
		return false, nil
	}
	if limit.Frame.Holds(l.clock.Now(), s.work.cost) { // it cannot wait, so the frame comes early
		l.drawFrame(c)
		return true, nil
	}
	return true, l.runSpare(c, s, limit)
}

// pickSpare chooses what gets spare time, and until when.
func (l *Loop[W, E]) pickSpare(c call, idleUntil time.Duration) (*scheduled, pace.Limit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spread, hasSpread := l.inbox.timers.NextWork()
	background := &l.inbox.background
	if l.grid.Frozen() || !hasSpread && background.Len() == 0 || l.clock.stuck() {
		return nil, pace.Limit{}
	}
	now, smooth := l.clock.Now(), l.cfg.Pacing == Smooth
	if now >= c.until {
		return nil, pace.Limit{}
	}
	limit := pace.Limit{Deadline: idleUntil, Break: min(c.until, l.nextFrame(c), now+spareSlice)}
	if smooth {
		limit.Frame = l.frameFence(c, now, grid.Never)
	}

	if hasSpread && (!smooth || l.isUrgent(spread.work)) {
		return spread, limit
	}
	if hasSpread && l.fitsSpareTime(c, now, idleUntil, spread.work.cost) {
		limit.Break = now // one step, since the next may not fit
		return spread, limit
	}
	if l.current.open && l.sched.phase == PhaseDone {
		return nil, limit // runStarved is going through the background tasks
	}
	if smooth || background.Len() > 1 {
		limit.Break = now
	}
	for range min(background.Len(), batchSize) {
		s := l.nextBackground()
		if !smooth || l.fitsSpareTime(c, now, idleUntil, s.work.cost) || l.cannotWait(c, now, s.work) {
			return s, limit
		}
	}
	return nil, limit
}

// isUrgent reports whether Smooth should let a Spread's step start even if it does
// not fit. How much work it has left is not known, and what is left when it is due
// makes a game tick late. So it is held back only in the first quarter of its time,
// only until one has been late, or else while the game tick's own work is held back.
func (l *Loop[W, E]) isUrgent(j *spareJob) bool {
	oversized := j.cost > l.frameInterval()-l.smooth.Frame
	return l.sched.phase == PhaseDone && (oversized || l.tick.Game >= j.urgentFrom || l.sched.tasks.spreadWasLate)
}

// fitsSpareTime reports whether a step delays neither a frame, nor the host, nor
// the next game tick. It needs l.mu.
func (l *Loop[W, E]) fitsSpareTime(c call, now, idleUntil, cost time.Duration) bool {
	until := idleUntil
	if l.beat != nil {
		until = min(l.nextFrame(c), max(idleUntil, l.grid.End(now)))
	}
	budget := pace.Fence{At: c.until, Room: grid.Never, Usable: l.supply(c).Budget}
	return cost <= until-now && !budget.Holds(now, cost)
}

// cannotWait reports whether a background task should take its one step of this
// game tick now, although it does not fit. Left to the drain, several such steps
// would add up to a freeze and make the game tick late. It needs l.mu.
func (l *Loop[W, E]) cannotWait(c call, now time.Duration, j *spareJob) bool {
	if j.round == l.spare.round || l.sched.phase != PhaseDone {
		return false
	}
	interval := l.frameInterval()
	return j.cost > interval-l.smooth.Frame || l.spare.starvedCost > l.roomAfter(c, now, now+interval)
}

// nextBackground returns the background task whose turn it is, and moves it to the
// back. It needs l.mu, and there must be one.
func (l *Loop[W, E]) nextBackground() *scheduled {
	front := l.inbox.background.Front()
	l.inbox.background.MoveToBack(front)
	return front.Value.(*scheduled)
}

// runStarved ends the drain with a step for each background task that has had
// none in this game tick. A drain that is forced, or whose Run has ended, skips them.
func (l *Loop[W, E]) runStarved(c call) (done bool, idleUntil time.Duration, err error) {
	for c.mode != forcedDrain && c.ctx.Err() == nil {
		s, more := l.peekStarved()
		if !more {
			break
		}
		l.drawFrameIfDue(c)
		if s != nil && l.cfg.Pacing == Smooth {
			idleUntil, _ = l.holdBack(c, s.work.cost)
		}
		if idleUntil > 0 || l.clock.Now() >= c.until {
			return false, idleUntil, nil
		}
		if l.advanceStarved(s) && c.ctx.Err() == nil {
			if err := l.runSpare(c, s, pace.Limit{}); err != nil {
				return false, 0, err
			}
		}
	}
	return true, 0, nil
}

// peekStarved returns the next background task if it is starved, and reports
// whether any is left to check.
func (l *Loop[W, E]) peekStarved() (s *scheduled, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare.unchecked < 0 {
		l.spare.unchecked = l.inbox.background.Len()
	}
	if l.spare.unchecked == 0 || l.inbox.background.Len() == 0 {
		return nil, false
	}
	if s = l.inbox.background.Front().Value.(*scheduled); s.work.round == l.spare.round {
		s = nil
	}
	return s, true
}

// advanceStarved moves past the task that peekStarved has seen, and reports whether
// it is to have a step.
func (l *Loop[W, E]) advanceStarved(s *scheduled) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spare.unchecked--
	if l.inbox.background.Len() == 0 || s != nil && s.cancelled() {
		return false
	}
	return l.nextBackground() == s
}

// runSpare takes a step of s.work, and more for as long as limit admits them.
func (l *Loop[W, E]) runSpare(c call, s *scheduled, limit pace.Limit) error {
	spare, j := &l.spare, s.work
	spare.call = c
	spare.gate.Set(limit)
	spare.stepper.prepare(l.clock.Now(), s, j.cost, nil)
	defer func() { // also after a panic
		spare.call = call{}
		spare.longest.include(namedTime{j.name, spare.stepper.longest})
		l.mu.Lock()
		defer l.mu.Unlock()
		if j.place != nil && j.round != spare.round {
			spare.starvedCost = max(0, spare.starvedCost-j.cost)
		}
		l.inbox.noteStep(j, spare.round, spare.stepper.longest)
		switch {
		case !j.finished() || s.cancelled():
		case s.isBackground:
			s.handle.Store(nil)
			l.inbox.removeBackground(j)
		default:
			l.inbox.timers.WorkDone(&s.timer)
		}
	}()
	return spare.stepper.run(l.tick, &j.job)
}
