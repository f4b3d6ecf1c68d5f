package lockstep

import (
	"math"
	"time"
)

const (
	maxGivingWay = 0.06 // A peer slows down by this share at most.
	lagSamples   = 8    // The running mean is smoothed over lagSamples samples.
)

// inStep tells how far we are ahead of one peer, with no common clock.
//
// With equal delays, both send their packet for a game tick as they begin the same earlier one. Our lag is how long
// after sending ours we get theirs, corrected for a difference in the delays. That is the latency, plus our lead. Their lag is the latency
// less our lead, so half the difference is the lead.
type inStep struct {
	lag, jitter time.Duration // These are running means.
	measured    bool
	theirs      *int32 // Their lag is in microseconds.
	theirsFrom  int64  // It came with the packet for this game tick.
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

// measureLags takes the packets of the game tick that begins. A freeze says nothing about the lead
// after it, so no lag counts as more than the longer delay.
func (p *Peer) measureLags(period time.Duration) {
	own := p.own()
	if own == nil || own.packets[p.next] == nil {
		return
	}
	ours := own.packets[p.next]
	for i := range p.seats {
		if m := p.seats[i].holder; m != nil && m != own && p.next >= m.from && p.next <= m.through {
			theirs := m.packets[p.next]
			lag := theirs.arrived.Sub(ours.arrived) + period*time.Duration(theirs.packet.delay()-ours.packet.delay())
			limit := period * time.Duration(max(ours.packet.delay(), theirs.packet.delay()))
			p.seats[i].measure(min(max(lag, -limit), limit))
		}
	}
}

// Slowdown returns the share by which the game should run slower, because it is ahead of a peer. The effect
// shows in the lags only after the delay and the mean have passed it on, so a gap is closed in twice that time.
func (p *Peer) Slowdown(period time.Duration) float64 {
	if p.state == Left || period <= 0 {
		return 0
	}
	var lead time.Duration
	for i := range p.seats {
		if s := &p.seats[i]; i != p.cfg.Self && s.awaited() {
			room := period * time.Duration(max(0, s.holder.delay-p.delay)) // the other peer's longer delay lets this peer be ahead by room
			lead = max(lead, s.lead(period)-room)
		}
	}
	return min(maxGivingWay, math.Round(1000*float64(lead)/float64(period)/float64(2*(p.delay+lagSamples)))/1000)
}
