package gametick

import (
	"time"

	"github.com/gametick/gametick/internal/grid"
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
// tick. Tasks of one name count together. A time of 0 means that there was none.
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
	// Callbacks is the time in the On… callbacks, which the phases above leave out.
	Callbacks time.Duration
}

// Stats returns totals since New, and figures for the last 50 to 100 game ticks.
// It is safe for concurrent use.
func (l *Loop[W, E]) Stats() Stats { return l.core.Stats() }

func (l *core) Stats() Stats {
	s := l.history.stats(l.cfg.Period)
	s.Creatures = l.roster.Len()
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Inbox, s.Pending = l.inbox.posts.Len(), l.inbox.timers.Len()+l.spare.background.Len()
	name, since, running := l.activity.get()
	s.Running = name
	if !running {
		since = grid.Never
	}
	if !l.standing() { // tasks of Between hold the next game tick back, however short their steps are
		since = min(since, l.offGrid.busySince)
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
	case l.standing():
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

// recordEngineTick adds the engine tick that has just ended to the load and the history.
func (l *core) recordEngineTick() {
	l.load.Render += l.current.frames.time
	l.load.Frames += l.current.frames.count
	l.load.Work, l.current.after = l.sched.spent, l.sched.progress()
	var ended *Profile
	if l.draining() {
		profile := l.sched.profile()
		profile.Game, profile.Render, profile.Background = l.tick.Game, l.load.Render, l.spare.longest.time
		profile.Callbacks += l.load.onEngineTick
		ended = &profile
	}
	longestStep := l.sched.tasks.tally.longestStep
	longestStep.include(l.spare.longest)
	l.history.addEngineTick(&l.current, l.current.after.since(l.current.before), longestStep, &l.load, ended)
}
