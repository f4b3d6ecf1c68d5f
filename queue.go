package gametick

import (
	"fmt"
	"time"

	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/timers"
)

// batchSize is the number of small items, such as timers, that the loop handles between two readings of
// the clock.
const batchSize = 256

// The creatureQueue gives each creature its turn, and tells the game about creatures that fault or
// leave. A notice is one call of OnFault, OnVerdict or OnRemove. The queue takes each notice off its
// list before it calls the callback. So if a callback panics, that notice is not repeated, and the
// other notices are not lost.
type creatureQueue struct {
	env
	roster  *roster.Roster
	ownerOf func(uint64) uint64
	pool    pool
	game    typedGame
	removed store.Queue[uint64] // The creatures for which OnRemove has not been called yet.

	// These fields last for one game tick.
	world     worldTime
	linedUp   bool
	faults    int
	callbacks time.Duration // The time spent in callbacks since the last takeCallbackTime.
}

func (q *creatureQueue) init(e env, game typedGame, members *roster.Roster) {
	q.env, q.game, q.roster = e, game, members
	if e.cfg.Owner != nil {
		q.ownerOf = func(id uint64) (owner uint64) {
			q.call(SpanHook, "Owner", func() { owner = q.cfg.Owner(CreatureID(id)) })
			return owner
		}
	}
	q.pool.init(e, game)
}

func (q *creatureQueue) start(world worldTime) {
	q.world, q.linedUp, q.faults = world, false, 0
	q.removed.Rewind()
	q.pool.start()
}

// lineUp applies Add, Remove and Wake to the lineup, and reports whether it has finished.
func (q *creatureQueue) lineUp(game int64) bool {
	if !q.linedUp {
		at := roster.Moment{Game: game, Age: q.world.age}
		if q.world.held {
			at = roster.Moment{Age: q.world.next(), Held: true}
		}
		q.pool.takeReturned(&q.removed)
		update := func() bool { return q.roster.Update(at, q.ownerOf, &q.removed) }
		if !q.measure(pace.Changes, q.roster.Backlog, func() bool { return q.inBatches(update) }) {
			return false
		}
		q.linedUp = true
		q.pool.setLineup(q.roster.Lineup(), q.roster.Scattered(), game)
	}
	return q.inBatches(q.pool.weigh) && q.notify()
}

// measure calls work, and tells the forecast how long the pieces took and how many are left. backlog
// returns the number of pieces that are left.
func (q *creatureQueue) measure(kind pace.Kind, backlog func() int, work func() (done bool)) bool {
	before := backlog()
	if q.forecast == nil || before == 0 {
		return work()
	}
	start := q.clock.Now()
	done := work()
	q.forecast.Ran(kind, pace.Batch{Work: pace.Work{New: max(0, before-backlog())}}, q.clock.Now()-start)
	q.forecast.Waiting(kind, pace.Work{New: backlog()})
	return done
}

// run gives the turns that the gate admits, and reports whether every creature has had its turn.
func (q *creatureQueue) run(tick Tick) bool {
	if q.world.held {
		return q.notify()
	}
	if q.forecast != nil {
		defer q.reportTurns(q.clock.Now())
	}
	all := len(q.roster.Lineup())
	end := q.gate.Creatures.Of(all)
	for more := q.notify(); more; {
		more = q.takeTurns(tick, end)
		if !q.notify() {
			return false
		}
		if q.pool.done() == all {
			q.pool.finish()
			return true
		}
	}
	return false
}

// reportTurns tells the forecast about the turns since start. Their time includes the notices that they
// caused.
func (q *creatureQueue) reportTurns(start time.Duration) {
	q.forecast.Ran(pace.Turns, q.pool.tally.unreported, q.clock.Now()-start)
	q.pool.tally.unreported = pace.Batch{}
}

// takeTurns lets the pool work up to the place end, and reports whether the pool was started.
func (q *creatureQueue) takeTurns(tick Tick, end int) bool {
	q.roster.StartTurns(q.world.age)
	defer func() { q.roster.EndTurns(q.pool.tally.slept) }()
	if !q.inBatches(func() bool { return q.pool.openAccounts(q.world.age) }) {
		return false
	}
	if q.pool.done() >= end || !q.gate.Admits(q.clock.Now(), q.pool.nextCost()) {
		return false
	}
	before := q.pool.tally.count
	q.call(SpanTurns, "creatures", func() {
		defer func() { q.spans.countPieces(q.pool.tally.count - before) }()
		q.pool.run(tick, q.world.age, end)
	})
	return true
}

// notify gives the notices of removals and faults, and reports whether all have been given.
func (q *creatureQueue) notify() bool {
	if q.cfg.OnRemove == nil {
		q.removed = store.Queue[uint64]{}
	}
	return q.measure(pace.Notices, q.notices, q.giveNotices)
}

func (q *creatureQueue) notices() int { return q.removed.Len() + len(q.pool.outcomes) }

// giveNotices checks the deadline only after the notices have taken some time. So the fault of a turn
// that ends past the deadline is still reported at once.
func (q *creatureQueue) giveNotices() bool {
	for first := time.Duration(-1); q.notices() > 0; {
		now := q.clock.Now()
		if first < 0 {
			first = now
		}
		switch {
		case now >= q.gate.Break || now > first && !q.gate.Open(now):
			return false
		case q.removed.Len() > 0:
			q.notifyRemoved()
		default:
			q.handleOutcome(q.pool.takeOutcome())
		}
	}
	return true
}

func (q *creatureQueue) notifyRemoved() {
	if id := q.removed.Pop(); q.cfg.OnRemove != nil {
		q.callBack("OnRemove", func() { q.cfg.OnRemove(CreatureID(id)) })
	}
}

func (q *creatureQueue) callBack(name string, callback func()) {
	q.callbacks += q.call(SpanHook, name, callback)
}

func (q *creatureQueue) takeCallbackTime() (d time.Duration) {
	d, q.callbacks = q.callbacks, 0
	return d
}

// handleOutcome acts on a turn that was lost or went wrong.
func (q *creatureQueue) handleOutcome(o outcome) {
	m := q.roster.Lineup()[o.place]
	m.Suspect = m.Suspect || o.suspect
	if o.fault.Removed {
		q.roster.Evict(m)
		if !o.leftBehind {
			q.removed.Push(m.ID)
		}
	}
	if o.fault.Err != nil {
		q.faults++
		defer q.callBack("OnFault", func() { q.cfg.OnFault(o.fault) }) // also if OnVerdict panics
	}
	if (o.lost || o.timedOut) && q.cfg.OnVerdict != nil {
		q.callBack("OnVerdict", func() { q.cfg.OnVerdict(Verdict{ID: o.fault.ID, TimedOut: o.timedOut}) })
	}
}

// removeAll empties the roster, and makes next the age of the roster's next game tick. It returns a
// task that calls OnRemove for the old creatures.
func (q *creatureQueue) removeAll(shuffle uint64, next int64) Task {
	old := q.roster.Restart(shuffle, next)
	q.pool.start()
	q.pool.takeReturned(&q.removed)
	return Task{name: "OnRemove", count: q.removed.Len() + old.Len(), fn: func(int) error {
		var id uint64
		present := q.removed.Len() > 0
		if present {
			id = q.removed.Pop()
		} else {
			id, present = old.Next()
		}
		if present && q.cfg.OnRemove != nil {
			q.cfg.OnRemove(CreatureID(id))
		}
		return nil
	}}
}

// close removes every creature. A later call of close calls OnRemove for the turns that were left
// behind and have returned since.
func (q *creatureQueue) close() {
	q.pool.close()
	q.game.freeEvents()
	q.pool.takeReturned(&q.removed)
	q.roster.Close(&q.removed)
	for q.removed.Len() > 0 {
		q.notifyRemoved()
	}
	q.removed = store.Queue[uint64]{}
}

// The taskQueue runs a game tick's tasks, first in, first out.
type taskQueue struct {
	env
	stepper stepper
	timers  *timetable

	// These tasks have not been moved into jobs yet. They are moved in this order.
	posts    store.Queue[post]
	due      timers.Due[*scheduled]
	rolledUp []Task

	jobs   store.Queue[queued]
	tally  taskTally
	byName nameTimes
}

// A taskTally is what the task queue has done in a game tick.
type taskTally struct {
	queued, finished, steps int
	costliest, longestStep  namedTime
	nextRolledUp            int // The index that rolledUp[0] had in the slice that RollUp returned.
}

// A queued is a task in the queue. For a timer or a Spread, the embedded job is the job of
// scheduled.apply.
type queued struct {
	job
	scheduled *scheduled
}

// work returns the job of a Spread's work, which runs before the Spread's apply. It returns nil for any
// other task.
func (t *queued) work() *job {
	if s := t.scheduled; s != nil && s.work != nil {
		return &s.work.job
	}
	return nil
}

// nextJob returns the job that has a step to take, or nil if the task is over.
func (t *queued) nextJob() *job {
	if t.scheduled != nil && t.scheduled.cancelled() {
		return nil
	}
	if work := t.work(); work != nil && !work.finished() {
		return work.current()
	}
	return t.current()
}

func (q *taskQueue) init(e env, timers *timetable) {
	q.env, q.timers = e, timers
	q.stepper.init(e, SpanTask)
}

// start takes a new game tick's posts and due timers. It leaves an empty queue in the place of the
// posts.
func (q *taskQueue) start(posts *store.Queue[post], due timers.Due[*scheduled]) {
	q.posts.Rewind()
	q.jobs.Rewind()
	q.byName.used = 0
	q.byName.others.Rewind()
	q.posts, *posts = *posts, q.posts
	q.due, q.tally = due, taskTally{queued: q.jobs.Len()}
}

// takeIn moves one batch of the posts and timers into jobs, and reports whether all have been moved.
func (q *taskQueue) takeIn() (done bool) {
	for range batchSize {
		if q.posts.Len() > 0 {
			p := q.posts.Pop()
			q.push(&p.Task, p.caller, nil)
		} else if s, ok := q.due.Next(); ok {
			q.push(&s.apply, nil, s)
		} else {
			return true
		}
	}
	return false
}

// seal adds RollUp's tasks, which are the last tasks of the game tick.
func (q *taskQueue) seal(tick Tick, tasks []Task) error {
	q.rolledUp = tasks
	return q.takeInRolledUp(tick)
}

// takeInRolledUp moves RollUp's tasks into jobs while there is time. It returns an error for the first
// zero Task, and the other tasks still run.
func (q *taskQueue) takeInRolledUp(tick Tick) (err error) {
	q.inBatches(func() bool {
		batch := q.rolledUp[:min(batchSize, len(q.rolledUp))]
		for i := range batch {
			if !batch[i].zero() {
				q.push(&batch[i], nil, nil)
				continue
			}
			name := fmt.Sprintf("RollUp[%d]", q.tally.nextRolledUp+i)
			if q.cfg.OnTaskError != nil { // OnTaskError may change the world, so it must be called at a fixed place among the tasks.
				failing := Do(name, func() error { return errZeroTask })
				q.push(&failing, nil, nil)
			} else if err == nil {
				err = &TaskError{name, tick, errZeroTask}
			}
		}
		q.tally.nextRolledUp += len(batch)
		q.rolledUp = q.rolledUp[len(batch):]
		if len(q.rolledUp) == 0 {
			q.rolledUp = nil
		}
		return q.rolledUp == nil
	})
	return err
}

// push queues the task of a post, a timer or RollUp. c and s may be nil.
func (q *taskQueue) push(task *Task, c *caller, s *scheduled) {
	t := q.jobs.PushZero()
	if t.Task, t.caller, t.scheduled = *task, c, s; s != nil {
		s.running = &t.job
	}
	if q.forecast != nil && t.nextJob() != nil {
		if work := t.work(); work != nil {
			work.booking = q.forecast.Queue(work.name, work.count-work.next)
		}
		t.booking = q.forecast.Queue(t.name, t.count)
	}
	q.tally.queued++
}

// run runs the steps that the gate admits, and reports whether all have run.
func (q *taskQueue) run(tick Tick) (done bool, err error) {
	s := &q.stepper
	if !q.inBatches(q.takeIn) {
		return false, nil
	}
	if err := q.takeInRolledUp(tick); err != nil || q.rolledUp != nil {
		return false, err
	}
	s.now = s.clock.Now()
	for end := s.gate.Tasks.Of(q.tally.queued); q.tally.finished < end; {
		head := q.jobs.Front()
		if j := head.nextJob(); j != nil {
			if head.scheduled.hasSpreadWork() {
				q.forecast.SpreadWasLate()
			}
			if ran, err := q.runJob(tick, j, head.scheduled); !ran || err != nil {
				return false, err
			}
			if j != &head.job || !j.finished() {
				continue
			}
		}
		q.pop()
		if q.tally.finished%batchSize == 0 && q.jobs.Len() > 0 { // cancelled timers take no step, but they take time
			s.now = s.clock.Now()
			if !s.gate.Open(s.now) {
				return false, nil
			}
		}
	}
	return q.jobs.Len() == 0, nil
}

// runJob runs steps of the job at the front of the queue, if the gate admits the first step.
func (q *taskQueue) runJob(tick Tick, j *job, of *scheduled) (ran bool, err error) {
	s, t := &q.stepper, &q.tally
	if q.spans.makeRoom() {
		s.now = s.clock.Now()
	}
	s.prepare(s.now, of, 0, j.booking.Costs)
	if !s.gate.Admits(s.now, s.cost) {
		return false, nil
	}
	name, start := j.name, s.now
	defer func() { // also after a panic
		t.steps += s.steps
		q.book(name, s.now-start)
		t.longestStep.include(namedTime{name, s.longest})
		q.forecast.StepsRan(&j.booking, s.expected, s.now-start, j.count-j.next)
		if q.forecast != nil {
			q.forecastBuilt(j, s.steps)
		}
	}()
	return true, s.run(tick, j)
}

// book adds a task's time to the total for its name, from which Stats gets the costliest task.
func (q *taskQueue) book(name string, took time.Duration) {
	q.tally.costliest.include(namedTime{name, q.byName.add(name, took)})
}

// forecastBuilt tells the forecast about the tasks that a Lazy has built in its last steps. It does
// nothing for other jobs.
func (q *taskQueue) forecastBuilt(lazy *job, steps int) {
	book := func(j *job) {
		if j.booking.Costs == nil {
			j.booking = q.forecast.Queue(j.name, j.count)
		}
	}
	if lazy.only != nil {
		book(lazy.only)
	} else if built := lazy.built; built != nil {
		for i := max(0, built.Len()-steps); i < built.Len(); i++ {
			book(built.At(i))
		}
	}
}

// nextCost returns what the next step is expected to take, or 0.
func (q *taskQueue) nextCost() time.Duration {
	if q.jobs.Len() > 0 {
		if j := q.jobs.Front().nextJob(); j != nil {
			return j.booking.Costs.Next().Duration()
		}
	}
	return 0
}

func (q *taskQueue) pop() {
	t := q.jobs.Front()
	if work := t.work(); work != nil {
		q.forecast.Unqueue(&work.booking)
	}
	q.forecast.Unqueue(&t.booking)
	q.tally.finished++
	if t.caller != nil {
		t.caller.finish()
	}
	s := t.scheduled
	if s == nil {
		q.jobs.Drop()
		return
	}
	applied := q.jobs.Pop().job
	s.running = nil
	q.timers.ended(s)
	s.stop(&q.env) // so that the defers run at the same place under every driver
	applied.stop(&q.env)
}

func (q *taskQueue) close() {
	q.posts, q.jobs = store.Queue[post]{}, store.Queue[queued]{}
	q.byName = nameTimes{}
}
