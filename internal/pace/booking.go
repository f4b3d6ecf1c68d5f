package pace

import "time"

// A Booking is a queued task's share of the forecast. The zero Booking has none.
type Booking struct {
	Costs *StepCosts // nil without a Forecast

	waiting Work
	worst   time.Duration // what is left of the most that its name has needed
	over    time.Duration // how long it has run past its estimate without ending a unit
	units   int           // left
}

// Queue notes a task of count units. An Each has a unit for each step, and any other task has one.
func (f *Forecast) Queue(name string, count int) Booking {
	if f == nil || count == 0 {
		return Booking{}
	}
	b := Booking{Costs: f.names.Get(name), units: count}
	likely, worst := b.Costs.queue(count)
	f.rebook(&b, Work{Expected: likely}, worst)
	if likely == 0 {
		f.rebook(&b, Work{New: count}, 0)
	}
	return b
}

// StepsRan notes steps of the task at the front, and the number of units that the task then has left.
func (f *Forecast) StepsRan(b *Booking, expected, took time.Duration, left int) {
	if f == nil || b.Costs == nil {
		return
	}
	g, ended := &f.gauges[units], b.units-left
	rest := Work{Expected: b.waiting.Expected - expected}
	switch {
	case b.waiting.Expected > 0:
		g.known.add(sample{float64(expected), took})
	case ended > 0:
		g.fresh.add(sample{float64(ended), b.over + took})
		b.over = 0
	default:
		b.over += took
	}
	if rest.Expected <= 0 { // a task that has used up its estimate is like a new one
		rest = Work{New: left}
	}
	f.rebook(b, rest, max(0, b.worst-took))
	b.units, f.head = left, b
	if left == 0 {
		f.Unqueue(b)
	}
}

// Unqueue notes that a task is over.
func (f *Forecast) Unqueue(b *Booking) {
	if f != nil && b.Costs != nil {
		f.rebook(b, Work{}, 0)
		*b, f.head = Booking{}, nil
	}
}

// rebook changes what a booking adds to the sums.
func (f *Forecast) rebook(b *Booking, waiting Work, worst time.Duration) {
	g := &f.gauges[units]
	g.waiting = g.waiting.Plus(b.waiting, -1).Plus(waiting, 1)
	f.worstQueued += worst - b.worst
	b.waiting, b.worst = waiting, worst
}

// overtime forecasts a task of unknown length. b may be nil.
func (b *Booking) overtime() time.Duration {
	if b == nil {
		return 0
	}
	left := Duration(goesOn * float64(b.over))
	if b.worst > 0 {
		return min(left, b.worst)
	}
	return left
}

// longerThanEver reports whether nothing tells when the task will end. b may be nil.
func (b *Booking) longerThanEver() bool { return b != nil && b.over > 0 && b.worst == 0 }
