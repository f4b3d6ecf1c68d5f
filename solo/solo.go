// Package solo gives an ordinary game for one player saves, a rewind key, replays, and a way to go on where the player left off.
//
// The game has one world that changes in place, and an update function that its engine calls at a fixed rate, such as 60
// times a second. Pass both to [New], and call [Game.Step] where you called update:
//
//	g, err := solo.New(world, (*World).Update, solo.Options[World]{Keep: dir})
//
//	switch { // in the engine's Update
//	case down(ebiten.KeyR):
//		err = g.Rewind(1)
//	case hit(ebiten.KeyF5):
//		err = g.Save(path)
//	case hit(ebiten.KeyF9):
//		err = g.Load(path)
//	default:
//		err = g.Step(readKeys())
//	}
//
//	g.World().Draw(screen) // in the engine's Draw
//
// A rewind, a replay and a restart call update again with the inputs that it had. So update must depend only on the
// world and its input, and nothing else may change the world. Keep the random generator in the world, and pass the keys as the input.
//
// The world is stored by package graph, so it may have pointers, interfaces and unexported fields. An input is stored
// as JSON, so its fields must be exported. For several players, or for anything else that solo lacks, use package match.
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

// Options are the settings of a Game. All may be left out. A browser has no files, so Keep, Record and Replay fail there.
type Options[W any] struct {
	// Codec stores the world. nil means graph.New[*W](). Set it to list the types that the world's interfaces hold, and to name its images and sounds.
	Codec match.Codec[*W]

	// Version names the game's rules. A save or a Keep folder of another Version goes through Migrate. Without Migrate
	// it is refused, unless one of the two Versions is empty. A recording of another Version is refused in the same way.
	Version string
	// Migrate changes a world that another Version has stored into one of this Version. If it returns an error, so does New or Load.
	// The world has been read by then, so a field that goes must stay in the type for one more Version.
	Migrate func(version string, world *W) error

	// Keep is a folder. The game is kept there as it is played, and New goes on from there after a stop, a crash or a kill.
	// If the steps since the last stored world come out differently, as after a change to update, New logs that and goes on.
	// But if update has also panicked in more than one of those steps, New fails, because going on would lose those steps.
	// A kill may undo a rewind, until the game has played on for a few frames.
	Keep string
	// Record is a file that must not exist yet. It gets a recording of the game as it finally went, without what was rewound.
	Record string
	// Replay is a recording to play. Step then ignores its input, and returns match.ErrEnd after the last step. It goes with neither Keep nor Record.
	Replay string
}

const (
	maxRewind     = 1800 // steps
	stepsInMemory = 30   // The world is stored in memory this often. A match keeps the last 64 of those, which covers maxRewind.
	stepsInFiles  = 600  // The world is stored in a recording, and in a new file of the Keep folder, this often.
)

// A Game runs an update function on a world. Call its methods from one goroutine. The world, update and the Codec are
// used only there, and each method has done its work when it returns. Inside update, only World and Seeking may be called.
type Game[W, I any] struct {
	match  *match.Match[*snapshot, struct{}, I]
	bridge bridge[W]
	update func(*W, I) error

	file           *os.File // It is the recording that is being written or played, or nil.
	keeps, replays bool
	oldest         int64 // A live game can be rewound to the end of this step.
	busy, seeking  bool
	panics         []any // Update has had these in the present rewind or recovery.
	untold         error // The next Step returns it.
	updateErr      error
}

// New returns a game that starts from world, or from the world that o.Keep or o.Replay has. It fails if the world cannot be stored,
// and the error then says which fields are in the way. Close the game when it is over.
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

// Step calls update once, with the input, and returns update's error as it is. The step counts even if update fails or panics.
//
// Step also returns an error within 30 steps if the world can no longer be stored, and it returns one if a file can no longer be
// written. The game can go on after either error, and later calls of Step may not repeat the error.
//
// If the input would not come back equal from JSON, Step fails and does not call update.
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

// World returns the world, for drawing it. New, Rewind and Load may replace the world, so keep no pointer into it from one frame to the next.
func (g *Game[W, I]) World() *W {
	if g == nil {
		return nil
	}
	return g.bridge.world
}

// Seeking reports whether update is being called again for a step that has been played, by Rewind or by New. Play sounds only while it is false.
// It is true for a nil Game, so update can ask a variable that New has yet to fill.
func (g *Game[W, I]) Seeking() bool { return g == nil || g.seeking }

// Rewind goes back by a number of steps, and forgets those. It reaches 1,800 steps behind the furthest step that has been played, but never
// past a Load or the call to New. If steps is more, it stops at the oldest. A replay can go back to its start, and forward by a negative number.
//
// Rewind plays on from a world that it has stored earlier. If it arrives at another world than the one that was played, it returns an
// error that wraps a *match.DesyncError, and the game goes on from the world at which it has arrived.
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

// Save writes the world to a file. It replaces the file in one step or not at all, so a failure leaves the old save whole.
func (g *Game[W, I]) Save(path string) error {
	return g.do(func() error {
		if err := g.bridge.checkStorable(); err != nil {
			return err
		}
		return g.await(g.match.SaveFile(path))
	})
}

// Load replaces the world by the one that Save has written to a file. If Load fails, the game stays as it was.
// A replay becomes a live game. A recording ends here and is whole, and Close then returns an error that wraps match.ErrRecording.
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

// Close ends the game, and waits until the Keep folder and the recording have all of it. A second call returns nil.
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
