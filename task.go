package gametick

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gametick/gametick/internal/inbox"
)

// ErrInboxFull is what [Loop.Post] returns when [Config.InboxSize] tasks are waiting.
var ErrInboxFull = errors.New("gametick: the inbox is full")

var errZeroTask = errors.New("gametick: zero Task; make one with Do, Each or Steps")

// A Task is a named run of steps, and the only thing that may change the world.
// The loop may stop between two steps and go on in a later engine tick.
//
// A Task is immutable, so one value may be queued again and again. Its name
// shows in errors, [Stats] and runtime/trace, and is what [Smooth] knows its
// cost by. The zero Task is refused.
//
// A step's error comes back from the driver as a [*TaskError], and the next
// driver call goes on with the next step. So does the one after a panic, which
// is not recovered.
type Task struct {
	name  string
	count int // of steps, as far as it is known

	// One of these is set. Wrapping them in one signature would allocate.
	do    func() error
	each  func(i int) error
	steps func() (more bool, err error)
}

// Do returns a task of one step. It panics if fn is nil.
func Do(name string, fn func() error) Task {
	return Task{name: name, count: 1, do: fn}.must("Do")
}

// Each returns a task with one step for each item. It does not copy items. It
// panics if fn is nil.
func Each[T any](name string, items []T, fn func(T) error) Task {
	t := Task{name: name, count: len(items)}
	if fn != nil {
		t.each = func(i int) error { return fn(items[i]) }
	}
	return t.must("Each")
}

// Steps returns a task that calls step until it returns false or an error.
// Unless it runs in the background it must end, or its game tick never will.
// Steps panics if step is nil.
func Steps(name string, step func() (more bool, err error)) Task {
	return Task{name: name, count: 1, steps: step}.must("Steps")
}

func (t Task) zero() bool { return t.do == nil && t.each == nil && t.steps == nil }

func (t Task) must(maker string) Task {
	if t.zero() {
		panic(fmt.Sprintf("gametick: %s(%q) with a nil function", maker, t.name))
	}
	return t
}

// A TaskError is an error from a task's step.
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

// Post queues t for the next game tick, ahead of that one's timers and RollUp's
// tasks. An accepted task runs exactly once, in the order posted, in Close at
// the latest. Post never waits: it fails with [ErrInboxFull] or [ErrClosed], or
// if t is the zero Task. It is safe for concurrent use.
func (l *Loop[W, E]) Post(t Task) error {
	if t.zero() {
		return errZeroTask
	}
	err := l.sched.tasks.posts.Put(job{Task: t})
	switch {
	case errors.Is(err, inbox.ErrFull):
		return ErrInboxFull
	case err != nil:
		return ErrClosed
	}
	return nil
}

// AfterTicks queues t for n game ticks after the one that started last, and for
// the next one if n is less than 1. Timers that fall due together run in the
// order they were set. After cancel, t starts no further step. Close drops the
// timers that are not due.
//
// AfterTicks panics if t is the zero Task. It and cancel are safe for concurrent use.
func (l *Loop[W, E]) AfterTicks(n int, t Task) (cancel func()) {
	if t.zero() {
		panic(errZeroTask)
	}
	cancelled := new(atomic.Bool)
	free := l.sched.tasks.timers.Set(max(1, n), job{Task: t, cancelled: cancelled})
	return func() {
		cancelled.Store(true)
		free()
	}
}

// A job is a task and how far it has come.
type job struct {
	Task
	next      int
	cancelled *atomic.Bool // nil unless it is a timer
}

func (j *job) finished() bool { return j.next >= j.count || j.cancelled != nil && j.cancelled.Load() }

// step moves the cursor before the call, so that a step that panics counts as run.
func (j *job) step() error {
	if j.each != nil {
		return j.stepEach()
	}
	if j.next++; j.do != nil {
		return j.do()
	}
	more, err := j.steps()
	if more && err == nil {
		j.next = 0
	}
	return err
}

func (j *job) stepEach() error {
	j.next++
	return j.each(j.next - 1)
}
