package gametick

import (
	"fmt"
	"math"
)

// controls are the settings that change while a game runs.
type controls struct {
	paused  bool
	steps   int // The number of game ticks that Step still allows in this pause.
	speed   float64
	nudge   float64
	horizon int64
	hold    bool // The next game tick is to be held.
}

// A worldTime is the time that creatures, timers and spreads go by. It stands still in a held game
// tick.
type worldTime struct {
	held bool  // The game tick that started last is held.
	age  int64 // The number of the game tick that started last, not counting held game ticks.
}

// next returns the age of the next game tick that is not held.
func (w worldTime) next() int64 { return w.age + 1 }

func (c *controls) frozen() bool    { return c.paused && c.steps == 0 }
func (c *controls) unlimited() bool { return math.IsInf(c.speed, 1) }

// Pause stops the game's time and Frame.Alpha at once, until [Loop.Resume]. An engine tick that is
// under way finishes. Posted tasks wait during a pause, so a posted task cannot call Resume. To stop
// the world and still run posts, use [Loop.Hold].
//
// Pauses do not add up: one Resume ends them all. EngineTick and GameTick ignore a pause. Pause is safe
// for concurrent use.
func (h *handle) Pause() {
	coreOf(h).change(func(c *controls) { c.paused, c.steps = true, 0 })
}

// Resume ends a pause, and the game goes on from the point at which it was paused. Resume is safe for
// concurrent use.
func (h *handle) Resume() {
	coreOf(h).change(func(c *controls) { c.paused, c.steps = false, 0 })
}

// Hold(true) stops the creatures and timers from the next game tick on, and Hold(false) releases them.
// Use a hold where players give orders while the world stands still. Posts keep running, so a task can
// both hold and release the world. If Hold is called more than once, the last call counts.
//
// A held game tick has its number, its hooks, its posts and its frames, and Add and Remove take effect.
// But no creature has a turn. Timers, spreads, sleep and debt do not count a held game tick, and Wake
// takes effect after the release. Hold is safe for concurrent use.
func (h *handle) Hold(on bool) {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.controls.hold = on
}

// Held reports whether the game tick in progress is held. Between two game ticks, Held reports on the
// next one. It is safe for concurrent use.
func (h *handle) Held() bool {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.midTick {
		return l.world.held
	}
	return l.controls.hold
}

// Step lets a paused game run until one more game tick has ended, as a debugger's single step does. It
// does nothing unless the game is paused.
//
// The first Step after a Pause finishes the game tick in progress. That game tick may have published
// already, so Latest may not change. Calls of Step add up, until the next Pause or Resume. Step is safe
// for concurrent use.
func (h *handle) Step() {
	l := coreOf(h)
	l.change(func(c *controls) {
		if c.paused {
			c.steps++
		}
	})
}

// Paused reports whether the game is paused. The game still counts as paused during a Step. Paused is
// safe for concurrent use.
func (h *handle) Paused() bool {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.controls.paused
}

// SetSpeed makes game ticks come x times as fast, at once. 1 is real time, and at +Inf the loop never
// waits. Only the Period is scaled: every other duration, given or reported, stays in the Clock's time.
// SetSpeed fails unless x is above 0. It is safe for concurrent use.
func (h *handle) SetSpeed(x float64) error {
	l := coreOf(h)
	if x <= 0 || math.IsNaN(x) {
		return fmt.Errorf("gametick: the speed is %v; it must be above 0", x)
	}
	l.change(func(c *controls) { c.speed = x; l.setGridSpeedLocked() })
	return nil
}

// Nudge makes the game's time run slightly faster or slower, to keep in step with another clock. Most
// games never need it. A share of 0.03 is 3% faster, -0.03 is 3% slower, and 0 ends the nudge. The
// share is limited to between -0.5 and 0.5. [Loop.Speed] does not show the nudge. Nudge is safe for
// concurrent use.
func (h *handle) Nudge(share float64) {
	l := coreOf(h)
	if math.IsNaN(share) {
		share = 0
	}
	l.change(func(c *controls) { c.nudge = min(max(share, -0.5), 0.5); l.setGridSpeedLocked() })
}

func (l *core) setGridSpeedLocked() {
	speed := l.controls.speed * (1 + l.controls.nudge)
	if l.controls.unlimited() {
		speed = 1 // engine ticks start early, but keep their windows
	}
	l.grid.SetSpeed(l.clock.Now(), speed)
}

// Speed returns the speed that SetSpeed set last, or 1. [Stats.Speed] is the speed that the game really
// reaches. Speed is safe for concurrent use.
func (h *handle) Speed() float64 {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.controls.speed
}

// SetHorizon sets the last game tick that may start. Most games never need it. A new loop has no
// horizon, and math.MaxInt64 removes the horizon. At the horizon, Run and Poll start no game tick until
// the horizon moves, and EngineTick and GameTick return [ErrHorizon].
//
// Unlike a pause, the horizon does not stop the game's time. The loop catches up after a wait of up to
// [Config.MaxLag], and counts a longer wait as lost. SetHorizon is safe for concurrent use.
func (h *handle) SetHorizon(game int64) {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.atHorizonLocked()
	l.controls.horizon = game
	if waiting {
		l.clock.wakeUp()
	}
}

// change changes the controls, and interrupts the driver's work or wait so that the change takes effect
// at once.
func (l *core) change(apply func(*controls)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply(&l.controls)
	now := l.clock.Now()
	l.grid.Freeze(now, l.controls.frozen())
	if deadline := l.grid.WindowEnd(l.tick.Engine, now); !l.controls.frozen() && deadline != l.deadline {
		l.deadline = deadline
		l.gate.Interrupt()
	}
	l.clock.wakeUp()
}

// freezeIfPausedLocked stops the grid again after a Step or a forced engine tick.
func (l *core) freezeIfPausedLocked() {
	if l.controls.frozen() {
		l.grid.Freeze(l.clock.Now(), true)
	}
}
