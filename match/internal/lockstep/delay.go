package lockstep

import (
	"slices"
	"time"
)

const (
	roundTime   = 250 * time.Millisecond // A round times the packets that this peer sends within roundTime.
	maxSamples  = 1024                   // A round ends sooner if it has maxSamples samples.
	maxRounds   = 16
	stepDownGap = 750 * time.Millisecond // The delay falls by at most one game tick in each stepDownGap.

	// After a fall that had to be undone, the delay stays up for minPatience. That time doubles after each such fall, up to maxPatience.
	minPatience, maxPatience = 15 * time.Second, 8 * time.Minute
)

// An echo tells a peer of the last packet that has come from it. The time for which that was held is no
// part of the round trip, so a peer that is slow or paused does not look far away.
type echo struct {
	At   time.Duration
	Held time.Duration
}

// roundTrips measures the way to one peer and back, in rounds. A round counts only packets that were sent after the
// last one had ended. So when a process is frozen and its packets lie unread, that spoils one round at most.
type roundTrips struct {
	start   time.Duration    // The present round began then.
	times   []time.Duration  // It has measured these.
	usual   [2]time.Duration // Three packets in four took no longer than these times in the last two rounds.
	longest []time.Duration  // This has the longest time of each of the last rounds.
}

// add takes an echo that has arrived now.
func (r *roundTrips) add(e echo, now time.Duration) {
	took := now - e.At - e.Held
	if e.At < r.start || took < 0 {
		return
	}
	if r.times = append(r.times, took); e.At < r.start+roundTime && len(r.times) < maxSamples {
		return
	}
	slices.Sort(r.times)
	n := len(r.times)
	r.usual = [2]time.Duration{r.usual[1], r.times[min(n*3/4, max(0, n-2))]} // never a single late one
	r.longest = append(r.longest[max(0, len(r.longest)+1-maxRounds):], r.times[n-1])
	r.start, r.times = now, r.times[:0]
}

// atLeast returns a time that several packets have taken in each of the last two rounds.
func (r *roundTrips) atLeast() time.Duration { return min(r.usual[0], r.usual[1]) }

// atMost returns a time that nearly no packet has exceeded for several rounds, if there have been enough rounds.
func (r *roundTrips) atMost() (_ time.Duration, known bool) {
	if len(r.longest) <= maxRounds/2 {
		return 0, false
	}
	return max(slices.Sorted(slices.Values(r.longest))[len(r.longest)*3/4], r.usual[1]), true
}

// delayFor returns the delay that covers one way of a round trip, with time to spare for jitter
// and for a lead that does not count yet. That is a whole game tick if those are short.
func delayFor(roundTrip, period time.Duration) int64 {
	if period <= 0 {
		return DelayLimit
	}
	spare := min(period, period/4+40*time.Millisecond)
	return int64((roundTrip/2 + spare + period - 1) / period)
}

// changes are those of our delay. On a link that keeps its order, a lost packet makes many late, so bad rounds
// come and go by chance. The delay then learns to stay up.
type changes struct {
	rose, fell time.Duration // The last of each kind came then, or 0.
	patience   time.Duration
}

func (c *changes) rise(now time.Duration) {
	switch {
	case c.fell <= c.rose: // it is still rising
	case now-c.fell < max(time.Minute, c.patience):
		c.patience = min(max(2*c.patience, minPatience), maxPatience)
	default:
		c.patience = 0
	}
	c.rose = now
}

func (c *changes) allowFall(now time.Duration) bool {
	return now-c.rose >= c.patience && now-c.fell >= stepDownGap
}

// adapt changes our delay by one game tick at most. It rises when a quarter of the packets need more, and falls only
// when nearly all would do with less. The gap between those two keeps it from swinging under jitter.
func (p *Peer) adapt(now, period time.Duration, mayFall bool) {
	needed, enough := p.cfg.Delay, p.cfg.Delay
	for i := range p.seats {
		if s := &p.seats[i]; i != p.cfg.Self && s.awaited() {
			needed = max(needed, delayFor(s.trips.atLeast(), period))
			longest, known := s.trips.atMost()
			enough, mayFall = max(enough, delayFor(longest+period/2, period)), mayFall && known
		}
	}
	switch {
	case p.delay < min(needed, p.cfg.longestDelay()):
		p.delay++
		p.changes.rise(now)
		for i := range p.seats {
			p.seats[i].trips.longest = nil // the link has changed
		}
	case p.delay > enough && mayFall && p.changes.allowFall(now):
		p.delay--
		p.changes.fell = now
	}
}

// highestDelay returns the highest that any peer is known to have.
func (p *Peer) highestDelay() int64 {
	highest := p.delay
	for i := range p.seats {
		if s := &p.seats[i]; i != p.cfg.Self && s.awaited() {
			highest = max(highest, s.holder.delay)
		}
	}
	return highest
}
