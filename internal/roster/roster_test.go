package roster_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/internal/roster"
)

func TestTheLineupFollowsAnyChanges(t *testing.T) {
	var r roster.Roster[int]
	random, model := rand.New(rand.NewPCG(1, 2)), map[uint64]int{}
	for round := range 300 {
		var left []uint64
		for range random.IntN(40) {
			id := random.Uint64N(60)
			_, taken := model[id]
			switch {
			case random.IntN(2) == 0:
				if r.Remove(id); taken {
					left = append(left, id)
				}
				delete(model, id)
			case taken:
				require.ErrorIs(t, r.Add(id, nil), roster.ErrTaken)
			default:
				require.NoError(t, r.Add(id, func(born *int) error { *born = round; return nil }))
				model[id] = round
			}
		}
		r.Fix()
		require.ElementsMatch(t, left, r.Settle(nil))
		lineup := r.Lineup(0, 0)
		require.Equal(t, len(model), lineup.Len())
		for i, id := range slices.Sorted(maps.Keys(model)) {
			born := -1
			require.NoError(t, lineup.At(i).Run(&born))
			require.Equal(t, []any{id, model[id]}, []any{lineup.At(i).ID, born})
		}
	}
	require.Equal(t, slices.Sorted(maps.Keys(model)), r.Close(nil))
	require.ErrorIs(t, r.Add(1, nil), roster.ErrClosed)
}

func TestAShuffleGivesEveryOrderAlike(t *testing.T) {
	var r roster.Roster[int]
	for id := range uint64(3) {
		require.NoError(t, r.Add(id, func(*int) error { return nil }))
	}
	r.Fix()
	r.Settle(nil)
	counts := map[[2]uint64]int{}
	for game := range int64(6000) {
		lineup := r.Lineup(1, game)
		counts[[2]uint64{lineup.At(0).ID, lineup.At(1).ID}]++
	}
	require.Len(t, counts, 6)
	for _, n := range counts {
		require.InDelta(t, 1000, n, 100)
	}
}
