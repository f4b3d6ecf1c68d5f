package gameticktest_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/graph"
	"github.com/gametick/gametick/match"
)

// A flock is one world that changes in place.
type flock struct {
	Sheep, Wool int
	dice        *rand.Rand // Only a Codec can store it.
	sprite      *int       // The engine changes what this leads to.
}

type shepherd struct {
	*match.Match[*flock, int, int]
	w     *flock
	codec *graph.Codec[*flock] // It may be nil.
	shear func(*flock)
}

func (g *shepherd) rules() match.Game[*flock, int, int] {
	rules := match.Game[*flock, int, int]{
		Game: gametick.Game[*flock, int]{
			Initial: g.w,
			RollUp: func(gametick.Tick, []gametick.Event[int]) []gametick.Task {
				return []gametick.Task{gametick.Do("shear", func() error { g.w.Sheep++; g.shear(g.w); return nil })}
			},
			Publish: func(gametick.Tick) *flock { return g.w },
		},
		Apply:     func(match.Input[int]) gametick.Task { return gametick.Task{} },
		Clone:     func(w *flock) *flock { return &flock{Sheep: w.Sheep, Wool: w.Wool} },
		SetWorld:  func(w *flock) { g.w = w },
		Keyframes: 10,
	}
	if g.codec != nil {
		rules.Codec, rules.Clone = g.codec, g.codec.Clone
	}
	return rules
}

// findIn records a game, calling draw between the game ticks, and gives that to the finder.
func (g shepherd) findIn(t *testing.T, draw func(*flock), world func(*shepherd) any) error {
	var file bytes.Buffer
	var err error
	g.Match, err = match.New(g.rules(), gametick.Config{})
	require.NoError(t, err)
	require.NoError(t, g.Record(&file))
	for range 30 {
		require.NoError(t, g.GameTick())
		draw(g.w)
	}
	require.NoError(t, g.Close())
	return gameticktest.FindDesyncIn(&file, func(first *flock, start gameticktest.Start[*flock, int, int]) (err error) {
		again := &shepherd{w: first, codec: g.codec, shear: g.shear}
		again.Match, err = start(again.rules(), gametick.Config{}, world(again))
		return err
	})
}

func variable(g *shepherd) any { return &g.w }

func TestAWorldThatChangesInPlaceIsNotAccused(t *testing.T) {
	for _, world := range []func(*shepherd) any{variable, func(g *shepherd) any { return g.w }, func(*shepherd) any { return nil }} {
		assert.NoError(t, shepherd{w: &flock{}, shear: func(w *flock) { w.Wool += w.Sheep }}.findIn(t, func(*flock) {}, world))
	}
}

func TestWhatDrawHasChangedIsNamedFromTheNextKeyframe(t *testing.T) {
	for _, codec := range []*graph.Codec[*flock]{nil, graph.New[*flock]()} {
		err := shepherd{w: &flock{}, codec: codec, shear: func(*flock) {}}.findIn(t, func(w *flock) { w.Wool += w.Sheep / 13 }, variable)
		var d *gameticktest.Desync
		require.ErrorAs(t, err, &d)
		assert.Equal(t, []any{int64(13), ".Wool"}, []any{d.Tick, d.Field})
	}
}

func TestWithACodecTheFinderGoesByItsChecksum(t *testing.T) {
	sprite := new(int)
	codec := graph.New[*flock](graph.Assets(map[string]*int{"sheep": sprite}))
	find := func(shear func(*flock)) error {
		return shepherd{w: &flock{dice: rand.New(rand.NewPCG(1, 2)), sprite: sprite}, codec: codec, shear: shear}.findIn(t, func(*flock) {}, variable)
	}
	assert.NoError(t, find(func(w *flock) { w.Wool += w.dice.IntN(9); *w.sprite++ }))
	assert.EqualError(t, find(func(w *flock) { w.Wool += w.Sheep / 5 * rand.IntN(1<<20) }), `gameticktest: game tick 4: task "shear" gave a different result, at .Wool`)
}

func TestABuildThatCannotTakeAZeroWorldIsTold(t *testing.T) {
	file, err := os.Open("../match/testdata/v3-codec.jsonl")
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	err = gameticktest.FindDesyncIn(file, func(first *flock, _ gameticktest.Start[*flock, int, int]) error {
		return fmt.Errorf("%d", *first.sprite)
	})
	assert.ErrorContains(t, err, "build must take a zero first")
}
