package gametick

import (
	"context"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/mono"
	"github.com/gametick/gametick/internal/pace"
)

// The scheduler does one game tick's work, phase by phase, for as long as its
// gate admits more. Whoever drives it sets the gate and tick.Engine.
type scheduler[W, E any] struct {
	game    Game[W, E]
	gate    pace.Gate
	clock   *mono.Clock
	publish func(W)

	tick      Tick
	phase     Phase
	world     W
	at        time.Duration            // the last reading of the clock
	spent     [PhaseDone]time.Duration // in this game tick
	hookCosts [PhaseDone]pace.Cost
	learn     bool

	tasks     taskQueue
	creatures creatureQueue[W, E]
}

func (s *scheduler[W, E]) init(game Game[W, E], cfg Config, clock *timeline, publish func(W)) {
	game.Initial = *new(W) // the playback holds it for as long as it is needed
	s.game, s.clock, s.publish, s.learn = game, &clock.Clock, publish, cfg.Pacing == Smooth
	s.tick, s.phase = Tick{cfg.FirstTick - 1, cfg.EngineTicks - 1}, PhaseDone
	s.creatures.init(cfg, clock, &s.gate)
	s.tasks.gate, s.tasks.clock, s.tasks.posts.Size = &s.gate, s.clock, cfg.InboxSize
	if s.learn {
		s.tasks.costs = &pace.Book{}
	}
}

// start begins the next game tick, and fixes who and what is in it. It runs
// none of the game's code.
func (s *scheduler[W, E]) start(world W) {
	s.phase = s.phase.to(PhaseBegin)
	s.tick.Game++
	s.world, s.spent = world, [PhaseDone]time.Duration{}
	// In this order, a creature that was added before a post is there when the post runs.
	s.tasks.start()
	s.creatures.start()
}

// work goes on until the game tick is done, the gate shuts or a step fails.
func (s *scheduler[W, E]) work() error {
	if s.phase != PhaseDone {
		s.at = s.clock.Now()
	}
	for s.phase != PhaseDone && s.gate.Open(s.at) && !s.gate.Holds(s.at, s.hookCosts[s.phase]) {
		phase := s.phase
		if s.empty() {
			s.phase = phase.to(phase + 1)
		} else if err := s.attempt(); err != nil || s.phase == phase {
			return err
		}
	}
	return nil
}

// empty reports whether the present phase has nothing to do, or to time.
func (s *scheduler[W, E]) empty() bool {
	switch s.phase {
	case PhaseBegin:
		return s.game.Begin == nil && s.creatures.deserted()
	case PhaseCreatures:
		return s.creatures.deserted()
	case PhaseRollUp:
		return s.game.RollUp == nil
	case PhaseTasks:
		return len(s.tasks.jobs) == 0
	}
	return s.game.Publish == nil && s.creatures.deserted()
}

// attempt works on the present phase. It leaves a phase before calling its hook,
// so that a hook that panics counts as run.
func (s *scheduler[W, E]) attempt() (err error) {
	defer s.book(s.phase, trace.StartRegion(context.Background(), phaseNames[s.phase]))
	switch s.phase {
	case PhaseBegin:
		if s.creatures.lineUp(s.tick.Game, s.world) {
			s.phase = s.phase.to(PhaseCreatures)
			if s.game.Begin != nil {
				s.game.Begin(s.tick)
			}
		}
	case PhaseCreatures:
		if s.creatures.run(s.tick) {
			s.phase = s.phase.to(PhaseRollUp)
		}
	case PhaseRollUp:
		s.phase = s.phase.to(PhaseTasks)
		if s.game.RollUp != nil {
			err = s.tasks.seal(s.tick, s.game.RollUp(s.tick, s.creatures.crew.Events()))
		}
	case PhaseTasks:
		var done bool
		if done, err = s.tasks.run(s.tick, s.at); done {
			s.phase = s.phase.to(PhasePublish)
		}
	case PhasePublish:
		s.phase = s.phase.to(PhaseDone)
		defer s.creatures.crew.Release()
		if s.game.Publish != nil {
			s.publish(s.game.Publish(s.tick))
		}
	}
	return err
}

// book charges a phase with the time since the last reading of the clock.
func (s *scheduler[W, E]) book(phase Phase, region *trace.Region) {
	region.End()
	now := s.clock.Now()
	s.spent[phase] += now - s.at
	s.at = now
	if s.learn && s.phase != phase && phase != PhaseCreatures && phase != PhaseTasks {
		s.hookCosts[phase] = s.hookCosts[phase].After(s.spent[phase])
	}
}

// progress is the work done so far in a game tick.
type progress struct {
	turns, steps, faults int
	time                 time.Duration
}

func (s *scheduler[W, E]) progress() progress {
	p := progress{turns: s.creatures.crew.Tally.Turns, steps: s.tasks.steps, faults: s.creatures.faults}
	for _, d := range &s.spent {
		p.time += d
	}
	return p
}

func (p progress) since(q progress) progress {
	return progress{p.turns - q.turns, p.steps - q.steps, p.faults - q.faults, p.time - q.time}
}

// profile tells where the game tick's work went.
func (s *scheduler[W, E]) profile() Profile {
	return Profile{
		Game:  s.tick.Game,
		Begin: s.spent[PhaseBegin], Creatures: s.spent[PhaseCreatures], RollUp: s.spent[PhaseRollUp],
		Tasks: s.spent[PhaseTasks], Publish: s.spent[PhasePublish],
		Costliest: s.costliest(),
	}
}

func (s *scheduler[W, E]) costliest() Costliest {
	tally := &s.creatures.crew.Tally
	return Costliest{CreatureID(tally.Costliest), tally.Cost, s.tasks.costliest, s.tasks.cost}
}
