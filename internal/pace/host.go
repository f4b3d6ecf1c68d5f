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

// A host is what has been learned about the caller of Poll.
type host struct {
	// As of the last enter.
	supply   supply
	interval time.Duration // that is usual from the start of one call to that of the next

	polls         [rememberedPolls]poll
	count         int // of the gaps seen
	entered, left time.Duration
	budget        time.Duration
}

// A poll is one call, and the gap after it.
type poll struct{ budget, took, gap time.Duration }

// A supply is how work gets its time.
type supply struct {
	share  float64       // of the time that it is likely to get while it waits
	sure   float64       // the same if no piece overruns the budget
	gap    time.Duration // that regularly passes between two calls
	budget time.Duration // the largest of a call
}

// continuous is the supply of a driver that keeps going by itself.
func continuous() supply { return supply{share: 1, sure: 1} }

// enter notes the start of a call, and returns when the last one ended.
func (h *host) enter(now, budget time.Duration) (left time.Duration) {
	if h.budget == 0 {
		h.left = now
	} else {
		h.polls[h.count%rememberedPolls] = poll{h.budget, h.left - h.entered, now - h.left}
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
	h.supply = supply{share: 1, sure: 1, gap: gaps[rememberedPolls-repeats], budget: h.budget}

	var budgets, given, away time.Duration
	for _, p := range h.polls {
		budgets, given, away = budgets+p.budget, given+max(p.budget, p.took), away+min(p.gap, h.supply.gap)
		h.supply.budget = max(h.supply.budget, p.budget)
	}
	if away > 0 {
		h.supply.share = float64(given) / float64(given+away)
		h.supply.sure = float64(budgets) / float64(given+away)
	}
	h.interval = h.usualInterval()
	return h.left
}

// usualInterval is the mean without the extremes, so that neither jitter nor a stall moves it.
func (h *host) usualInterval() (sum time.Duration) {
	var all [rememberedPolls]time.Duration
	n := min(h.count, rememberedPolls)
	for i, p := range h.polls[:n] {
		all[i] = p.took + p.gap
	}
	slices.Sort(all[:n])
	usual := all[n/6 : n-n/6]
	for _, d := range usual {
		sum += d
	}
	return sum / time.Duration(max(1, len(usual)))
}

// withFrames leaves out the time that frames take: one of the given length in every interval.
func (s supply) withFrames(frame, interval time.Duration) supply {
	frames := float64(frame) / float64(interval)
	s.share, s.sure = max(s.share/4, s.share-frames), max(0, s.sure-frames)
	return s
}

// room returns how much work can surely be done between two times.
func (s supply) room(from, to time.Duration) time.Duration {
	return Duration(s.sure * float64(max(0, to-from-s.gap)))
}

// takes returns how much time will pass while the given amount of work is done.
func (s supply) takes(work time.Duration) time.Duration { return Duration(float64(work) / s.share) }

// A snap is a time without jitter. In each call it moves on by a whole multiple or
// a whole fraction of the period, and it is corrected only when it is a full call off.
type snap struct{ now, stride time.Duration }

func (s *snap) advance(now, interval, period time.Duration) {
	if interval == 0 { // there is no beat to go by
		*s = snap{now: now}
		return
	}
	first := s.stride == 0
	s.stride = interval.Round(period)
	if interval < period {
		s.stride = period / (period.Round(interval) / interval)
	}
	unit := min(s.stride, period)
	if first {
		s.now += unit / 2 // game ticks then fall due between two calls, where rounding cannot matter
	}
	s.now += s.stride
	if off := now + unit/2 - s.now; off > s.stride {
		s.now += (off - s.stride + unit - 1).Truncate(unit)
	} else if off < -s.stride {
		s.now -= (-off - s.stride + unit - 1).Truncate(unit)
	}
}
