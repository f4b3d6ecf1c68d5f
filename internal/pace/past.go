package pace

import (
	"math"
	"time"
)

const (
	maxStretch = 10
	// headroom pays for the ends of stretched windows, where the next piece
	// of work does not fit.
	headroom = 1.05

	// Unbounded, about a month, stands for work whose end cannot be told.
	Unbounded = time.Duration(1 << 51)
)

// Duration rounds an estimate, and keeps it low enough for many to be added up.
func Duration(d float64) time.Duration { return time.Duration(min(math.Round(d), float64(Unbounded))) }

// Phases is a time for each phase of a game tick.
type Phases [5]time.Duration

// Sum returns the time of the phases from the given one on.
func (p *Phases) Sum(from int) (sum time.Duration) {
	for _, d := range p[from:] {
		sum += d
	}
	return sum
}

// A Load is what one game tick cost, and the time that it had.
type Load struct {
	Period, MaxLag time.Duration
	Render         time.Duration
	Frames         int
	Work           Phases
}

// Needed returns the time of the frames and the work.
func (l *Load) Needed() time.Duration { return l.Render + l.Work.Sum(0) }

// past is what has been learned from whole game ticks.
type past struct {
	frame   time.Duration // what a Render takes
	pattern pattern

	recent        [3]Load
	overrun       time.Duration // of the overloaded game ticks since the last one that was not
	work, publish peak
	gameTicks     int
}

// record learns from a game tick that has ended.
func (p *past) record(l Load) {
	p.pattern.record(&l.Work, l.Period)
	p.recent = [3]Load{p.recent[1], p.recent[2], l}
	p.frame = p.median(func(l *Load) time.Duration { return l.Render / time.Duration(max(1, l.Frames)) })
	p.gameTicks++
	if p.gameTicks%epoch == 0 {
		p.work.nextEpoch()
		p.publish.nextEpoch()
	}
	over := l.Needed() - l.Period
	p.overrun += over
	if over <= 0 {
		p.overrun = 0
	}
	// A game tick that no pacing could fit, such as a stall, is not worth saving time for.
	if over <= l.MaxLag {
		p.work.add(float64(l.Work.Sum(0)))
		p.publish.add(float64(l.Work[len(l.Work)-1]))
	}
}

// worst returns the most that a game tick's work has lately needed, and its last phase.
func (p *past) worst() (work, publish time.Duration) {
	return Duration(p.work.value()), Duration(p.publish.value())
}

// stretch returns the factor by which to lengthen the next game tick, whose period
// may differ from the last ones'. It is 1 while overload could still be caught up.
func (p *past) stretch(period time.Duration, engineTicks int) float64 {
	if engineTicks == 1 || p.overrun <= p.recent[2].MaxLag {
		return 1
	}
	for i := range p.recent {
		if l := &p.recent[i]; l.Needed() <= max(l.Period, period) {
			return 1
		}
	}
	work := p.median(func(l *Load) time.Duration { return l.Work.Sum(0) })
	need := float64(work) + float64(p.frame)*float64(engineTicks)
	return min(max(1, headroom*need/float64(period)), maxStretch)
}

func (p *past) median(of func(*Load) time.Duration) time.Duration {
	a, b, c := of(&p.recent[0]), of(&p.recent[1]), of(&p.recent[2])
	return max(min(a, b), min(max(a, b), c))
}
