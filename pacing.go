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
	// spare. When a game tick is going to end late, Alpha slows to match. If it has
	// slowed too much, it catches up at twice its pace before the next one starts.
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

// moment tells the pacer where the loop stands. It needs l.mu.
func (l *core) moment(c call, now time.Duration) pace.Moment {
	m := pace.Moment{
		Now: now, Engine: l.tick.Engine, Deadline: l.deadline, End: l.grid.End(now), Period: l.grid.Period(), Window: l.grid.Window(),
		NextFrame: l.nextFrame(c), BudgetEnd: c.until,
		Haste:      max(c.haste, l.haste()),
		Background: l.spare.owed,
	}
	if l.draining() {
		m.Deadline = grid.Never
	}
	if l.beat != nil {
		m.EarlyFrame = l.beat.Earliest()
	}
	return m
}

// openGate sets how far work may go from now, and returns the deadline.
func (l *core) openGate(c call) (deadline time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.moment(c, l.clock.Now())
	l.gate.Set(l.pacer.Limit(&m))
	return m.Deadline
}

// holdBack does what the pacer decides about the next piece. If it neither waits
// nor ends the engine tick, the piece may start.
func (l *core) holdBack(c call, cost time.Duration) (idleUntil time.Duration, over bool) {
	l.mu.Lock()
	m := l.moment(c, l.clock.Now())
	l.mu.Unlock()
	action, idleUntil := l.pacer.Decide(&m, cost)
	if action == pace.DrawFrame {
		l.drawFrame(c)
	}
	return idleUntil, action == pace.EndEngineTick
}

// aimAlpha tells the grid when the game tick is likely to end. It needs l.mu.
func (l *core) aimAlpha(c call, now time.Duration) {
	m := l.moment(c, now)
	if left, steer := l.pacer.TimeLeft(&m); steer {
		l.grid.ExpectEnd(now, left)
	}
}

// landAlpha ends a game tick. If Alpha has fallen behind, the next one may wait for
// it, so that the picture does not jump. It needs l.mu.
func (l *core) landAlpha(c call) {
	if m := l.moment(c, l.clock.Now()); l.pacer.MayLinger(&m, l.load.MaxLag) {
		l.grid.ExpectEnd(m.Now, 0)
		l.grid.Linger()
	}
}
