package pace

import (
	"maps"
	"math"
	"time"
)

// A Cost is the time that a piece of work is expected to take, in
// microseconds, which keeps it to four bytes a creature. 0 is unknown.
type Cost int32

// Duration returns the cost as a time.
func (c Cost) Duration() time.Duration { return time.Duration(c) * time.Microsecond }

// After returns the estimate once the work has been seen to take took.
//
// Guessing low makes a frame late and guessing high only moves work, so the
// estimate rises at once and sinks slowly. A fall by half shows that it came
// from a stall or from other work, and is followed at once too.
func (c Cost) After(took time.Duration) Cost {
	seen := Cost(min((took+time.Microsecond-1)/time.Microsecond, math.MaxInt32))
	if seen >= c || seen < c/2 {
		return seen
	}
	return c - (c-seen+7)/8
}

// forgetAfter is how many game ticks a name may go unused and be remembered.
const forgetAfter = 32

// A Book holds the costs of task steps. Tasks are made afresh in every game
// tick, so it knows a step by its task's name and its place among the steps
// that ran under that name in the game tick.
type Book struct {
	pages map[string]*Page
	game  int64
}

// A Page holds the costs of the steps under one name.
type Page struct {
	costs []Cost
	next  int
	game  int64 // in which next was counted
}

// Turn starts a game tick.
func (b *Book) Turn() {
	if b.game++; b.game%forgetAfter == 0 {
		maps.DeleteFunc(b.pages, func(_ string, p *Page) bool { return b.game-p.game > forgetAfter })
	}
}

// Page returns the page of a name.
func (b *Book) Page(name string) *Page {
	p := b.pages[name]
	if p == nil {
		if b.pages == nil {
			b.pages = map[string]*Page{}
		}
		p = &Page{}
		b.pages[name] = p
	}
	if p.game != b.game {
		p.game, p.next = b.game, 0
	}
	return p
}

// Next returns the cost of the next step. A new one is taken to be like the
// one before it.
func (p *Page) Next() Cost {
	if len(p.costs) == 0 {
		return 0
	}
	return p.costs[min(p.next, len(p.costs)-1)]
}

// Record learns from the next step, and moves past it.
func (p *Page) Record(took time.Duration) {
	if p.next == len(p.costs) {
		p.costs = append(p.costs, 0)
	}
	p.costs[p.next] = p.costs[p.next].After(took)
	p.next++
}
