package gametick

import (
	"cmp"
	"context"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/pace"
)

// A stepper runs the steps of one job at a time, with one clock read for each.
type stepper struct {
	env
	endStep func() bool // stepEnded, made once so that a coroutine costs no closure
	goOn    func() bool // a further condition; nil if there is none

	now   time.Duration // the last reading of the clock
	of    *scheduled    // nil unless the job can be cancelled
	costs *pace.StepCosts
	cost  time.Duration // expected of the next step

	// Since prepare.
	steps             int
	longest, expected time.Duration
}

func (s *stepper) init(e env) { s.env, s.endStep = e, s.stepEnded }

// prepare comes before each run, which starts at now. The first step is expected to
// take cost, unless costs knows better. Both pointers may be nil.
func (s *stepper) prepare(now time.Duration, of *scheduled, cost time.Duration, costs *pace.StepCosts) {
	s.now, s.of, s.cost, s.costs = now, of, cost, costs
	s.steps, s.longest, s.expected = 0, 0, 0
	if costs != nil {
		s.cost = costs.Next().Duration()
	}
}

// run takes one step of j, and more for as long as the gate admits them.
func (s *stepper) run(tick Tick, j *job) (err error) {
	defer trace.StartRegion(context.Background(), j.name).End()
	s.activity.start(j.name, s.now)
	defer s.activity.end()
	returned, isSpreadWork := false, s.of.hasSpreadWork()
	defer func() {
		if !returned {
			s.stepEnded()
		}
		if isSpreadWork && (err != nil || !returned) {
			s.of.failWork(err)
			err = nil
		}
		if err != nil {
			err = &TaskError{j.name, tick, err}
		}
		s.of, s.costs = nil, nil
	}()
	err = s.takeSteps(j)
	returned = true
	return err
}

// takeSteps is the hot loop of tasks.
func (s *stepper) takeSteps(j *job) error {
	if j.body != nil {
		ended, err := j.resume(s.endStep)
		if ended {
			s.stepEnded()
		}
		return err
	}
	for {
		if err := j.step(); !s.stepEnded() || err != nil || !j.hasStep() {
			return err
		}
	}
}

// stepEnded books a step, and reports whether the next one may start.
func (s *stepper) stepEnded() bool {
	now := s.clock.Now()
	took := now - s.now
	s.now, s.longest = now, max(s.longest, took)
	s.steps++
	if s.costs != nil {
		s.expected += cmp.Or(s.cost, took)
		s.costs.Record(took)
		s.cost = s.costs.Next().Duration()
	}
	return s.gate.Admits(now, s.cost) && (s.of == nil || !s.of.cancelled()) && (s.goOn == nil || s.goOn())
}
