// Package pace owns all that the pacings know and decide. The loop tells a Pacer
// what has happened, and asks it what may start and when the game tick will end.
// It reads no clock and changes nothing outside itself.
package pace

import (
	"math"
	"time"
)

// Never is a time that does not come.
const Never = time.Duration(math.MaxInt64)

// A Mode is a pacing.
type Mode int

// The modes have the numbers of the public Pacing.
const (
	Eager Mode = iota
	Classic
	Smooth
)

// Config is what a Pacer needs of the loop's Config.
type Config struct {
	Mode          Mode
	EngineTicks   int
	FrameInterval time.Duration
	Workers       bool
	SnapToHost    bool
}

// A Pacer decides when work runs. It is not safe for concurrent use.
type Pacer struct {
	// Forecast is told of the work. It is nil unless the mode needs one, and a nil
	// Forecast ignores what it is told.
	Forecast *Forecast

	cfg  Config
	host host
	snap snap
}

// New returns a Pacer that has seen nothing yet.
func New(cfg Config) Pacer {
	p := Pacer{cfg: cfg}
	if cfg.Mode == Smooth {
		p.Forecast = &Forecast{progress: progress{phase: done}}
	}
	return p
}

// Haste says how little the loop waits. Each level gives up more than the one before.
type Haste int

// The levels of haste.
const (
	OnTime    Haste = iota // Engine ticks start when they are due.
	Unlimited              // The speed is infinite, so they start without waiting.
	Jumping                // The loop is on its way to another game tick, and no game time is at stake.
	Forced                 // The driver never waits, not even in a pause.
	Draining               // The driver goes straight to the drain, and draws no frames.
)

// A Moment is where the loop stands when it asks. Its times are on the loop's clock.
type Moment struct {
	Now            time.Duration
	Engine         int
	Deadline       time.Duration // of the engine tick; Never in the drain
	End            time.Duration // of the game tick's last window
	Period, Window time.Duration // the lengths of a game tick and an engine tick, at the present speed

	NextFrame  time.Duration // Never unless frames have a beat of their own
	EarlyFrame time.Duration // from when on it is worth drawing that frame early
	BudgetEnd  time.Duration // Never unless the driver is Poll

	Haste Haste

	Background Work // the steps that background tasks are still owed in this game tick
}

func (m *Moment) polled() bool { return m.BudgetEnd != Never }

// An Action is what the loop is to do about a piece that waits.
type Action int

// The actions.
const (
	Start         Action = iota
	Wait                 // until the time that comes with it
	DrawFrame            // early, and then ask again
	EndEngineTick        // and leave the piece to a later one
)

// PollStarted notes the start of a Poll, and returns when the last one ended.
func (p *Pacer) PollStarted(now, budget, period time.Duration) time.Duration {
	left := p.host.enter(now, budget)
	if p.cfg.SnapToHost {
		p.snap.advance(now, p.host.interval, period)
	}
	return left
}

// PollEnded notes the end of a Poll.
func (p *Pacer) PollEnded(now time.Duration) { p.host.left = now }

// PollTime returns the time by which the next engine tick must be due to start in this
// Poll, and how much lateness is only the host's beat.
func (p *Pacer) PollTime(now time.Duration, startsGameTick bool) (dueBy, excused time.Duration) {
	excused = p.host.supply.gap + 2*p.snap.stride
	switch {
	case p.snap.stride == 0:
		return now, excused
	case startsGameTick:
		return p.snap.now, excused
	}
	return max(now, p.snap.now), excused
}

// Limit returns how far the game tick's work may go from now.
func (p *Pacer) Limit(m *Moment) Limit {
	limit := Limit{Deadline: m.Deadline, Break: min(m.BudgetEnd, m.NextFrame)}
	drain := m.Deadline == Never
	switch {
	case p.cfg.Mode == Classic && !drain:
		limit.Creatures, limit.Tasks = classicShares(m.Engine, p.cfg.EngineTicks)
	case p.cfg.Mode == Smooth && m.Haste < Draining:
		worst := p.Forecast.worst(m)
		limit.Frame, limit.Budget = p.frameFence(m, worst), p.budgetFence(m, worst)
		// A long drain is broken off now and then to aim Alpha again. Workers are left
		// alone, because each break would idle them until the slowest has finished.
		if drain && (!p.cfg.Workers || p.Forecast.phase != creatures) {
			limit.Break = min(limit.Break, m.Now+max(m.Period/10, 5*time.Millisecond))
		}
	}
	return limit
}

// Decide says what to do about a piece that is expected to take cost, when there
// is time left but the Limit has stopped the work.
func (p *Pacer) Decide(m *Moment, cost time.Duration) (_ Action, until time.Duration) {
	limit := p.Limit(m)
	switch {
	case limit.Creatures != Share{}: // Classic's share is done
		return EndEngineTick, 0
	case m.Now >= min(limit.Deadline, limit.Break):
		return Start, 0 // the gate is shut, and the loop will see why
	case limit.Budget.Holds(m.Now, cost):
		return Wait, Never // for the next Poll
	case !limit.Frame.Holds(m.Now, cost):
		return Start, 0
	case p.cfg.FrameInterval == 0:
		return EndEngineTick, 0 // the next frame comes with the next engine tick
	case p.canWaitForFrame(m):
		return Wait, min(m.Deadline, m.NextFrame)
	}
	return DrawFrame, 0
}

// TimeLeft returns how long the rest of the game tick is likely to take, and
// whether Alpha is to be steered by that.
func (p *Pacer) TimeLeft(m *Moment) (_ time.Duration, steer bool) {
	if p.cfg.Mode != Smooth {
		return 0, false
	}
	return p.supplyForWork(m).takes(p.Forecast.likely(m)), true
}

// MayLinger reports whether the next game tick may wait for an Alpha that a wrong
// forecast has left behind. The game tick has ended, and may be maxLag late.
func (p *Pacer) MayLinger(m *Moment, maxLag time.Duration) bool {
	if p.cfg.Mode != Smooth || m.Haste > OnTime {
		return false
	}
	between := p.cfg.FrameInterval
	if between == 0 && m.polled() {
		between = p.host.interval
	}
	if between == 0 || between > m.Period/4 {
		return false // there would be no frames to show it
	}
	// A load that follows its pattern must not lose time for this.
	return p.Forecast.surprised || m.Now-m.End > maxLag
}

// Stretch returns the factor by which to lengthen the next game tick, which may be held.
func (p *Pacer) Stretch(period time.Duration, held bool) float64 {
	if p.cfg.Mode != Smooth || held || p.cfg.FrameInterval > 0 {
		return 1
	}
	return p.Forecast.past.stretch(period, p.cfg.EngineTicks)
}

// frameFence keeps a piece from running past the next frame.
func (p *Pacer) frameFence(m *Moment, worst time.Duration) Fence {
	usable := p.betweenFrames(m)
	if m.NextFrame != Never {
		// This one holds even with no time to spare, and then the frame comes early.
		return Fence{At: m.NextFrame, From: m.EarlyFrame, Room: Never, Usable: usable}
	}
	if p.cfg.FrameInterval > 0 || m.Deadline == Never || usable <= 0 || !p.returnsInTime(m) {
		return Fence{}
	}
	return NewFence(m.Deadline, m.Now, worst, p.roomAfter(m, m.Deadline), usable)
}

// budgetFence keeps a piece from running past Poll's budget.
func (p *Pacer) budgetFence(m *Moment, worst time.Duration) Fence {
	switch {
	case m.polled() && m.Haste == Jumping:
		return p.strictBudget(m)
	case !m.polled() || m.Haste > OnTime:
		return Fence{}
	}
	return NewFence(m.BudgetEnd, m.Now, worst, p.roomAfter(m, m.BudgetEnd), p.host.supply.budget)
}

// strictBudget is the budgetFence for work that can always wait for the next Poll.
func (p *Pacer) strictBudget(m *Moment) Fence {
	return Fence{At: m.BudgetEnd, Room: Never, Usable: p.supply(m).budget}
}

func (p *Pacer) canWaitForFrame(m *Moment) bool {
	return m.Haste == OnTime && p.returnsInTime(m) &&
		p.Forecast.worst(m)+p.Forecast.past.frame <= p.roomAfter(m, m.NextFrame)
}

// returnsInTime reports whether the driver will be back in time for a frame that
// it waits for. A host that polls seldom would draw it later than the piece does.
func (p *Pacer) returnsInTime(m *Moment) bool { return p.supply(m).gap <= p.frameInterval(m)/10 }

// roomAfter returns how much work fits between from and the game tick's end.
func (p *Pacer) roomAfter(m *Moment, from time.Duration) time.Duration {
	return p.supplyForWork(m).room(from, m.End)
}

func (p *Pacer) supply(m *Moment) supply {
	if m.polled() {
		return p.host.supply
	}
	return continuous()
}

func (p *Pacer) supplyForWork(m *Moment) supply {
	return p.supply(m).withFrames(p.Forecast.past.frame, p.frameInterval(m))
}

func (p *Pacer) frameInterval(m *Moment) time.Duration {
	if p.cfg.FrameInterval > 0 {
		return p.cfg.FrameInterval
	}
	return m.Window
}

// betweenFrames returns the longest piece that can run without making a frame late.
func (p *Pacer) betweenFrames(m *Moment) time.Duration {
	return p.frameInterval(m) - p.Forecast.past.frame
}
