package pace

import (
	"slices"
	"time"
)

const (
	rememberedPolls = 12

	// A gap counts as regular when it has come three times, so neither a suspend
	// nor two in a row do. In a host's first few calls there is nothing to go by,
	// and a gap of up to firstGap is taken to be regular.
	repeats    = 3
	firstPolls = 5
	firstGap   = 750 * time.Millisecond
)

// A Host is what has been learned about the caller of Poll.
type Host struct {
	Supply Supply // as of the last Enter

	polls         [rememberedPolls]poll
	count         int // of the gaps seen
	entered, left time.Duration
	budget        time.Duration
}

// A poll is one call, and the gap after it.
type poll struct{ budget, given, gap time.Duration }

// A Supply is how work gets its time.
type Supply struct {
	Share  float64       // of the time that it is likely to get while it waits
	Sure   float64       // the same if no piece overruns the budget
	Gap    time.Duration // that regularly passes between two calls
	Budget time.Duration // the largest of a call
}

// Continuous is the supply of a driver that keeps going by itself.
func Continuous() Supply { return Supply{Share: 1, Sure: 1} }

// Enter notes the start of a call, and returns when the last one ended.
func (h *Host) Enter(now, budget time.Duration) (left time.Duration) {
	if h.budget == 0 {
		h.left = now
	} else {
		h.polls[h.count%rememberedPolls] = poll{h.budget, max(h.budget, h.left-h.entered), now - h.left}
		h.count++
	}
	h.entered, h.budget = now, min(budget, Unbounded)

	var gaps [rememberedPolls]time.Duration
	for i, p := range h.polls {
		gaps[i] = p.gap
	}
	if h.count <= firstPolls {
		gaps[rememberedPolls-1], gaps[rememberedPolls-2] = firstGap, firstGap
	}
	slices.Sort(gaps[:])
	h.Supply = Supply{Share: 1, Sure: 1, Gap: gaps[rememberedPolls-repeats], Budget: h.budget}

	var budgets, given, away time.Duration
	for _, p := range h.polls {
		budgets, given, away = budgets+p.budget, given+p.given, away+min(p.gap, h.Supply.Gap)
		h.Supply.Budget = max(h.Supply.Budget, p.budget)
	}
	if away > 0 {
		h.Supply.Share = float64(given) / float64(given+away)
		h.Supply.Sure = float64(budgets) / float64(given+away)
	}
	return h.left
}

// Leave notes the end of a call.
func (h *Host) Leave(now time.Duration) { h.left = now }

// WithFrames takes out the share of a frame of so much in every interval.
func (s Supply) WithFrames(frame, interval time.Duration) Supply {
	frames := float64(frame) / float64(interval)
	s.Share, s.Sure = max(s.Share/4, s.Share-frames), max(0, s.Sure-frames)
	return s
}

// Room returns how much work can surely be done between two times.
func (s Supply) Room(from, to time.Duration) time.Duration {
	return Duration(s.Sure * float64(max(0, to-from-s.Gap)))
}

// Takes returns how much time will pass while so much work is done.
func (s Supply) Takes(work time.Duration) time.Duration { return Duration(float64(work) / s.Share) }
