package gametick

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
)

// Pacing says how a game tick's work is spread over its engine ticks. It never
// changes the order of the work, nor what comes of it. As text, for flag.TextVar
// and JSON, it is "eager", "classic" or "smooth".
type Pacing int

const (
	// Eager works until each deadline, so results come soonest.
	Eager Pacing = iota
	// Classic gives the first half of the engine ticks equal shares of the
	// creatures, and the second half equal shares of the tasks.
	Classic
	// Smooth learns what creatures and tasks cost, and holds back one that would
	// make a frame late or overrun Poll's budget, if the game tick has time to
	// spare. When a game tick is going to end late, Alpha slows to match.
	//
	// With a FrameInterval, the frame comes early if there is no time to spare.
	// Without one, lasting overload stretches all engine ticks alike, up to
	// tenfold, and that time is reported as lost.
	Smooth
)

var pacingNames = [...]string{"eager", "classic", "smooth"}

func (p Pacing) valid() bool { return p >= Eager && p <= Smooth }

// String returns the pacing's name in lower case.
func (p Pacing) String() string {
	if !p.valid() {
		return fmt.Sprintf("Pacing(%d)", int(p))
	}
	return pacingNames[p]
}

// MarshalText returns the pacing's name.
func (p Pacing) MarshalText() ([]byte, error) {
	if !p.valid() {
		return nil, fmt.Errorf("gametick: the pacing is %d; it must be Eager, Classic or Smooth", int(p))
	}
	return []byte(p.String()), nil
}

// UnmarshalText takes a pacing's name in any case, or its number.
func (p *Pacing) UnmarshalText(text []byte) error {
	at := slices.Index(pacingNames[:], strings.ToLower(string(text)))
	if at < 0 {
		at = slices.Index([]string{"0", "1", "2"}, string(text))
	}
	if at < 0 {
		return fmt.Errorf("gametick: the pacing is %.40q; it must be eager, classic or smooth", text)
	}
	*p = Pacing(at)
	return nil
}

// UnmarshalJSON takes a name or a number, so a file that holds the number still opens.
func (p *Pacing) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return p.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}

// paced adds the pacing's part to a limit. It needs l.mu.
func (l *Loop[W, E]) paced(c call, limit pace.Limit) pace.Limit {
	switch {
	case l.cfg.Pacing == Classic && !l.draining():
		limit.Creatures, limit.Tasks = pace.Classic(l.tick.Engine, l.cfg.EngineTicks)
	case l.cfg.Pacing == Smooth && c.mode != forcedDrain:
		now := l.clock.Now()
		limit.Frame, limit.Budget = l.frameFence(c, now, limit.Deadline), l.budgetFence(c, now)
		// A long drain is broken off now and then to aim Alpha again. Workers are left
		// alone, because each break would idle them until the slowest has finished.
		if l.draining() && (l.cfg.Workers == 0 || l.sched.phase != PhaseCreatures) {
			limit.Break = min(limit.Break, now+max(l.grid.Period()/10, 5*time.Millisecond))
		}
	}
	return limit
}

// frameFence keeps a piece from running past the next frame. It needs l.mu.
func (l *Loop[W, E]) frameFence(c call, now, deadline time.Duration) pace.Fence {
	usable := l.frameInterval() - l.smooth.Frame
	if due := l.nextFrame(c); due != grid.Never {
		// This one holds even with no time to spare, and then the frame comes early.
		return pace.Fence{At: due, From: l.beat.Earliest(), Room: grid.Never, Usable: usable}
	}
	if l.beat != nil || deadline == grid.Never || usable <= 0 || !l.returnsInTime(c) {
		return pace.Fence{}
	}
	return pace.NewFence(deadline, now, l.workLeft().Worst, l.roomAfter(c, now, deadline), usable)
}

// budgetFence keeps a piece from running past Poll's budget. It needs l.mu.
func (l *Loop[W, E]) budgetFence(c call, now time.Duration) pace.Fence {
	if c.until == grid.Never || l.controls.unlimited() {
		return pace.Fence{}
	}
	return pace.NewFence(c.until, now, l.workLeft().Worst, l.roomAfter(c, now, c.until), l.host.Supply.Budget)
}

// afterPacedStop decides what to do when the pacing has stopped the work: to wait, to end
// the engine tick, or neither.
func (l *Loop[W, E]) afterPacedStop(c call) (idleUntil time.Duration, over bool) {
	if l.cfg.Pacing == Classic {
		return 0, true // its share is done
	}
	return l.holdBack(c, l.sched.nextCost())
}

// holdBack is Smooth's decision on the next piece, from fresh estimates. If it
// neither waits nor ends the engine tick, the piece may start.
func (l *Loop[W, E]) holdBack(c call, cost time.Duration) (idleUntil time.Duration, over bool) {
	deadline, now := l.openGate(c, l.draining()), l.clock.Now()
	switch {
	case !l.gate.Open(now) || l.gate.Admits(now, cost):
		return 0, false
	case l.gate.Budget.Holds(now, cost):
		return grid.Never, false // until the next call
	case l.beat == nil:
		return 0, true // the next frame comes with the next engine tick
	case l.canWaitForFrame(c, now):
		return min(deadline, l.beat.Due()), false
	}
	l.drawFrame(c)
	return 0, false
}

func (l *Loop[W, E]) canWaitForFrame(c call, now time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return c.mode == whenDue && !l.controls.unlimited() && l.returnsInTime(c) &&
		l.workLeft().Worst+l.smooth.Frame <= l.roomAfter(c, now, l.beat.Due())
}

// returnsInTime reports whether the driver will be back in time for a frame that
// it waits for. A host that polls seldom would draw it later than the piece does.
func (l *Loop[W, E]) returnsInTime(c call) bool { return l.supply(c).Gap <= l.frameInterval()/10 }

// workLeft estimates the rest of the game tick's work.
func (l *Loop[W, E]) workLeft() pace.Estimate {
	left := l.sched.workLeft(&l.smooth)
	left.Worst += l.spare.starvedCost
	return left
}

// roomAfter returns how much work fits between from and the game tick's end. It needs l.mu.
func (l *Loop[W, E]) roomAfter(c call, now, from time.Duration) time.Duration {
	return l.supply(c).WithFrames(l.smooth.Frame, l.frameInterval()).Room(from, l.grid.End(now))
}

// aimAlpha tells the grid when the game tick is likely to end. It needs l.mu.
func (l *Loop[W, E]) aimAlpha(c call, now time.Duration) {
	if l.cfg.Pacing == Smooth {
		supply := l.supply(c).WithFrames(l.smooth.Frame, l.frameInterval())
		l.grid.ExpectEnd(now, supply.Takes(l.workLeft().Likely))
	}
}

// stretch returns the factor by which to lengthen the next game tick. It needs l.mu.
func (l *Loop[W, E]) stretch() float64 {
	if l.cfg.Pacing != Smooth || l.cfg.FrameInterval > 0 {
		return 1
	}
	return l.smooth.Stretch(l.grid.Period(), l.cfg.EngineTicks)
}

func (l *Loop[W, E]) supply(c call) pace.Supply {
	if c.until == grid.Never {
		return pace.Continuous()
	}
	return l.host.Supply
}

// frameInterval needs l.mu.
func (l *Loop[W, E]) frameInterval() time.Duration {
	if l.cfg.FrameInterval > 0 {
		return l.cfg.FrameInterval
	}
	return l.grid.Window()
}
