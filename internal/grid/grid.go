// Package grid says when engine ticks start and end. It is pure arithmetic:
// the caller supplies the present, which must never go backwards.
package grid

import (
	"math"
	"time"
)

// Never is the deadline of the drain, and any other time that does not come.
const Never = time.Duration(math.MaxInt64)

// maxLength, about a year, keeps sums of times from overflowing at
// however low a speed.
const maxLength = 1 << 55

// A Grid holds the windows of the current game tick and the place of the
// current engine tick among them. It is not safe for concurrent use.
type Grid struct {
	period, maxLag time.Duration
	last           int // the number of the drain
	speed, stretch float64

	started bool
	start   time.Duration // of the current game tick
	carry   float64       // the part of a nanosecond that start leaves out
	length  float64       // of the current game tick, in nanoseconds
	engine  int
	alpha   float64 // the highest given out in this game tick

	frozen   bool
	frozenAt time.Duration
}

// An Entry tells how an engine tick was reached.
type Entry struct {
	First   bool // it starts a game tick
	Skipped int
	Late    time.Duration // behind the start of its own window
	Lost    time.Duration // lateness given up by starting a new grid
}

// New returns a grid that starts with the first call to Enter.
func New(period time.Duration, engineTicks int, maxLag time.Duration) Grid {
	g := Grid{period: period, maxLag: maxLag, last: engineTicks - 1, engine: engineTicks - 1, speed: 1, stretch: 1}
	g.resize()
	return g
}

// Engine returns the number of the current engine tick.
func (g *Grid) Engine() int { return g.engine }

// Period returns the length of a game tick at the present speed, unstretched.
func (g *Grid) Period() time.Duration { return time.Duration(g.length / g.stretch) }

// Stretched returns what the stretch adds to the current game tick.
func (g *Grid) Stretched() time.Duration { return time.Duration(g.length) - g.Period() }

// Window returns the length of an engine tick in the current game tick.
func (g *Grid) Window() time.Duration { return time.Duration(g.offset(1)) }

// Due returns when the next engine tick should start.
func (g *Grid) Due(now time.Duration) time.Duration {
	switch {
	case g.frozen:
		return Never
	case !g.started:
		return now
	}
	return g.edge(g.engine + 1)
}

// Deadline returns when the current engine tick must stop starting work. On a
// frozen grid that is the deadline it would have if it thawed now.
func (g *Grid) Deadline(now time.Duration) time.Duration {
	if g.engine == g.last {
		return Never
	}
	return g.edge(g.engine+1) + now - g.present(now)
}

// Enter moves on to the engine tick whose window holds the present, and by one
// at least: a caller that is early pulls the grid forward. If that starts a
// game tick, all its windows are lengthened by the factor stretch.
func (g *Grid) Enter(now time.Duration, stretch float64) Entry {
	now = g.present(now)
	var e Entry
	next := g.engine + 1
	if next > g.last {
		e = g.nextGameTick(now, stretch)
		next = 0
	}
	if early := g.edge(next) - now; early > 0 {
		g.start -= early
	}
	g.engine = next
	e.Skipped = g.skip(now + 1) // a window does not hold its own deadline
	e.Late = now - g.edge(g.engine)
	return e
}

// EnterDrain goes straight to the last engine tick, of the next game tick if
// the current one has ended. Within a game tick the windows stay where they
// are, so that ending one in a hurry does not bring the next one closer.
func (g *Grid) EnterDrain(now time.Duration) Entry {
	e := Entry{Skipped: -1}
	if g.engine == g.last {
		e = g.Enter(now, 1)
	}
	e.Skipped += g.last - g.engine
	g.engine = g.last
	e.Late = max(0, g.present(now)-g.edge(g.last))
	return e
}

// Overrun moves on to the first engine tick whose deadline is not behind the
// present, and returns how many it passed over.
func (g *Grid) Overrun(now time.Duration) int { return g.skip(g.present(now)) }

// Alpha returns how far the game tick has come, from 0 to 1.
func (g *Grid) Alpha(now time.Duration) float64 {
	if g.started {
		g.alpha = max(g.alpha, min(1, float64(g.present(now)-g.start)/g.length))
	}
	return g.alpha
}

// Freeze stops the grid, or lets it go on from where it stopped.
func (g *Grid) Freeze(now time.Duration, frozen bool) {
	switch {
	case frozen && !g.frozen:
		g.frozenAt = now
	case !frozen && g.frozen:
		g.start += now - g.frozenAt
	}
	g.frozen = frozen
}

// SetSpeed rescales the game tick around the present. One that is already
// over is rescaled around its end, so that its lateness stays what it was.
func (g *Grid) SetSpeed(now time.Duration, speed float64) {
	pivot := min(g.present(now), g.edge(g.last+1))
	done := float64(pivot-g.start) / g.length
	g.stretch = max(1, g.stretch*min(1, speed/g.speed)) // slowing down makes room by itself
	g.speed = speed
	g.resize()
	g.start, g.carry = pivot-time.Duration(math.Round(done*g.length)), 0
}

func (g *Grid) nextGameTick(now time.Duration, stretch float64) Entry {
	e := Entry{First: true}
	whole, carry := math.Modf(g.carry + g.offset(g.last+1))
	g.start, g.carry = g.start+time.Duration(whole), carry
	if !g.started {
		g.start, g.carry, g.started = now, 0, true
	} else if late := now - g.start; late > g.maxLag {
		g.start, g.carry, e.Lost = now, 0, late
	}
	g.stretch, g.alpha = stretch, 0
	g.resize()
	return e
}

func (g *Grid) skip(to time.Duration) int {
	from := g.engine
	for g.engine < g.last && g.edge(g.engine+1) < to {
		g.engine++
	}
	return g.engine - from
}

// resize keeps every window at least a nanosecond long.
func (g *Grid) resize() {
	g.length = min(max(float64(g.period)/g.speed, float64(g.last+1)), maxLength) * g.stretch
}

// edge returns the start of engine tick i's window.
func (g *Grid) edge(i int) time.Duration { return g.start + time.Duration(g.carry+g.offset(i)) }

func (g *Grid) offset(i int) float64 { return g.length * float64(i) / float64(g.last+1) }

func (g *Grid) present(now time.Duration) time.Duration {
	if g.frozen {
		return g.frozenAt
	}
	return now
}
