package solo_test

import (
	"bytes"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/internal/sweep"
	"github.com/gametick/gametick/match"
	"github.com/gametick/gametick/solo"
)

// A tape is a world that lists its inputs.
type tape struct {
	inputs []int
	extra  any
}

type (
	game    = solo.Game[tape, int]
	options = solo.Options[tape]
)

func write(w *tape, input int) error {
	w.inputs = append(w.inputs, input)
	return nil
}

func newGame(t *testing.T, update func(*tape, int) error, o options) *game {
	g, err := solo.New(new(tape), update, o)
	require.NoError(t, err)
	return g
}

func steps(t *testing.T, g *game, n int) {
	for range n {
		require.NoError(t, g.Step(len(g.World().inputs)))
	}
}

func needsLocks(t *testing.T) {
	if runtime.GOOS == "js" {
		t.Skip("there is no Keep on wasm")
	}
}

// killed returns a folder as a kill would leave dir, a moment after the last step. It needs a synctest bubble.
func killed(t *testing.T, dir string) string {
	time.Sleep(20 * time.Millisecond)
	synctest.Wait()
	left := t.TempDir()
	files, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(left, filepath.Base(file)), text, 0o600)))
	}
	return left
}

func bubble(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		test(t)
		time.Sleep(time.Second) // for the writers' goroutines
	})
}

func logged(t *testing.T) *bytes.Buffer {
	log, before := new(bytes.Buffer), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return log
}

// says checks that an error has a text, and no word that only a user of package match knows.
func says(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	words := strings.ReplaceAll(err.Error(), "gametick", "")
	assert.Regexp(t, "^solo: ", words)
	assert.NotRegexp(t, `(?i)match|tick|snapshot|keyframe|checkpoint|Game\.[A-Z]|Persist|GoLive|GoTo|Reload|Join|Send|hook|task`, strings.ReplaceAll(words, t.Name(), ""))
}

func goroutine() string {
	stack := make([]byte, 40)
	return strings.Fields(string(stack[:runtime.Stack(stack, false)]))[1]
}

// A homebody is a Codec that must stay on one goroutine.
type homebody struct {
	codec *graph.Codec[*tape]
	check func()
}

func (h homebody) Marshal(w *tape) ([]byte, error)      { h.check(); return h.codec.Marshal(w) }
func (h homebody) Unmarshal(data []byte) (*tape, error) { h.check(); return h.codec.Unmarshal(data) }
func (h homebody) Checksum(w *tape) uint64              { h.check(); return h.codec.Checksum(w) }

func TestAGameIsAPlainSliceThroughStepsRewindsSavesLoadsKillsAndRestarts(t *testing.T) {
	needsLocks(t)
	sweep.Seeds(t, 30, func(t *testing.T, seed uint64) {
		bubble(t, func(t *testing.T) {
			r, home, files := rand.New(rand.NewPCG(seed, 1)), goroutine(), t.TempDir()
			var g *game
			var model, saved, recorded []int
			var oldest, calls int
			codec := homebody{graph.New[*tape](), func() { assert.Equal(t, home, goroutine()) }}
			update := func(w *tape, input int) error {
				if codec.check(); !g.Seeking() {
					calls++
				}
				return write(w, input)
			}
			o, save := options{Codec: codec, Keep: t.TempDir(), Migrate: func(string, *tape) error { codec.check(); return nil }}, filepath.Join(files, "save")
			closeAndReplay := func() {
				if err := g.Close(); recorded != nil {
					require.ErrorIs(t, err, match.ErrRecording)
				} else {
					require.NoError(t, err)
					recorded = model
				}
				replay := newGame(t, write, options{Codec: codec, Replay: o.Record, Version: o.Version})
				require.NoError(t, replay.Rewind(math.MinInt))
				require.True(t, slices.Equal(recorded, replay.World().inputs), "seed %d", seed)
				require.NoError(t, errors.Join(replay.Close(), os.Remove(o.Record)))
			}
			start := func() {
				g, recorded, oldest, o.Record = nil, nil, len(model), filepath.Join(files, "recording")
				o.Version += "i" // so that each start migrates
				g = newGame(t, update, o)
			}
			start()
			for range 60 {
				switch dice := r.IntN(20); {
				case dice < 8:
					for range r.IntN(2+r.IntN(2)*r.IntN(700)) + 1 {
						before := calls
						model = append(slices.Clip(model), r.IntN(1000))
						require.NoError(t, g.Step(model[len(model)-1]))
						require.Equal(t, before+1, calls)
					}
					oldest = max(oldest, len(model)-1800)
				case dice < 14:
					back := r.IntN(2 + r.IntN(2)*r.IntN(2500))
					require.NoError(t, g.Rewind(back))
					model = model[:max(oldest, len(model)-back)]
				case dice < 16:
					require.NoError(t, g.Save(save))
					saved = append([]int{}, model...)
				case dice < 17 && saved != nil:
					if require.NoError(t, g.Load(save)); recorded == nil {
						recorded = append([]int{}, model...)
					}
					model, oldest = saved, len(saved)
				case dice == 18: // A kill may undo a rewind, until the game has played on for a few frames.
					for range 3 {
						time.Sleep(time.Second / 60)
						model = append(slices.Clip(model), 0)
						require.NoError(t, g.Step(0))
					}
					o.Keep = killed(t, o.Keep)
					fallthrough
				case dice == 19:
					closeAndReplay()
					start()
				}
				require.True(t, slices.Equal(model, g.World().inputs), "seed %d: %d steps for %d", seed, len(g.World().inputs), len(model))
			}
			closeAndReplay()
		})
	})
}

func TestRewindReaches1800StepsBehindTheFurthestOne(t *testing.T) {
	for _, played := range []int{1799, 1830, 1949, 4000} {
		g := newGame(t, write, options{})
		steps(t, g, played)
		require.NoError(t, g.Rewind(1000))
		steps(t, g, 500)
		require.NoError(t, g.Rewind(math.MaxInt))
		assert.Len(t, g.World().inputs, max(0, played-1800))
		says(t, g.Rewind(-1), "only a replay can go forward")
		require.NoError(t, g.Close())
	}
}

func TestAStepCountsEvenIfUpdateFailsOrPanics(t *testing.T) {
	log, errQuit := logged(t), errors.New("quit")
	g := newGame(t, func(w *tape, input int) error {
		if _ = write(w, input); input == 13 {
			panic("unlucky")
		}
		return map[int]error{1: errQuit}[input]
	}, options{})
	assert.Same(t, errQuit, g.Step(1))
	assert.PanicsWithValue(t, "unlucky", func() { _ = g.Step(13) })
	require.NoError(t, errors.Join(g.Step(2), g.Step(3), g.Rewind(1)))
	assert.Equal(t, []int{1, 13, 2}, g.World().inputs)
	assert.Contains(t, log.String(), "unlucky")
	require.NoError(t, errors.Join(g.Close(), g.Close()))
	for _, err := range []error{g.Step(0), g.Rewind(1), g.Save("x"), g.Load("x")} {
		says(t, err, "the game is closed")
	}
}

func TestInsideUpdateOnlyWorldAndSeekingWork(t *testing.T) {
	var g *game
	var seeking []bool
	g = newGame(t, func(w *tape, _ int) error {
		assert.Same(t, w, g.World())
		seeking = append(seeking, g.Seeking())
		for _, err := range []error{g.Step(0), g.Rewind(1), g.Save("x"), g.Load("x"), g.Close()} {
			says(t, err, "inside update")
			assert.ErrorIs(t, err, gametick.ErrBusy)
		}
		return nil
	}, options{})
	require.NoError(t, errors.Join(g.Step(0), g.Step(0), g.Rewind(1), g.Step(0), g.Close()))
	assert.Equal(t, []bool{false, false, true, false}, seeking)
	assert.False(t, g.Seeking())
	assert.True(t, (*game)(nil).Seeking())
	assert.Nil(t, (*game)(nil).World())
}

func TestARewindThatDiffersSaysWhyAndTheGameGoesOn(t *testing.T) {
	for _, o := range []options{{}, {Record: filepath.Join(t.TempDir(), "recording")}} {
		global := 0
		g := newGame(t, func(w *tape, _ int) error { global++; return write(w, global) }, o)
		steps(t, g, 5)
		err := g.Rewind(2)
		says(t, err, "keys, the clock or a global rand, or it ranges over a map")
		assert.ErrorAs(t, err, new(*match.DesyncError))
		require.NoError(t, g.Step(0))
		assert.Equal(t, []int{6, 7, 8, 9}, g.World().inputs)
		assert.ErrorAs(t, g.Rewind(1), new(*match.DesyncError))
		require.NoError(t, errors.Join(g.Step(0), g.Close()))
	}
}

type unlisted struct{}

func TestAWorldThatCannotBeStoredIsToldWithin30Steps(t *testing.T) {
	logged(t)
	_, err := solo.New(&tape{extra: unlisted{}}, write, options{})
	says(t, err, "tape.extra holds a solo_test.unlisted, which is not listed")
	save, saver := filepath.Join(t.TempDir(), "save"), newGame(t, write, options{})
	require.NoError(t, errors.Join(saver.Save(save), saver.Close()))
	for _, extra := range []any{unlisted{}, func() {}} {
		for _, at := range []int{0, 29, 30, 31} {
			g := newGame(t, func(w *tape, input int) error {
				if input == at {
					w.extra = extra
				}
				return write(w, input)
			}, options{})
			for err = nil; err == nil && len(g.World().inputs) <= at+30; {
				err = g.Step(len(g.World().inputs))
			}
			says(t, err, "the world cannot be stored")
			assert.Greater(t, len(g.World().inputs), at)
			says(t, g.Save(filepath.Join(t.TempDir(), "save")), "the world cannot be stored")
			if at > 0 {
				require.NoError(t, g.Rewind(len(g.World().inputs)-at), "there is a way back")
				assert.Nil(t, g.World().extra)
			}
			require.NoError(t, errors.Join(g.Load(save), g.Close()))
		}
	}
}

func TestAWorldThatCouldNotBeStoredForAWhileIsToldInTheSameWordsAfterAKill(t *testing.T) {
	needsLocks(t)
	logged(t)
	bubble(t, func(t *testing.T) {
		update := func(w *tape, input int) error {
			if w.extra = nil; input >= 20 && input < 40 {
				w.extra = unlisted{}
			}
			return write(w, input)
		}
		dir := t.TempDir()
		first := newGame(t, update, options{Keep: dir})
		for input := range 50 {
			_ = first.Step(input) // one of these fails
		}
		g := newGame(t, update, options{Keep: killed(t, dir)})
		says(t, errors.Join(g.Step(50), g.Close()), "the world cannot be stored")
		require.NoError(t, first.Close())
	})
}

type forgetful struct{ *graph.Codec[*tape] }

func (forgetful) Unmarshal([]byte) (*tape, error) { return new(tape), nil }

func TestNewAndStepRefuseWhatCannotWork(t *testing.T) {
	dir := t.TempDir()
	exists := filepath.Join(dir, "exists")
	require.NoError(t, os.WriteFile(exists, []byte("mine"), 0o600))
	for want, o := range map[string]options{
		"Replay goes with neither": {Replay: exists, Keep: dir}, "exists": {Record: exists}, "exists: line 1: this is not a recording": {Replay: exists},
		"missing": {Replay: filepath.Join(dir, "missing")}, "another checksum": {Codec: forgetful{graph.New[*tape]()}},
		"solo: ": {Keep: exists, Record: filepath.Join(dir, "new")},
	} {
		g, err := solo.New(&tape{inputs: []int{1}}, write, o)
		says(t, err, want)
		assert.Nil(t, g)
	}
	text, err := os.ReadFile(exists)
	assert.Equal(t, []any{"mine", nil}, []any{string(text), err})
	assert.NoFileExists(t, filepath.Join(dir, "new"))
	_, err = solo.New(nil, write, options{})
	says(t, err, "needs a world")

	type keys struct{ left bool }
	g, err := solo.New(new(tape), func(w *tape, _ keys) error { return write(w, 0) }, solo.Options[tape]{})
	require.NoError(t, err)
	says(t, g.Step(keys{left: true}), "left")
	assert.Empty(t, g.World().inputs)
	require.NoError(t, g.Close())
}

func TestALoadThatFailsChangesNothing(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	old := newGame(t, write, options{Version: "1"})
	other, err := solo.New(&struct{ gold int }{}, func(*struct{ gold int }, int) error { return nil }, solo.Options[struct{ gold int }]{})
	require.NoError(t, errors.Join(err, old.Step(7), old.Save(path("old")), old.Close(), other.Save(path("other")), other.Close()))
	text, err := os.ReadFile(path("old"))
	require.NoError(t, errors.Join(err, os.WriteFile(path("cut"), text[:len(text)-9], 0o600)))

	g := newGame(t, write, options{Version: "2"})
	steps(t, g, 3)
	for name, want := range map[string]string{"old": `Options.Version "1"`, "other": `"gold" has no place`, "cut": "cut", "missing": "missing"} {
		says(t, g.Load(path(name)), want)
	}
	says(t, g.Save(path("no/folder")), "the save cannot be written")
	require.NoError(t, errors.Join(g.Rewind(1), g.Close()))
	assert.Equal(t, []int{0, 1}, g.World().inputs)

	g = newGame(t, write, options{Version: "2", Migrate: func(version string, w *tape) error { return write(w, len(version)) }})
	require.NoError(t, errors.Join(g.Load(path("old")), g.Close()))
	assert.Equal(t, []int{7, 1}, g.World().inputs)
}

func TestAReplayIgnoresItsInputSeeksAndBecomesLiveByALoad(t *testing.T) {
	recording, save := filepath.Join(t.TempDir(), "recording"), filepath.Join(t.TempDir(), "save")
	g := newGame(t, write, options{Record: recording})
	steps(t, g, 2500)
	require.NoError(t, errors.Join(g.Save(save), g.Load(save), g.Step(1)))
	err := g.Close()
	assert.EqualError(t, err, "solo: Load has ended the recording")
	require.ErrorIs(t, err, match.ErrRecording)
	text, err := os.ReadFile(recording)
	require.NoError(t, err)

	for _, saved := range [][]byte{text, text[:len(text)-5], bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n\r\n"))} {
		require.NoError(t, os.WriteFile(recording, saved, 0o600))
		g = newGame(t, write, options{Replay: recording})
		require.NoError(t, errors.Join(g.Step(-1), g.Step(-1)))
		assert.Equal(t, []int{0, 1}, g.World().inputs)
		for _, move := range [][2]int{{-2000, 2002}, {1, 2001}, {5000, 0}, {-2499, 2499}} {
			require.NoError(t, g.Rewind(move[0]))
			assert.Len(t, g.World().inputs, move[1])
		}
		assert.Equal(t, []error{nil, match.ErrEnd, match.ErrEnd, nil}, []error{g.Step(-1), g.Step(-1), g.Step(-1), g.Rewind(3)})
		require.NoError(t, errors.Join(g.Load(save), g.Step(-1), g.Close()))
		assert.Equal(t, []int{2499, -1}, g.World().inputs[2499:])
	}

	g = newGame(t, func(w *tape, input int) error { return write(w, 2*input) }, options{Replay: recording})
	says(t, errors.Join(g.Step(0), g.Step(0)), "the world after step 2 differs")
	require.NoError(t, g.Close())
}

func TestARecoveryThatDiffersIsAcceptedAndOneThatCannotBeReadChangesNothing(t *testing.T) {
	needsLocks(t)
	log := logged(t)
	bubble(t, func(t *testing.T) {
		closed := t.TempDir()
		g := newGame(t, write, options{Keep: closed})
		steps(t, g, 3)
		crashed := killed(t, closed)
		_, err := solo.New(new(tape), write, options{Keep: closed})
		says(t, err, "another game is using the folder")
		require.NoError(t, g.Close())

		for _, dir := range []string{closed, crashed} {
			before, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
			_, err = solo.New(new(int), func(*int, int) error { return nil }, solo.Options[int]{Keep: dir})
			says(t, err, "the stored world cannot be read")
			after, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
			assert.Equal(t, before, after)
		}
		_, err = solo.New(new(tape), func(*tape, int) error { panic("a nil map") }, options{Keep: crashed})
		says(t, err, "update panics in 3 of the steps that are kept there, first with: a nil map")
		g = newGame(t, func(w *tape, input int) error { return write(w, 2*input) }, options{Keep: crashed})
		require.NoError(t, errors.Join(g.Rewind(1), g.Close()))
		assert.Equal(t, []int{0, 2, 4}, g.World().inputs)
	})
	assert.Contains(t, log.String(), "a recovery that differed has been accepted")
}

func TestAMinuteMakesSixKeptFilesAndALoadIsKeptAtOnce(t *testing.T) {
	needsLocks(t)
	bubble(t, func(t *testing.T) {
		dir, save := t.TempDir(), filepath.Join(t.TempDir(), "save")
		g := newGame(t, write, options{Keep: dir})
		require.NoError(t, errors.Join(g.Step(7), g.Save(save)))
		for frame := range 3599 {
			if time.Sleep(time.Second / 60); frame < 3000 {
				require.NoError(t, g.Step(0))
			} else {
				require.NoError(t, g.Rewind(1))
			}
		}
		files, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		require.NoError(t, err)
		assert.LessOrEqual(t, filepath.Base(slices.Max(files)), "gametick-000000000007.jsonl")

		require.NoError(t, g.Load(save))
		after := newGame(t, write, options{Keep: killed(t, dir)})
		assert.Equal(t, []int{7}, after.World().inputs)
		require.NoError(t, errors.Join(g.Close(), after.Close()))
	})
}

func TestKeepSaysThatWasmHasNoFiles(t *testing.T) {
	if runtime.GOOS != "js" {
		t.Skip("this is for wasm")
	}
	_, err := solo.New(new(tape), write, options{Keep: t.TempDir()})
	says(t, err, "which a browser does not have")
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestAnInputOfMinusZeroIsNotTakenForNone(t *testing.T) {
	g, err := solo.New(new(tape), func(w *tape, x float64) error { return write(w, int(math.Copysign(1, x))) }, options{})
	require.NoError(t, err)
	require.NoError(t, errors.Join(g.Step(math.Copysign(0, -1)), g.Step(0), g.Step(1), g.Rewind(1), g.Close()))
	assert.Equal(t, []int{-1, 1}, g.World().inputs)
}
