package gametick

import (
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/pace"
)

// A Report tells what one engine tick did.
type Report struct {
	Tick    Tick  // the engine tick that did the work
	Phase   Phase // where the work stands after it
	Skipped int   // engine ticks passed over, before its frame or after it

	Turns, Steps int // without the steps taken in spare time

	// Late is how far into its own window it started.
	Late time.Duration
	// Lost is time given up for good as a game tick starts: lateness beyond
	// catching up, and what Smooth adds by stretching.
	Lost time.Duration

	// With a FrameInterval, RenderTime covers every frame since the last report,
	// but for those drawn while the game was paused or at the horizon.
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

	// Speed is the speed delivered over the last 20 game ticks, pauses left out.
	// 1 is real time. It is 0 until time has passed between two game ticks.
	Speed float64
	// Overdue is how far the game tick in progress is past its end, now.
	Overdue time.Duration
	// LongestStep names the task with the longest single step in the last 50 to
	// 100 game ticks, in the queue or in spare time.
	LongestStep     string
	LongestStepTime time.Duration
	// Pending counts the timers, spreads and background tasks that Close would drop.
	Pending int
	// Stalled is the total of the stalls of the process that were held against no
	// creature. The loop sees them only during turns, and with a Timeout.
	Stalled time.Duration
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

	// Background is the longest step in spare time in or just before it. That is
	// no load, but it can make a frame late.
	Background time.Duration
	Costliest  Costliest
}

// Stats returns totals since New, and figures for the last 50 to 100 game ticks.
// It is safe for concurrent use.
func (l *Loop[W, E]) Stats() Stats {
	s := l.history.stats(l.cfg.Period)
	s.Creatures = l.roster.Len()
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Inbox, s.Pending = l.inbox.posts.Len(), l.inbox.timers.Len()+l.inbox.background.Len()
	if l.inProgress() {
		now := l.clock.Now()
		s.Overdue = max(0, now-l.grid.End(now))
	}
	return s
}

// gameTickLoad is what the game tick in progress has cost so far.
type gameTickLoad struct {
	pace.Load
	started time.Duration // on a clock that stands still in a pause
	late    time.Duration // its worst
}

type frameTotals struct {
	count int
	time  time.Duration
}

// A namedTime is the longest of some tasks or steps.
type namedTime struct {
	name string
	time time.Duration
}

func (n *namedTime) include(name string, time time.Duration) {
	if time > n.time {
		n.name, n.time = name, time
	}
}

// report tells what the engine tick has done so far.
func (l *Loop[W, E]) report() Report {
	e, done := &l.current, l.sched.progress().since(l.current.before)
	return Report{
		Tick: l.tick, Phase: l.sched.phase, Skipped: e.Skipped, Turns: done.turns, Steps: done.steps,
		Late: e.Late, Lost: e.Lost + e.stretched, RenderTime: e.frames.time, WorkTime: done.time,
	}
}

// recordFrame counts a frame. One that is drawn while the game stands is no load.
func (l *Loop[W, E]) recordFrame(took time.Duration, standing bool) {
	if l.current.open {
		l.current.frames = frameTotals{l.current.frames.count + 1, l.current.frames.time + took}
		l.current.ownFrames++
		return
	}
	if !standing {
		l.idleFrames = frameTotals{l.idleFrames.count + 1, l.idleFrames.time + took}
	}
	l.history.mu.Lock()
	defer l.history.mu.Unlock()
	l.history.totals.Frames++
}

// recordEngineTick adds the engine tick that has just ended to the load and the history.
func (l *Loop[W, E]) recordEngineTick() {
	e, done := &l.current, l.sched.progress().since(l.current.before)
	l.load.Render += e.frames.time
	l.load.Frames += e.frames.count
	l.load.Work = l.sched.spent

	h := &l.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.totals.Frames += int64(e.ownFrames)
	h.totals.Skipped += int64(e.Skipped)
	h.totals.Turns += int64(done.turns)
	h.totals.Faults += int64(done.faults)
	h.totals.Lost += e.Lost + e.stretched
	h.totals.Stalled += done.stalled
	if l.draining() {
		profile := l.sched.profile()
		profile.Game, profile.Render, profile.Background = l.tick.Game, l.load.Render, l.spare.longest.time
		h.addGameTick(&l.load, &profile)
	}
	for _, step := range []namedTime{l.sched.tasks.tally.longestStep, l.spare.longest} {
		h.present.longestStep.include(step.name, step.time)
	}
}

const (
	epochLength = 50 // game ticks
	speedLength = 20
)

// history keeps the totals, the present epoch and the one before it. Keeping a
// Profile for every game tick instead would flush the cache of a busy server.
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
	a.longestStep.include(b.longestStep.name, b.longestStep.time)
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
