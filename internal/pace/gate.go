// Package pace decides how much of a game tick's work an engine tick takes on.
// It is pure arithmetic: the caller supplies the present.
package pace

import (
	"sync/atomic"
	"time"
)

// A Gate says whether a piece of work may start. The zero Gate is shut.
//
// SetDeadline is safe at any time. The other fields are set by the driving
// goroutine while no worker is asking.
type Gate struct {
	deadline atomic.Int64

	Budget time.Duration // when the driver wants to be back with its caller
	Plan   Plan
}

// SetDeadline sets the end of the engine tick's window.
func (g *Gate) SetDeadline(at time.Duration) { g.deadline.Store(int64(at)) }

// Deadline returns the end of the engine tick's window.
func (g *Gate) Deadline() time.Duration { return time.Duration(g.deadline.Load()) }

// Open reports whether work may start now. It is apart from Holds so that both
// are small enough to be inlined into the hot loops.
func (g *Gate) Open(now time.Duration) bool { return now < g.Budget && now < g.Deadline() }

// Holds reports whether work that is expected to take cost is better left to a
// later engine tick.
func (g *Gate) Holds(now time.Duration, cost Cost) bool { return cost != 0 && g.holds(now, cost) }

// A Plan is one engine tick's part in a pacing. The zero Plan takes on
// everything.
type Plan struct {
	creatures, tasks share

	holdFrom time.Duration // from then on, what is left fits in later windows
	room     time.Duration // the time for work in all later windows
	usable   time.Duration // the time for work in one window
}

// A share is so many parts out of so many. No parts at all stands for the whole.
type share struct{ parts, of int }

func (s share) upTo(n int) int {
	if s.of == 0 {
		return n
	}
	return min(n, (n+s.of-1)/s.of*s.parts)
}

// Classic plans the creatures for the first half of the engine ticks and the
// tasks for the second. Shares add up, so what one engine tick leaves undone
// falls to the next.
func Classic(engine, engineTicks int) Plan {
	half := (engineTicks + 1) / 2
	return Plan{
		creatures: share{engine + 1, half},
		tasks:     share{max(0, engine+1-half), engineTicks - half},
	}
}

// Creatures returns how many of n creatures may have run when the engine tick ends.
func (p *Plan) Creatures(n int) int { return p.creatures.upTo(n) }

// Tasks returns how many of n tasks may have run when the engine tick ends.
func (p *Plan) Tasks(n int) int { return p.tasks.upTo(n) }

func (g *Gate) holds(now time.Duration, cost Cost) bool {
	p, left, need := &g.Plan, g.Deadline()-now, cost.Duration()
	if need <= left || now < p.holdFrom || need > p.room {
		return false
	}
	// What fits in no window does least harm near the start of one.
	return need <= p.usable || left < p.usable*3/4
}
