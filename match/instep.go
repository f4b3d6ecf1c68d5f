package match

import (
	"math"
	"time"
)

const (
	maxGivingWay = 0.06 // of the game's pace
	lagSamples   = 8    // that the mean mostly consists of
)

// inStep tells how far we are ahead of one peer, with no common clock.
//
// Both send their packet for a game tick as they begin the same earlier one. Our lag is how long
// after sending ours we get theirs. That is the latency, plus our lead. Their lag is the latency
// less our lead, so half the difference is the lead.
type inStep struct {
	lag, jitter time.Duration // means
	measured    bool
	theirs      *int32 // in microseconds
	theirsFrom  int64  // the game tick of the packet that told it
}

func (s *inStep) measure(lag time.Duration) {
	if !s.measured {
		s.lag, s.measured = lag, true
	}
	s.jitter += ((lag - s.lag).Abs() - s.jitter) / (4 * lagSamples)
	s.lag += (lag - s.lag) / lagSamples
}

func (s *inStep) report() *int32 {
	if !s.measured {
		return nil
	}
	micros := int32(min(max(s.lag.Microseconds(), math.MinInt32), math.MaxInt32))
	return &micros
}

func (s *inStep) hear(game int64, lag *int32) {
	if game >= s.theirsFrom {
		s.theirs, s.theirsFrom = lag, game
	}
}

// lead returns how far we are ahead beyond doubt. Peers that gave way to noise would slow each other for ever.
func (s *inStep) lead(period time.Duration) time.Duration {
	if !s.measured || s.theirs == nil {
		return 0
	}
	return (s.lag-time.Duration(*s.theirs)*time.Microsecond)/2 - max(period/4, s.jitter/2)
}

// period returns the length of a game tick at the present speed.
func (l *lockstep[W, E, I]) period() time.Duration {
	return time.Duration(min(float64(l.m.cfg.Period)/l.m.Speed(), float64(time.Hour)))
}

// measureLag takes a packet whose game tick begins. A freeze says nothing about the lead after it,
// so no lag counts as more than the Delay.
func (l *lockstep[W, E, I]) measureLag(s *seat[I], d *delivery[I], period time.Duration) {
	if own := l.own(); own != nil && own.packets[d.Game] != nil {
		limit := period * time.Duration(l.delay)
		s.measure(min(max(d.arrived.Sub(own.packets[d.Game].arrived), -limit), limit))
	}
}

// giveWay slows the game while it is ahead of any peer. What that does shows in the lags only
// after the Delay and the mean have passed it on, so it takes twice that time to close a gap.
func (l *lockstep[W, E, I]) giveWay(period time.Duration) {
	var lead time.Duration
	for i := range l.seats {
		if i != l.self && l.seats[i].awaited() {
			lead = max(lead, l.seats[i].lead(period))
		}
	}
	share := 0.0
	if period > 0 {
		share = min(maxGivingWay, math.Round(1000*float64(lead)/float64(period)/float64(2*(l.delay+lagSamples)))/1000)
	}
	l.nudge(share)
}

func (l *lockstep[W, E, I]) nudge(slower float64) {
	if slower != l.slower {
		l.slower = slower
		l.m.Nudge(-slower)
	}
}
