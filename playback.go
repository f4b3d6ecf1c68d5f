package gametick

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
)

// A Frame is what to draw: Prev blended into Cur by Alpha. Cur is the snapshot
// that this game tick's creatures read, and Prev the one before it.
type Frame[W any] struct {
	Tick      Tick
	Prev, Cur W
	Alpha     float64 // how far the game tick has come, from 0 to 1; it never falls within one
}

// Frame returns what to draw now. It is safe for concurrent use.
func (l *Loop[W, E]) Frame() Frame[W] {
	p := &l.play
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.frameAt(p.grid.Alpha(p.clock.Now()))
}

// Latest returns what Publish last returned, or Initial before that: the
// snapshot to save or to assert on. It is safe for concurrent use.
func (l *Loop[W, E]) Latest() W {
	l.play.mu.Lock()
	defer l.play.mu.Unlock()
	return l.play.latest
}

// Pause stops the game's time and Alpha at once. An engine tick under way
// finishes, and posts wait. EngineTick and GameTick ignore it. It is safe for
// concurrent use.
func (l *Loop[W, E]) Pause() {
	l.play.change(func(p *playback[W]) { p.paused, p.steps = true, 0 })
}

// Resume goes on from the point at which the game was paused. It is safe for
// concurrent use.
func (l *Loop[W, E]) Resume() {
	l.play.change(func(p *playback[W]) { p.paused, p.steps = false, 0 })
}

// Step lets a paused game run until one more game tick has ended. Calls add up,
// until Pause or Resume. It does nothing unless the game is paused, and is safe
// for concurrent use.
func (l *Loop[W, E]) Step() {
	l.play.change(func(p *playback[W]) {
		if p.paused {
			p.steps++
		}
	})
}

// Paused reports whether the game is paused, as it still is during a Step. It is
// safe for concurrent use.
func (l *Loop[W, E]) Paused() bool {
	l.play.mu.Lock()
	defer l.play.mu.Unlock()
	return l.play.paused
}

// SetSpeed divides the Period by x, at once. 1 is real time, and at +Inf the
// loop never waits. Every other duration stays Clock time. It fails unless x is
// above 0, and is safe for concurrent use.
func (l *Loop[W, E]) SetSpeed(x float64) error {
	if x <= 0 || math.IsNaN(x) {
		return fmt.Errorf("gametick: the speed is %v; it must be above 0", x)
	}
	l.play.change(func(p *playback[W]) {
		if p.speed = x; math.IsInf(x, 1) {
			x = 1 // engine ticks start early, but keep their windows
		}
		p.grid.SetSpeed(p.clock.Now(), x)
	})
	return nil
}

// Speed returns what SetSpeed last set, or 1. It is safe for concurrent use.
func (l *Loop[W, E]) Speed() float64 {
	l.play.mu.Lock()
	defer l.play.mu.Unlock()
	return l.play.speed
}

// playback is where the game stands in time, and what shows there. It is the
// state that the driver shares with other goroutines.
type playback[W any] struct {
	clock *timeline
	gate  *pace.Gate

	mu      sync.Mutex
	grid    grid.Grid
	latest  W
	started bool
	paused  bool
	steps   int
	speed   float64

	// Only the driver writes these, and so it may read them unlocked.
	frame Frame[W]
	slot  slot
}

// A cue is the reason for starting an engine tick.
type cue int

const (
	ifDue   cue = iota
	atOnce      // even if it is early or the game is paused
	hurried     // the drain, at once and without a frame
)

// A slot is an engine tick's place on the grid.
type slot struct {
	grid.Entry
	alpha                     float64
	period, window, stretched time.Duration
}

// enter starts an engine tick, or returns when the next one is due. It calls
// start for a new game tick under the lock, so what is posted after Pause does wait.
func (p *playback[W]) enter(c cue, stretch func(period time.Duration) float64, start func(W)) (due time.Duration, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	if c != ifDue {
		p.grid.Freeze(now, false) // until the driver calls settle
	} else if due = p.grid.Due(now); due > now && (due == grid.Never || !math.IsInf(p.speed, 1)) {
		return due, false
	}
	s := &p.slot
	if c == hurried {
		s.Entry = p.grid.EnterDrain(now)
	} else {
		s.Entry = p.grid.Enter(now, stretch(p.grid.Period()))
	}
	if s.stretched = 0; s.First {
		s.stretched = p.grid.Stretched()
		if p.started {
			p.frame.Tick.Game++
		}
		p.started, p.frame.Prev, p.frame.Cur = true, p.frame.Cur, p.latest
		start(p.latest)
	}
	p.aim(now)
	s.alpha, s.period, s.window = p.grid.Alpha(now), p.grid.Period(), p.grid.Window()
	return now, true
}

// overrun moves on past the deadlines that a frame has missed.
func (p *playback[W]) overrun() (now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now = p.clock.Now()
	p.slot.Skipped += p.grid.Overrun(now)
	p.aim(now)
	return now
}

// aim points the gate and the frame at the grid's engine tick.
func (p *playback[W]) aim(now time.Duration) {
	p.gate.SetDeadline(p.grid.Deadline(now))
	p.frame.Tick.Engine = p.grid.Engine()
}

func (p *playback[W]) frameAt(alpha float64) Frame[W] {
	return Frame[W]{p.frame.Tick, p.frame.Prev, p.frame.Cur, alpha}
}

func (p *playback[W]) publish(world W) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = world
}

// settle counts the game ticks that have ended against Step, and freezes the
// grid if the game is paused.
func (p *playback[W]) settle(ended int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.steps = max(0, p.steps-ended); p.paused && p.steps == 0 {
		p.grid.Freeze(p.clock.Now(), true)
	}
}

// change applies a control, and makes it count in the middle of work or a wait.
func (p *playback[W]) change(apply func(*playback[W])) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply(p)
	now, frozen := p.clock.Now(), p.paused && p.steps == 0
	if p.grid.Freeze(now, frozen); !frozen {
		p.gate.SetDeadline(p.grid.Deadline(now))
	}
	p.clock.alarm.Ring()
}
