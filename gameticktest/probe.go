package gameticktest

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// A probe looks at something after every turn and step of one game tick. Those
// cannot be wrapped, but the loop reads the clock after each, so the clock does
// the looking. To learn who made a change, it lets that piece take very long.
type probe struct {
	tick   int // counted from 0
	of     target
	markAt int // the index in trace.states of the change to mark; 0 for none
}

type target int

const (
	nothing target = iota
	theSnapshot
	theWorld
)

const mark = 1000 * time.Hour

// A probingClock stalls at random whenever it is read, and serves a probe.
type probingClock struct {
	Clock
	reads atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
	stall  time.Duration
	look   func() uint64 // nil while there is nothing to look at
	markAt int
	states []uint64
}

func (c *probingClock) Now() time.Time {
	c.reads.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Spend(time.Duration(c.random.Int64N(int64(c.stall) + 1)))
	if c.look != nil {
		if state := c.look(); state != c.states[len(c.states)-1] {
			if len(c.states) == c.markAt {
				c.Spend(mark)
			}
			c.states = append(c.states, state)
		}
	}
	return c.Clock.Now()
}

// watch starts to look at something, or stops if look is nil.
func (c *probingClock) watch(look func() uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.look = look
	if look != nil {
		c.states = []uint64{look()}
	}
}
