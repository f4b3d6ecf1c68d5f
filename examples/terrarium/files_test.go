package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inTempDir goes to a new folder that holds the species.
func inTempDir(t *testing.T) {
	here, err := os.Getwd()
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS("species", os.DirFS(filepath.Join(here, "species"))))
}

func TestASaveAndALoadEndWithTheHashOfOneRun(t *testing.T) {
	inTempDir(t)
	want := lines(t, "-ticks 200 -seed 5 -creatures 150", time.Hour)
	assert.Equal(t, want[:120], lines(t, "-ticks 120 -seed 5 -creatures 150 -save game", time.Hour)[:120])
	assert.Equal(t, want[120:], lines(t, "-ticks 80 -load game -save game -record rest", time.Hour))
	assert.Equal(t, want[200], lines(t, "-replay rest -speed inf", time.Hour)[80])
}

func TestTheSamplesOfVersion1StillPlay(t *testing.T) {
	want := lines(t, "-ticks 6 -creatures 12", time.Hour)[6]
	assert.Equal(t, want, lines(t, "-replay testdata/v1-recording.jsonl", time.Hour)[6])
	assert.Equal(t, want, lines(t, "-load testdata/v1-save.jsonl -ticks 3", time.Hour)[3])
}

// A comment in hare.lua has changed since the sample was recorded. Scripts run in processes, so this is on the real clock.
func TestARecordingPlaysWithAnEditedScriptAndTheChecksumsDecide(t *testing.T) {
	sample, err := filepath.Abs("testdata/v2-scripts-recording.jsonl")
	require.NoError(t, err)
	inTempDir(t)
	args, out := []string{"-replay", sample, "-scripts", "species", "-speed", "inf"}, new(bytes.Buffer)
	require.NoError(t, run(t.Context(), args, nil, out, io.Discard))
	assert.Contains(t, out.String(), "hash 0ffd5b4a4fa28e47")

	require.NoError(t, os.WriteFile("species/hare.lua", []byte(`diet = "herbivore" function think(me) return "move", 0, 0 end`), 0o600))
	assert.ErrorContains(t, run(t.Context(), args, nil, io.Discard, io.Discard), "differs from the recording")
}

// The endless species really spins, so this is on the real clock.
func TestAReplayRepeatsTheBadSpecies(t *testing.T) {
	inTempDir(t)
	play := func(args string) string {
		var out bytes.Buffer
		require.NoError(t, run(t.Context(), strings.Fields(args+" -speed inf -scripts species/bad"), nil, &out, io.Discard))
		return regexp.MustCompile(`  work .*`).ReplaceAllString(out.String(), "")
	}
	want := play("-ticks 8 -record game")
	text, err := os.ReadFile("game")
	require.NoError(t, err)
	require.Contains(t, string(text), "timedOut")
	assert.Equal(t, want, play("-replay game -workers 2 -pacing smooth"))
}

func TestARecordingThatWasCutOffPlaysAndSaysSo(t *testing.T) {
	inTempDir(t)
	lines(t, "-ticks 10 -record game", time.Hour)
	text, err := os.ReadFile("game")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("game", text[:bytes.Index(text, []byte(`"game":7`))], 0o600))
	got := lines(t, "-replay game", time.Hour)
	assert.Contains(t, got[7], "game: match: line 11: the file is cut off")
	assert.Equal(t, lines(t, "-ticks 7", time.Hour)[7], got[8])
}

func TestASaveSaysThatItCannotHoldAScriptsGlobals(t *testing.T) {
	inTempDir(t)
	assert.Contains(t, lines(t, "-ticks 3 -scripts species -save game", time.Hour)[3], "game cannot hold the globals of scripts such as hare")
	assert.Contains(t, lines(t, "-ticks 1 -scripts species -load game", time.Hour)[0], "tick 3 ")
}

func TestWrongFilesAreRefusedAndNoneIsHarmed(t *testing.T) {
	inTempDir(t)
	lines(t, "-ticks 3 -scripts species -record recording -save save", time.Hour)
	before, err := os.ReadFile("recording")
	require.NoError(t, err)
	for args, want := range map[string]string{
		"-load save -record recording":          "save: it was made with the scripts [hare@",
		"-load recording -scripts species":      "replay it",
		"-load species/hare.lua":                "line 1: this is not a recording",
		"-load nothing":                         "nothing",
		"-load save -seed 2":                    "-seed cannot be given",
		"-load save -replay recording":          "cannot be used together",
		"-replay recording -record ./recording": "a file of its own",
		"-replay recording -save recording":     "a file of its own",
		"-save nowhere/save":                    "-save nowhere/save",
		"-save species":                         "not a regular file",
		"-record nowhere/recording":             "nowhere/recording",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), nil, io.Discard, io.Discard), want)
	}
	after, err := os.ReadFile("recording")
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func contents(t *testing.T) map[string]string {
	all := map[string]string{}
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	for _, entry := range entries {
		text, _ := os.ReadFile(entry.Name()) // a folder has none
		all[entry.Name()] = string(text)
	}
	return all
}

func TestARunThatFailsLeavesTheOldFilesAsTheyWere(t *testing.T) {
	inTempDir(t)
	lines(t, "-ticks 10 -record game -save save", time.Hour)
	text := contents(t)["game"]
	require.NoError(t, os.WriteFile("damaged", []byte(strings.Replace(text, `"game":7`, `"game":9`, 1)), 0o600))
	before := contents(t)
	for _, args := range []string{"-replay damaged -save save -record game", "-replay damaged -save new -record newer", "-load damaged -record game", "-creatures -1 -record new"} {
		assert.Error(t, run(t.Context(), strings.Fields(args+" -speed inf"), nil, io.Discard, io.Discard))
		assert.Equal(t, before, contents(t), args)
	}
	lines(t, "-ticks 3 -record game", time.Hour)
	assert.Len(t, contents(t), len(before))
	assert.Len(t, lines(t, "-replay game", time.Hour), 4)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestARunThatFailsHalfwaySavesBesideTheOldFiles(t *testing.T) {
	inTempDir(t)
	lines(t, "-ticks 10 -record game -save save", time.Hour)
	before := contents(t)
	fullDisk := writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	require.ErrorIs(t, run(t.Context(), strings.Fields("-ticks 5 -speed inf -record game -save save"), nil, fullDisk, io.Discard), syscall.ENOSPC)
	assert.Subset(t, contents(t), before)
	saves, err := filepath.Glob("save.*.partial")
	require.NoError(t, err)
	require.Len(t, saves, 1)
	assert.Contains(t, lines(t, "-ticks 1 -load "+saves[0], time.Hour)[0], "tick 1 ")

	require.NoError(t, os.Mkdir("folder", 0o700))
	removesFolder := writerFunc(func(p []byte) (int, error) { return len(p), os.RemoveAll("folder") })
	require.Error(t, run(t.Context(), strings.Fields("-ticks 5 -speed inf -record game -save folder/save"), nil, removesFolder, io.Discard))
	assert.Subset(t, contents(t), before)
	assert.ErrorContains(t, run(t.Context(), []string{"-save", strings.Repeat("x", 250)}, nil, io.Discard, io.Discard), "-save")
}

func TestAnInterruptedRunSavesThoughNobodyReadsItsLines(t *testing.T) {
	inTempDir(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
		defer interrupt()
		pager, pipe := io.Pipe()
		stdout := &output{w: pipe, interrupted: ctx.Done()}
		require.NoError(t, errors.Join(run(ctx, []string{"-save", "save"}, nil, stdout, io.Discard), pager.Close()))
	})
	assert.Contains(t, lines(t, "-ticks 1 -load save", time.Hour)[0], "tick 1 ")
}

func TestASymbolicLinkIsFollowed(t *testing.T) {
	inTempDir(t)
	require.NoError(t, os.Mkdir("real", 0o700))
	_ = os.Symlink("real", "link")
	if _, err := os.Readlink("link"); err != nil { // Wine reports success, and makes no link.
		t.Skip("this system has no symbolic links")
	}
	require.NoError(t, errors.Join(os.Symlink("../target", "real/save"), os.Symlink("loop", "loop")))
	for args, want := range map[string]string{
		"-record real/g -save link/g": "a file of its own", "-record target -save link/save": "a file of its own", "-save loop": "not a regular file",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), nil, io.Discard, io.Discard), want)
	}
	for _, ticks := range []string{"2", "3"} {
		lines(t, "-save link/save -ticks "+ticks, time.Hour)
		assert.Contains(t, lines(t, "-load target -ticks 1", time.Hour)[0], "tick "+ticks+" ")
		_, err := os.Readlink("real/save")
		assert.NoError(t, err)
	}
}

type deadScreen struct{ tcell.Screen }

func (deadScreen) Init() error { return os.ErrNotExist }

func TestWithoutATerminalDeviceItPrintsLines(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), strings.Fields("-load testdata/v1-save.jsonl -ticks 1 -speed inf"), deadScreen{}, &out, &out))
	assert.Regexp(t, `^tick 3 .*\nhash`, out.String())
}

// keepCopy copies a kept game when the run prints a game tick's line, as a kill would leave it.
type keepCopy struct {
	t        *testing.T
	line     string
	from, to string
}

func (k keepCopy) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), k.line) {
		time.Sleep(100 * time.Millisecond) // for the log
		require.NoError(k.t, os.CopyFS(k.to, os.DirFS(k.from)))
	}
	return len(line), nil
}

func TestAKeptGameGoesOnAfterAStopAndAfterAKill(t *testing.T) {
	inTempDir(t)
	want := lines(t, "-ticks 60 -seed 5 -creatures 150", time.Hour)
	assert.Equal(t, want[:20], lines(t, "-ticks 20 -seed 5 -creatures 150 -keep stopped", time.Hour)[:20])
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, run(t.Context(), strings.Fields("-ticks 30 -keep stopped"), nil, keepCopy{t, "tick 39 ", "stopped", "killed"}, io.Discard))
	})
	assert.Equal(t, want[50:], lines(t, "-ticks 10 -keep stopped", time.Hour))
	assert.Equal(t, want[40:], lines(t, "-ticks 20 -keep killed", time.Hour))

	for args, cause := range map[string]string{"-scripts species": "give -scripts the same files", "-load x": "-keep goes with neither"} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields("-keep killed "+args), nil, io.Discard, io.Discard), cause)
	}
}

// Scripts run in processes, so this is on the real clock. The second kill comes after a recovery, which a checkpoint has followed.
func TestAKeptGameWithScriptsGoesOnAfterEachKill(t *testing.T) {
	inTempDir(t)
	for _, scripts := range []string{"species", "species/bad"} {
		dir := t.TempDir()
		for range 3 {
			next := t.TempDir()
			args := strings.Fields("-speed inf -creatures 20 -ticks 4 -scripts " + scripts + " -keep " + dir)
			require.NoError(t, run(t.Context(), args, nil, &thirdLine{keepCopy: keepCopy{t, "", dir, next}}, io.Discard))
			dir = next
		}
	}
}

type thirdLine struct {
	keepCopy
	lines int
}

func (l *thirdLine) Write(line []byte) (int, error) {
	if l.lines++; l.lines != 3 {
		return len(line), nil
	}
	return l.keepCopy.Write(line)
}
