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

// An Estimate is the time that some work will need. The two figures err in
// opposite directions. Likely steers Alpha, where too much ends in a jump, and
// Worst decides whether there is time to spare, where too little loses game time.
type Estimate struct{ Likely, Worst time.Duration }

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

// Smooth is what has been learned from whole game ticks.
type Smooth struct {
	Frame  time.Duration // what a Render takes
	Likely Phases        // the least of the last two game ticks, so that a spike is not expected again

	recent        [3]Load
	overrun       time.Duration // of the overloaded game ticks since the last one that was not
	work, publish peak
	gameTicks     int
}

// Record learns from a game tick that has ended.
func (s *Smooth) Record(l Load) {
	for phase, d := range l.Work {
		s.Likely[phase] = min(d, s.recent[2].Work[phase])
	}
	s.recent = [3]Load{s.recent[1], s.recent[2], l}
	s.Frame = s.median(func(l *Load) time.Duration { return l.Render / time.Duration(max(1, l.Frames)) })
	s.gameTicks++
	if s.gameTicks%epoch == 0 {
		s.work.nextEpoch()
		s.publish.nextEpoch()
	}
	over := l.Needed() - l.Period
	s.overrun += over
	if over <= 0 {
		s.overrun = 0
	}
	// A game tick that no pacing could fit, such as a stall, is not worth saving time for.
	if over <= l.MaxLag {
		s.work.add(float64(l.Work.Sum(0)))
		s.publish.add(float64(l.Work[len(l.Work)-1]))
	}
}

// Worst returns the most that a game tick's work has lately needed, and its last phase.
func (s *Smooth) Worst() (work, publish time.Duration) {
	return Duration(s.work.value()), Duration(s.publish.value())
}

// Stretch returns the factor by which to lengthen the next game tick, whose period
// may differ from the last ones'. It is 1 while overload could still be caught up.
func (s *Smooth) Stretch(period time.Duration, engineTicks int) float64 {
	if engineTicks == 1 || s.overrun <= s.recent[2].MaxLag {
		return 1
	}
	for i := range s.recent {
		if l := &s.recent[i]; l.Needed() <= max(l.Period, period) {
			return 1
		}
	}
	work := s.median(func(l *Load) time.Duration { return l.Work.Sum(0) })
	need := float64(work) + float64(s.Frame)*float64(engineTicks)
	return min(max(1, headroom*need/float64(period)), maxStretch)
}

func (s *Smooth) median(of func(*Load) time.Duration) time.Duration {
	a, b, c := of(&s.recent[0]), of(&s.recent[1]), of(&s.recent[2])
	return max(min(a, b), min(max(a, b), c))
}

// A Trend is how the pieces of a phase compare with what was expected of them.
type Trend struct{ all, recent, open sample }

type sample struct{ expected, took time.Duration }

func (s sample) ratio() float64 { return float64(s.took) / float64(s.expected) }

// trendSpan is how much work counts as recent.
const trendSpan = 20 * time.Millisecond

// Add notes some pieces that have run.
func (t *Trend) Add(expected, took time.Duration) {
	t.all = sample{t.all.expected + expected, t.all.took + took}
	t.open = sample{t.open.expected + expected, t.open.took + took}
	if t.open.took >= trendSpan {
		t.recent, t.open = t.open, sample{}
	}
}

// Scale corrects what is expected of the pieces that are left. A rise must show
// both in all pieces and in the recent ones, so that one slow piece is no trend.
func (t *Trend) Scale(expected time.Duration) time.Duration {
	ratio := 1.0
	if t.all.expected > 0 {
		ratio = t.all.ratio()
	}
	if t.recent.expected > 0 {
		ratio = min(ratio, t.recent.ratio())
	}
	return Duration(ratio * float64(expected))
}
