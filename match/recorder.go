package match

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// How far a writer may fall behind.
const (
	maxWait    = 10 * time.Second
	maxBacklog = 64 << 20 // bytes, roughly

	// A longer time between two game ticks counts as this much, since it may be a pause or a
	// stop of the whole process, in which the writer was not slow.
	maxGap = time.Second
)

// After a write, game ticks gather for so long, or up to so many bytes. That keeps
// the cost of a fast game down. Inputs do not wait.
const (
	gatherTime  = 10 * time.Millisecond
	gatherBytes = 16 << 10
)

// A recorder writes one file: a recording, or a save. Its methods need the match's lock, and
// never wait. It has a goroutine only while there is something to write.
type recorder struct {
	mu      *sync.Mutex
	w       io.Writer
	isSave  bool
	answer  chan<- error // nil for Record
	changed func()       // called under mu after a write, a failure or the end
	hurry   chan struct{}
	encoder encoder // belongs to the goroutine

	started   bool // its first checkpoint is in the queue
	queue     []func(*encoder)
	backlog   int // bytes of the log in the queue
	keyframes int // bytes of keyframes in the queue
	owed      int // keyframes that are marked, and not in the queue yet
	ticks     int

	writing     bool      // it has a goroutine
	writeSince  time.Time // zero unless w.Write is running
	lastTick    time.Time
	waited      time.Duration // for that Write, as game ticks have seen it
	ending      bool          // it takes no more of the log
	over, ended bool          // ended: the End line is in the queue
	err         error
	reported    bool
}

// start puts the first checkpoint in front of the log that has gathered.
func (r *recorder) start(rules rules, text *checkpointText) {
	r.started, r.queue = true, append([]func(*encoder){func(e *encoder) { e.addStart(rules, text) }}, r.queue...)
	r.wake(true)
}

func (r *recorder) addInput(l *inputLine) {
	r.push(50+len(l.Value), func(e *encoder) { e.add(line{Input: l}) })
	r.wake(true)
}

func (r *recorder) addTick(l *tickLine) {
	now := time.Now()
	if !r.writeSince.IsZero() {
		r.waited += min(now.Sub(r.lastTick), now.Sub(r.writeSince), maxGap)
	}
	r.lastTick = now
	if r.backlog > maxBacklog || r.waited > maxWait {
		r.abandon(fmt.Errorf("its writer is too slow, and lacks game tick %d and some before it", l.Game))
		return
	}
	r.ticks++
	r.push(100+8*(len(l.Lost)+len(l.TimedOut)), func(e *encoder) { e.add(line{Tick: l}) })
	r.wake(r.backlog > gatherBytes)
}

func (r *recorder) addMark(mark func() *markLine) {
	r.push(100, func(e *encoder) { e.add(line{Mark: mark()}) })
	r.wake(false)
}

// addKeyframe takes one that is owed. It is nil if it could not be encoded. A writer that is
// far behind goes without.
func (r *recorder) addKeyframe(text *checkpointText) {
	r.owed--
	if text != nil && r.err == nil && r.keyframes < maxBacklog && len(text.snapshot) < maxLine-1024 {
		r.keyframes += text.size()
		r.push(0, func(e *encoder) { e.addCheckpoint(checkpointPrefix, text) })
	}
	r.wake(r.ending)
}

func (r *recorder) push(size int, encode func(*encoder)) {
	r.queue, r.backlog = append(r.queue, encode), r.backlog+size
}

// end makes the file whole, once it has the keyframes that it is owed.
func (r *recorder) end() {
	r.ending = true
	r.wake(true)
}

// stop ends the file where it is, once what is queued has been written.
func (r *recorder) stop(cause error) {
	r.fail(cause)
	if !r.writing {
		r.finish()
	}
	r.wake(true)
}

// abandon gives the writer up.
func (r *recorder) abandon(cause error) {
	r.fail(cause)
	r.finish()
}

func (r *recorder) fail(cause error) {
	switch {
	case r.err != nil || r.over:
	case !r.isSave:
		r.err = fmt.Errorf("%w: %w", ErrRecording, cause)
	case r.started:
		r.err = fmt.Errorf("match: the save cannot be written: %w", cause)
	default:
		r.err = cause
	}
	r.ending = true
}

func (r *recorder) finish() {
	if !r.over && r.answer != nil {
		r.answer <- r.err
	}
	r.over, r.queue = true, nil
}

// wake sees to it that the queue gets written.
func (r *recorder) wake(hurry bool) {
	if r.ending && r.owed == 0 && r.err == nil && !r.ended {
		r.ended = true
		r.push(0, func(e *encoder) { e.add(line{End: &struct{}{}}) })
	}
	if r.started && !r.writing && !r.over && len(r.queue) > 0 {
		r.writing = true
		go r.write()
	} else if hurry && r.writing {
		select {
		case r.hurry <- struct{}{}:
		default:
		}
	}
}

// write is the goroutine.
func (r *recorder) write() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queue) > 0 {
		batch := r.queue
		r.queue, r.backlog, r.keyframes = nil, 0, 0
		if err := r.writeBatch(batch); err != nil {
			r.abandon(err)
		}
		r.changed()
		if r.ending {
			continue
		}
		r.mu.Unlock()
		select {
		case <-r.hurry:
		case <-time.After(gatherTime):
		}
		r.mu.Lock()
	}
	r.writing = false
	if r.ended || r.err != nil {
		r.finish()
	}
	r.changed()
}

// writeBatch lets go of the lock while it encodes and writes.
func (r *recorder) writeBatch(batch []func(*encoder)) error {
	r.mu.Unlock()
	for _, encode := range batch {
		encode(&r.encoder)
	}
	text, err := r.encoder.text, r.encoder.err
	r.encoder.text = nil
	r.mu.Lock()
	if err != nil || r.over {
		return err
	}
	r.writeSince, r.waited = time.Now(), 0
	r.mu.Unlock()
	n, err := r.w.Write(text)
	r.mu.Lock()
	r.writeSince, r.waited = (time.Time{}), 0
	if err == nil && n < len(text) {
		return io.ErrShortWrite
	}
	return err
}
