package gametick

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/gametick/gametick/internal/coroutine"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
)

var errZeroTask = errors.New("gametick: zero Task; make one with Do, Each or Steps")

// A Task is a named unit of work that consists of one or more steps. Only tasks may change the world.
// The loop may stop between two steps to draw a frame, or to go on in a later engine tick. Make a Task
// with [Do], [Each], [Steps] or [Coroutine]. The zero Task is refused.
//
// Making a Task does not run it. Return the Task from Game.RollUp, or pass it to [Loop.Post] or to a
// timer. A Task is immutable, so the same Task may be queued again and again. Its name appears in
// errors, in [Stats] and in runtime/trace, and [Smooth] learns the task's cost by that name.
//
// The error or panic of a step goes to [Config.OnTaskError], and the task goes on with its next step.
// Without an OnTaskError, the driver returns the error as a [*TaskError], and a panic leaves the
// driver. The next driver call then goes on with the next step.
type Task struct {
	_     [0]func() // This field stops == from compiling, because comparing fn would panic.
	name  string
	count int  // The number of steps, as far as it is known.
	fn    any  // One of the five types below. Wrapping them in one signature would allocate.
	ties  *tie // nil unless the task is from For or Catch
}

type (
	doFunc        = func() error
	eachFunc      = func(i int) error
	stepsFunc     = func() (more bool, err error)
	coroutineFunc = func(yield func() bool) error
	lazyFunc      = func(i int) Task
)

// Do returns a task that calls fn, as a single step. Do panics if fn is nil.
func Do(name string, fn func() error) Task {
	return newTask("Do", name, 1, fn, fn == nil)
}

// Each returns a task that calls fn for each item, with one step for each call. Use it for a long loop,
// so that frames can be drawn between the items. Each does not copy items, and panics if fn is nil.
func Each[T any](name string, items []T, fn func(T) error) Task {
	return newTask("Each", name, len(items), func(i int) error { return fn(items[i]) }, fn == nil)
}

// Steps returns a task that calls step until step returns false or an error. The task must end, or its
// game tick never will; only a background task may go on for ever. Steps panics if step is nil.
func Steps(name string, step func() (more bool, err error)) Task {
	return newTask("Steps", name, 1, step, step == nil)
}

// Coroutine returns a task for long work that is hard to cut into steps, such as a recursive search. fn
// is plain Go code that calls yield wherever it may be interrupted, and each call of yield ends a step.
// yield returns false once the task has been cancelled or dropped. fn must then return, so that its
// deferred calls run. Only fn's own goroutine may call yield. Coroutine panics if fn is nil.
//
// A panic in fn comes out of the driver as a panic with an error, which shows fn's own stack and wraps
// a [*PanicError].
//
// A coroutine in the task queue must end within its game tick, so it cannot wait for a later game tick.
// A script that acts, waits and acts again sets a timer for its next part with [Loop.AfterTicks].
//
// fn runs on a goroutine of its own, but never at the same time as a hook, another task or a turn. An
// unfinished coroutine holds that goroutine until the task is cancelled or the loop is closed. If no
// driver is running, the task's cancel function waits for fn to return. So do not cancel while you hold
// a lock that fn's deferred calls take, and do not call a driver in those calls.
func Coroutine(name string, fn func(yield func() bool) error) Task {
	return newTask("Coroutine", name, 1, fn, fn == nil)
}

// Lazy returns a task that builds other tasks when the queue reaches it, and not before. It has one
// step for each item, and that step calls build. When all the tasks are built, they run in the Lazy's
// place, in the order of the items.
//
// If build returns the zero Task, that step fails. Lazy does not copy items, and panics if build is
// nil.
func Lazy[T any](name string, items []T, build func(T) Task) Task {
	return newTask("Lazy", name, len(items), func(i int) Task { return build(items[i]) }, build == nil)
}

// For returns t tied to the creature that has this ID now. Use it for a timer or a task that must end
// with its creature. The creature must have been added, or else the returned task never runs. To tie
// timers to a player, add a creature for the player that does nothing.
//
// Once Remove, a fault or any Reset has removed the creature, t starts no further step, wherever t is
// waiting. The loop frees t by the end of the next game tick, and a [Loop.Every] of t ends. If either
// task of a Spread is dropped in this way, the whole Spread is dropped.
//
// Calls of For may be nested, to tie a task to several creatures. For panics if t is the zero Task. It
// is safe for concurrent use.
//
// Inside the function that Reset calls for a creature's code, the creature has not been added yet. Set
// such a creature's timers in a task of Between that you queue after Reset.
func (h *handle) For(id CreatureID, t Task) Task {
	l := coreOf(h)
	t.ties = &tie{life: l.roster.Life(uint64(id)), next: t.checked().ties}
	return t
}

// Catch returns t with an error handler of its own. Most games never need it. The errors and panics of
// t's steps go to handle, and not to [Config.OnTaskError], the driver or the caller of [Loop.Call]. If
// t is a [Lazy], that includes the tasks that t builds.
//
// If [Loop.For] drops t while t is in the task queue, handle gets [ErrDropped]. If t has a handler
// already, that earlier handler stays. Catch panics if handle is nil.
func (t Task) Catch(handle func(*TaskError)) Task {
	if handle == nil {
		panic(fmt.Sprintf("gametick: Catch for %q with a nil function", t.name))
	}
	if t.ties.handler() == nil {
		t.ties = &tie{catch: handle, next: t.ties}
	}
	return t
}

// A tie is a linked list of the creatures that a task is tied to by For, and of its handler from Catch.
// Tasks share ties, so a tie never changes.
type tie struct {
	life  *roster.Life // used only if catch is nil
	catch func(*TaskError)
	next  *tie
}

// cut reports whether any of the creatures has been removed. t may be nil.
func (t *tie) cut() bool {
	for ; t != nil; t = t.next {
		if t.catch == nil && t.life.Over() {
			return true
		}
	}
	return false
}

// handler returns the first function from Catch, or nil. t may be nil.
func (t *tie) handler() func(*TaskError) {
	for ; t != nil; t = t.next {
		if t.catch != nil {
			return t.catch
		}
	}
	return nil
}

// and returns both lists as one, with the ties of t first. Either may be nil.
func (t *tie) and(other *tie) *tie {
	if other == nil {
		return t
	}
	for ; t != nil; t = t.next {
		other = &tie{t.life, t.catch, other}
	}
	return other
}

// Name returns the name that the task was made with.
func (t Task) Name() string { return t.name }

func (t *Task) zero() bool { return t.fn == nil }

func (t *Task) isCoroutine() bool { _, is := t.fn.(coroutineFunc); return is }
func (t *Task) isLazy() bool      { _, is := t.fn.(lazyFunc); return is }

// mayHaveCoroutine reports whether a job of t may have a coroutine, which would have to be stopped.
func (t *Task) mayHaveCoroutine() bool { return t.isCoroutine() || t.isLazy() }

func newTask(maker, name string, count int, fn any, isNil bool) Task {
	if isNil {
		panic(fmt.Sprintf("gametick: %s(%q) with a nil function", maker, name))
	}
	return Task{name: name, count: count, fn: fn}
}

// checked panics if t is the zero Task.
func (t Task) checked() Task {
	if t.zero() {
		panic(errZeroTask)
	}
	return t
}

// A job is a task and how far it has come.
type job struct {
	Task
	caller    *caller // nil unless the task is from Call
	next      int
	suspended *coroutine.Coroutine
	booking   pace.Booking      // set while the job is in the task queue
	built     *store.Queue[job] // the unfinished jobs that a Lazy has built
	only      *job              // what a Lazy of one item has built; a queue would take far more memory
}

func (j *job) hasStep() bool { return j.next < j.count }

// current returns the job whose step comes next, which is j or a job that j has built. It returns nil
// if all those jobs are over.
func (j *job) current() *job {
	if j.hasStep() {
		return j
	}
	if j.only != nil {
		return j.only.current()
	}
	for ; j.built != nil && j.built.Len() > 0; j.built.Pop() {
		if current := j.built.Front().current(); current != nil {
			return current
		}
	}
	return nil
}

func (j *job) finished() bool { return j.current() == nil }

// step runs the next step. It advances j.next before the call, so that a step that panics counts as
// having run.
func (j *job) step() error {
	j.next++
	switch fn := j.fn.(type) {
	case eachFunc:
		return fn(j.next - 1)
	case doFunc:
		return fn()
	case lazyFunc:
		return j.addBuilt(fn(j.next - 1))
	}
	more, err := j.fn.(stepsFunc)()
	if more && err == nil {
		j.next = 0
	}
	return err
}

// addBuilt takes a task that a Lazy has built.
func (j *job) addBuilt(t Task) error {
	if t.zero() {
		return errZeroTask
	}
	t.ties = t.ties.and(j.ties)
	if j.count == 1 {
		j.only = &job{Task: t, caller: j.caller}
		return nil
	}
	if j.built == nil {
		j.built = new(store.Queue[job])
	}
	j.built.Push(job{Task: t, caller: j.caller})
	return nil
}

// resume runs a coroutine for as long as goOn returns true, and reports whether the coroutine has
// ended.
func (j *job) resume(goOn func() bool) (ended bool, err error) {
	if j.suspended == nil {
		j.suspended = coroutine.New(j.fn.(coroutineFunc))
	}
	result := j.suspended.Resume(goOn)
	if result.Suspended {
		return false, nil
	}
	j.next, j.suspended = j.count, nil
	switch {
	case result.Panic != nil:
		panic(&foreignPanic{fmt.Sprintf("coroutine %q", j.name), &PanicError{result.Panic, result.Stack}})
	case result.Stack != nil:
		runtime.Goexit()
	}
	return true, result.Err
}

// stop lets an unfinished coroutine run its defers and end.
func (j *job) stop(e *env) {
	if j = j.current(); j == nil || j.suspended == nil {
		return
	}
	if handle := j.handler(e.cfg.OnTaskError); handle != nil {
		defer func() {
			if p := recover(); p != nil {
				e.tell(handle, &TaskError{j.name, *e.latest, panicOfStep(p)})
			}
		}()
	}
	e.call(SpanTask, j.name, func() { _, _ = j.resume(nil) }) // nobody is waiting for its result
}
