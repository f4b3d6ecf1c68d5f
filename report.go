package gametick

import (
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/cache"
	"github.com/gametick/gametick/internal/pace"
)

// A Report tells what one engine tick did.
type Report struct {
	Tick    Tick  // the engine tick that did the work
	Phase   Phase // where the work stands after it
	Skipped int   // engine ticks passed over, before its frame or after it

	Turns, Steps int // without background steps

	// Late is how far into its own window it started.
	Late time.Duration
	// Lost is time given up for good as a game tick starts: lateness beyond
	// catching up, and what Smooth adds by stretching.
	Lost time.Duration

	RenderTime, WorkTime time.Duration
}

// Stats tells how a loop is doing, as of the last engine tick that ended.
type Stats struct {
	// Totals since New.
	GameTicks, Frames, Skipped, Turns, Faults int64
	Lost                                      time.Duration

	// The present: creatures that are added and not removed, and posts that wait.
	Creatures, Inbox int

	// These cover the last 50 to 100 game ticks.
	Load      float64     // the share of their time that frames and work needed; over 1 is overload
	Late      Percentiles // of each game tick's worst lateness, with skipped windows and lost time
	Work      Percentiles // of each game tick's work time
	Costliest Costliest
	Slowest   Profile // the game tick that needed the most time
}

// Percentiles sum up durations, by nearest rank.
type Percentiles struct {
	P50, P90, P99, Max time.Duration
}

// Costliest names the longest turn, and the task that took longest in one game
// tick. A time of 0 means that there was none.
type Costliest struct {
	Creature     CreatureID
	CreatureTime time.Duration
	Task         string
	TaskTime     time.Duration
}

// A Profile tells where the time of one game tick went.
type Profile struct {
	Game int64

	Render, Begin, Creatures, RollUp, Tasks, Publish time.Duration

	// Background is the longest background step in or just before it. That is
	// no load, but it can make a frame late.
	Background time.Duration
	Costliest  Costliest
}

// Stats returns totals since New, and figures for the last 50 to 100 game ticks.
// It is safe for concurrent use.
func (l *Loop[W, E]) Stats() Stats {
	s := l.history.stats()
	s.Creatures, s.Inbox = l.sched.creatures.roster.Len(), l.sched.tasks.posts.Len()
	return s
}

// report tells what the engine tick has done so far.
func (l *Loop[W, E]) report() Report {
	slot, done := &l.play.slot, l.sched.progress().since(l.before)
	return Report{
		Tick: l.sched.tick, Phase: l.sched.phase, Skipped: slot.Skipped, Turns: done.turns, Steps: done.steps,
		Late: slot.Late, Lost: slot.Lost + slot.stretched, RenderTime: l.renderTime, WorkTime: done.time,
	}
}

// book adds the engine tick that has just ended to the load and the history.
func (l *Loop[W, E]) book() {
	h, slot, done := &l.history, &l.play.slot, l.sched.progress().since(l.before)
	h.mu.Lock()
	defer h.mu.Unlock()
	l.load.Period = slot.period
	l.load.Render += l.renderTime
	l.load.Work += done.time
	if l.framed {
		l.load.Frames++
		h.frames++
	}
	h.skipped += int64(slot.Skipped)
	h.turns += int64(done.turns)
	h.faults += int64(done.faults)
	h.lost += slot.Lost + slot.stretched
	if !l.draining() {
		return
	}
	if h.addGameTick(&l.load, l.late) {
		l.keepProfile()
	}
	if l.load.Work > 0 {
		h.present.costliest.include(l.sched.costliest())
	}
	l.background.longest = 0
}

// keepProfile keeps the game tick that has just ended as the slowest.
func (l *Loop[W, E]) keepProfile() {
	p := &l.history.present.slowest
	*p = l.sched.profile()
	p.Render, p.Background = l.load.Render, l.background.longest
}

const epochLength = 50 // game ticks

// history keeps the totals, the present epoch and the one before it. Keeping a
// Profile for every game tick instead would flush the cache of a busy server.
type history struct {
	previous, present                         epoch
	mu                                        sync.Mutex
	gameTicks, frames, skipped, turns, faults int64
	lost                                      time.Duration
}

type epoch struct {
	samples     [epochLength]struct{ late, work time.Duration }
	slowest     Profile
	costliest   Costliest
	len         int
	needed, had float64
	most        time.Duration // that a game tick needed
}

// prefetch asks for the place of the next sample. Only the driver may call it.
func (h *history) prefetch() {
	next := &h.present.samples[h.present.len%epochLength]
	cache.Between(next, next).Prefetch()
}

// addGameTick reports whether the game tick is the slowest of its epoch.
func (h *history) addGameTick(load *pace.Load, late time.Duration) (slowest bool) {
	e := &h.present
	if e.len == epochLength {
		h.previous = *e // one assignment of both would put an epoch on the stack
		*e = epoch{}
	}
	needed := load.Render + load.Work
	slowest = needed > e.most || e.len == 0
	e.most = max(e.most, needed)
	e.needed += float64(needed)
	e.had += float64(load.Period)
	e.samples[e.len].late, e.samples[e.len].work = late, load.Work
	e.len++
	h.gameTicks++
	return slowest
}

func (h *history) stats() Stats {
	h.mu.Lock()
	s := Stats{GameTicks: h.gameTicks, Frames: h.frames, Skipped: h.skipped, Turns: h.turns, Faults: h.faults, Lost: h.lost}
	a, b := h.previous, h.present
	h.mu.Unlock()
	if s.GameTicks == 0 {
		return s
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
