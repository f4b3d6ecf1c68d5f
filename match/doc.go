// Package match adds saves, crash recovery, replays, rewinds and online play to a gametick game. For a
// game with one player and an ordinary Update function, package solo is simpler.
//
// This is a whole server, which counts the gold of its players and survives a kill:
//
//	func main() {
//		var gold map[string]int // the world: only tasks change it
//		var m *match.Match[map[string]int, struct{}, string]
//		m, err := match.New(match.Game[map[string]int, struct{}, string]{
//			Game: gametick.Game[map[string]int, struct{}]{
//				Initial: map[string]int{},
//				Publish: func(gametick.Tick) map[string]int { return gold },
//			},
//			SetWorld: func(snapshot map[string]int) { gold = snapshot },
//			Apply: func(in match.Input[string]) gametick.Task {
//				return gametick.Do("dig", func() error {
//					gold[in.Value]++
//					m.Reply(gold[in.Value])
//					return nil
//				})
//			},
//		}, gametick.Config{Period: 50 * time.Millisecond})
//		if err == nil {
//			err = m.Persist("world") // a folder; the last run's world comes back from it
//		}
//		if err != nil {
//			log.Fatal(err)
//		}
//		go func() { fmt.Println(m.Call(context.Background(), "ann")) }() // as a request's handler would
//		err = m.Run(context.Background())
//		log.Fatal(errors.Join(err, m.Close()))
//	}
//
// # Inputs are values
//
// A [gametick.Loop] gives the same world whenever it gets the same commands in the same game ticks. But
// a Loop takes its commands and timers as closures, and a closure cannot be stored or sent. So a
// [Match] takes values of a type that you choose, called inputs, and Game.Apply turns each input into a
// task.
//
//   - [Match.Send] queues an input, in place of Loop.Post.
//   - [Match.Call] queues an input and waits for its reply, in place of Loop.Call.
//   - [Match.Schedule] makes an input due in a later game tick, in place of Loop.AfterTicks and
//     Loop.Every.
//   - [Match.Compute] finds an input's value in spare time, in place of Loop.Spread.
//
// Code is inside the game if a replay runs it again in the same way. That is Begin, RollUp, Publish,
// Apply, the tasks of a game tick, Config.OnFault, and Config.OnTaskError for those tasks. All other
// code is outside the game: other goroutines, Render, background tasks, Config.OnRemove and
// Config.OnEngineTick. Code that is outside must change the game only through Send or Call. The match
// cannot always detect a breach of that rule.
//
// # The rest, by job
//
//   - To survive a crash: [Match.Persist], and [Match.Live] for effects such as messages to players.
//   - To read the world from another goroutine: send a query with [Match.Call], which waits for a game
//     tick and is logged like any input. For many queries, let Publish return a copy that never
//     changes, and read [Match.Latest], which is immediate but may show a game tick that is not on disk
//     yet.
//   - To save and load: [Match.SaveFile], then [Open] with [Load] or [Match.Reload].
//   - To record and replay: [Match.Record], then [Open] with [Replay].
//   - To rewind, or to seek in a replay: [Match.GoTo].
//   - To play online: [Match.Lockstep] and [Match.Join].
//
// Snapshots and inputs are stored with encoding/json, so their fields must be exported. The match
// refuses a value that would not come back equal. For a world with interfaces, cycles or unexported
// fields, set Game.Codec to a codec of package graph. docs/format.md describes the files, which every
// later release opens.
//
// # Words
//
//   - A checkpoint is everything that a match needs to go on from between two game ticks: the
//     snapshot, the game tick's number, the creatures and the inputs that wait.
//   - The log is what happens after a checkpoint: the inputs, and each game tick's checksum and
//     verdicts. A verdict is a creature's turn that was lost to debt, or that timed out.
//   - A save is a checkpoint in a file. A recording is a checkpoint and a log.
//   - A keyframe is a further checkpoint along a log. To seek is to go to the nearest keyframe and
//     play the log from there. A rewind is a seek backwards in a game that is being played.
//   - A kept match is a match on which Persist has been called, and its folder is the kept folder. A
//     recovery is the playing of that folder's log when the program starts again.
//   - A game tick is live when it is played for the first time, and not again from a log.
//   - A job is the work of one call to Compute.
//   - In lockstep, each player's machine is a peer. Each peer plays the whole game, and sends the
//     other peers a packet with its inputs for each game tick.
package match
