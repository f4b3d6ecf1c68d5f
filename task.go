package gametick

import (
	"errors"
	"fmt"
)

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
	body  func(yield func() bool) error // of a Coroutine
	build func(i int) Task              // of a Lazy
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

// Coroutine returns a task that is written as plain Go, recursion included. Each
// call to yield ends a step. It returns false once the task is cancelled or
// dropped, and fn must then return, so that its defers run. Only fn's own
// goroutine may call yield. Coroutine panics if fn is nil.
//
// The function runs on a goroutine of its own, but never concurrently with a
// hook, a task or a turn. An unfinished one holds that goroutine until it is
// cancelled or the loop is closed. If no driver is running, cancel waits for it to
// return. So do not cancel while holding a lock that its defers take, and let
// them call no driver.
//
// A panic in fn comes out of the driver as an error that shows the function's own
// stack and wraps a [*PanicError].
func Coroutine(name string, fn func(yield func() bool) error) Task {
	return Task{name: name, count: 1, body: fn}.must("Coroutine")
}

// Lazy returns a task that stands for others, which are made only when its turn
// comes. It has one step for each item, which calls build; a zero Task from that is the
// step's error. When all are built they run in its place, in that order. It does not copy
// items, and panics if build is nil.
func Lazy[T any](name string, items []T, build func(T) Task) Task {
	t := Task{name: name, count: len(items)}
	if build != nil {
		t.build = func(i int) Task { return build(items[i]) }
	}
	return t.must("Lazy")
}

// Name returns the name that the task was made with.
func (t Task) Name() string { return t.name }

func (t Task) zero() bool {
	return t.do == nil && t.each == nil && t.steps == nil && t.body == nil && t.build == nil
}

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
