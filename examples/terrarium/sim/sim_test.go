package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/sim"
	"github.com/gametick/gametick/gameticktest"
)

func terrarium(t *testing.T, seed uint64, cfg gametick.Config) *sim.Terrarium {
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
