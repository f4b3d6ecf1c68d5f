package pace

import "time"

// Slice is how long work in spare time may go on before the driver looks around,
// and lets other goroutines run.
const Slice = time.Millisecond

// A SpareStep is the next step of a Spread's work or of a background task.
type SpareStep struct {
	Cost time.Duration // of the step before it

	Spread bool
	Urgent bool // a quarter of the Spread's time is over

	Starved bool // the background task has had no step in this game tick
	Shared  bool // other background tasks are waiting for their turn
}

// Spare says whether a step may start in spare time that lasts until idleUntil, and
// how far its job may then go. The Action is Start, Wait or DrawFrame.
func (p *Pacer) Spare(m *Moment, idleUntil time.Duration, s SpareStep) (Action, Limit) {
	limit := Limit{Deadline: idleUntil, Break: min(m.BudgetEnd, m.NextFrame, m.Now+Slice)}
	oneStep := s.Shared
	if p.cfg.Mode == Smooth {
		if m.NextFrame != Never {
			limit.Frame = p.frameFence(m, 0)
		}
		oneStep = !s.Spread || !p.cannotWait(m, s) // the next step may not fit
		switch {
		case !p.cannotWait(m, s) && !p.fits(m, idleUntil, s.Cost):
			return Wait, Limit{}
		case limit.Frame.Holds(m.Now, s.Cost):
			return DrawFrame, Limit{}
		}
	}
	if oneStep {
		limit.Break = m.Now
	}
	return Start, limit
}

// Between returns how far work may go that belongs to no engine tick, and that is
// done even in a pause. The next engine tick is due at idleUntil.
func (p *Pacer) Between(m *Moment, idleUntil time.Duration) Limit {
	limit := Limit{Deadline: idleUntil, Break: min(m.BudgetEnd, m.NextFrame, m.Now+max(Slice, m.Window/4))}
	if p.cfg.Mode == Smooth && m.polled() {
		limit.Budget = p.strictBudget(m)
	}
	return limit
}

// fits reports whether a step delays neither a frame, nor the host, nor the next game tick.
func (p *Pacer) fits(m *Moment, idleUntil, cost time.Duration) bool {
	until := idleUntil
	if p.cfg.FrameInterval > 0 {
		until = min(m.NextFrame, max(idleUntil, m.End))
	}
	return cost <= until-m.Now && !p.strictBudget(m).Holds(m.Now, cost)
}

// cannotWait reports whether a step should start even if it does not fit.
func (p *Pacer) cannotWait(m *Moment, s SpareStep) bool {
	switch {
	case p.Forecast.phase != done:
		return false // the game tick's own work is being held back, and comes first
	case !s.Spread && !s.Starved:
		return false // nothing more is owed to this background task
	case s.Cost > p.betweenFrames(m):
		return true // it will never fit
	case s.Spread:
		// What is left when it is due makes a game tick late, and nobody knows how much that is.
		return s.Urgent || p.Forecast.spreadWasLate
	}
	// Left to the drain, the steps that are owed would make the game tick late.
	return m.Background.Expected > p.roomAfter(m, m.Now+p.frameInterval(m))
}
