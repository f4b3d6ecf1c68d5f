package gametick

import (
	"context"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/timers"
)

// An env holds what the scheduler, the queues and the pool share with the loop.
type env struct {
	cfg      *Config
	clock    *steadyClock
	latest   *Tick // the engine tick that started last
	gate     *pace.Gate
	activity *activity
	spans    *spanLog       // nil without an OnSpan
	forecast *pace.Forecast // nil unless the pacing needs a forecast
}

// The scheduler does one game tick's work, phase by phase, for as long as the gate admits more work.
// The gate is the time limit that the loop sets. The scheduler knows nothing about engine ticks, frames
// or drivers.
type scheduler struct {
	env
	game   typedGame
	timers *timetable

	phase     Phase
	now       time.Duration // The last reading of the clock.
	spent     pace.Phases   // The time that each phase has taken in this game tick.
	callbacks pace.Phases   // The part of spent that the On… callbacks have taken.

	creatures creatureQueue
	tasks     taskQueue
}

func (s *scheduler) init(game typedGame, e env, members *roster.Roster, timers *timetable) {
	s.env, s.game, s.timers, s.phase = e, game, timers, PhaseDone
	s.creatures.init(e, game, members)
	s.tasks.init(e, timers)
}

// start begins the next game tick, and takes its posts and timers.
func (s *scheduler) start(world worldTime, posts *store.Queue[post], due timers.Due[*scheduled]) {
	s.phase, s.spent, s.callbacks = s.phase.to(PhaseBegin), pace.Phases{}, pace.Phases{}
	s.forecast.StartGameTick(world.held)
	s.creatures.start(world)
	s.tasks.start(posts, due)
}

// work goes on until the game tick is done, the gate or the pacer stops the work, or a step fails.
func (s *scheduler) work(tick Tick) error {
	s.now = s.clock.Now()
	for s.phase != PhaseDone && s.gate.Open(s.now) {
		phase := s.phase
		if err := s.workOnPhase(tick); err != nil || s.phase == phase {
			return err
		}
		if s.forecast != nil && s.phase == PhaseTasks {
			break // the queue is sealed, so the pacer can make a better plan
		}
	}
	return nil
}

// workOnPhase works on the present phase, and moves to the next phase if it finishes. It moves on
// before it calls the phase's hook, so that a hook that panics counts as having run.
func (s *scheduler) workOnPhase(tick Tick) (err error) {
	defer s.account(s.phase, trace.StartRegion(context.Background(), phaseNames[s.phase]))
	switch s.phase {
	case PhaseBegin:
		if s.inBatches(s.timers.dropOrphans) && s.creatures.lineUp(tick.Game) && s.inBatches(s.tasks.takeIn) && s.mayStartHook() {
			s.phase = s.phase.to(PhaseCreatures)
			s.runHook("Begin", func() { s.game.begin(tick) })
		}
	case PhaseCreatures:
		if s.creatures.run(tick) {
			s.phase = s.phase.to(PhaseRollUp)
		}
	case PhaseRollUp:
		if s.inBatches(s.game.mergeEvents) && s.mayStartHook() {
			s.phase = s.phase.to(PhaseTasks)
			var tasks []Task
			s.runHook("RollUp", func() { tasks = s.game.rollUp(tick) })
			err = s.tasks.seal(tick, tasks)
		}
	case PhaseTasks:
		var done bool
		if done, err = s.tasks.run(tick); done {
			s.phase = s.phase.to(PhasePublish)
		}
	case PhasePublish:
		if s.mayStartHook() {
			s.phase = s.phase.to(PhaseDone)
			s.runHook("Publish", func() { s.game.publish(tick) })
		}
	}
	return err
}

// inBatches does the loop's own work in batches, so that the deadline can interrupt it as it interrupts
// the game's work. It does at least one batch, and reports whether it has done the last batch.
func (e *env) inBatches(batch func() (done bool)) bool {
	for !batch() {
		if !e.gate.Open(e.clock.Now()) {
			return false
		}
	}
	return true
}

// mayStartHook reports whether the phase's hook may start. It first charges the loop's own work to the
// phase, so that the forecast does not take that time for the hook's cost.
func (s *scheduler) mayStartHook() bool {
	s.spans.makeRoom()
	s.readClock(s.phase)
	return s.gate.Admits(s.now, s.nextCost())
}

// runHook is like env.call, but saves that method's two readings of the clock.
func (s *scheduler) runHook(name string, hook func()) {
	s.enter(name, s.now)
	defer s.leave(SpanHook, name, s.now)
	hook()
}

// account charges a finished stretch of work to its phase, and tells the forecast.
func (s *scheduler) account(phase Phase, region *trace.Region) {
	region.End()
	s.callbacks[phase] += s.creatures.takeCallbackTime()
	took := s.readClock(phase)
	if s.phase != phase {
		s.forecast.HookRan(int(phase), took)
	}
	s.forecast.Reached(int(s.phase), &s.spent)
}

// nextCost returns what the next turn, step or hook is expected to take, or 0.
func (s *scheduler) nextCost() time.Duration {
	switch s.phase {
	case PhaseCreatures:
		return s.creatures.pool.nextCost()
	case PhaseTasks:
		return s.tasks.nextCost()
	}
	return s.forecast.HookCost(int(s.phase))
}

// readClock charges a phase with the time since the last reading of the clock, and returns that time.
func (s *scheduler) readClock(phase Phase) time.Duration {
	took := s.clock.Now() - s.now
	s.spent[phase] += took
	s.now += took
	return took
}

// runPosts runs posts between two game ticks, and returns their step errors.
func (s *scheduler) runPosts(tick Tick, posts store.Queue[post]) (errs []error) {
	s.tasks.start(&posts, timers.Due[*scheduled]{})
	for done := false; !done; {
		s.gate.Set(pace.Limit{Deadline: grid.Never, Break: grid.Never})
		var err error
		if done, err = s.tasks.run(tick); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// close frees what the game ticks have used.
func (s *scheduler) close() {
	s.forecast.Forget()
	s.tasks.close()
}

// progress is the work done so far in a game tick.
type progress struct {
	turns, steps, faults int
	time, stalled        time.Duration
}

func (s *scheduler) progress() progress {
	turns := &s.creatures.pool.tally
	return progress{turns.count, s.tasks.tally.steps, s.creatures.faults, s.spent.Sum(0), turns.stalled}
}

func (p progress) since(q progress) progress {
	return progress{p.turns - q.turns, p.steps - q.steps, p.faults - q.faults, p.time - q.time, p.stalled - q.stalled}
}

// profile returns how the game tick's time was spent.
func (s *scheduler) profile() Profile {
	turns, task := &s.creatures.pool.tally, s.tasks.tally.costliest
	return Profile{
		Begin: s.spent[PhaseBegin] - s.callbacks[PhaseBegin], Creatures: s.spent[PhaseCreatures] - s.callbacks[PhaseCreatures],
		RollUp: s.spent[PhaseRollUp], Tasks: s.spent[PhaseTasks], Publish: s.spent[PhasePublish], Callbacks: s.callbacks.Sum(0),
		Costliest: Costliest{turns.costliest, turns.longest, task.name, task.time},
	}
}
