package gametick

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/pace"
)

// This file runs the steps of tasks, and decides who is told of their errors and panics.

// A TaskError is the error of a task's step, with the task's name and the tick in which the step ran.
type TaskError struct {
	Name string
	Tick Tick
	Err  error
}

// Error names the task and the tick.
func (e *TaskError) Error() string {
	return fmt.Sprintf("gametick: task %q at tick %v: %v", e.Name, e.Tick, e.Err)
}

// Unwrap returns the step's error.
func (e *TaskError) Unwrap() error { return e.Err }

// A foreignPanic carries a panic from a coroutine or from the work of Go to the driving goroutine.
type foreignPanic struct {
	where string
	err   *PanicError
}

func (p *foreignPanic) Unwrap() error { return p.err }

func (p *foreignPanic) Error() string {
	return fmt.Sprintf("gametick: %s panicked: %v\n\n%s", p.where, p.err.Value, p.err.Stack)
}

// A stepPanic is the error for a recovered panic of a step. Its text leaves the stack out, because the
// text may be sent to a player.
type stepPanic struct{ err *PanicError }

func (p *stepPanic) Unwrap() error { return p.err }
func (p *stepPanic) Error() string { return fmt.Sprintf("panicked: %v", p.err.Value) }

// panicOfStep turns what recover has just returned into an error.
func panicOfStep(value any) error {
	if foreign, ok := value.(*foreignPanic); ok {
		return &stepPanic{foreign.err}
	}
	return &stepPanic{&PanicError{value, debug.Stack()}}
}

// handler returns the function that gets j's errors and panics, or nil if they go to the driver.
func (j *job) handler(onTaskError func(*TaskError)) func(*TaskError) {
	if handle := j.ties.handler(); handle != nil {
		return handle
	}
	if j.caller != nil {
		return j.caller.note
	}
	return onTaskError
}

func (e *env) tell(handle func(*TaskError), err *TaskError) {
	e.call(SpanHook, "OnTaskError", func() { handle(err) })
}

// A stepper runs the steps of one job at a time, with one clock read for each.
type stepper struct {
	env
	kind    SpanKind
	endStep func() bool      // The method stepEnded, bound once so that a coroutine costs no closure.
	onError func(*TaskError) // Config.OnTaskError, or nil for the loop's own tasks
	goOn    func() bool      // If goOn is not nil, it must also allow the next step.

	now   time.Duration // the last reading of the clock
	of    *scheduled    // nil unless the job can be cancelled
	ties  *tie
	costs *pace.StepCosts
	cost  time.Duration // the expected time of the next step

	// prepare sets these fields to zero.
	steps             int
	longest, expected time.Duration
}

func (s *stepper) init(e env, kind SpanKind) {
	s.env, s.kind, s.endStep, s.onError = e, kind, s.stepEnded, e.cfg.OnTaskError
}

// prepare is called before each run, which starts at now. The first step is expected to take the time
// that costs gives, or cost if costs is nil. of may be nil too.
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
	start := s.now
	s.enter(j.name, start)
	returned, isSpreadWork := false, s.of.hasSpreadWork()
	defer func() {
		var handle func(*TaskError)
		if err != nil || !returned {
			handle = j.handler(s.onError)
		}
		if !returned {
			s.stepEnded()
		}
		if !returned && handle != nil {
			if p := recover(); p != nil { // or else the step has called runtime.Goexit
				err = panicOfStep(p)
			}
		}
		if isSpreadWork && (err != nil || !returned) {
			s.of.failWork(err)
			err = nil
		}
		s.of, s.costs, s.ties = nil, nil, nil
		s.activity.end()
		s.spans.end(s.kind, j.name, start, s.now, s.steps, s.longest)
		switch {
		case err != nil && handle != nil:
			s.tell(handle, &TaskError{j.name, tick, err})
			s.now, err = s.clock.Now(), nil
		case err != nil:
			err = &TaskError{j.name, tick, err}
		}
	}()
	s.ties = j.ties
	if j.ties.cut() || !j.caller.start(j) {
		if s.drop(j); j.ties.handler() != nil {
			err = ErrDropped
		}
	} else {
		err = s.takeSteps(j)
	}
	returned = true
	return err
}

// drop ends a job without a further step. The tasks that a Lazy has built have the same ties and caller
// as the Lazy, so each is dropped when the queue reaches it.
func (s *stepper) drop(j *job) {
	if j.suspended != nil {
		_, _ = j.resume(nil) // nobody wants the result of a task that is dropped
	}
	j.next, s.now = j.count, s.clock.Now()
	if j.caller != nil {
		j.caller.dropped = true
	}
}

// takeSteps is the hot loop of tasks.
func (s *stepper) takeSteps(j *job) error {
	if j.isCoroutine() {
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

// stepEnded records a step, and reports whether the next step may start.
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
	return s.gate.Admits(now, s.cost) && (s.of == nil || !s.of.cancelled()) && !s.ties.cut() && (s.goOn == nil || s.goOn())
}
