package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/coroutine"
	"github.com/gametick/gametick/match/internal/record"
)

// A request is a call that is answered later. Its work is written as one function, the procedure, which
// runs on a coroutine. Whoever holds the match's lock resumes the coroutine. So a procedure has the
// lock, except while it waits in one of three ways:
//
//   - await waits until a condition holds.
//   - between waits for tasks that run between two game ticks. All of the game's code runs there.
//   - read waits for I/O.
//
// The procedure's result is the request's answer. A procedure must return soon after await or read has
// failed, because that is how Close ends a request.
//
// Requests are served one at a time, in the order of the calls, unless a request calls stepAside, as
// Join does.
//
// To add a kind of request:
//
//   - Name the kind below, and decide in kind.moves whether it moves the match.
//   - Say in Match.refusalLocked which modes refuse the call.
//   - Write a method like Match.Reload, which refuses what it can at once, and passes a procedure to
//     ask.
//   - Give package match a typed method that calls your method.
type request struct {
	m         *Match
	kind      kind
	procedure func(*request) error
	answer    chan error

	coroutine *coroutine.Coroutine // nil until the procedure starts
	yield     func() bool
	ready     func() bool // The procedure goes on when ready returns true.
	cancelled error       // If not nil, the request has been answered with this error, and the procedure should return.
	aside     bool        // Later requests no longer wait for this request.
	reading   *reading    // nil unless the procedure is in read
	horizon   *int64      // If not nil, this horizon replaces the user's horizon.

	// Only a kindWrite uses these fields.
	files  []*record.File // Each file has its own answer.
	sealed bool           // The checkpoint is being taken, so no further file can share it.
}

type kind int

const (
	kindWrite kind = iota // SaveSoon, SaveFile and RecordSoon
	kindGoTo
	kindReload
	kindJoin
	kindPersist
	kindKeep   // a new file for Persist
	kindChange // a Remove, Wake or Hold from outside that waits for a move
)

// moves reports whether a kind of request takes the match to another game tick. While such a request is
// unfinished, Send is refused, and the drivers do not report that the match has stopped. Close finishes
// such a request.
func (k kind) moves() bool { return k != kindWrite && k != kindKeep && k != kindChange }

// A reading is a call to request.read.
type reading struct {
	local bool // The read is from memory or a disk, so the match stands still until it is done.
}

func (m *Match) newRequest(k kind, procedure func(*request) error) *request {
	return &request{m: m, kind: k, procedure: procedure, answer: make(chan error, 1), ready: func() bool { return true }}
}

// refusal returns the answer of a call that never becomes a request.
func refusal(err error) <-chan error {
	answer := make(chan error, 1)
	answer <- err
	return answer
}

// ask runs fn under the lock, and queues the request that fn returns. If the mode refuses the call, ask
// answers at once without running fn.
func (m *Match) ask(c call, fn func() (*request, error)) (answer <-chan error) {
	m.change(func() {
		if err := m.refusalLocked(c); err != nil {
			answer = refusal(err)
			return
		}
		r, err := fn()
		if err != nil {
			answer = refusal(err)
			return
		}
		m.requests, answer = append(m.requests, r), r.answer
	})
	return answer
}

// servedLocked returns the request that is being served, or nil.
func (m *Match) servedLocked() *request {
	if at := slices.IndexFunc(m.requests, func(r *request) bool { return !r.aside }); at >= 0 {
		return m.requests[at]
	}
	return nil
}

// lastRequestLocked returns the latest request if that request is of the kind k, and otherwise nil.
func (m *Match) lastRequestLocked(k kind) *request {
	if last := len(m.requests) - 1; last >= 0 && m.requests[last].kind == k {
		return m.requests[last]
	}
	return nil
}

// movingLocked reports whether a request or a recovery is about to take the match to another game tick.
func (m *Match) movingLocked() bool {
	return m.mode.persist == recovering || slices.ContainsFunc(m.requests, func(r *request) bool { return r.kind.moves() && !r.aside })
}

// readsLocallyLocked reports whether the request that is served is reading from memory or a disk.
func (m *Match) readsLocallyLocked() bool {
	r := m.servedLocked()
	return r != nil && r.reading != nil && r.reading.local
}

// resumeARequestLocked resumes one request that is ready, and reports whether there was such a request.
func (m *Match) resumeARequestLocked() bool {
	for _, r := range m.requests {
		if r.ready() {
			r.resume()
			return true
		}
		if !r.aside {
			break
		}
	}
	return false
}

// resume runs the procedure until it has to wait, or has ended.
func (r *request) resume() {
	if r.coroutine == nil {
		r.coroutine = coroutine.New(func(yield func() bool) error {
			r.yield = yield
			return r.procedure(r)
		})
	}
	result := r.coroutine.Resume(func() bool { return r.ready() })
	if result.Suspended {
		return
	}
	r.remove()
	if result.Stack != nil {
		result.Err = fmt.Errorf("match: a request has panicked: %v\n\n%s", result.Panic, result.Stack)
		defer panic(result.Err)
	}
	if r.cancelled == nil {
		r.answer <- result.Err
	}
}

func (r *request) remove() {
	r.m.requests = slices.DeleteFunc(r.m.requests, func(other *request) bool { return other == r })
}

// cancel answers an unfinished request with cause. If the procedure has started, its calls of await and
// read now fail with cause.
func (r *request) cancel(cause error) {
	if r.cancelled != nil || !slices.Contains(r.m.requests, r) {
		return
	}
	r.cancelled = cause
	r.answer <- cause
	if r.coroutine == nil {
		r.remove()
	}
}

// stepAside lets the later requests be served while this one goes on.
func (r *request) stepAside() { r.aside = true }

// playThrough lets game ticks up to the given one start, whatever the user's horizon is.
func (r *request) playThrough(game int64) { r.horizon = &game }

func (r *request) suspendUntil(ready func() bool) {
	r.ready = ready
	r.yield()
}

// await waits until holds returns true, or the request is cancelled. holds is called after every change
// of the match.
func (r *request) await(holds func() bool) error {
	r.suspendUntil(func() bool { return r.cancelled != nil || holds() })
	return r.cancelled
}

// awaitFor is await for up to d, on the system clock.
func (r *request) awaitFor(d time.Duration, holds func() bool) error {
	expired := false
	defer time.AfterFunc(d, func() { r.m.change(func() { expired = true }) }).Stop()
	return r.await(func() bool { return expired || holds() })
}

// between runs tasks between two game ticks, with no lock held, and waits for them. With no tasks, it
// only waits until no game tick is in progress. No game tick starts until the procedure waits again, so
// consecutive calls of between all run between the same two game ticks.
//
// Cancelling the request does not end between, so that the match is never left half changed. between
// fails only if the loop is closed.
func (r *request) between(tasks ...gametick.Task) error {
	ran := false
	if err := r.m.between(append(tasks, do("match", func() { r.m.change(func() { ran = true }) }))...); err != nil {
		return err
	}
	r.suspendUntil(func() bool { return ran })
	return nil
}

// call uses between to make one call of the game's code. name is what errors call that code, such as
// "Game.Clone". A panic in fn leaves the driver. When a driver goes on after that, call returns an
// error.
func (r *request) call(name string, fn func() error) error {
	result := fmt.Errorf("match: %s has panicked", name)
	err := r.between(do(strings.TrimPrefix(name, "Game."), func() { result = fn() }))
	return cmp.Or(err, result)
}

// read runs fn on a new goroutine, with no lock held, and returns fn's error. If the request is
// cancelled first, read returns while fn is still running, and wanted returns false from then on. The
// procedure must then not touch any variable that fn writes to.
func (r *request) read(local bool, fn func(wanted func() bool) error) error {
	m, done := r.m, false
	var result error
	r.reading = &reading{local}
	defer func() { r.reading = nil }()
	m.goReadLocked(local, func() {
		err := fn(func() bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return r.cancelled == nil
		})
		m.change(func() { done, result = true, err })
	})
	err := r.await(func() bool { return done })
	return cmp.Or(err, result)
}

// goReadLocked starts a goroutine that reads. Close waits for a goroutine that reads from memory or a
// disk, so that the user can close the file after Close.
func (m *Match) goReadLocked(local bool, read func()) {
	if !local {
		go read()
		return
	}
	m.localReaders++
	go func() {
		defer m.change(func() { m.localReaders-- })
		read()
	}()
}
