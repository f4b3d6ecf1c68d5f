// Package gametick schedules a game's loop, so that frames and motion go on when
// the game's work is heavy. This is a whole game:
//
//	func main() {
//		x := 0 // the world: only tasks change it
//		walk := func(e gametick.Event[int]) error { x += e.Value; return nil }
//		loop, err := gametick.New(gametick.Game[int, int]{
//			RollUp: func(_ gametick.Tick, events []gametick.Event[int]) []gametick.Task {
//				return []gametick.Task{gametick.Each("walk", events, walk)}
//			},
//			Publish: func(gametick.Tick) int { return x },
//			Render:  func(f gametick.Frame[int]) { fmt.Println(f.Tick, f.Cur) },
//		}, gametick.Config{})
//		if err == nil {
//			err = loop.Add(1, func(t *gametick.Turn[int, int]) error { t.Emit(10); return nil })
//		}
//		if err == nil {
//			err = loop.Run(context.Background())
//		}
//		log.Fatal(err)
//	}
//
// # The model
//
// A game tick (500 ms) advances the world once. Each [Creature] reads a snapshot of the
// world and emits events. [Game.RollUp] turns the events into tasks, and only a [Task]
// changes the world. [Game.Publish] then returns the next snapshot.
//
//	snapshot ─▶ creatures ─▶ events ─▶ roll-up ─▶ tasks ─▶ next snapshot
//	    └─────▶ frames, blending the last two snapshots
//
// A game tick is cut into ten engine ticks (50 ms, numbered 0 to 9):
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
// So time decides when work runs, and never what comes out. Given the same inputs, a game
// that reads neither the clock nor [Tick.Engine], and sets no Quantum or Timeout, gets the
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
// concurrently with a turn that has not timed out.
//
// # Words
//
//   - A hook is a function of [Game]: Begin, RollUp, Publish or Render.
//   - A turn is one call of a creature, and a step one call of a task. A piece is a turn, a step or a hook.
//   - An engine tick's window is its 50 ms, and its deadline the end of that. The windows lie on
//     a grid that work does not move.
//   - A post is a task that was given to [Loop.Post].
//   - Spare time is the time that Run would spend waiting, and what is left of Poll's budget.
//   - The host is the program that calls Poll.
//   - The horizon is the last game tick that may start. There is none unless [Loop.SetHorizon] sets one.
//
// # The rest, by job
//
// [Loop] lists its methods by job. The rest can wait until it is needed:
//
//   - A game that is watched: set [Smooth] and [Config.FrameInterval].
//   - A server: [Loop.Post] and [Loop.Call] for commands, and [Loop.Go] for what blocks.
//   - Timers: [Loop.AfterTicks] and [Loop.Every], with [Loop.For] if they belong to a creature.
//   - Long jobs: [Loop.Spread] and [Coroutine].
//   - Creature code that may misbehave: [Limits].
//   - Why a game tick was slow: package profile.
//   - Saves, crash recovery, replays and lockstep: package match.
//   - Tests: package gameticktest.
//
// In the source, start at core.engineTick in loop.go.
package gametick
