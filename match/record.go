package match

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// How far a writer may fall behind.
const (
	maxWait    = 10 * time.Second
	maxBacklog = 64 << 20 // bytes, roughly
)

// After a write, game ticks gather for so long, or up to so many bytes. That keeps
// the cost of a fast game down.
const (
	gatherTime  = 10 * time.Millisecond
	gatherBytes = 16 << 10
)

// ErrRecording is wrapped when the writer of a recording has failed or fallen too
// far behind, or a snapshot has no checksum. One driver call returns it, and so does
// Close. The game can go on, unrecorded or after another Record. What was written
// replays as a recording that is cut off.
var ErrRecording = errors.New("match: the recording has stopped")

// Record writes the match to w from here on: first what [Match.Save] would, under
// the same conditions, and then the inputs, verdicts and checksum of each game
// tick. Close ends the recording, and does not close w.
//
// The writing is done on another goroutine, within 10 ms of each game tick's
// Publish. If w fails, or falls 10 seconds or 64 MiB behind, the recording stops
// with [ErrRecording].
func (m *Match[W, E, I]) Record(w io.Writer) error {
	if w == nil {
		return errors.New("match: the writer is nil")
	}
	// Game ticks queue up while the start is being encoded.
	done := make(chan struct{})
	r := &recorder{w: w, onFailure: m.recordingFailed, hurry: make(chan struct{}, 1), writing: done, since: time.Now()}
	state, err := m.attach(r)
	if err != nil {
		return err
	}
	if r.encoder, err = state.encode(); err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.recorder = nil
		close(done)
		return err
	}
	go r.write(done)
	return nil
}

// attach gives r the game ticks from here on, and returns the state before them.
func (m *Match[W, E, I]) attach(r *recorder) (*state[W], error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recording() {
		return nil, errors.New("match: the match is being recorded already")
	}
	s, err := m.capture()
	if err == nil {
		m.recorder = r
	}
	return s, err
}

// recording needs m.mu.
func (m *Match[W, E, I]) recording() bool { return m.recorder != nil && !m.recorder.failed() }

// A recorder queues game ticks for a writer. It has a goroutine only while there
// is something to write.
type recorder struct {
	w         io.Writer
	encoder   *encoder // belongs to the goroutine
	onFailure func(error)
	hurry     chan struct{} // ends the gathering

	mu      sync.Mutex
	ticks   []tickLine
	backlog int
	waiting []inputLine
	closing bool
	writing chan struct{} // closed when the goroutine ends; nil if there is none
	since   time.Time     // when it took the batch that it is writing
	err     error
}

func (r *recorder) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err != nil
}

// add queues a game tick, and never waits. It returns an error once, if the game
// tick has a flaw or the writer is too slow.
func (r *recorder) add(tick tickLine, flaw error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return nil
	}
	if r.writing != nil && (r.backlog > maxBacklog || time.Since(r.since) > maxWait) {
		flaw = fmt.Errorf("its writer is too slow, and lacks game tick %d and some before it", tick.Game)
	}
	if flaw != nil {
		r.fail(flaw)
		return r.err
	}
	r.ticks = append(r.ticks, tick)
	r.backlog += 100 + 8*(len(tick.Lost)+len(tick.TimedOut))
	for _, input := range tick.Inputs {
		r.backlog += 50 + len(input.Value)
	}
	r.startWriting()
	return nil
}

// startWriting needs r.mu.
func (r *recorder) startWriting() {
	if r.writing == nil {
		r.writing, r.since = make(chan struct{}), time.Now()
		go r.write(r.writing)
	}
	if r.closing || r.backlog > gatherBytes {
		select {
		case r.hurry <- struct{}{}:
		default:
		}
	}
}

// fail needs r.mu.
func (r *recorder) fail(cause error) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %w", ErrRecording, cause)
	}
}

func (r *recorder) write(done chan<- struct{}) {
	defer close(done)
	for r.encodeBatch() {
		err := r.encoder.err
		if err == nil {
			_, err = r.w.Write(r.encoder.text)
		}
		r.encoder.text = nil
		if err != nil {
			r.mu.Lock()
			first := r.err == nil
			r.fail(err)
			r.ticks = nil
			r.mu.Unlock()
			if first {
				r.onFailure(r.err)
			}
			return
		}
		if r.encoder.ended {
			return
		}
		select {
		case <-r.hurry:
		case <-time.After(gatherTime):
		}
	}
}

// encodeBatch encodes what is queued. If there is nothing, the goroutine is to end.
func (r *recorder) encodeBatch() bool {
	r.mu.Lock()
	ticks, closing := r.ticks, r.closing
	r.ticks, r.backlog, r.closing, r.since = nil, 0, false, time.Now()
	if len(ticks) == 0 && !closing && r.encoder.text == nil {
		r.writing = nil
		r.mu.Unlock()
		return false
	}
	r.mu.Unlock()
	for i := range ticks {
		r.encoder.add(line{Tick: &ticks[i]})
	}
	if closing {
		r.encoder.end(r.waiting)
	}
	return true
}

// close writes the end, and returns the recording's failure if there was one.
func (r *recorder) close(waiting []inputLine) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.waiting, r.closing = waiting, true
		r.startWriting()
	}
	done := r.writing
	if done == nil {
		return r.err
	}
	r.mu.Unlock()
	select {
	case <-done:
		r.mu.Lock()
	case <-time.After(maxWait):
		r.mu.Lock()
		r.fail(fmt.Errorf("its writer has not finished within %v", maxWait))
	}
	return r.err
}
