package grid

import "time"

// A Beat says when frames are due, apart from the engine ticks. It knows neither
// pause nor speed, and is not safe for concurrent use.
type Beat struct {
	interval  time.Duration
	next      time.Duration
	lastEnd   time.Duration // of a frame
	workUntil time.Duration // work that waits has the time until then
}

// NewBeat returns a beat whose first frame is due now.
func NewBeat(interval, now time.Duration) *Beat { return &Beat{interval: interval, next: now} }

// Due returns when the next frame is due.
func (b *Beat) Due() time.Duration { return max(b.next, b.workUntil) }

// Earliest returns from when on it is worth drawing the next frame early.
func (b *Beat) Earliest() time.Duration { return max(b.lastEnd+b.interval/50+1, b.workUntil) }

// Drawn notes a frame. Those that it has made the loop miss are dropped, and work
// gets a third as much time as it took, which is a quarter of the whole.
func (b *Beat) Drawn(start, end time.Duration) {
	// An early frame moves the beat, or the gap after it would be too long.
	b.next = min(b.next, start) + b.interval
	if missed := end - b.next; missed >= 0 {
		b.next += missed - missed%b.interval + b.interval
	}
	b.lastEnd, b.workUntil = end, end+(end-start+2)/3
}

// Idle notes that no work waits, so none needs its share of the time.
func (b *Beat) Idle() { b.workUntil = 0 }

// Away notes a span in which the host ran, which does not count as work's share.
func (b *Beat) Away(from, to time.Duration) {
	if b.workUntil > from {
		b.workUntil += to - from
	}
}
