package gametick

import (
	"container/list"
	"time"

	"github.com/gametick/gametick/internal/pace"
)

// spareTime holds the background tasks. It runs them, and the work of spreads, when no engine tick has
// work to do. A round is one game tick, and every background task is owed one step in each round. A
// task that has not had that step yet is starved.
type spareTime struct {
	// The loop's lock guards these fields.
	background list.List // a list of *scheduled, in round-robin order
	all, owed  pace.Work // The expected cost of one step of every task, and of every starved task.
	round      int64
	unchecked  int // The number of tasks that nextStarved has not looked at, or -1 before its first call in a round.

	// Only the driver uses these fields.
	gate    pace.Gate
	stepper stepper
	call    call      // The driver call that is running a step.
	longest namedTime // The longest step since the last game tick ended.
}

// A spareJob is a job that runs in spare time.
type spareJob struct {
	job
	cost time.Duration // The time that the last step took.

	isBackground bool
	hasCoroutine bool // The work or the Spread's apply may have a coroutine to stop.

	urgentFrom int64 // The age at which a quarter of a Spread's time is over.

	// Only a background task uses these fields.
	place *list.Element // nil once the task has left the list
	round int64         // the last round in which the task had a step
}

func (t *spareTime) init(e env) {
	e.gate = &t.gate
	t.stepper.init(e, SpanSpare)
	// On a clock that may stand still, steps run one at a time, so that the driver notices if no time
	// passes.
	t.stepper.goOn = func() bool { return e.clock.runsByItself() && !e.clock.woken() && t.call.ctx.Err() == nil }
}

func (t *spareTime) startRound() { t.round, t.unchecked, t.owed = t.round+1, -1, t.all }

func (t *spareTime) endRound() { t.longest = namedTime{} }

func (t *spareTime) add(s *scheduled) {
	s.work.place = t.background.PushBack(s)
	t.count(s.work, 1)
}

func (t *spareTime) remove(j *spareJob) {
	if j.place != nil {
		t.count(j, -1)
		t.background.Remove(j.place)
		j.place = nil
	}
}

// count adds the cost of a background task's next step to all and owed. With a sign of -1, it subtracts
// that cost.
func (t *spareTime) count(j *spareJob, sign int) {
	t.all = t.all.Plus(j.nextStep(), sign)
	if t.starved(j) {
		t.owed = t.owed.Plus(j.nextStep(), sign)
	}
}

func (j *spareJob) nextStep() pace.Work {
	if j.cost == 0 {
		return pace.Work{New: 1}
	}
	return pace.Work{Expected: j.cost}
}

func (t *spareTime) starved(j *spareJob) bool { return j.round != t.round }

func (t *spareTime) front() *scheduled { return t.background.Front().Value.(*scheduled) }

// rotate moves the background task whose turn it is to the back, and returns it.
func (t *spareTime) rotate() *scheduled {
	s := t.front()
	t.background.MoveToBack(s.work.place)
	return s
}

// pick returns the next background task that the pacer does not tell to wait.
func (t *spareTime) pick(pacer *pace.Pacer, m *pace.Moment, idleUntil time.Duration) (*scheduled, pace.Action, pace.Limit) {
	for range min(t.background.Len(), batchSize) {
		s := t.rotate()
		step := pace.SpareStep{Cost: s.work.cost, Starved: t.starved(s.work), Shared: t.background.Len() > 1}
		if action, limit := pacer.Spare(m, idleUntil, step); action != pace.Wait {
			return s, action, limit
		}
	}
	return nil, pace.Wait, pace.Limit{}
}

// nextStarved returns the next background task if that task is starved, and otherwise nil. It also
// reports whether any task was left to look at.
func (t *spareTime) nextStarved() (s *scheduled, more bool) {
	if t.unchecked < 0 {
		t.unchecked = t.background.Len()
	}
	if t.unchecked == 0 || t.background.Len() == 0 {
		return nil, false
	}
	if s := t.front(); t.starved(s.work) {
		return s, true
	}
	return nil, true
}

// pass moves past the task that nextStarved has looked at. It reports whether s should still get its
// step, which it should not if it has been cancelled meanwhile.
func (t *spareTime) pass(s *scheduled) bool {
	t.unchecked--
	if t.background.Len() == 0 || s != nil && s.cancelled() {
		return false
	}
	return t.rotate() == s
}

// noteSteps records the steps of j that the stepper has just run.
func (t *spareTime) noteSteps(j *spareJob) {
	t.longest.include(namedTime{j.name, t.stepper.longest})
	if j.place != nil {
		t.stepper.forecast.Ran(pace.Background, pace.Batch{Work: j.nextStep()}, t.stepper.longest)
		t.count(j, -1)
		defer t.count(j, 1)
	}
	j.round, j.cost = t.round, t.stepper.longest
}

// useSpareTime works on a Spread or a background task, starting nothing from
// idleUntil on. It reports whether it has done anything.
func (l *core) useSpareTime(c call, idleUntil time.Duration) (worked bool, err error) {
	switch s, action, limit := l.pickSpare(c, idleUntil); action {
	case pace.Start:
		return true, l.runSpare(c, s, limit)
	case pace.DrawFrame:
		l.drawFrame(c)
		return true, nil
	}
	return false, nil
}

// pickSpare chooses what gets spare time, and until when.
func (l *core) pickSpare(c call, idleUntil time.Duration) (*scheduled, pace.Action, pace.Limit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spread, _, hasSpread := l.timetable.timers.NextWork()
	if l.grid.Frozen() || l.between.waitingLocked() && !l.midTick || !hasSpread && l.spare.background.Len() == 0 || l.clock.stuck() {
		return nil, pace.Wait, pace.Limit{}
	}
	m := l.momentLocked(c, l.clock.Now())
	if m.Now >= c.until {
		return nil, pace.Wait, pace.Limit{}
	}
	if hasSpread {
		step := pace.SpareStep{Cost: spread.work.cost, Spread: true, Urgent: l.world.age >= spread.work.urgentFrom}
		if action, limit := l.pacer.Spare(&m, idleUntil, step); action != pace.Wait {
			return spread, action, limit
		}
	}
	if l.current.open && l.sched.phase == PhaseDone { // runStarved is going through the background tasks
		return nil, pace.Wait, pace.Limit{}
	}
	return l.spare.pick(&l.pacer, &m, idleUntil)
}

// runStarved ends the drain with one step for each background task that has had no step in this game
// tick. It skips those steps in Close, and after Run's context has ended.
func (l *core) runStarved(c call) (done bool, idleUntil time.Duration, err error) {
	for c.haste != pace.Draining && c.ctx.Err() == nil {
		l.mu.Lock()
		s, more := l.spare.nextStarved()
		l.mu.Unlock()
		if !more {
			break
		}
		l.drawFrameIfDue(c)
		if s != nil {
			idleUntil, _ = l.holdBack(c, s.work.cost)
		}
		if idleUntil > 0 || l.clock.Now() >= c.until {
			return false, idleUntil, nil
		}
		l.mu.Lock()
		taken := l.spare.pass(s)
		l.mu.Unlock()
		if taken && c.ctx.Err() == nil {
			if err := l.runSpare(c, s, pace.Limit{}); err != nil {
				return false, 0, err
			}
		}
	}
	return true, 0, nil
}

// runSpare takes a step of s.work, and more for as long as limit admits them.
func (l *core) runSpare(c call, s *scheduled, limit pace.Limit) error {
	spare, j := &l.spare, s.work
	l.spans.makeRoom()
	spare.call = c
	spare.gate.Set(limit)
	spare.stepper.prepare(l.clock.Now(), s, j.cost, nil)
	defer func() { // also after a panic
		spare.call = call{}
		l.mu.Lock()
		defer l.mu.Unlock()
		spare.noteSteps(j)
		switch {
		case !j.finished() || s.cancelled():
		case s.isBackground():
			l.timetable.forgetLocked(s)
			spare.remove(j)
		default:
			l.timetable.timers.WorkDone(&s.timer)
		}
		if l.inProgress() {
			l.aimAlphaLocked(c, spare.stepper.now)
		}
	}()
	return spare.stepper.run(l.tick, j.current())
}
