package gametick

import (
	"context"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/grid"
	"github.com/gametick/gametick/internal/pace"
)

// A Frame is what to draw. For smooth motion, draw each thing between its place in Prev and its place
// in Cur, at the fraction Alpha. Cur is the snapshot that the present game tick's creatures read, and
// Prev is the snapshot before Cur.
type Frame[W any] struct {
	Tick      Tick
	Prev, Cur W
	Alpha     float64 // how far the game tick has come, from 0 to 1; it never falls during a game tick
}

type frameTotals struct {
	count int
	time  time.Duration
}

func (f *frameTotals) add(took time.Duration) { f.count, f.time = f.count+1, f.time+took }

// Frame returns what to draw now. Call it from an engine's draw function, in place of setting
// Game.Render. It is safe for concurrent use.
func (l *Loop[W, E]) Frame() Frame[W] {
	l.lock()
	defer l.unlock()
	return l.game.frame(l.frameLocked())
}

// Latest returns the snapshot that Publish returned last, or Game.Initial before the first Publish. Use
// it to save the game, or to check the world in a test. Latest is safe for concurrent use, but it does
// not copy the snapshot. So another goroutine may read the snapshot only if the game never changes a
// snapshot that it has published.
func (l *Loop[W, E]) Latest() W {
	l.lock()
	defer l.unlock()
	return l.game.latest
}

// LatestTick returns the number of the game tick that published [Loop.Latest]. Before the first game
// tick, that number is Config.FirstTick-1. After a Reset, it is State.Next-1. LatestTick is safe for
// concurrent use.
func (h *handle) LatestTick() int64 {
	l := coreOf(h)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.midTick {
		return l.tick.Game - 1
	}
	return l.tick.Game
}

func (h *handle) lock()   { coreOf(h).mu.Lock() }
func (h *handle) unlock() { coreOf(h).mu.Unlock() }

func (h *handle) frameLocked() (_ Tick, alpha float64) {
	l := coreOf(h)
	return l.frameAtLocked(l.clock.Now())
}

func (l *core) frameAtLocked(now time.Duration) (_ Tick, alpha float64) {
	if !l.grid.Started() {
		return Tick{Game: l.tick.Game + 1}, l.grid.Alpha(now)
	}
	return l.tick, l.grid.Alpha(now)
}

// startBeat schedules the first frame, in the first driver call.
func (l *core) startBeat() {
	if l.beat == nil && l.cfg.FrameInterval > 0 {
		l.beat = grid.NewBeat(l.cfg.FrameInterval, l.clock.Now())
	}
}

// nextFrame returns when the next frame of the FrameInterval is due, or Never if this call draws no
// such frame.
func (l *core) nextFrame(c call) time.Duration {
	if l.beat == nil || c.haste == pace.Draining || c.ctx.Err() != nil {
		return grid.Never
	}
	return l.beat.Due()
}

func (l *core) drawFrameIfDue(c call) (drawn bool) {
	due := l.nextFrame(c)
	if due == grid.Never {
		return false
	}
	if now := l.clock.Now(); now < due || now >= c.until {
		return false
	}
	l.drawFrame(c)
	return true
}

// frameIsOverdue reports whether no frame has been drawn for the length of an engine tick. A loop
// without a FrameInterval asks this while engine ticks come too quickly, or not at all.
func (l *core) frameIsOverdue(c call) bool {
	now := l.clock.Now()
	return c.haste != pace.Draining && now < c.until && now-l.lastFrame >= l.cfg.Period/time.Duration(l.cfg.EngineTicks)
}

// drawFrame calls Render. A Render that panics counts as drawn.
func (l *core) drawFrame(c call) {
	l.spans.makeRoom()
	l.mu.Lock()
	start := l.clock.Now()
	if l.inProgress() {
		l.aimAlphaLocked(c, start)
	}
	tick, alpha := l.frameAtLocked(start)
	standing := l.standingLocked()
	l.mu.Unlock()

	defer func() {
		end := start
		if l.renders {
			end = l.clock.Now()
		}
		l.lastFrame = end
		switch {
		case l.current.open:
			l.current.frames.add(end - start)
			l.current.ownFrames++
		case standing: // a frame in a pause or at the horizon does not count toward the load
			l.statistics.addFrame()
		default:
			l.idleFrames.add(end - start)
			l.statistics.addFrame()
		}
		if l.beat == nil {
			return
		}
		l.beat.Drawn(start, end)
		if c.haste == pace.OnTime && !c.polled() {
			l.clock.yielder.Yield() // a browser shows the frame only once Run lets go, also in a long drain
		}
	}()
	if l.renders {
		defer trace.StartRegion(context.Background(), "render").End()
		l.sched.enter("Render", start)
		defer l.sched.leave(SpanHook, "Render", start)
		l.game.render(tick, alpha)
	}
}

// momentLocked describes the present moment for the pacer.
func (l *core) momentLocked(c call, now time.Duration) pace.Moment {
	m := pace.Moment{
		Now: now, Engine: l.tick.Engine, Deadline: l.deadline, End: l.grid.End(now), Period: l.grid.Period(), Window: l.grid.Window(),
		NextFrame: l.nextFrame(c), BudgetEnd: c.until,
		Haste:      max(c.haste, l.hasteLocked()),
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

// openGate sets the time up to which the scheduler may work, and returns the engine tick's deadline.
func (l *core) openGate(c call) (deadline time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.momentLocked(c, l.clock.Now())
	l.gate.Set(l.pacer.Limit(&m))
	return m.Deadline
}

// holdBack asks the pacer what to do about the next piece, and does it. If holdBack returns neither a
// time to wait for nor the end of the engine tick, the piece may start.
func (l *core) holdBack(c call, cost time.Duration) (idleUntil time.Duration, over bool) {
	l.mu.Lock()
	m := l.momentLocked(c, l.clock.Now())
	l.mu.Unlock()
	action, idleUntil := l.pacer.Decide(&m, cost)
	if action == pace.DrawFrame {
		l.drawFrame(c)
	}
	return idleUntil, action == pace.EndEngineTick
}

// aimAlphaLocked tells the grid when the game tick is likely to end.
func (l *core) aimAlphaLocked(c call, now time.Duration) {
	m := l.momentLocked(c, now)
	if left, steer := l.pacer.TimeLeft(&m); steer {
		l.grid.ExpectEnd(now, left)
	}
}

// landAlphaLocked is called when a game tick ends. If Alpha has not reached 1, the next game tick may
// wait until it has, so that the picture does not jump.
func (l *core) landAlphaLocked(c call) {
	if m := l.momentLocked(c, l.clock.Now()); l.pacer.MayLinger(&m, l.load.MaxLag) {
		l.grid.ExpectEnd(m.Now, 0)
		l.grid.Linger()
	}
}
