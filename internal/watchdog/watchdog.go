// Package watchdog times turns out. One timer serves all of them, and doubles as
// a heartbeat: when that stops, the whole process has stalled, and the time is
// held against nobody but a turn that is shown to have caused it.
//
// A creature can cause a stall, with native code that a garbage collection has to wait for. So if the process
// used CPU during one, each creature that was in a turn takes its later turns alone, with its CPU time measured,
// and only the one that does it again is charged. Linux measures the turn's thread, and other systems the process.
package watchdog

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// The shortest stall that a Watchdog sees lies between these two. It has five heartbeats in that time.
	lowestMinStall, highestMinStall = 50 * time.Millisecond, 250 * time.Millisecond

	// grace is how long a turn that has asked for its context gets to notice
	// the end and return its traceback, before it is left behind.
	grace = 10 * time.Millisecond

	// maxBusyStalls is how many busy stalls one turn is pardoned. A turn that
	// causes them and never returns could not be caught otherwise.
	maxBusyStalls = 3

	// SeesStalls is false where a hog stops the heartbeat just as a stall does, for want of preemption.
	SeesStalls = runtime.GOARCH != "wasm"
)

// Clocks are what a Watchdog reads.
type Clocks struct {
	Now                   func() time.Duration // the system clock
	ProcessCPU, ThreadCPU func() time.Duration
}

// A Watchdog watches the turns taken in its slots, between Start and Stop.
type Watchdog struct {
	timeout, minStall, heartbeat time.Duration
	cause                        error
	clocks                       Clocks

	mu                sync.Mutex
	slots             []*Slot
	timer             *time.Timer
	running           bool
	lastBeat, lastCPU time.Duration
	stalls            []stall // since Start
}

// A stall is a span in which the heartbeat stood still. In a busy one the process
// used a CPU, so it was not suspended: some of its code held up the rest.
type stall struct {
	from, to      time.Duration
	busy, charged bool
}

// New returns a Watchdog that ends a turn's context with cause after timeout. A turn suffers from a stall
// as long as harmful, so the Watchdog tries to see stalls of half that length.
func New(timeout, harmful time.Duration, cause error, clocks Clocks) *Watchdog {
	minStall := min(max(harmful/2, lowestMinStall), highestMinStall)
	return &Watchdog{timeout: timeout, minStall: minStall, heartbeat: minStall / 5, cause: cause, clocks: clocks}
}

// MinStall returns the length from which a stall is seen. A shorter turn has met none.
func (d *Watchdog) MinStall() time.Duration { return d.minStall }

// Start begins to watch.
func (d *Watchdog) Start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running, d.stalls = true, d.stalls[:0]
	d.lastBeat, d.lastCPU = d.clocks.Now(), d.clocks.ProcessCPU()
	if wait := min(d.heartbeat, d.timeout); d.timer == nil {
		d.timer = time.AfterFunc(wait, d.check)
	} else {
		d.timer.Reset(wait)
	}
}

// Stop ends the watch, and leaves no timer running. It returns the length of the
// stalls since Start that no turn was charged with.
func (d *Watchdog) Stop() (pardoned time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running = false
	d.timer.Stop()
	for _, s := range d.stalls {
		if !s.charged {
			pardoned += s.to - s.from
		}
	}
	return pardoned
}

func (d *Watchdog) check() {
	for _, s := range d.checkSlots() {
		s.abandon()
	}
}

// checkSlots looks at every slot, sets the timer for the first moment at which
// one could need it again, and returns those that it has given up on.
func (d *Watchdog) checkSlots() (abandoned []*Slot) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.running {
		return nil
	}
	now := d.beat()
	wait := min(d.heartbeat, d.timeout)
	d.slots = slices.DeleteFunc(d.slots, func(s *Slot) bool {
		next, givenUp := s.check(now)
		if givenUp {
			abandoned = append(abandoned, s)
		} else {
			wait = min(wait, next)
		}
		return givenUp
	})
	d.timer.Reset(wait)
	return abandoned
}

// beat returns the present, and notes a stall if the last beat is too long ago.
func (d *Watchdog) beat() time.Duration {
	now, cpu := d.clocks.Now(), d.clocks.ProcessCPU()
	if length := now - d.lastBeat; SeesStalls && length > d.minStall {
		d.stalls = append(d.stalls, stall{from: d.lastBeat, to: now, busy: d.ranDuring(length, cpu-d.lastCPU)})
	}
	d.lastBeat, d.lastCPU = now, cpu
	return now
}

// ranDuring reports whether the given CPU time shows that code ran during a stall.
// A stall is measured from the last beat before it, so a heartbeat's worth shows
// nothing. An eighth of the rest allows for a machine that is busy with others.
func (d *Watchdog) ranDuring(stall, cpu time.Duration) bool { return cpu > d.heartbeat+stall/8 }

// stalled returns how much of a turn is pardoned, and how much of that was busy.
func (d *Watchdog) stalled(from, to time.Duration) (pardoned, busy time.Duration) {
	busyStalls := 0
	for _, s := range d.stalls {
		overlap := min(to, s.to) - max(from, s.from)
		switch {
		case overlap <= 0:
		case !s.busy:
			pardoned += overlap
		case busyStalls < maxBusyStalls:
			pardoned, busy, busyStalls = pardoned+overlap, busy+overlap, busyStalls+1
		}
	}
	return pardoned, busy
}

// charge holds the busy stalls during a turn against it. The first after of them are pardoned.
func (d *Watchdog) charge(from, to time.Duration, after int) {
	for i := range d.stalls {
		if s := &d.stalls[i]; s.busy && s.from < to && s.to > from {
			s.charged = s.charged || after <= 0
			after--
		}
	}
}
