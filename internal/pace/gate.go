package pace

import (
	"math"
	"sync/atomic"
	"time"
)

// A Limit is how far work may go before the loop takes over again.
type Limit struct {
	Deadline time.Duration // of the engine tick
	Break    time.Duration // for a frame, a new plan, or the end of Poll's budget

	Creatures, Tasks Share // Classic's
	Frame, Budget    Fence // Smooth's
}

// A Gate holds a Limit for the hot loops, which ask it before each piece. The zero
// Gate is closed. Set must not be called while workers are asking.
type Gate struct {
	Limit
	closes atomic.Int64
}

// Set opens the gate up to a limit.
func (g *Gate) Set(l Limit) {
	g.Limit = l
	g.closes.Store(int64(min(l.Deadline, l.Break)))
}

// Interrupt closes the gate until the next Set. It is safe at any time.
func (g *Gate) Interrupt() { g.closes.Store(math.MinInt64) }

// Open reports whether there is time for a piece that costs nothing.
func (g *Gate) Open(now time.Duration) bool { return int64(now) < g.closes.Load() }

// Admits reports whether a piece that is expected to take cost may start. No
// fence stands before the gate closes, so most pieces need one comparison.
func (g *Gate) Admits(now, cost time.Duration) bool {
	return int64(now+cost) < g.closes.Load() || g.admitsOverrun(now, cost)
}

func (g *Gate) admitsOverrun(now, cost time.Duration) bool {
	return g.Open(now) && !g.Budget.Holds(now, cost) && !g.Frame.Holds(now, cost)
}

// A Fence is a time that a piece should not run past. The zero Fence holds nothing.
type Fence struct {
	At     time.Duration
	From   time.Duration // before then, there is too much work left to hold any
	Room   time.Duration // the time for work after the fence
	Usable time.Duration // the time for work between two such fences
}

// NewFence returns a fence that holds a piece only if the rest of the work then
// still fits in the room after the fence. At the time now, that rest is left.
func NewFence(at, now, left, room, usable time.Duration) Fence {
	if room <= 0 || left-room >= at-now {
		return Fence{}
	}
	return Fence{At: at, From: now + left - room, Room: room, Usable: usable}
}

// Holds reports whether a piece that is expected to take cost is better left
// until after the fence.
func (f Fence) Holds(now, cost time.Duration) bool {
	left := f.At - now
	if cost == 0 || cost <= left || now < f.From || cost > f.Room {
		return false
	}
	// A piece that is longer than Usable overruns a fence whenever it starts, and
	// does so by least if it starts early.
	return cost <= f.Usable || left < f.Usable*3/4
}

// A Share is a fraction, such as two parts of five. The zero Share is the whole.
type Share struct{ parts, of int }

// Of returns how many of n may have run when the engine tick ends.
func (s Share) Of(n int) int {
	if s.of == 0 {
		return n
	}
	return min(n, (n+s.of-1)/s.of*s.parts)
}

// classicShares gives the creatures to the first half of the engine ticks and the
// tasks to the second. Shares add up, so what one engine tick leaves undone
// falls to the next.
func classicShares(engine, engineTicks int) (creatures, tasks Share) {
	half := (engineTicks + 1) / 2
	return Share{engine + 1, half}, Share{max(0, engine+1-half), engineTicks - half}
}
