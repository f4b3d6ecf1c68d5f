// Package gametick schedules a game's loop, so that frames stay steady when the
// game's work is heavy.
//
// # The model
//
// A game tick (500 ms) advances the world once. It is cut into ten engine ticks
// (50 ms, numbered 0 to 9). Each engine tick renders a frame, then does as much
// of the game tick's work as fits before its deadline. The last one has no
// deadline: it drains whatever is left.
//
//	snapshot ─▶ creatures ─▶ events ─▶ roll-up ─▶ tasks ─▶ next snapshot
//	    └─────▶ frames, blending the last two snapshots
//
// Each [Creature] reads the snapshot and emits events. [Game.RollUp] turns the
// events into tasks, and only a [Task] changes the world. So time decides when
// work runs, and never what comes out: a game that reads neither the clock nor
// [Tick.Engine], and sets no Quantum or Timeout, gets the same world under every
// driver, pacing and number of workers.
//
// Nothing that a published snapshot can reach may change. A game that stays on
// the driving goroutine (no workers, and no Frame or Latest from elsewhere) may
// instead keep one mutable world, by pointer.
//
// # Which driver
//
//   - [Loop.Run] for a server, or any program that lets the loop keep time.
//   - [Loop.Poll] inside an engine that owns the main loop.
//   - [Loop.GameTick] and [Loop.EngineTick] for tests and replays. They never wait.
//
// The goroutine that calls a driver is the driving goroutine. Hooks, tasks and
// the On… callbacks run there, one at a time, with no lock held, and never
// beside a turn that has not timed out. Other goroutines reach the game through
// [Loop.Post].
//
// Package gameticktest has a clock for tests, on which an hour takes milliseconds.
package gametick
