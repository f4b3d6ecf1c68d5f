package pace

import "time"

const (
	maxStretch = 10
	// headroom pays for the ends of stretched windows, where the next piece
	// of work does not fit.
	headroom = 1.05
)

// A Load is what one game tick cost, and the time that it had.
type Load struct {
	Period, Render, Work time.Duration
	Frames               int
}

// Smooth plans engine ticks from the last three game ticks. It goes by their
// medians, so that one stall teaches it nothing.
type Smooth struct {
	recent      [3]Load
	work, frame time.Duration // expected of a game tick, and of one Render
}

// Record learns from a game tick that has ended.
func (s *Smooth) Record(l Load) {
	s.recent = [3]Load{s.recent[1], s.recent[2], l}
	s.work = s.median(func(l Load) time.Duration { return l.Work })
	s.frame = s.median(func(l Load) time.Duration { return l.Render / time.Duration(max(1, l.Frames)) })
}

// Stretch returns the factor by which to lengthen the next game tick, whose period
// may differ from the last ones'.
func (s *Smooth) Stretch(period time.Duration, engineTicks int) float64 {
	if engineTicks == 1 { // there is nowhere to spread the work
		return 1
	}
	for _, l := range s.recent {
		if l.Render+l.Work <= max(l.Period, period) {
			return 1
		}
	}
	need := float64(s.work) + float64(s.frame)*float64(engineTicks)
	return min(max(1, headroom*need/float64(period)), maxStretch)
}

// Plan returns the plan of an engine tick that has later windows after it, in
// a game tick that has spent so much on work by now.
func (s *Smooth) Plan(now, spent, window time.Duration, later int) Plan {
	usable := max(0, window-s.frame)
	room := usable * time.Duration(later)
	return Plan{holdFrom: now + s.work - spent - room, room: room, usable: usable}
}

func (s *Smooth) median(of func(Load) time.Duration) time.Duration {
	a, b, c := of(s.recent[0]), of(s.recent[1]), of(s.recent[2])
	return max(min(a, b), min(max(a, b), c))
}
