// Package mono reads time as a duration that never falls.
package mono

import (
	"sync/atomic"
	"time"
)

// A Clock tells the time since it was made. It is safe for concurrent use.
type Clock struct {
	origin      time.Time
	since       func(time.Time) time.Duration
	high, shift atomic.Int64
}

// System returns a Clock that reads only the system's monotonic clock, which is
// cheaper than time.Now.
func System() *Clock { return &Clock{origin: time.Now(), since: time.Since} }

// New returns a Clock that reads since(origin), and stands still where that goes back.
func New(origin time.Time, since func(time.Time) time.Duration) *Clock {
	c := &Clock{origin: origin}
	c.since = func(origin time.Time) time.Duration {
		// Loading these first tells a clock that went back from a reader that was overtaken.
		high, shift := c.high.Load(), c.shift.Load()
		now := int64(since(origin)) + shift
		if now < high {
			c.shift.CompareAndSwap(shift, shift+high-now)
		}
		return c.Raise(time.Duration(now))
	}
	return c
}

// Now returns the present. It is inlined, so a hot loop calls time.Since itself.
func (c *Clock) Now() time.Duration { return c.since(c.origin) }

// Raise moves a Clock from New up to now, and returns where it stands.
func (c *Clock) Raise(now time.Duration) time.Duration {
	for {
		high := c.high.Load()
		if int64(now) <= high || c.high.CompareAndSwap(high, int64(now)) {
			return max(now, time.Duration(high))
		}
	}
}
