package gametick

import (
	"context"
	"fmt"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/crew"
	"github.com/gametick/gametick/internal/inbox"
	"github.com/gametick/gametick/internal/mono"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/watch"
)

// The creatureQueue gives each creature its turn, and tells the game of those
// that fault or leave. Every notice is taken off its list before it is given,
// so a callback that panics neither repeats one nor loses the rest.
type creatureQueue[W, E any] struct {
	roster   roster.Roster[Turn[W, E]]
	linedUp  bool
	faults   int // in this game tick
	crew     crew.Crew[Turn[W, E], W, Event[E]]
	gate     *pace.Gate
	clock    *mono.Clock
	shuffle  uint64
	onFault  func(Fault)
	onRemove func(CreatureID)
	gone     []uint64 // for OnRemove
	told     int      // how many of gone it has heard of
}

func (q *creatureQueue[W, E]) init(cfg Config, clock *timeline, gate *pace.Gate) {
	q.gate, q.clock, q.shuffle, q.onFault, q.onRemove = gate, &clock.Clock, cfg.Shuffle, cfg.OnFault, cfg.OnRemove
	if q.onFault == nil {
		q.onFault = logFault
	}
	rules := crew.Config{
		Workers: cfg.Workers, Learn: cfg.Pacing == Smooth, Gate: gate, Clock: q.clock,
		Quantum: cfg.Limits.Quantum, MaxDebt: cfg.Limits.MaxDebt, DebtCap: tenfold(cfg.Limits.MaxDebt),
		MaxEvents: cfg.Limits.MaxEvents,
	}
	if cfg.Limits.Timeout > 0 {
		system := q.clock
		if clock.injected != nil {
			system = new(mono.Clock)
			system.Init(time.Now(), nil)
			rules.System = system
		}
		rules.Dog = watch.New(cfg.Limits.Timeout, ErrTimeout, system.Now)
	}
	q.crew.Init(rules, func() (*Turn[W, E], *crew.Seat[W, Event[E]]) {
		t := &Turn[W, E]{}
		return t, &t.seat
	})
}

// start fixes the roster of a new game tick.
func (q *creatureQueue[W, E]) start() {
	q.roster.Fix()
	q.linedUp, q.faults, q.crew.Tally = false, 0, crew.Tally{}
}

// deserted reports whether no creature has ever been in the game.
func (q *creatureQueue[W, E]) deserted() bool { return q.roster.Unused() }

// lineUp lets creatures come and go, and reports whether there is time for more.
func (q *creatureQueue[W, E]) lineUp(game int64, world W) bool {
	if !q.linedUp {
		q.linedUp = true
		q.gone = q.roster.Settle(q.crew.Returned(q.gone))
		q.crew.Start(q.roster.Lineup(q.shuffle, game), game, world)
	}
	for q.gate.Open(q.clock.Now()) {
		if !q.seeOff() {
			return true
		}
	}
	return false
}

// run gives the turns that the gate admits, and reports whether all are given.
func (q *creatureQueue[W, E]) run(tick Tick) bool {
	all := q.crew.Lineup().Len()
	end := q.gate.Plan.Creatures(all)
	for more := true; q.tell(tick.Game); more = len(q.crew.Mishaps) > 0 {
		if !more || q.crew.Done() >= end {
			return q.crew.Done() == all
		}
		q.crew.Run(tick.Engine, end)
	}
	return false
}

// tell deals with the crew's mishaps while the driver's budget lasts, and reports
// whether the game has heard of them all.
func (q *creatureQueue[W, E]) tell(game int64) bool {
	for len(q.gone) > 0 || len(q.crew.Mishaps) > 0 {
		if q.clock.Now() >= q.gate.Budget {
			return false
		}
		if q.seeOff() || len(q.crew.Mishaps) == 0 {
			continue
		}
		m := q.crew.TakeMishap()
		member := q.crew.Lineup().At(m.Place)
		if !m.InDebt {
			q.roster.Evict(member)
			if !m.LeftBehind {
				q.gone = append(q.gone, member.ID)
			}
		}
		q.faults++
		q.onFault(Fault{CreatureID(member.ID), Tick{game, m.Engine}, explain(m), !m.InDebt})
	}
	return true
}

// seeOff tells of one creature that has gone, and reports whether there was one.
func (q *creatureQueue[W, E]) seeOff() bool {
	if q.told == len(q.gone) || q.onRemove == nil {
		q.gone, q.told = q.gone[:0], 0
		return false
	}
	q.told++
	q.onRemove(CreatureID(q.gone[q.told-1]))
	return true
}

// close removes every creature. Called again, it tells of the turns left behind
// that have returned since.
func (q *creatureQueue[W, E]) close() {
	q.crew.Start(roster.Lineup[Turn[W, E]]{}, 0, *new(W))
	q.gone = q.roster.Close(q.crew.Returned(q.gone))
	for more := true; more; {
		more = q.seeOff()
	}
}

// The taskQueue runs a game tick's tasks, first in, first out.
type taskQueue struct {
	jobs  []job
	head  int
	costs *pace.Book // nil unless the pacing needs them

	// Of this game tick.
	steps     int
	costliest string
	cost      time.Duration

	timers inbox.Timers[job]
	posts  inbox.Posts[job]
	gate   *pace.Gate
	clock  *mono.Clock

	spent time.Duration // on the job at the head, before from
	from  time.Duration // when work on it was taken up; negative if it is not being worked on
}

// start takes in the posts and timers of a new game tick.
func (q *taskQueue) start() {
	q.jobs = q.timers.Advance(q.posts.Take(q.jobs[:0]))
	q.head, q.steps, q.costliest, q.cost = 0, 0, "", 0
	if q.costs != nil {
		q.costs.Turn()
	}
}

// seal adds RollUp's tasks. A zero one is reported, and the others still run.
func (q *taskQueue) seal(tick Tick, tasks []Task) (err error) {
	for i, t := range tasks {
		if !t.zero() {
			q.jobs = append(q.jobs, job{Task: t})
		} else if err == nil {
			err = &TaskError{fmt.Sprintf("RollUp[%d]", i), tick, errZeroTask}
		}
	}
	return err
}

// run runs the steps that the gate admits, and reports whether all have run.
func (q *taskQueue) run(tick Tick, now time.Duration) (done bool, err error) {
	q.from = -1
	defer func() {
		if q.from >= 0 { // a step panicked
			q.charge(q.clock.Now())
		}
	}()
	for end := q.gate.Plan.Tasks(len(q.jobs)); q.head < end; q.head++ {
		j := &q.jobs[q.head]
		if now, err = q.work(j, now); err != nil {
			return false, &TaskError{j.name, tick, err}
		}
		if !j.finished() {
			return false, nil
		}
		*j, q.spent = job{}, 0
	}
	return q.head == len(q.jobs), nil
}

// work is the hot loop of one job, with one clock read for each step. It
// returns the last reading.
func (q *taskQueue) work(j *job, now time.Duration) (_ time.Duration, err error) {
	if trace.IsEnabled() {
		defer trace.StartRegion(context.Background(), j.name).End()
	}
	var page *pace.Page
	var cost pace.Cost
	if q.costs != nil {
		page = q.costs.Page(j.name)
		cost = page.Next()
	}
	q.from = now
	for err == nil && !j.finished() && q.gate.Open(now) && !q.gate.Holds(now, cost) {
		if q.steps++; j.each != nil {
			err = j.stepEach() // inlined, unlike step
		} else {
			err = j.step()
		}
		before := now
		if now = q.clock.Now(); page != nil {
			page.Record(now - before)
			cost = page.Next()
		}
	}
	q.charge(now)
	return now, err
}

// charge books the time up to now to the job at the head.
func (q *taskQueue) charge(now time.Duration) {
	if q.spent, q.from = q.spent+now-q.from, -1; q.spent > q.cost {
		q.costliest, q.cost = q.jobs[q.head].name, q.spent
	}
}
