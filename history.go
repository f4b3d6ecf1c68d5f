package gametick

import (
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/pace"
)

const (
	epochLength = 50 // game ticks
	speedLength = 20
)

// A history is what Stats knows of the past: the totals, the present epoch and the
// one before it. Keeping a Profile for every game tick instead would flush the
// cache of a busy server. It is safe for concurrent use.
type history struct {
	mu                sync.Mutex
	totals            Stats
	starts            [speedLength + 1]time.Duration // of the last game ticks, as a ring
	previous, present epoch
}

type epoch struct {
	len         int
	needed, had float64
	most        time.Duration // that a game tick needed
	slowest     Profile
	costliest   Costliest
	longestStep namedTime
	samples     [epochLength]struct{ late, work time.Duration }
}

// gameTickLoad is what the game tick in progress has cost so far.
type gameTickLoad struct {
	pace.Load
	started time.Duration // on a clock that stands still in a pause
	late    time.Duration // its worst
}

// A namedTime is the longest of some tasks or steps.
type namedTime struct {
	name string
	time time.Duration
}

func (n *namedTime) include(other namedTime) {
	if other.time > n.time {
		*n = other
	}
}

func (h *history) addFrame() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.totals.Frames++
}

// addEngineTick counts an engine tick that has ended. If that ends a game tick,
// profile is not nil.
func (h *history) addEngineTick(e *engineTickState, done progress, longestStep namedTime, load *gameTickLoad, profile *Profile) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.totals.Frames += int64(e.ownFrames)
	h.totals.Skipped += int64(e.Skipped)
	h.totals.Turns += int64(done.turns)
	h.totals.Faults += int64(done.faults)
	h.totals.Lost += e.Lost + e.stretched
	h.totals.Stalled += done.stalled
	if profile != nil {
		h.addGameTick(load, profile)
	}
	h.present.longestStep.include(longestStep)
}

func (h *history) addGameTick(load *gameTickLoad, profile *Profile) {
	e := &h.present
	if e.len == epochLength {
		h.previous = *e
		*e = epoch{}
	}
	needed := load.Needed()
	if needed > e.most || e.len == 0 {
		e.most, e.slowest = needed, *profile
	}
	e.costliest.include(profile.Costliest)
	e.needed += float64(needed)
	e.had += float64(load.Period)
	e.samples[e.len].late, e.samples[e.len].work = load.late, load.Work.Sum(0)
	e.len++
	h.starts[h.totals.GameTicks%(speedLength+1)] = load.started
	h.totals.GameTicks++
}

func (h *history) stats(period time.Duration) Stats {
	h.mu.Lock()
	s, starts, a, b := h.totals, h.starts, h.previous, h.present
	h.mu.Unlock()
	a.longestStep.include(b.longestStep)
	s.LongestStep, s.LongestStepTime = a.longestStep.name, a.longestStep.time
	if s.GameTicks == 0 {
		return s
	}
	last := s.GameTicks - 1
	first := max(0, last-speedLength)
	if took := starts[last%(speedLength+1)] - starts[first%(speedLength+1)]; took > 0 {
		s.Speed = float64(last-first) * float64(period) / float64(took)
	}
	var late, work []time.Duration
	for _, sample := range slices.Concat(a.samples[:a.len], b.samples[:b.len]) {
		late, work = append(late, sample.late), append(work, sample.work)
	}
	s.Load, s.Late, s.Work = (a.needed+b.needed)/(a.had+b.had), percentiles(late), percentiles(work)
	if s.Slowest = b.slowest; a.most > b.most {
		s.Slowest = a.slowest
	}
	s.Costliest = a.costliest
	s.Costliest.include(b.costliest)
	return s
}

func (c *Costliest) include(other Costliest) {
	if other.CreatureTime > c.CreatureTime {
		c.Creature, c.CreatureTime = other.Creature, other.CreatureTime
	}
	if other.TaskTime > c.TaskTime {
		c.Task, c.TaskTime = other.Task, other.TaskTime
	}
}

func percentiles(d []time.Duration) Percentiles {
	slices.Sort(d)
	rank := func(percent int) time.Duration { return d[(len(d)*percent+99)/100-1] }
	return Percentiles{rank(50), rank(90), rank(99), rank(100)}
}
