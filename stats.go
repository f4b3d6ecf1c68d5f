package gametick

import (
	"slices"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/store"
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
	Lost, WorkTime                            time.Duration // as in Report

	// The present: creatures that are added and not removed, and posts that wait.
	Creatures, Inbox int

	// These cover the last 50 to 100 game ticks.
	Load      float64     // the share of their time that frames and work needed; over 1 is overload
	Late      Percentiles // of each game tick's worst lateness, with skipped windows and lost time
	Work      Percentiles // of each game tick's work time
	Costliest Costliest
	Slowest   Profile // the game tick that needed the most time

	// Speed is the speed delivered over the last 20 game ticks, or 200 ms if that is
	// longer, with pauses left out. 1 is real time. It is 0 until time has passed
	// between two game ticks.
	Speed float64
	// Overdue is how far the game tick is past its end, now. It grows while any of the
	// game's code hangs, in spare time and in callbacks too. A pause or a wait at the
	// horizon adds nothing, unless code has been running in it for a whole Period.
	Overdue time.Duration
	// Running is the task, hook or callback that is running now, by the name of the
	// task or of its field. It is "creatures" during turns, and "" if nothing runs.
	Running string
	// LongestStep names the task with the longest single step in the last 50 to
	// 100 game ticks: in the queue, in spare time or between game ticks.
	LongestStep     string
	LongestStepTime time.Duration
	// Pending counts the timers, spreads and background tasks that Close would drop.
	Pending int
	// Stalled is the total of the stalls of the process that were held against no
	// creature. The loop sees them only during turns, and with a Timeout or a Quantum.
	Stalled time.Duration
}

// Percentiles sum up durations, by nearest rank.
type Percentiles struct {
	P50, P90, P99, Max time.Duration
}

// Costliest names the longest turn, and the task that took longest in one game
// tick. Tasks of one name count together. A time of 0 means that there was none.
type Costliest struct {
	Creature     CreatureID
	CreatureTime time.Duration
	Task         string
	TaskTime     time.Duration
}

// A Profile tells where the time of one game tick went. Tasks includes the tasks of Between after it.
type Profile struct {
	Game int64

	Render, Begin, Creatures, RollUp, Tasks, Publish time.Duration

	// Background is the longest step in spare time in or just before it. That is
	// no load, but it can make a frame late.
	Background time.Duration
	Costliest  Costliest
	// Callbacks is the time in the On… callbacks, which the phases above leave out.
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

// recordBetweenLocked counts steps of a task of Between toward the game tick before them. Like a
// frame, they are no load while the game stands.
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

// recordEngineTickLocked adds the engine tick that has just ended to the load and the history.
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

	// The speed is measured over this many samples. A fast game runs many game ticks
	// in one Poll, so samples keep a distance.
	speedLength  = 20
	speedSpacing = 10 * time.Millisecond
)

// A history is what Stats knows of the past: the totals, the present epoch and the
// one before it. Keeping a Profile for every game tick instead would flush the
// cache of a busy server. It is safe for concurrent use.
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
	most        time.Duration // No game tick needed more time than this.
	slowest     Profile
	costliest   Costliest
	longestStep namedTime
	samples     [epochLength]struct{ late, work time.Duration }
}

// gameTickLoad is what the game tick in progress has cost so far.
type gameTickLoad struct {
	pace.Load
	started      time.Duration // This is read from a clock that stands still in a pause.
	late         time.Duration // This is its worst lateness.
	onEngineTick time.Duration
	between      time.Duration // Tasks of Between have taken so long since it published.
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

// addEngineTick counts an engine tick that has ended. If that ends a game tick,
// profile is not nil.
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

// A speedometer keeps the starts of recent game ticks.
type speedometer struct {
	ring  [speedLength + 1]tickStart
	count int
	last  tickStart // It is kept even if it is too close to the one before to be in the ring.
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
