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
// With [Config.FrameInterval], frames come at that interval instead. A frame that is due is then
// drawn before the next piece, in the drain too.
//
// So time decides when work runs, and never what comes out. Given the same inputs, a game gets the same
// world on a slow machine as on a fast one, and with any [Pacing] and any number of [Config.Workers].
// That holds unless the game reads the clock or [Tick.Engine], or sets one of the time [Limits].
//
// Frames and creatures read a snapshot while tasks change the world, so nothing that a published
// snapshot can reach may change. There is one exception. If the game has no workers, and no other
// goroutine calls Frame or Latest, the snapshot may be a pointer to one world that changes in place.
// Such a world is whole only between game ticks: a frame, or your code between two calls of Poll,
// can see it half changed.
//
// # Which driver
//
// A driver is a method that makes the loop go. Nothing runs unless a driver is running.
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
//   - An engine tick's window is its 50 ms, and its deadline is the end of that window. The windows
//     lie on a fixed grid of times, which slow work does not move.
//   - The drain is the last engine tick, which has no deadline and finishes the game tick's work.
//   - A post is a task that was given to [Loop.Post], and a spread is a long job that was given to
//     [Loop.Spread].
//   - A pause stops all game ticks. A hold stops only the creatures and timers;
//     see [Loop.Hold].
//   - Spare time is the time that Run would spend waiting, and what is left of Poll's budget.
//   - The host is the program that calls Poll.
//   - The horizon is the last game tick that may start. There is none unless [Loop.SetHorizon] sets one.
//
// # The rest, by job
//
// [Loop] lists its methods by job. The rest can wait until it is needed:
//
//   - A game that is watched: set [Smooth] and [Config.FrameInterval].
//   - A server: [Loop.Post] and [Loop.Call] for commands, [Loop.Go] for what blocks, and
//     [Config.OnTaskError], so that a task that fails does not end Run.
//   - Timers: [Loop.AfterTicks] and [Loop.Every], with [Loop.For] if they belong to a creature.
//   - Long jobs: [Loop.Spread] and [Coroutine].
//   - Creature code that may misbehave: [Limits].
//   - Why a game tick was slow: package profile.
//   - Saves and rewind for an ordinary game with one player: package solo.
//   - A server that survives crashes, replays and online play: package match.
//   - Tests: package gameticktest.
//
// In the source, start at core.engineTick in loop.go.
package gametick
