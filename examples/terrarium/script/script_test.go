package script_test

import (
	"context"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/script"
	"github.com/gametick/gametick/examples/terrarium/sim"
	"github.com/gametick/gametick/gameticktest"
)

const header = "diet = 'herbivore'\n"

func load(t *testing.T, source string) ([]*sim.Species, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "own.lua"), []byte(source), 0o600))
	return script.Load(dir)
}

func think(t *testing.T, source string) (sim.Action, error) {
	species, err := load(t, source)
	require.NoError(t, err)
	mind := species[0].NewMind()
	defer mind.Close()
	return mind.Think(t.Context(), sim.Senses{Energy: 1, Food: &image.Point{X: 2, Y: -1}})
}

func TestAScriptMayBeSavedInAnyUsualWay(t *testing.T) {
	source := header + "-- a comment\nfunction think(me)\n  return 'eat', me.food.x, me.food.y\nend\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(source)
	require.NoError(t, err)
	for _, saved := range []string{
		source, "\ufeff" + strings.ReplaceAll(source, "\n", "\r\n"), strings.ReplaceAll(source, "\n", "\r"), utf16, "#!lua\n" + source,
		strings.Replace(source, "me.food.x, me.food.y", "me.food", 1),
	} {
		action, err := think(t, saved)
		require.NoError(t, err)
		assert.Equal(t, sim.Action{Verb: sim.Eat, Toward: image.Pt(2, -1)}, action)
	}
}

func TestABadScriptIsRefusedWithItsFileAndLine(t *testing.T) {
	for want, source := range map[string]string{
		`own.lua:3: syntax error near "="`:              "\ufeffdiet = 'herbivore'\r\n\r\nx = = 1\r\n",
		"own.lua:3: syntax error at the end of the fil": header + "function think()\n  return\n",
		"own.lua:2: no loop to break":                   header + "break",
		"own.lua:2: oops":                               header + "error('oops')",
		"own.lua has no function think":                 header + "setmetatable(_G, {__index = error})",
		`own.lua must set diet to "herbivore"`:          "",
		"own.lua is over the limit":                     strings.Repeat(" ", 1<<20+1),
	} {
		_, err := load(t, source)
		assert.ErrorContains(t, err, want)
	}
	_, err := script.Load(t.TempDir())
	assert.ErrorContains(t, err, "has no .lua file")
}

func TestAScriptReachesNothingOutsideItsState(t *testing.T) {
	for _, name := range []string{"os", "io", "debug", "package", "require", "dofile", "loadfile", "load", "print", "math.random"} {
		_, err := think(t, header+"function think() assert("+name+", 'it is absent') end")
		assert.ErrorContains(t, err, "it is absent", name)
	}
}

func TestNonsenseFromThinkIsAnError(t *testing.T) {
	for body, want := range map[string]string{
		"return 'fly'":          `think returned "fly"`,
		"return 'move', {}, 1":  "not two numbers",
		"return 'move', 0/0, 1": "not two numbers",
		"return 1 + think()":    "stack overflow",
	} {
		_, err := think(t, header+"function think() "+body+" end")
		assert.ErrorContains(t, err, want)
	}
}

// A charged mind takes a set time on the game's clock, whatever the machine's speed.
type charged struct {
	sim.Mind
	charge func()
}

func (c charged) Think(ctx context.Context, s sim.Senses) (sim.Action, error) {
	c.charge()
	return c.Mind.Think(ctx, s)
}

// The endless script really spins, so its Timeout is real time. The others need
// a small fraction of it.
func TestTheGameOutlivesBadScripts(t *testing.T) {
	good, err := script.Load("../species")
	require.NoError(t, err)
	bad, err := script.Load("../species/bad")
	require.NoError(t, err)
	crashing, endless, slow := bad[0], bad[1], bad[2]

	play := func(cfg gametick.Config, gameTicks int, release ...*sim.Species) (map[string]error, []string) {
		faults := map[string]error{}
		world, err := sim.New(sim.Options{Guests: good, OnFault: func(species string, f gametick.Fault) { faults[species] = f.Err }}, cfg)
		require.NoError(t, err)
		require.NoError(t, world.Release(release...))
		for range gameTicks {
			require.NoError(t, world.GameTick())
		}
		require.NoError(t, world.Close())
		var alive []string
		for _, a := range world.Latest().Animals {
			alive = append(alive, a.Species.Name)
		}
		slices.Sort(alive)
		return faults, slices.Compact(alive)
	}

	for _, workers := range []int{0, 2} {
		faults, alive := play(gametick.Config{Workers: workers, Limits: gametick.Limits{Timeout: time.Second}}, 30, crashing, endless)
		assert.Equal(t, []string{"hare"}, alive)
		assert.Len(t, faults, 2)
		require.ErrorContains(t, faults["crashing"], "crashing.lua:5")
		require.ErrorIs(t, faults["endless"], gametick.ErrTimeout)
		if workers == 0 { // a worker's traceback comes only if the machine is quick enough
			require.ErrorContains(t, faults["endless"], "stack traceback:\n\t")
		}
	}

	clk, newMind := &gameticktest.Clock{}, slow.NewMind
	slow.NewMind = func() sim.Mind { return charged{newMind(), func() { clk.Spend(200 * time.Millisecond) }} }
	faults, alive := play(gametick.Config{Clock: clk, Limits: gametick.Limits{Quantum: 5 * time.Millisecond}}, 20, slow)
	assert.Equal(t, []string{"hare", "slow"}, alive)
	assert.Equal(t, map[string]error{"slow": gametick.ErrInDebt}, faults)
}
