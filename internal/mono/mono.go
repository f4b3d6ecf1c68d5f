// Package mono reads time as a duration that never falls.
package mono

import (
	"sync/atomic"
	"time"
)

// A Clock tells the time since its origin. It is safe for concurrent use.
type Clock struct {
	origin      time.Time
	since       func(time.Time) time.Duration
	high, shift atomic.Int64
}

// Init makes c read since(origin), and stand still where that goes back. If since
// is nil, c reads only the system's monotonic clock, which is cheaper than time.Now.
func (c *Clock) Init(origin time.Time, since func(time.Time) time.Duration) {
	if c.origin, c.since = origin, time.Since; since == nil {
		return
	}
	c.since = func(origin time.Time) time.Duration {
		// Loading these first tells a clock that went back from a reader that was overtaken.
		high, shift := c.high.Load(), c.shift.Load()
		now := int64(since(origin)) + shift
		if now < high {
			c.shift.CompareAndSwap(shift, shift+high-now)
		}
		return c.Raise(time.Duration(now))
	}
}

// Now returns the present. It is inlined, so a hot loop calls time.Since itself.
func (c *Clock) Now() time.Duration { return c.since(c.origin) }

// SetBack returns how far since has been seen to go back, in all.
func (c *Clock) SetBack() time.Duration { return time.Duration(c.shift.Load()) }

// Raise moves a Clock with its own since up to now, and returns where it stands.
func (c *Clock) Raise(now time.Duration) time.Duration {
	for {
		high := c.high.Load()
		if int64(now) <= high || c.high.CompareAndSwap(high, int64(now)) {
			return max(now, time.Duration(high))
		}
	}
}
