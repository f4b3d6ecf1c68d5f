// Package gametick schedules a game's loop, so that frames and motion go on when
// the game's work is heavy.
//
// # The model
//
// A game tick (500 ms) advances the world once. It is cut into ten engine ticks
// (50 ms, numbered 0 to 9):
//
//	for each engine tick:
//		wait for its window; if late, go to the window that holds the present
//		draw a frame
//		if the frame ran past the deadline, skip ahead, but never past 9
//		if this is engine tick 9:
//			there is no deadline (the drain)
//		until the deadline, or until the game tick's work is done:
//			do the next piece: Begin, a creature's turn, RollUp, a task's step, Publish
//
// With [Config.FrameInterval], frames leave that loop and keep their own beat:
// one that is due is drawn before the next piece, in the drain too.
//
//	snapshot ─▶ creatures ─▶ events ─▶ roll-up ─▶ tasks ─▶ next snapshot
//	    └─────▶ frames, blending the last two snapshots
//
// Each [Creature] reads the snapshot and emits events. [Game.RollUp] turns the
// events into tasks, and only a [Task] changes the world. So time decides when
// work runs, and never what comes out: given the same inputs, a game that reads
// neither the clock nor [Tick.Engine], and sets no Quantum or Timeout, gets the
// same world under every driver, pacing and number of workers.
//
// Nothing that a published snapshot can reach may change. A game that stays on
// the driving goroutine (no workers, and no Frame or Latest from elsewhere) may
// instead keep one mutable world, by pointer. That world is whole only between
// game ticks: a frame, or a look between two Polls, can see it half changed.
//
// # Which driver
//
//   - [Loop.Run] for a server, or any program that lets the loop keep time.
//   - [Loop.Poll] inside an engine that owns the main loop.
//   - [Loop.GameTick] and [Loop.EngineTick] for tests. They never wait.
//
// The goroutine that calls a driver is the driving goroutine. Hooks, tasks and
// the On… callbacks run there, one at a time, with no lock held, and never
// concurrently with a turn that has not timed out. Other goroutines reach the
// game through [Loop.Post].
//
// # What to read first
//
// A game needs [New], [Game], [Each], [Loop.Add] and a driver; Example in
// example_test.go is a whole one. If it is watched, set [Smooth] and a FrameInterval.
// The rest can wait until it is needed: [Loop.Spread] and [Coroutine] for long jobs,
// [Limits] for creature code that may misbehave, package match for saves, replays
// and lockstep, and package gameticktest for tests.
//
// In the source, start at core.engineTick in loop.go.
package gametick
