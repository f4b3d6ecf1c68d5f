package gametick

import (
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/store"
)

// A Report says what one engine tick did. EngineTick returns a Report, and Config.OnEngineTick gets
// one.
type Report struct {
	Tick    Tick  // the engine tick that did the work
	Phase   Phase // the phase that the game tick has reached after this engine tick
	Skipped int   // the number of engine ticks that were skipped, before this one's frame or after it

	Turns, Steps int // Steps does not count steps in spare time.

	// Late is the time from the start of the engine tick's window to the start of the engine tick.
	Late time.Duration
	// Lost is the time that the game gave up when this engine tick started a game tick: lateness beyond
	// Config.MaxLag, and the time that Smooth adds by stretching.
	Lost time.Duration

	// RenderTime is the time spent in Render, and WorkTime the time spent on the game tick's work. With
	// a FrameInterval, RenderTime covers every frame since the last Report, except for frames that were
	// drawn in a pause or at the horizon.
	RenderTime, WorkTime time.Duration
}

// Stats says how a loop is doing. Creatures, Inbox, Overdue, Running and Pending describe the present
// moment. The other fields are as of the last engine tick that has ended.
type Stats struct {
	// These are totals since New. Skipped counts skipped engine ticks.
	GameTicks, Frames, Skipped, Turns, Faults int64
	Lost, WorkTime                            time.Duration // as in Report

	// Creatures is the present number of creatures, and Inbox the number of waiting posts.
	Creatures, Inbox int

	// These fields cover the last 50 to 100 game ticks.
	Load      float64     // the share of the time that frames and work needed; above 1 is overload
	Late      Percentiles // of each game tick's worst lateness, with skipped windows and lost time
	Work      Percentiles // of each game tick's work time
	Costliest Costliest
	Slowest   Profile // the game tick that needed the most time

	// Speed is the speed that the game has really reached, where 1 is real time. It covers the last 20
	// game ticks, or the last 200 ms if that is longer, and leaves pauses out. Speed is 0 until time
	// has passed between two game ticks.
	Speed float64
	// Overdue is the time since the present game tick should have ended. Read it from another goroutine
	// to detect a hang. It grows while any of the game's code hangs, also in spare time and in
	// callbacks. A pause or a wait at the horizon adds nothing, unless the game's code has been running
	// during it for a whole Period.
	Overdue time.Duration
	// Running names the task, hook or callback that is running now. A hook or a callback goes by the
	// name of its field. Running is "creatures" during turns, and "" if nothing is running.
	Running string
	// LongestStep names the task that had the longest single step in the last 50 to 100 game ticks, and
	// LongestStepTime is that step's time. Steps in spare time and between game ticks count too.
	LongestStep     string
	LongestStepTime time.Duration
	// Pending is the number of timers, spreads and background tasks that Close would drop.
	Pending int
	// Stalled is the total time for which the whole process stood still, as at a breakpoint, and that
	// the loop therefore charged to no creature. The loop notices such stalls only during turns, and
	// only with a Timeout or a Quantum.
	Stalled time.Duration
}

// Percentiles summarizes durations. Each percentile is one of the durations, chosen by nearest rank.
type Percentiles struct {
	P50, P90, P99, Max time.Duration
}

// Costliest names the creature with the longest turn, and the task that took the most time in one game
// tick. Tasks with the same name count together. A time of 0 means that there was no turn, or no task.
type Costliest struct {
	Creature     CreatureID
	CreatureTime time.Duration
	Task         string
	TaskTime     time.Duration
}

// A Profile says how the time of one game tick was spent. Tasks includes the tasks of Between that ran
// after the game tick.
type Profile struct {
	Game int64

	Render, Begin, Creatures, RollUp, Tasks, Publish time.Duration

	// Background is the longest step that ran in spare time, during the game tick or just before it.
	// Such a step does not count as load, but it can make a frame late.
	Background time.Duration
	Costliest  Costliest
	// Callbacks is the time spent in the On… callbacks. The phases above do not include that time.
	Callbacks time.Duration
}

// Stats returns totals since New, and figures for the last 50 to 100 game ticks.
// It is safe for concurrent use.
func (h *handle) Stats() Stats {
	l := coreOf(h)
	s := l.statistics.stats(l.cfg.Period)
	s.Creatures = l.roster.Len()
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Inbox, s.Pending = l.inbox.waiting(), l.timetable.timers.Len()+l.spare.background.Len()
	name, since, running := l.activity.get()
	s.Running = name
	if !running {
		since = grid.Never
	}
	if !l.standingLocked() { // tasks of Between hold the next game tick back, however short their steps are
		since = min(since, l.between.busySince)
	}
	if since == grid.Never && !l.inProgress() {
		return s
	}
	now := l.clock.Now()
	if l.inProgress() {
		s.Overdue = max(0, now-l.grid.End(now))
	}
	switch {
	case since == grid.Never:
	case l.standingLocked():
		s.Overdue = max(s.Overdue, now-since-l.grid.Period())
	default:
		s.Overdue = max(s.Overdue, now-max(since, l.grid.End(now)))
	}
	return s
}

// report tells what the engine tick has done so far.
func (l *core) report() Report {
	e := &l.current
	tick, done := e.ended, e.after.since(e.before)
	if e.open {
		tick, done = l.tick, l.sched.progress().since(e.before)
	}
	return Report{
		Tick: tick, Phase: l.sched.phase, Skipped: e.Skipped, Turns: done.turns, Steps: done.steps,
		Late: e.Late, Lost: e.Lost + e.stretched, RenderTime: e.frames.time, WorkTime: done.time,
	}
}

// recordBetweenLocked adds the steps of a task of Between to the game tick before those steps. In a
// pause or at the horizon, the steps do not count as load.
func (l *core) recordBetweenLocked(name string, took, longest time.Duration) {
	l.statistics.addStep(namedTime{name, longest})
	if l.standingLocked() || !l.grid.Started() {
		return
	}
	tasks := &l.sched.tasks
	tasks.book(name, took)
	if l.inProgress() {
		l.load.between += took
		return
	}
	l.statistics.addToLast(Profile{Tasks: took, Costliest: Costliest{Task: tasks.tally.costliest.name, TaskTime: tasks.tally.costliest.time}})
}

// recordEngineTickLocked adds the engine tick that has just ended to the load and the statistics.
func (l *core) recordEngineTickLocked() {
	l.load.Render += l.current.frames.time
	l.load.Frames += l.current.frames.count
	l.load.Work, l.current.after = l.sched.spent, l.sched.progress()
	var ended *Profile
	if l.draining() {
		profile := l.sched.profile()
		profile.Game, profile.Render, profile.Background = l.tick.Game, l.load.Render, l.spare.longest.time
		profile.Callbacks += l.load.onEngineTick
		profile.Tasks += l.load.between
		ended = &profile
	}
	longestStep := l.sched.tasks.tally.longestStep
	longestStep.include(l.spare.longest)
	l.statistics.addEngineTick(&l.current, l.current.after.since(l.current.before), longestStep, &l.load, ended)
}

const (
	epochLength = 50 // game ticks

	// The speed is measured over speedLength samples. A fast game runs many game ticks in one Poll, so
	// samples are at least speedSpacing apart.
	speedLength  = 20
	speedSpacing = 10 * time.Millisecond
)

// statistics holds what Stats reports about the past: the totals, the present epoch and the previous
// epoch. An epoch sums up epochLength game ticks. Storing a Profile for every game tick instead would
// flush the CPU cache of a busy server. statistics is safe for concurrent use.
type statistics struct {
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
	most        time.Duration // The most time that any game tick needed.
	slowest     Profile
	costliest   Costliest
	longestStep namedTime
	samples     [epochLength]struct{ late, work time.Duration }
}

// gameTickLoad is what the game tick in progress has cost so far.
type gameTickLoad struct {
	pace.Load
	started      time.Duration // When the game tick started, on a clock that stands still in a pause.
	late         time.Duration // The game tick's worst lateness.
	onEngineTick time.Duration
	between      time.Duration // The time that tasks of Between have taken since the game tick published.
}

// A namedTime is the name and time of the longest of some tasks or steps.
type namedTime struct {
	name string
	time time.Duration
}

func (n *namedTime) include(other namedTime) {
	if other.time > n.time {
		*n = other
	}
}

// nameTimes holds the time that a game tick's tasks have taken, by name.
type nameTimes struct {
	first  [4]namedTime // Most game ticks have few names, and comparing those is far quicker than hashing one.
	used   int
	others store.Map[string, time.Duration]
}

// add returns the name's total.
func (n *nameTimes) add(name string, took time.Duration) time.Duration {
	for i := range n.first {
		if i == n.used {
			n.first[i], n.used = namedTime{name: name}, i+1
		}
		if n.first[i].name == name {
			n.first[i].time += took
			return n.first[i].time
		}
	}
	before, _ := n.others.Get(name)
	n.others.Set(name, before+took)
	return before + took
}

func (st *statistics) addFrame() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.totals.Frames++
}

// addEngineTick counts an engine tick that has ended. profile is nil unless the engine tick has also
// ended a game tick.
func (st *statistics) addEngineTick(e *engineTickState, done progress, longestStep namedTime, load *gameTickLoad, profile *Profile) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.totals.Frames += int64(e.ownFrames)
	st.totals.Skipped += int64(e.Skipped)
	st.totals.Turns += int64(done.turns)
	st.totals.Faults += int64(done.faults)
	st.totals.Lost += e.Lost + e.stretched
	st.totals.WorkTime += done.time
	st.totals.Stalled += done.stalled
	if profile != nil {
		st.addGameTick(load, profile)
	}
	st.present.longestStep.include(longestStep)
}

func (st *statistics) addGameTick(load *gameTickLoad, profile *Profile) {
	e := &st.present
	if e.len == epochLength {
		st.previous = *e
		*e = epoch{}
	}
	st.last, st.lastNeeded = *profile, 0
	st.addNeeded(load.Needed() + load.onEngineTick + load.between)
	e.costliest.include(profile.Costliest)
	e.had += float64(load.Period)
	e.samples[e.len].late, e.samples[e.len].work = load.late, load.Work.Sum(0)
	e.len++
	st.speed.add(tickStart{st.totals.GameTicks, load.started})
	st.totals.GameTicks++
}

// addToLast counts the callbacks and tasks that come after a game tick's end.
func (st *statistics) addToLast(more Profile) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.totals.GameTicks == 0 {
		return
	}
	st.last.Callbacks, st.last.Tasks = st.last.Callbacks+more.Callbacks, st.last.Tasks+more.Tasks
	st.last.Costliest.include(more.Costliest)
	st.present.costliest.include(more.Costliest)
	st.addNeeded(more.Callbacks + more.Tasks)
}

func (st *statistics) addStep(step namedTime) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.present.longestStep.include(step)
}

// addNeeded adds to the time that the last game tick needed.
func (st *statistics) addNeeded(d time.Duration) {
	e := &st.present
	e.needed += float64(d)
	st.lastNeeded += d
	if st.lastNeeded > e.most || e.len == 0 {
		e.most, e.slowest = st.lastNeeded, st.last
	}
}

// A speedometer measures the speed from the start times of recent game ticks.
type speedometer struct {
	ring  [speedLength + 1]tickStart
	count int
	last  tickStart // The latest start, even if it is too close to the start before it to be in the ring.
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

func (st *statistics) stats(period time.Duration) Stats {
	st.mu.Lock()
	s, a, b := st.totals, st.previous, st.present
	s.Speed = st.speed.read(period)
	st.mu.Unlock()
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
