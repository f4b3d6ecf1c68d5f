package pace

import "time"

// A Ticket is a queued task's share of the forecast. The zero Ticket has none.
type Ticket struct {
	Costs *StepCosts // nil without a Forecast

	waiting Work
	worst   time.Duration // what is left of the most that its name has needed
	over    time.Duration // how long it has run past its estimate without ending a unit
	units   int           // left
}

// Queue notes a task of so many units: the steps of an Each, or else 1.
func (f *Forecast) Queue(name string, count int) Ticket {
	if f == nil || count == 0 {
		return Ticket{}
	}
	t := Ticket{Costs: f.names.Get(name), units: count}
	likely, worst := t.Costs.queue(count)
	f.rebook(&t, Work{Expected: likely}, worst)
	if likely == 0 {
		f.rebook(&t, Work{New: count}, 0)
	}
	return t
}

// StepsRan notes steps of the task at the front, which then has so many units left.
func (f *Forecast) StepsRan(t *Ticket, expected, took time.Duration, left int) {
	if f == nil || t.Costs == nil {
		return
	}
	g, ended := &f.gauges[units], t.units-left
	rest := Work{Expected: t.waiting.Expected - expected}
	switch {
	case t.waiting.Expected > 0:
		g.known.add(sample{float64(expected), took})
	case ended > 0:
		g.fresh.add(sample{float64(ended), t.over + took})
		t.over = 0
	default:
		t.over += took
	}
	if rest.Expected <= 0 { // a task that has used up its estimate is like a new one
		rest = Work{New: left}
	}
	f.rebook(t, rest, max(0, t.worst-took))
	t.units, f.head = left, t
	if left == 0 {
		f.Unqueue(t)
	}
}

// Unqueue notes that a task is over.
func (f *Forecast) Unqueue(t *Ticket) {
	if f != nil && t.Costs != nil {
		f.rebook(t, Work{}, 0)
		*t, f.head = Ticket{}, nil
	}
}

// rebook changes what a ticket adds to the sums.
func (f *Forecast) rebook(t *Ticket, waiting Work, worst time.Duration) {
	g := &f.gauges[units]
	g.waiting = g.waiting.Plus(t.waiting, -1).Plus(waiting, 1)
	f.worstQueued += worst - t.worst
	t.waiting, t.worst = waiting, worst
}

// overtime forecasts a task of unknown length. t may be nil.
func (t *Ticket) overtime() time.Duration {
	if t == nil {
		return 0
	}
	left := Duration(goesOn * float64(t.over))
	if t.worst > 0 {
		return min(left, t.worst)
	}
	return left
}

// longerThanEver reports whether nothing tells when the task will end. t may be nil.
func (t *Ticket) longerThanEver() bool { return t != nil && t.over > 0 && t.worst == 0 }
