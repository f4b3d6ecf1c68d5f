// Package pace decides how much of a game tick's work an engine tick takes on.
// It is pure arithmetic: the caller supplies the present.
package pace

import (
	"sync/atomic"
	"time"
)

// A Gate says whether a piece of work may start. The zero Gate admits nothing.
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

// Admits reports whether work that is expected to take cost may start now.
func (g *Gate) Admits(now time.Duration, cost Cost) bool {
	deadline := time.Duration(g.deadline.Load())
	if now >= min(deadline, g.Budget) {
		return false
	}
	return cost == 0 || !g.Plan.holds(now, deadline, cost)
}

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

// holds reports whether the work is better left to a later engine tick.
func (p *Plan) holds(now, deadline time.Duration, cost Cost) bool {
	left, need := deadline-now, cost.Duration()
	if now+need <= deadline || now < p.holdFrom || need > p.room {
		return false
	}
	// What fits in no window does least harm near the start of one.
	return need <= p.usable || left < p.usable*3/4
}
