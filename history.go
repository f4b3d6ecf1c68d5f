package gametick

import (
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/pace"
)

const (
	epochLength = 50 // game ticks

	// The speed is measured over this many samples. A fast game runs many game ticks
	// in one Poll, so samples keep a distance.
	speedLength  = 20
	speedSpacing = 10 * time.Millisecond
)

// A history is what Stats knows of the past: the totals, the present epoch and the
// one before it. Keeping a Profile for every game tick instead would flush the
// cache of a busy server. It is safe for concurrent use.
type history struct {
	mu                sync.Mutex
	totals            Stats
	previous, present epoch
	last              Profile
	lastNeeded        time.Duration
	speed             speedometer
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
	started      time.Duration // on a clock that stands still in a pause
	late         time.Duration // its worst
	onEngineTick time.Duration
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
	h.last, h.lastNeeded = *profile, 0
	h.addNeeded(load.Needed() + load.onEngineTick)
	e.costliest.include(profile.Costliest)
	e.had += float64(load.Period)
	e.samples[e.len].late, e.samples[e.len].work = load.late, load.Work.Sum(0)
	e.len++
	h.speed.add(tickStart{h.totals.GameTicks, load.started})
	h.totals.GameTicks++
}

// addLastCallback counts the OnEngineTick that comes after a game tick's end.
func (h *history) addLastCallback(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last.Callbacks += took
	h.addNeeded(took)
}

// addNeeded adds to the time that the last game tick needed.
func (h *history) addNeeded(d time.Duration) {
	e := &h.present
	e.needed += float64(d)
	h.lastNeeded += d
	if h.lastNeeded > e.most || e.len == 0 {
		e.most, e.slowest = h.lastNeeded, h.last
	}
}

// A speedometer keeps the starts of recent game ticks.
type speedometer struct {
	ring  [speedLength + 1]tickStart
	count int
	last  tickStart // also if it is too close to be in the ring
}

type tickStart struct {
	number int64
	at     time.Duration
}

func (s *speedometer) add(t tickStart) {
	s.last = t
	if s.count == 0 || t.at-s.ring[(s.count-1)%len(s.ring)].at >= speedSpacing {
		s.ring[s.count%len(s.ring)] = t
		s.count++
	}
}

func (s *speedometer) read(period time.Duration) float64 {
	from, to := s.ring[max(0, s.count-len(s.ring))%len(s.ring)], s.last
	if s.count > 1 {
		to = s.ring[(s.count-1)%len(s.ring)]
	}
	if to.at == from.at {
		return 0
	}
	return float64(to.number-from.number) * float64(period) / float64(to.at-from.at)
}

func (h *history) stats(period time.Duration) Stats {
	h.mu.Lock()
	s, a, b := h.totals, h.previous, h.present
	s.Speed = h.speed.read(period)
	h.mu.Unlock()
	a.longestStep.include(b.longestStep)
	s.LongestStep, s.LongestStepTime = a.longestStep.name, a.longestStep.time
	if s.GameTicks == 0 {
		return s
	}
	var late, work []time.Duration
	for _, sample := range slices.Concat(a.samples[:a.len], b.samples[:b.len]) {
		late, work = append(late, sample.late), append(work, sample.work)
	}
	s.Load, s.Late, s.Work = (a.needed+b.needed)/(a.had+b.had), percentiles(late), percentiles(work)
	s.Slowest = b.slowest
	if a.most > b.most {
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
