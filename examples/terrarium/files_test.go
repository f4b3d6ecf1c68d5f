package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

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
	assert.Contains(t, got[7], "game: match: line 9: the file is cut off")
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
