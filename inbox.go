package gametick

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/store"
)

var (
	// ErrInboxFull is returned by [Loop.Post] and [Loop.Call] when [Config.InboxSize] tasks are
	// waiting.
	ErrInboxFull = errors.New("gametick: the inbox is full")
	// ErrDropped is returned by [Loop.Call] if its task was dropped before the task started. A Reset
	// drops a task, and so does the removal of a creature to which [Loop.For] has tied the task. If
	// some of the task's steps had already run, Call returns an error that wraps ErrDropped.
	ErrDropped = errors.New("gametick: the task was dropped")
)

// The inbox holds the tasks of Post, Call and Go until their game tick starts.
type inbox struct {
	posts     store.Queue[post]
	batch     int // The number of times that take has been called.
	withdrawn int // The number of posts whose Call has given up.

	work        *blockingWork // nil until Go is called, and after a Reset has dropped the posts
	working     int           // The number of Go's goroutines that are running, including dropped ones.
	refusesWork bool          // Go is refused, because Close would not wait for further work.
}

// A post is a task from Post, Call or Go.
type post struct {
	Task
	caller *caller // nil unless the task is from Call
	panics bool    // The task carries a panic of Go's work, so a Reset must not drop it.
}

// waiting returns how many posts take a place in the inbox.
func (in *inbox) waiting() int { return in.posts.Len() - in.withdrawn }

// unsaved returns the number of waiting posts, plus the posts that running work of Go will bring.
func (in *inbox) unsaved() int {
	if in.work == nil {
		return in.waiting()
	}
	return in.waiting() + in.work.running
}

// take returns the posts, which the caller must swap for an empty queue at once.
func (in *inbox) take() *store.Queue[post] {
	in.batch, in.withdrawn = in.batch+1, 0
	return &in.posts
}

// drop drops the posts, and those that Go would bring.
func (in *inbox) drop() {
	var remaining store.Queue[post]
	for posts := in.take(); posts.Len() > 0; {
		switch p := posts.Pop(); {
		case p.panics:
			remaining.Push(p)
		case p.caller != nil:
			p.caller.dropped = true
			p.caller.finish()
		}
	}
	in.posts = remaining
	in.work.end(ErrDropped)
	in.work = nil
}

// Post queues t for the next game tick, and returns at once. Use Post to change the world from outside,
// such as for a player's command. To wait for the task's result, use [Loop.Call]. Posted tasks run in
// the order posted, before the game tick's timers and RollUp's tasks.
//
// Post fails with [ErrInboxFull] or [ErrClosed], or if t is the zero Task. A task that Post has
// accepted runs exactly once, in Close at the latest, unless [Loop.Reset] or [Loop.For] drops it. Post
// is safe for concurrent use.
func (h *handle) Post(t Task) error { return coreOf(h).post(post{Task: t}) }

func (l *core) post(p post) error {
	if p.zero() {
		return errZeroTask
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.lifecycle.stage >= refusingPosts:
		return ErrClosed
	case p.ties.cut() && p.caller != nil:
		return ErrDropped
	case p.ties.cut():
		return nil
	case l.inbox.waiting() >= l.cfg.InboxSize:
		return ErrInboxFull
	case p.caller != nil:
		p.caller.batch = l.inbox.batch
	}
	l.inbox.posts.Push(p)
	return nil
}

// Call posts t and waits until t has run. Use it on a connection's goroutine for a command that needs a
// reply, while another goroutine runs a driver. The task can leave its result in a variable of the
// caller. Call may return before the game tick has published, so Latest may not show the change yet.
//
// Call returns the errors of t unchanged, and the driver never sees them. A panic in t comes back as an
// error that wraps a [*PanicError]. Call also fails as [Loop.Post] does, and with [ErrDropped].
//
// If ctx ends before t starts, t never runs, and Call returns context.Cause(ctx). Once t has started,
// Call waits for its end even if ctx ends. Like any post, t waits during a pause and at the horizon,
// and Close runs it.
//
// Do not use Call in a hook or a task. It would wait for its own goroutine, until ctx ends.
func (h *handle) Call(ctx context.Context, t Task) error {
	l := coreOf(h)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c := &caller{ctx: ctx, done: make(chan struct{})}
	if err := l.post(post{Task: t, caller: c}); err != nil {
		return err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		if l.withdraw(c) {
			return context.Cause(ctx)
		}
		<-c.done
	}
	return c.result()
}

// withdraw takes a Call's post back, unless its task has started.
func (l *core) withdraw(c *caller) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.state.CompareAndSwap(callWaits, callWithdrawn) {
		return false
	}
	in := &l.inbox
	if c.batch != in.batch {
		return true
	}
	in.withdrawn++
	if in.withdrawn > in.waiting() { // or calls that time out would pile up in a pause
		var remaining store.Queue[post]
		for in.posts.Len() > 0 {
			if p := in.posts.Pop(); p.caller == nil || p.caller.state.Load() != callWithdrawn {
				remaining.Push(p)
			}
		}
		in.posts, in.withdrawn = remaining, 0
	}
	return true
}

// A caller is a goroutine that waits in Call.
type caller struct {
	ctx   context.Context
	batch int // The caller's post is still in the inbox as long as this equals inbox.batch.
	state atomic.Int32
	done  chan struct{}

	// Only the driver uses these fields until done is closed.
	ran, dropped bool
	errs         []error
}

const (
	callWaits = iota
	callStarted
	callWithdrawn
)

// start reports whether one of the call's jobs may take a step. c may be nil.
func (c *caller) start(j *job) bool {
	if c == nil {
		return true
	}
	if c.ctx.Err() == nil {
		c.state.CompareAndSwap(callWaits, callStarted)
	}
	started := c.state.Load() == callStarted
	c.ran = c.ran || started && !j.isLazy() // a Lazy only makes the tasks
	return started
}

// note records the error of a step.
func (c *caller) note(e *TaskError) {
	if _, panicked := e.Err.(*stepPanic); panicked { //nolint:errorlint // the stepper has not wrapped it
		e.Err = fmt.Errorf("gametick: task %q %w", e.Name, e.Err)
	}
	c.errs = append(c.errs, e.Err)
}

func (c *caller) finish() { close(c.done) }

func (c *caller) result() error {
	switch {
	case len(c.errs) == 1:
		return c.errs[0]
	case len(c.errs) > 1 || !c.dropped:
		return errors.Join(c.errs...)
	case c.ran:
		return fmt.Errorf("%w when it was partly done", ErrDropped)
	case c.state.Load() != callStarted && c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	}
	return ErrDropped
}

// A blockingWork stands for all the calls of Go whose tasks are still wanted.
type blockingWork struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running int
}

// end ends the context of that work. w may be nil.
func (w *blockingWork) end(cause error) {
	if w != nil {
		w.cancel(cause)
	}
}

// Go runs work on a new goroutine, and then posts the task that work returns. Use Go for anything that
// blocks, such as a database query. work must not touch the world; the task that it returns brings the
// result into the world. work may return the zero Task if there is nothing to bring.
//
// The task is posted even if the inbox is full. As for any post, the game tick in which the task runs
// depends on timing. A panic in work counts as a panic of that task. Go fails with [ErrClosed], or if
// work is nil. It is safe for concurrent use.
//
// [Loop.Close] waits for work and runs its task, so a write that has begun is not lost. Close ends
// work's context only after ten seconds, so work that only listens for something belongs on a goroutine
// of your own. A Reset that drops the posts ends work's context, and drops its task.
func (h *handle) Go(work func(context.Context) Task) error {
	l := coreOf(h)
	if work == nil {
		return errors.New("gametick: Go with a nil function")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	in := &l.inbox
	if in.refusesWork {
		return ErrClosed
	}
	if in.work == nil {
		in.work = new(blockingWork)
	}
	if in.work.ctx == nil || in.work.ctx.Err() != nil { // Close may have ended the last context
		in.work.ctx, in.work.cancel = context.WithCancelCause(context.Background())
	}
	in.work.running++
	in.working++
	go l.runBlocking(in.work.ctx, in.work, work)
	return nil
}

func (l *core) runBlocking(ctx context.Context, w *blockingWork, work func(context.Context) Task) {
	var result Task
	defer func() {
		panicked := recover()
		if panicked != nil {
			err := &foreignPanic{"the work of Go", &PanicError{panicked, debug.Stack()}}
			result = Do("Go", func() error { panic(err) })
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		w.running--
		l.inbox.working--
		if wanted := w == l.inbox.work && !result.zero(); wanted || panicked != nil {
			l.inbox.posts.Push(post{Task: result, panics: panicked != nil})
		}
		l.lifecycle.changed.Broadcast()
	}()
	result = work(ctx)
}

// workPatience is how long Close waits for the work of Go, on the system clock, before it ends that
// work's context.
const workPatience = 10 * time.Second

// awaitBlocking waits until all work of Go has returned. After the last wait, Go is refused.
func (l *core) awaitBlocking(isLast bool) (err error) {
	l.spans.pause()
	defer l.spans.resume()
	l.mu.Lock()
	defer l.mu.Unlock()
	in, waiting := &l.inbox, true
	defer time.AfterFunc(workPatience, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if waiting {
			err = fmt.Errorf("gametick: Close has waited %v for %d calls to Go, and has ended their context", workPatience, in.working)
			in.refusesWork = true // or work that starts further work could keep Close waiting for ever
			in.work.end(ErrClosed)
		}
	}).Stop()
	for in.working > 0 {
		l.lifecycle.changed.Wait()
	}
	waiting, in.refusesWork = false, isLast || l.lifecycle.stage == closed
	return err
}

func (l *core) refuseWork(refuses bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox.refusesWork = refuses
}
