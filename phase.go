package gametick

import (
	"fmt"
)

// A Tick names one engine tick of one game tick.
type Tick struct {
	Game   int64
	Engine int // 0 to EngineTicks-1
}

// String joins the two numbers with a dot: "12.3" is engine tick 3 of game tick 12.
func (t Tick) String() string { return fmt.Sprintf("%d.%d", t.Game, t.Engine) }

// A Phase says which part of a game tick's work comes next.
type Phase int

// Every game tick goes through these phases once, in this order.
const (
	PhaseBegin Phase = iota
	PhaseCreatures
	PhaseRollUp
	PhaseTasks
	PhasePublish
	PhaseDone
)

var phaseNames = [...]string{"begin", "creatures", "roll-up", "tasks", "publish", "done"}

// String returns the phase's name in lower case.
func (p Phase) String() string {
	if p < PhaseBegin || p > PhaseDone {
		return fmt.Sprintf("Phase(%d)", int(p))
	}
	return phaseNames[p]
}

// to returns next, which must be the phase that follows p. Any other transition
// is a bug in this package that would corrupt the game, so it panics.
func (p Phase) to(next Phase) Phase {
	if next != (p+1)%(PhaseDone+1) {
		panic(fmt.Sprintf("gametick: illegal transition from phase %v to %v", p, next))
	}
	return next
}
