package gametick

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/gametick/gametick/internal/coroutine"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/store"
	"github.com/gametick/gametick/internal/timers"
)

// A job is a task and how far it has come.
type job struct {
	Task
	next      int
	suspended *coroutine.Coroutine
	ticket    pace.Ticket       // while it is in the task queue
	built     *store.Queue[job] // by a Lazy, and not yet over
}

func newJob(t Task) job {
	if t.zero() {
		panic(errZeroTask)
	}
	return job{Task: t}
}

func (j *job) hasStep() bool { return j.next < j.count }

// current returns the job whose step comes next: j, or one that it has built. It
// returns nil if all are over.
func (j *job) current() *job {
	if j.hasStep() {
		return j
	}
	for ; j.built != nil && j.built.Len() > 0; j.built.Pop() {
		if current := j.built.Front().current(); current != nil {
			return current
		}
	}
	return nil
}

func (j *job) finished() bool { return j.current() == nil }

// step moves the cursor before the call, so that a step that panics counts as run.
func (j *job) step() error {
	j.next++
	switch {
	case j.each != nil:
		return j.each(j.next - 1)
	case j.do != nil:
		return j.do()
	case j.build != nil:
		return j.keep(j.build(j.next - 1))
	}
	more, err := j.steps()
	if more && err == nil {
		j.next = 0
	}
	return err
}

// keep takes a task that a Lazy has built.
func (j *job) keep(t Task) error {
	if t.zero() {
		return errZeroTask
	}
	if j.built == nil {
		j.built = new(store.Queue[job])
	}
	j.built.Push(job{Task: t})
	return nil
}

// mayHaveCoroutine reports whether j may have to be stopped.
func (j *job) mayHaveCoroutine() bool { return j.body != nil || j.build != nil }

// resume runs a coroutine for as long as goOn says, and reports whether it has ended.
func (j *job) resume(goOn func() bool) (ended bool, err error) {
	if j.suspended == nil {
		j.suspended = coroutine.New(j.body)
	}
	result := j.suspended.Resume(goOn)
	if result.Suspended {
		return false, nil
	}
	j.next, j.suspended = j.count, nil
	switch {
	case result.Panic != nil:
		panic(&coroutinePanic{j.name, &PanicError{result.Panic, result.Stack}})
	case result.Stack != nil:
		runtime.Goexit()
	}
	return true, result.Err
}

// stop lets an unfinished coroutine run its defers and end.
func (j *job) stop(e *env) {
	if j = j.current(); j != nil && j.suspended != nil {
		e.call(j.name, func() { _, _ = j.resume(nil) }) // nobody is waiting for its result
	}
}

// A coroutinePanic carries a panic over to the driving goroutine.
type coroutinePanic struct {
	task string
	err  *PanicError
}

func (p *coroutinePanic) Unwrap() error { return p.err }

func (p *coroutinePanic) Error() string {
	return fmt.Sprintf("gametick: coroutine %q panicked: %v\n\n%s", p.task, p.err.Value, p.err.Stack)
}

// A scheduled is a task that can be cancelled: a timer has only apply, a
// background task only work, and a Spread both.
type scheduled struct {
	// handle is all that the cancel function holds. It points back here until the
	// task is cancelled or over, so that a kept cancel function keeps nothing alive.
	handle *atomic.Pointer[scheduled]
	work   *spareJob
	apply  job
	timer  timers.Timer

	isBackground, hasCoroutine bool
}

func (s *scheduled) cancelled() bool { return s.handle.Load() == nil }

// hasSpreadWork reports whether s, which may be nil, is a Spread whose work is not over.
func (s *scheduled) hasSpreadWork() bool {
	return s != nil && !s.isBackground && s.work != nil && !s.work.finished()
}

// stop ends the coroutines of s, if it has any that are unfinished.
func (s *scheduled) stop(e *env) {
	if s.work != nil {
		s.work.stop(e)
	}
	s.apply.stop(e)
}

// failWork ends a Spread's work. Its error takes the place of apply, so that it
// comes out in the same game tick however early the work ran.
func (s *scheduled) failWork(err error) {
	s.work.next, s.work.built, s.apply = s.work.count, nil, job{ticket: s.apply.ticket}
	if err != nil {
		s.apply.Task = Do(s.work.name, func() error { return err })
	}
}
