// Package watch times turns out. One timer serves all of them, and doubles as
// a heartbeat: when that stops, the whole process has stalled, and the time is
// held against nobody.
package watch

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	heartbeat = 50 * time.Millisecond
	minStall  = 250 * time.Millisecond

	// grace is how long a turn that has asked for its context gets to notice
	// the end and return its traceback, before it is left behind.
	grace = 10 * time.Millisecond

	// Without preemption a hog stops the heartbeat just as a stall does.
	seesStalls = runtime.GOARCH != "wasm"
)

// A Dog watches the turns taken at its posts, between Start and Stop.
type Dog struct {
	timeout time.Duration
	cause   error
	now     func() time.Duration

	mu       sync.Mutex
	posts    []*Post
	timer    *time.Timer
	awake    bool
	lastBeat time.Duration
	stalls   []span // since Start
}

type span struct{ from, to time.Duration }

// New returns a Dog that ends a turn's context with cause after timeout. The
// function now reads the system clock.
func New(timeout time.Duration, cause error, now func() time.Duration) *Dog {
	return &Dog{timeout: timeout, cause: cause, now: now}
}

// Start begins to watch.
func (d *Dog) Start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awake, d.lastBeat, d.stalls = true, d.now(), d.stalls[:0]
	if wait := min(heartbeat, d.timeout); d.timer == nil {
		d.timer = time.AfterFunc(wait, d.patrol)
	} else {
		d.timer.Reset(wait)
	}
}

// Stop ends the watch, and leaves no timer running.
func (d *Dog) Stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awake = false
	d.timer.Stop()
}

func (d *Dog) patrol() {
	for _, p := range d.inspect() {
		p.leave()
	}
}

// inspect looks at every post, sets the timer for the first moment at which
// one could need it again, and returns those that it has given up on.
func (d *Dog) inspect() (left []*Post) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.awake {
		return nil
	}
	now := d.beat()
	wait := min(heartbeat, d.timeout)
	d.posts = slices.DeleteFunc(d.posts, func(p *Post) bool {
		next, gone := p.inspect(now)
		if gone {
			left = append(left, p)
		} else {
			wait = min(wait, next)
		}
		return gone
	})
	d.timer.Reset(wait)
	return left
}

// beat returns the present, and notes a stall if the last beat is too long ago.
func (d *Dog) beat() time.Duration {
	now := d.now()
	if seesStalls && now-d.lastBeat > minStall {
		d.stalls = append(d.stalls, span{d.lastBeat, now})
	}
	d.lastBeat = now
	return now
}

// stalled returns for how much of the given time the process stood still.
func (d *Dog) stalled(from, to time.Duration) (total time.Duration) {
	for _, s := range d.stalls {
		total += max(0, min(to, s.to)-max(from, s.from))
	}
	return total
}
