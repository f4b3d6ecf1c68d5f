// Package solo adds saves, a rewind key and replays to an ordinary game for one player, and lets the
// game go on where the player left off.
//
// An ordinary game has one world that changes in place, and an update function that its engine calls at
// a fixed rate, such as 60 times a second. Pass both to [New], and call [Game.Step] where you used to
// call update:
//
//	g, err := solo.New(world, (*World).Update, solo.Options[World]{Keep: dir})
//
//	switch { // in the engine's Update
//	case ebiten.IsKeyPressed(ebiten.KeyR):
//		err = g.Rewind(1)
//	case inpututil.IsKeyJustPressed(ebiten.KeyF5):
//		err = g.Save(path)
//	case inpututil.IsKeyJustPressed(ebiten.KeyF9):
//		err = g.Load(path)
//	default:
//		err = g.Step(readKeys())
//	}
//
//	g.World().Draw(screen) // in the engine's Draw
//
//	err = g.Close() // when the game ends
//
// A rewind, a replay and a restart call update again, with the inputs that it had the first time. So
// update must depend only on the world and its input, and nothing else may change the world. Store the
// random generator in the world, and pass the keys as the input.
//
// Package graph stores the world, so the world may have pointers, cycles and unexported fields. If the
// world has interfaces, images or sounds, set Options.Codec. Otherwise a type in an interface is an
// error, and an image is either an error or is copied into every save. An input is stored as JSON, so
// its fields must be exported. For several players, or for anything else that solo lacks, use package
// match.
package solo

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/match"
)

// Options are the settings of a Game. Every field is optional. A browser has no files, so Keep, Record
// and Replay fail there.
type Options[W any] struct {
	// Codec stores the world. nil means graph.New[*W](). Set Codec to list the types that the world's
	// interfaces hold, and to name the world's images and sounds:
	//
	//	graph.New[*World](graph.Types(&Coin{}), graph.Assets(sprites))
	Codec match.Codec[*W]

	// Version names the version of your game's rules and data. A save or a Keep folder with another
	// Version goes through Migrate. Without Migrate, such a file is refused, unless one of the two
	// Versions is empty. Recordings are never migrated, so a recording with another Version is refused,
	// unless one of the two Versions is empty.
	Version string
	// Migrate converts a world that another Version has stored, in place. Its first argument is that
	// other Version. If Migrate returns an error, New or Load returns that error.
	//
	// The world is decoded into W before Migrate gets it, and the default Codec refuses a stored field
	// that W lacks. So leave a field that you no longer need in W. To change a field's type, add a
	// field with a new name.
	//
	// If the old Version was killed, Migrate gets a world from up to 600 steps earlier, and those steps
	// are then played by the new rules.
	Migrate func(version string, world *W) error

	// Keep is the path of a folder, which New creates if needed. The game is written to that folder as
	// it is played. The next New with the same folder goes on from there, after a Close, a crash or a
	// kill, and does not use the world that you pass to it.
	//
	// After a crash or a kill, New plays up to the last 600 steps again. If those steps come out
	// differently, as after a change to update, New logs a warning and goes on. One panic of update in
	// those steps may be the crash that ended the last run, and New goes past it. But if the steps
	// differ and update panics more than once, New fails, because going on would lose those steps.
	//
	// Another goroutine does the writing, so a kill can lose the steps of about the last 10 ms, or more
	// on a busy disk. A kill also undoes a rewind if the game has not played on for a few frames since.
	Keep string
	// Record is the path of a file to which the game is recorded. The file must not exist yet, so use a
	// new path for each run. The recording holds the game as it finally went, without the steps that
	// were rewound.
	Record string
	// Replay is the path of a recording to play. Step then ignores its input, and returns match.ErrEnd
	// after the last step. Replay cannot be combined with Keep or Record.
	Replay string
}

const (
	maxRewind     = 1800 // steps
	stepsInMemory = 30   // The world is stored in memory this often. A match keeps the last 64 of those, which covers maxRewind.
	stepsInFiles  = 600  // The world is stored in a recording, and in a new file of the Keep folder, this often.
)

// A Game runs an update function on a world. W is the type of the world, and I is the type of the input
// for one step.
//
// Call the Game's methods from one goroutine. The Game uses the world, update and the Codec only on
// that goroutine, and each method has done its work when it returns. Inside update, only World and
// Seeking may be called.
type Game[W, I any] struct {
	match  *match.Match[*snapshot, struct{}, I]
	bridge bridge[W]
	update func(*W, I) error

	file           *os.File // the recording that is being written or played, or nil
	keeps, replays bool
	oldest         int64 // A live game can be rewound to the end of this step.
	busy, seeking  bool
	panics         []any // the panics of update in the present rewind or recovery
	untold         error // an error that the next Step is to return
	updateErr      error
}

// New returns a game that starts from world. If o.Keep or o.Replay holds a stored game, the game starts
// from that stored world instead, so always draw [Game.World]. Call [Game.Close] when the game is over.
//
// New fails if the world cannot be stored, and the error then names the fields that are in the way. It
// also fails if a file in o cannot be opened, or if another process is using the Keep folder.
func New[W, I any](world *W, update func(*W, I) error, o Options[W]) (*Game[W, I], error) {
	switch {
	case world == nil || update == nil:
		return nil, errors.New("solo: New needs a world and an update function")
	case o.Replay != "" && o.Keep+o.Record != "":
		return nil, errors.New("solo: Replay goes with neither Keep nor Record")
	case o.Codec == nil:
		o.Codec = graph.New[*W]()
	}
	g := &Game[W, I]{bridge: bridge[W]{world: world, codec: o.Codec}, update: update, keeps: o.Keep != "", replays: o.Replay != "", seeking: true}
	if err := g.do(func() error { return g.start(o) }); err != nil {
		_ = g.Close() // err says what matters
		if g.file != nil && !g.replays {
			_ = os.Remove(o.Record) // it is ours, and empty
		}
		return nil, err
	}
	return g, nil
}

func (g *Game[W, I]) start(o Options[W]) (err error) {
	if err := g.bridge.checkStorable(); err != nil {
		return err
	}
	rules, cfg := g.rules(o), gametick.Config{Period: time.Second / 60, EngineTicks: 1}
	if g.replays {
		var f *match.File[*snapshot]
		if g.file, f, err = g.bridge.open(o.Replay); err == nil {
			g.match, err = match.Replay(f, rules, cfg)
		}
	} else {
		g.match, err = match.New(rules, cfg)
	}
	if err == nil && o.Record != "" {
		g.file, err = os.OpenFile(o.Record, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if err == nil && g.keeps {
		if err = g.match.Persist(o.Keep); errors.As(err, new(*match.DesyncError)) && g.bridge.lost == nil {
			if len(g.panics) > 1 { // To accept that world would throw those steps away.
				return fmt.Errorf("%s: update panics in %d of the steps that are kept there, first with: %v", o.Keep, len(g.panics), g.panics[0])
			}
			err = g.match.GoLive()
		}
	}
	if err == nil && o.Record != "" {
		err = g.match.Record(g.file)
	}
	if err == nil {
		g.beginHere()
	}
	return err
}

// beginHere makes the present world the oldest that a rewind can reach.
func (g *Game[W, I]) beginHere() {
	g.oldest = g.match.LatestTick()
	g.bridge.startSums(g.oldest)
}

// Step calls update exactly once, with the given input, and returns update's error unchanged. The step
// counts as played even if update fails or panics.
//
// Step has errors of its own too. If the input would not come back equal from JSON, Step fails without
// calling update. If the world can no longer be stored, one of the next 30 calls of Step returns an
// error. Step also returns an error if the Keep folder or the recording can no longer be written. The
// game can go on after those last two errors, and later calls of Step may not repeat them.
func (g *Game[W, I]) Step(input I) error {
	g.updateErr = nil
	err := g.do(func() (err error) {
		step := g.match.LatestTick() + 1
		if !g.replays && !isZero(&input) {
			if err := g.match.SendAt(step, input); err != nil {
				return err
			}
		}
		g.oldest = max(g.oldest, step-maxRewind)
		g.match.SetHorizon(step)
		for g.match.LatestTick() < step && (err == nil || !g.replays) { // In a live game, an error is told once and stops nothing.
			err = errors.Join(err, g.match.GameTick())
		}
		if errors.Is(err, match.ErrCut) { // The game was killed, and all that it has recorded has been played.
			return match.ErrEnd
		}
		err, g.untold = errors.Join(err, g.untold, g.bridge.failure), nil
		return err
	})
	if err == nil {
		return g.updateErr
	}
	if g.updateErr == nil {
		return err
	}
	return errors.Join(g.updateErr, err)
}

// World returns the present world, for drawing. New, Rewind and Load may replace the world, so call
// World again in each frame, and do not hold on to pointers into the world.
func (g *Game[W, I]) World() *W {
	if g == nil {
		return nil
	}
	return g.bridge.world
}

// Seeking reports whether Rewind or New is calling update again, for a step that has been played
// before. Play sounds only while Seeking is false.
//
// Seeking works on a nil Game, and is then true. So update may call g.Seeking() even while New is still
// running and g is still nil.
func (g *Game[W, I]) Seeking() bool { return g == nil || g.seeking }

// Rewind goes back by the given number of steps, and forgets those steps. It reaches up to 1,800 steps
// behind the furthest step that has been played, but never to before a Load or the call of New. If
// steps is larger, Rewind stops at the oldest step that it can reach, without an error. In a replay,
// Rewind can go back to the start, and a negative number goes forward.
//
// Rewind loads a world that it stored earlier, and calls update again from there. If the result differs
// from the world that was first played, update is not deterministic. Rewind then returns an error that
// wraps a *match.DesyncError, and the game goes on from the new result.
func (g *Game[W, I]) Rewind(steps int) error {
	return g.do(func() error {
		now := g.match.LatestTick()
		goal := now - max(int64(steps), now-math.MaxInt64+1)
		switch {
		case g.replays:
		case steps < 0:
			return fmt.Errorf("solo: Rewind(%d): only a replay can go forward", steps)
		default:
			goal = max(goal, g.oldest)
		}
		if goal == now {
			return nil
		}
		g.untold = errors.Join(g.untold, g.idle()) // What the last step has asked for needs the present world.
		g.seeking, g.bridge.repeats, g.bridge.leaving, g.bridge.failure = true, true, !g.replays, nil
		if err := errors.Join(g.await(g.match.GoTo(goal)), g.bridge.lost); err != nil {
			return err
		}
		return g.bridge.checkArrival(g.match.LatestTick())
	})
}

// Save writes the world to a file, for [Game.Load]. The file's folder must exist. Save replaces an old
// file in one step or not at all, so a failure leaves the old save whole. On Windows, Save waits up to
// two seconds for a file that it cannot replace.
func (g *Game[W, I]) Save(path string) error {
	return g.do(func() error {
		if err := g.bridge.checkStorable(); err != nil {
			return err
		}
		return g.await(g.match.SaveFile(path))
	})
}

// Load replaces the world with the one that Save has written to a file. If Load fails, the game stays
// as it was.
//
// A replay becomes a live game. If the game is being recorded, the recording ends here. It is complete
// up to this point, and Close returns an error that wraps match.ErrRecording.
func (g *Game[W, I]) Load(path string) error {
	return g.do(func() error {
		file, f, err := g.bridge.open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it was only read
		g.untold, g.bridge.leaving = errors.Join(g.untold, g.idle()), true
		loaded := g.match.Reload(f)
		for len(loaded) == 0 {
			_ = g.idle() // Close tells of the recording's end, and Sync of the folder's failure.
		}
		if err := <-loaded; err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		_ = g.idle()
		g.replays = false
		if g.beginHere(); g.keeps {
			g.untold = errors.Join(g.untold, g.await(g.match.Sync()))
		}
		return nil
	})
}

// Close ends the game, and waits until the Keep folder and the recording are complete on disk. A second
// call returns nil.
func (g *Game[W, I]) Close() error {
	if g.busy {
		return errInUpdate
	}
	m := g.match
	if m == nil {
		return g.closeFile()
	}
	g.busy = true
	defer func() { g.busy, g.match = false, nil }()
	return g.bridge.explain(errors.Join(m.Close(), g.closeFile()))
}

func (g *Game[W, I]) closeFile() error {
	if g.file == nil {
		return nil
	}
	if err := g.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}
