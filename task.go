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

// A Task is a named run of steps, and the only thing that may change the world.
// The loop may stop between two steps and go on in a later engine tick.
//
// A Task is immutable, so one value may be queued again and again. Its name
// shows in errors, [Stats] and runtime/trace, and is what [Smooth] knows its
// cost by. The zero Task is refused.
//
// A step's error or panic goes to [Config.OnTaskError], and the task goes on with its next step.
// Without an OnTaskError, the driver returns the error as a [*TaskError], and a panic leaves the
// driver. The next driver call then goes on with the next step.
type Task struct {
	_     [0]func() // This keeps == from compiling, which would panic.
	name  string
	count int  // It has so many steps, as far as is known.
	fn    any  // It is one of the five types below. Wrapping them in one signature would allocate.
	ties  *tie // It is nil unless the task is from For or Catch.
}

type (
	doFunc        = func() error
	eachFunc      = func(i int) error
	stepsFunc     = func() (more bool, err error)
	coroutineFunc = func(yield func() bool) error
	lazyFunc      = func(i int) Task
)

// Do returns a task of one step. It panics if fn is nil.
func Do(name string, fn func() error) Task {
	return newTask("Do", name, 1, fn, fn == nil)
}

// Each returns a task with one step for each item. It does not copy items. It
// panics if fn is nil.
func Each[T any](name string, items []T, fn func(T) error) Task {
	return newTask("Each", name, len(items), func(i int) error { return fn(items[i]) }, fn == nil)
}

// Steps returns a task that calls step until it returns false or an error.
// Unless it runs in the background it must end, or its game tick never will.
// Steps panics if step is nil.
func Steps(name string, step func() (more bool, err error)) Task {
	return newTask("Steps", name, 1, step, step == nil)
}

// Coroutine returns a task that is written as plain Go, recursion included. Each
// call to yield ends a step. It returns false once the task is cancelled or
// dropped, and fn must then return, so that its defers run. Only fn's own
// goroutine may call yield. Coroutine panics if fn is nil.
//
// In the task queue it must end within its game tick, so it cannot wait for a later one. A script
// that acts, waits and acts again sets the rest with [Loop.AfterTicks].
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
	return newTask("Coroutine", name, 1, fn, fn == nil)
}

// Lazy returns a task that stands for others, which are made only when its turn
// comes. It has one step for each item, which calls build; a zero Task from that is the
// step's error. When all are built they run in its place, in that order. It does not copy
// items, and panics if build is nil.
func Lazy[T any](name string, items []T, build func(T) Task) Task {
	return newTask("Lazy", name, len(items), func(i int) Task { return build(items[i]) }, build == nil)
}

// For ties t to the creature that has this ID now. Once that is removed, by Remove, a fault or any
// Reset, t starts no further step, wherever it waits. It is freed by the end of the next game tick, and
// an Every of it ends. A Spread is dropped whole if either of its tasks is.
//
// If there is no such creature, queueing t does nothing. That is so in Reset's code too, which comes before
// the creature is added: set its timers in a task of Between, queued after Reset.
//
// For may be nested, to tie a task to several creatures. It panics if t is the zero Task, and is
// safe for concurrent use.
func (h *handle) For(id CreatureID, t Task) Task {
	l := coreOf(h)
	t.ties = &tie{life: l.roster.Life(uint64(id)), next: t.checked().ties}
	return t
}

// Catch returns t with an error handler of its own. Most games never need it. The errors and panics of t's steps
// go to handle, in place of [Config.OnTaskError], the driver or the caller of [Loop.Call]. That includes the
// tasks that a [Lazy] builds. If t is in the task queue and [Loop.For] drops it, handle gets [ErrDropped].
// If t has a handler already, that one stays. Catch panics if handle is nil.
func (t Task) Catch(handle func(*TaskError)) Task {
	if handle == nil {
		panic(fmt.Sprintf("gametick: Catch for %q with a nil function", t.name))
	}
	if t.ties.handler() == nil {
		t.ties = &tie{catch: handle, next: t.ties}
	}
	return t
}

// A tie lists the creatures that a task belongs to, and its handler. Tasks share ties, so a tie never changes.
type tie struct {
	life  *roster.Life // It counts only if catch is nil.
	catch func(*TaskError)
	next  *tie
}

// cut reports whether one of the creatures is gone. t may be nil.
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

// mayHaveCoroutine reports whether a job of t may have to be stopped.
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
	caller    *caller // It is nil unless the task is from Call.
	next      int
	suspended *coroutine.Coroutine
	booking   pace.Booking      // It has one while it is in the task queue.
	built     *store.Queue[job] // A Lazy has built these, and they are not over yet.
	only      *job              // A Lazy of one item has built this instead, since a queue would take far more memory.
}

func (j *job) hasStep() bool { return j.next < j.count }

// current returns the job whose step comes next: j, or one that it has built. It
// returns nil if all are over.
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

// step moves the cursor before the call, so that a step that panics counts as run.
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

// resume runs a coroutine for as long as goOn says, and reports whether it has ended.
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
