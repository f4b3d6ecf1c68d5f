package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lines runs the command on fake time, and interrupts it after the given time.
func lines(t *testing.T, args string, interruptAfter time.Duration) (printed []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), interruptAfter)
		defer cancel()
		var out bytes.Buffer
		require.NoError(t, run(ctx, strings.Fields(args), nil, &out, &out))
		printed = strings.Split(strings.TrimSpace(out.String()), "\n")
	})
	return printed
}

func TestItPrintsEachGameTickAndAHashThatOnlyTheSeedDecides(t *testing.T) {
	want := lines(t, "-ticks 20", time.Hour)
	require.Len(t, want, 21)
	assert.Regexp(t, `^tick 0  plants \d+  herbivores 184  carnivores 16  work 0s  frames 10  lost 0s$`, want[0])
	assert.Regexp(t, `^hash [0-9a-f]{16}$`, want[20])
	assert.Equal(t, want, lines(t, "-ticks 20 -workers 3 -pacing smooth -speed inf", time.Hour))
	assert.NotEqual(t, want[20], lines(t, "-ticks 20 -seed 2", time.Hour)[20])
	assert.NotEqual(t, want[20], lines(t, "-ticks 20 -scripts species", time.Hour)[20])
}

func TestTheHashesNeverChange(t *testing.T) {
	assert.Equal(t, "hash e8660bf1b864da44", lines(t, "-ticks 20", time.Hour)[20])
	assert.Equal(t, "hash 6727e9de509b7e7d", lines(t, "-ticks 20 -scripts species", time.Hour)[20])
}

func TestAnInterruptEndsOnAWholeGameTick(t *testing.T) {
	got := lines(t, "-pacing classic", 1120*time.Millisecond)
	require.Len(t, got, 4)
	assert.Contains(t, got[2], "frames 3")
	assert.Equal(t, lines(t, "-ticks 3", time.Hour)[3], got[3])
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-pacing fast": `-pacing is "fast"`, "-creatures -1": "-1 creatures", "-creatures 2000000": "2000000 creatures",
		"-workers -1": "Workers is -1", "-speed 0": "above 0", "-speed -1": "above 0", "-ticks -1": "-ticks",
		"-scripts nowhere": "nowhere", "extra": `"extra"`,
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), nil, io.Discard, io.Discard), want)
	}
}

func TestOnScreenItPrintsTheFaultsInFullAtTheEnd(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "oops.lua"), []byte("diet = 'herbivore' function think() error('oops') end"), 0o600))
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		require.NoError(t, run(t.Context(), []string{"-ticks", "2", "-scripts", dir}, tcell.NewSimulationScreen("UTF-8"), &out, &out))
		assert.Regexp(t, `^(fault 1.0 oops #\d+: .*oops.lua:1: oops stack traceback.*\n){3}hash \w+\n$`, out.String())
	})
}
