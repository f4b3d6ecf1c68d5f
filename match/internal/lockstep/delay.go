package lockstep

import (
	"slices"
	"time"
)

const (
	roundTime   = 250 * time.Millisecond // A round times the packets that we send within so long.
	keptRounds  = 16
	stepDownGap = 750 * time.Millisecond // The delay falls by one game tick in so long at most.
)

// An echo tells a peer of the last packet that has come from it. The time for which that was held is no
// part of the round trip, so a peer that is slow or paused does not look far away.
type echo struct {
	At   time.Duration `json:"at"`
	Held time.Duration `json:"held"`
}

// roundTrips measures the way to one peer and back, in rounds. A round counts only packets that were sent after the
// last one had ended. So when a process is frozen and its packets lie unread, that spoils one round at most.
type roundTrips struct {
	start   time.Duration    // The present round began then.
	times   []time.Duration  // It has measured these.
	usual   [2]time.Duration // Three packets in four have kept to these in the last two rounds.
	longest []time.Duration  // This has the longest time of each of the last rounds.
}

// add takes an echo that has arrived now.
func (r *roundTrips) add(e echo, now time.Duration) {
	took := now - e.At - e.Held
	if e.At < r.start || took < 0 {
		return
	}
	if r.times = append(r.times, took); e.At < r.start+roundTime && len(r.times) < MaxDelay {
		return
	}
	slices.Sort(r.times)
	n := len(r.times)
	r.usual = [2]time.Duration{r.usual[1], r.times[min(n*3/4, max(0, n-2))]} // never a single late one
	r.longest = append(r.longest[max(0, len(r.longest)+1-keptRounds):], r.times[n-1])
	r.start, r.times = now, r.times[:0]
}

// atLeast returns a time that several packets have taken in each of the last two rounds.
func (r *roundTrips) atLeast() time.Duration { return min(r.usual[0], r.usual[1]) }

// atMost returns a time that nearly all packets have kept to for a good while, if it can tell.
func (r *roundTrips) atMost() (_ time.Duration, known bool) {
	if len(r.longest) <= keptRounds/2 {
		return 0, false
	}
	return max(slices.Sorted(slices.Values(r.longest))[len(r.longest)/2], r.usual[1]), true
}

// delayFor returns the delay that covers one way of a round trip, with a game tick to spare.
func delayFor(roundTrip, period time.Duration) int64 {
	if period <= 0 {
		return MaxDelay
	}
	return int64((roundTrip/2+period-1)/period) + 1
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
		for i := range p.seats {
			p.seats[i].trips.longest = nil // the link has changed
		}
	case p.delay > enough && mayFall && now-p.fell >= stepDownGap:
		p.delay, p.fell = p.delay-1, now
	}
}

// highestDelay returns the highest that any peer is known to have.
func (p *Peer) highestDelay() int64 {
	highest := p.cfg.Delay
	for i := range p.seats {
		if s := &p.seats[i]; s.awaited() {
			highest = max(highest, s.holder.delay)
		}
	}
	return highest
}
