package match

import (
	"errors"
	"slices"

	"github.com/gametick/gametick"
)

// A request is a call that is answered later. It either writes a file or moves the match.
type request struct {
	answer chan error
	start  func()    // called under the match's lock when its turn comes
	file   *recorder // of SaveSoon and RecordSoon, which answers for it
	seek   *seek     // of GoTo
	joins  bool
}

func newRequest() *request { return &request{answer: make(chan error, 1)} }

func (r *request) refuse(err error) <-chan error {
	r.answer <- err
	return r.answer
}

// requests are served one at a time, in the order of the calls.
type requests struct {
	queue   []*request
	serving bool    // the first has started
	seek    *seek   // the first is this GoTo
	reading *stream // the first waits for a goroutine that reads this
	reads   int     // counts those goroutines, so that one can tell that it is no longer wanted

	restarting       bool  // the match is being put at a checkpoint
	needsJobsThrough int64 // for that checkpoint
	restarts         int   // so far

	chores       int  // debts that have yet to be restored
	localReaders int  // goroutines that Close waits for
	settling     bool // Close is finishing the requests
}

func (q *requests) moving() bool {
	return slices.ContainsFunc(q.queue, func(r *request) bool { return r.file == nil })
}

func (q *requests) wantRecording() bool {
	return slices.ContainsFunc(q.queue, func(r *request) bool { return r.file != nil && !r.file.isSave })
}

// takeFiles ends the requests for files at the front of the queue.
func (q *requests) takeFiles() (files []*recorder) {
	for len(q.queue) > 0 && q.queue[0].file != nil {
		files = append(files, q.pop().file)
	}
	return files
}

func (q *requests) pop() *request {
	r := q.queue[0]
	q.queue[0], q.queue = nil, q.queue[1:]
	q.serving, q.seek, q.reading, q.reads = false, nil, nil, q.reads+1
	return r
}

// stopReadingForJoin gives up a Join that has not changed the match yet.
func (q *requests) stopReadingForJoin() {
	if q.reading != nil && q.queue[0].joins {
		q.finish(nil)
	}
}

// finish answers the request that is being served.
func (q *requests) finish(err error) {
	if r := q.pop(); r.answer != nil {
		r.answer <- err
	}
}

func (m *Match[W, E, I]) ask(r *request) <-chan error {
	m.change(func() { m.enqueue(r) })
	return r.answer
}

// enqueue needs m.mu.
func (m *Match[W, E, I]) enqueue(r *request) {
	if m.closed || r.file == nil && m.closing > 0 && m.cancelRun == nil { // Close would leave a move half done
		r.refuse(gametick.ErrClosed)
		return
	}
	m.requests.queue = append(m.requests.queue, r)
}

// serve needs m.mu.
func (m *Match[W, E, I]) serve() {
	for q := &m.requests; !q.serving && len(q.queue) > 0; {
		q.serving = true
		q.queue[0].start()
	}
}

// readBeside runs read for the request that is being served, on another goroutine. Unless the
// request is over by then, the function that read returns is called under m.mu, which this needs.
func (m *Match[W, E, I]) readBeside(s *stream, read func(wanted func() bool) (then func())) {
	q := &m.requests
	q.reading, q.reads = s, q.reads+1
	mine := q.reads
	m.goRead(s, func() {
		then := read(func() bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return q.reads == mine
		})
		m.change(func() {
			if q.reads == mine {
				q.reading = nil
				then()
			}
		})
	})
}

// goRead starts a goroutine that reads s. It needs m.mu.
func (m *Match[W, E, I]) goRead(s *stream, read func()) {
	if !s.local { // a read may never end
		go read()
		return
	}
	m.requests.localReaders++
	go func() {
		defer m.change(func() { m.requests.localReaders-- })
		read()
	}()
}

// settle drives the loop until the requests that move the match are answered, or have
// waited too long for a reader. It returns the step errors.
func (m *Match[W, E, I]) settle() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	q := &m.requests
	if !q.moving() || m.cancelRun != nil {
		return nil
	}
	defer func() { q.settling = false; m.update() }()
	q.settling = true
	var errs []error
	for q.moving() {
		if q.queue[0].joins && !q.restarting {
			q.finish(gametick.ErrClosed)
		}
		m.update()
		seen := m.updates
		err := m.unlocked(m.Loop.GameTick)
		switch {
		case err == gametick.ErrBusy: //nolint:errorlint // a step's error may wrap it
			return err
		case err == gametick.ErrClosed, atHorizon(err) && !m.await(func() bool { return m.updates != seen || !q.moving() }): //nolint:errorlint // as above
			return errors.Join(errs...)
		case err != nil && !atHorizon(err):
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// unlocked lets go of m.mu while it calls a driver.
func (m *Match[W, E, I]) unlocked(driver func() error) error {
	m.mu.Unlock()
	defer m.mu.Lock()
	return m.drive(driver)
}

// dropRequests answers those that are left when the match is closed. It needs m.mu.
func (m *Match[W, E, I]) dropRequests() {
	for len(m.requests.queue) > 0 {
		m.requests.finish(gametick.ErrClosed)
	}
}
