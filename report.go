package gametick

import (
	"slices"
	"sync"
	"time"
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

	// The rest covers the last 100 game ticks.

	Load      float64     // the share of their time that frames and work needed; over 1 is overload
	Late      Percentiles // of each game tick's worst lateness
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

// Stats is safe for concurrent use.
func (l *Loop[W, E]) Stats() Stats {
	s := l.history.stats()
	s.Creatures, s.Inbox = l.sched.creatures.roster.Len(), l.sched.tasks.posts.Len()
	return s
}

func (l *Loop[W, E]) reportSoFar() Report {
	r, done := l.report, l.sched.progress()
	r.Tick, r.Phase = l.sched.tick, l.sched.phase
	r.Turns, r.Steps, r.WorkTime = done.turns-l.before.turns, done.steps-l.before.steps, done.time-l.before.time
	return r
}

// book adds the engine tick that has just ended to the load and the history.
func (l *Loop[W, E]) book() Report {
	r := l.reportSoFar()
	l.load.Period = l.slot.period
	l.load.Render += r.RenderTime
	l.load.Work += r.WorkTime
	l.load.Frames += l.framed
	var ended *record
	if l.draining() {
		ended = &record{l.sched.profile(), l.load.Period, l.late, l.load.Work}
		ended.Render, ended.Background, l.background.longest = l.load.Render, l.background.longest, 0
	}
	l.history.add(&r, l.framed, l.sched.creatures.faults-l.before.faults, ended)
	return r
}

const recentGameTicks = 100

// A record is one game tick, as Stats needs it.
type record struct {
	Profile
	period, late, work time.Duration
}

// history keeps the totals and the recent game ticks, in fixed memory.
type history struct {
	mu     sync.Mutex
	totals Stats
	recent *[recentGameTicks]record
}

// add books an engine tick, and with it the game tick that it ended, if any.
func (h *history) add(r *Report, frames, faults int, ended *record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := &h.totals
	t.Frames += int64(frames)
	t.Skipped += int64(r.Skipped)
	t.Turns += int64(r.Turns)
	t.Faults += int64(faults)
	t.Lost += r.Lost
	if ended != nil {
		h.recent[t.GameTicks%recentGameTicks] = *ended
		t.GameTicks++
	}
}

func (h *history) stats() Stats {
	h.mu.Lock()
	s, recent := h.totals, *h.recent
	h.mu.Unlock()

	n := min(s.GameTicks, recentGameTicks)
	if n == 0 {
		return s
	}
	var late, work [recentGameTicks]time.Duration
	var needed, had float64
	slowest := time.Duration(-1)
	for i, r := range recent[:n] {
		late[i], work[i] = r.late, r.work
		needed += float64(r.Render + r.work)
		had += float64(r.period)
		if r.Render+r.work > slowest {
			slowest, s.Slowest = r.Render+r.work, r.Profile
		}
		if c := r.Costliest; c.CreatureTime > s.Costliest.CreatureTime {
			s.Costliest.Creature, s.Costliest.CreatureTime = c.Creature, c.CreatureTime
		}
		if c := r.Costliest; c.TaskTime > s.Costliest.TaskTime {
			s.Costliest.Task, s.Costliest.TaskTime = c.Task, c.TaskTime
		}
	}
	s.Load, s.Late, s.Work = needed/had, percentiles(late[:n]), percentiles(work[:n])
	return s
}

func percentiles(d []time.Duration) Percentiles {
	slices.Sort(d)
	rank := func(percent int) time.Duration { return d[(len(d)*percent+99)/100-1] }
	return Percentiles{rank(50), rank(90), rank(99), rank(100)}
}
