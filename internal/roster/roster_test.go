package roster_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/store"
)

func all(q *store.Queue[uint64]) (ids []uint64) {
	for q.Len() > 0 {
		ids = append(ids, q.Pop())
	}
	return ids
}

// update starts a game tick, and returns who has gone.
func update(r *roster.Roster, game int64) []uint64 {
	var gone store.Queue[uint64]
	r.Commit()
	for done := false; !done; {
		done = r.Update(roster.Moment{Game: game, Age: game}, nil, &gone)
	}
	return all(&gone)
}

func TestTheLineupFollowsAnyChanges(t *testing.T) {
	r := roster.New(roster.Rules{}, 0, 0)
	random, model := rand.New(rand.NewPCG(1, 2)), map[uint64]int{}
	for round := range 330 {
		var left []uint64
		for range random.IntN(400) {
			id := random.Uint64N(1500)
			_, taken := model[id]
			switch {
			case random.IntN(10) < round/30: // it fills up, and then empties
				if r.Remove(id); taken {
					left = append(left, id)
				}
				delete(model, id)
			case taken:
				require.False(t, r.Add(id, nil))
			default:
				require.True(t, r.Add(id, round))
				model[id] = round
			}
		}
		require.ElementsMatch(t, left, update(r, int64(round)))
		lineup := r.Lineup()
		require.Equal(t, len(model), len(lineup))
		for i, id := range slices.Sorted(maps.Keys(model)) {
			require.Equal(t, []any{id, model[id]}, []any{lineup[i].ID, lineup[i].Code})
		}
	}
	var gone store.Queue[uint64]
	r.Close(&gone)
	require.Equal(t, slices.Sorted(maps.Keys(model)), all(&gone))
}

func TestAShuffleGivesEveryOrderAlike(t *testing.T) {
	r := roster.New(roster.Rules{}, 1, 0)
	for id := range uint64(3) {
		require.True(t, r.Add(id, "code"))
	}
	counts := map[[2]uint64]int{}
	for game := range int64(6000) {
		update(r, game)
		lineup := r.Lineup()
		counts[[2]uint64{lineup[0].ID, lineup[1].ID}]++
	}
	require.Len(t, counts, 6)
	for _, n := range counts {
		require.InDelta(t, 1000, n, 100)
	}
}
