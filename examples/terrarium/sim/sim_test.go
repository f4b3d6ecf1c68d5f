package sim_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/sim"
	"github.com/gametick/gametick/gameticktest"
)

func terrarium(t testing.TB, seed uint64, cfg gametick.Config) *sim.Terrarium {
	cfg.Clock = &gameticktest.Clock{}
	world, err := sim.New(sim.Options{Seed: seed, Creatures: 200, OnFault: func(_ string, f gametick.Fault) { t.Error(f) }}, cfg)
	require.NoError(t, err)
	return world
}

func TestPopulationsLastOnTheDefaultSeed(t *testing.T) {
	world := terrarium(t, 1, gametick.Config{})
	for range 2000 {
		require.NoError(t, world.GameTick())
		c := world.Latest().Census()
		require.Positive(t, min(c.Plants, c.Herbivores, c.Carnivores))
		require.Equal(t, c.Herbivores+c.Carnivores, world.Stats().Creatures)
	}
	assert.Greater(t, world.Latest().Animals[0].ID, gametick.CreatureID(2000), "many generations have passed")
}

func TestOnlyTheSeedDecidesTheWorld(t *testing.T) {
	hash := func(seed uint64, cfg gametick.Config) uint64 {
		world := terrarium(t, seed, cfg)
		for range 60 {
			require.NoError(t, world.GameTick())
		}
		return world.Latest().Hash()
	}
	for seed := range uint64(3) {
		want := hash(seed, gametick.Config{})
		assert.Equal(t, want, hash(seed, gametick.Config{Workers: 3, Pacing: gametick.Classic}))
		assert.NotEqual(t, want, hash(seed+10, gametick.Config{}))
	}
}

func TestNeitherLaterGameTicksNorBusyworkChangeASnapshot(t *testing.T) {
	plain, busy := terrarium(t, 1, gametick.Config{}), terrarium(t, 1, gametick.Config{})
	busy.SetBusywork(4 * time.Millisecond)
	require.NoError(t, plain.GameTick())
	first := plain.Latest()
	hash := first.Hash()
	require.NoError(t, busy.GameTick())
	require.NoError(t, busy.GameTick())
	require.NoError(t, plain.GameTick())
	assert.Equal(t, hash, first.Hash())
	assert.Equal(t, plain.Latest().Hash(), busy.Latest().Hash())
}

func TestASpikeFallsOnOneGameTick(t *testing.T) {
	var steps [3]int
	world := terrarium(t, 1, gametick.Config{OnEngineTick: func(r gametick.Report) { steps[r.Tick.Game%3] += r.Steps }})
	calm := steps
	plain := terrarium(t, 1, gametick.Config{OnEngineTick: func(r gametick.Report) { calm[r.Tick.Game%3] += r.Steps }})
	for tick := range 3 {
		if tick == 1 {
			world.Spike(20 * time.Millisecond)
		}
		require.NoError(t, errors.Join(world.GameTick(), plain.GameTick()))
	}
	assert.Equal(t, [3]int{calm[0], calm[1] + 5, calm[2]}, steps)
}

// BenchmarkRecording compares a game tick that is recorded to a file with one that
// only has its checksum taken. The two take turns, so both meet the same machine.
func BenchmarkRecording(b *testing.B) {
	file, err := os.Create(filepath.Join(b.TempDir(), "recording"))
	require.NoError(b, err)
	plain, recorded := terrarium(b, 1, gametick.Config{}), terrarium(b, 1, gametick.Config{})
	require.NoError(b, recorded.Record(file))
	var without, with time.Duration
	for b.Loop() {
		start := time.Now()
		for range 20 {
			require.NoError(b, plain.GameTick())
			plain.Latest().Hash()
		}
		middle := time.Now()
		for range 20 {
			require.NoError(b, recorded.GameTick())
		}
		without, with = without+middle.Sub(start), with+time.Since(middle)
	}
	require.NoError(b, errors.Join(recorded.Close(), file.Close()))
	b.ReportMetric(100*(float64(with)/float64(without)-1), "%-more")
}

func TestOnFaultIsOptional(t *testing.T) {
	world, err := sim.New(sim.Options{Guests: []*sim.Species{sim.Crashing}}, gametick.Config{})
	require.NoError(t, err)
	require.NoError(t, errors.Join(world.GameTick(), world.GameTick()))
	assert.Empty(t, world.Latest().Animals)
}
