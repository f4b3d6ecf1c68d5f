package conformance_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func valueOf(e event) int { return e.Value }

func TestASleeperHasNoTurnUntilItsTimeOrWake(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{0, 2}, func(t *testing.T, workers int) {
		r := newRig(t, config{Workers: workers})
		sleeps := []int{2, 0, -5, math.MaxInt, math.MaxInt, 1, math.MaxInt}
		r.add(1, func(t *turn) {
			t.Emit(int(t.Tick().Game))
			t.Sleep(100)
			t.Sleep(sleeps[0])
			sleeps = sleeps[1:]
		})
		r.begin = func(k tick) {
			if k.Game == 9 || k.Game == 10 { // the second comes before the turn that sleeps
				r.Wake(1)
				r.Wake(77)
			}
		}
		r.gameTicks(20)
		assert.Equal(t, []int{0, 3, 4, 5, 10, 11, 13}, pluck(r.events, valueOf))
		assert.Equal(t, 1, r.Stats().Creatures)
		require.NoError(t, r.Close())
		assert.Equal(t, []id{1}, r.removed)
	})
}

func TestEachGameTickAsleepRepaysAQuantumAndIsNotMissed(t *testing.T) {
	t.Parallel()
	for _, owner := range []func(id) uint64{nil, func(id) uint64 { return 7 }} {
		for wakeIn, want := range map[int64][]int{99: {0, 0}, 3: {0, 7}} {
			r := newRig(t, config{Owner: owner, Limits: gametick.Limits{Quantum: 5 * ms}})
			r.add(1, func(t *turn) {
				if t.Emit(t.Missed()); t.Tick().Game == 0 {
					r.spend(105 * ms) // ten turns' worth
					t.Sleep(10)
				}
			})
			r.publish = func(k tick) {
				if k.Game == wakeIn {
					r.Wake(1)
				}
			}
			r.gameTicks(12)
			assert.Equal(t, want, pluck(r.events, valueOf))
		}
	}
}

func TestTheOrderIsThatOfTheAwakeOnes(t *testing.T) {
	t.Parallel()
	for _, shuffle := range []uint64{0, 9} {
		r, random := newRig(t, config{Shuffle: shuffle}), rand.New(rand.NewPCG(1, 1))
		wakesAt := map[id]int64{}
		for game := range int64(60) {
			for range 60 {
				switch who := id(random.IntN(1000)); random.IntN(4) {
				case 0:
					r.Remove(who)
					delete(wakesAt, who)
				case 1:
					if r.Wake(who); wakesAt[who] > 0 {
						wakesAt[who] = 0
					}
				default:
					if r.Add(who, func(t *turn) error {
						n := random.IntN(3) * random.IntN(30)
						t.Emit(0)
						t.Sleep(n)
						wakesAt[who] = t.Tick().Game + 1 + int64(n)
						return nil
					}) == nil {
						wakesAt[who] = 0
					}
				}
			}
			awake := newRig(t, config{Shuffle: shuffle, FirstTick: game})
			for _, who := range slices.Sorted(maps.Keys(wakesAt)) {
				if wakesAt[who] <= game {
					awake.add(who, func(t *turn) { t.Emit(0) })
				}
			}
			r.events = nil
			r.gameTicks(1)
			awake.gameTicks(1)
			require.Equal(t, awake.events, r.events)
		}
	}
}

func TestSleepingWakingAndRemovingDoNotGrowMemory(t *testing.T) {
	l, err := gametick.New(game{}, config{EngineTicks: 1})
	require.NoError(t, err)
	before := liveHeap()
	for round := range id(1000) {
		for who := 100 * round; who < 100*round+100; who++ {
			require.NoError(t, l.Add(who, func(t *turn) error { t.Sleep(math.MaxInt - int(who)); return nil }))
			l.Wake(who - 100)
			l.Remove(who - 200)
		}
		require.NoError(t, l.GameTick())
	}
	for range 100_000 {
		l.Wake(99_999)
	}
	assert.Less(t, liveHeap()-before, int64(200_000))
	runtime.KeepAlive(l)
}
