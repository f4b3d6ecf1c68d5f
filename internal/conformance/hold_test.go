package conformance_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestAHeldGameTickHasAllButTurnsAndATaskCanReleaseIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	var held []bool
	var timer, every, spread, posted []int64
	r.addMany(2, ms)
	r.publish = func(tick) { held = append(held, r.Held()) }
	r.AfterTicks(3, r.when(&timer))
	r.Every(2, r.when(&every))
	r.Spread(2, r.steps("work", 1, 0), r.when(&spread))
	r.post(do("hold", func() { r.Hold(false); r.Hold(true); assert.False(t, r.Held(), "it counts from the next game tick") }))
	r.run(1)
	assert.True(t, r.Held())

	r.post(r.when(&posted))
	r.Remove(0)
	r.add(5, func(t *turn) { t.Emit(5) })
	r.run(4)
	assert.Equal(t, []id{0}, r.removed)
	assert.Equal(t, []int64{5, 50, 2}, []int64{r.Stats().GameTicks, r.Stats().Frames, r.Stats().Turns})
	r.post(do("release", func() { r.Hold(false); r.AfterTicks(1, r.when(&timer)) }))
	r.run(4)
	assert.Equal(t, []bool{false, true, true, true, true, true, false, false, false}, held)
	assert.Equal(t, [][]int64{{6, 7}, {6, 8}, {6}, {1}}, [][]int64{timer, every, spread, posted})
	assert.Equal(t, []id{0, 1, 1, 5, 1, 5, 1, 5}, pluck(r.events, senderOf))
}

func TestSleepDebtAndMissedDoNotCountAHold(t *testing.T) {
	t.Parallel()
	for _, owner := range []func(id) uint64{nil, func(who id) uint64 { return uint64(who / 2) }} {
		play := func(holds bool) (ledgers []gametick.Ledger, events []event) {
			r := newRig(t, config{Owner: owner, Limits: gametick.Limits{Quantum: 2 * ms, MaxDebt: 3 * ms}})
			for who := range id(6) {
				r.add(who, func(t *turn) {
					t.Emit(t.Missed() + int(t.Left()))
					t.Charge([]time.Duration{9 * ms, ms}[who%2])
					t.Sleep(int(who) - 1)
				})
			}
			for n := range 30 {
				r.Hold(holds)
				for i := 0; holds && i < n%4; i++ {
					r.gameTicks(1)
				}
				if n%7 == 6 {
					r.Wake(5)
				}
				if holds {
					r.gameTicks(1) // the Wake must outlast this
				}
				r.Hold(false)
				r.gameTicks(1)
				ledger, err := r.Ledger()
				require.NoError(t, err)
				ledgers = append(ledgers, ledger)
			}
			return ledgers, r.events
		}
		wantLedgers, wantEvents := play(false)
		ledgers, events := play(true)
		assert.Equal(t, wantLedgers, ledgers)
		assert.Equal(t, wantEvents, events)
	}
}

func TestTheShuffleGoesByTheGameTickWhateverWasHeld(t *testing.T) {
	t.Parallel()
	order := func(held bool) []id {
		r := newRig(t, config{Shuffle: 7})
		r.addMany(20, 0)
		r.Hold(held)
		r.gameTicks(3)
		r.Hold(false)
		r.events = nil
		r.gameTicks(1)
		return pluck(r.events, senderOf)
	}
	assert.Equal(t, order(false), order(true))
}

func TestAStateKeepsTheHoldAndLatestTickFollowsLatest(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 10})
	assert.EqualValues(t, 9, r.LatestTick())
	r.addMany(7, 10*ms)
	r.engineTick()
	assert.EqualValues(t, 9, r.LatestTick())
	r.engineTick()
	assert.Equal(t, []int64{10, 11}, []int64{r.LatestTick(), int64(r.Latest())})
	r.gameTicks(1)

	r.Hold(true)
	s, _ := r.State(nil)
	r.Hold(false)
	r.gameTicks(5)
	s.Creatures = nil
	require.NoError(t, r.Reset(s, nil))
	r.gameTicks(1)
	assert.Equal(t, []any{int64(10), true}, []any{r.LatestTick(), r.Held()})
}

func TestFinishSpreadsDoesNotWaitForTheRelease(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.Hold(true)
	r.gameTicks(5)
	r.Spread(2, r.note("due in 6"), r.note("apply"))
	r.Spread(3, r.note("due in 7"), r.note("apply"))
	r.FinishSpreads(6)
	r.gameTicks(3)
	assert.Equal(t, []string{"due in 6"}, r.log)
	r.FinishSpreads(math.MinInt64)
	r.gameTicks(3)
	assert.Len(t, r.log, 1)
}

func TestSmoothGoesOnAfterALongHoldAsIfThereHadBeenNone(t *testing.T) {
	t.Parallel()
	film := func(heldFor int64) (frames []float64) {
		r := newRig(t, config{Pacing: gametick.Smooth, FrameInterval: window})
		r.addMany(20, 7*ms)
		r.rollUp = func(tick, []event) []task {
			if r.Held() {
				return nil
			}
			return []task{r.steps("large", 30, 18*ms)}
		}
		r.run(40)
		r.Hold(true)
		r.run(heldFor)
		r.Hold(false)
		r.frames, r.frameAt = nil, nil
		r.run(2)
		return pluck(r.frames, func(f frame) float64 { return f.Alpha })
	}
	want := film(2)
	assert.Equal(t, want, film(200))
	for i, alpha := range want[1:] {
		require.False(t, alpha == 1 && want[i] == 1, "the picture stands still: %v", want)
	}
}

func TestOneResumeEndsEveryPause(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.Pause()
	r.Pause()
	r.Resume()
	assert.False(t, r.Paused())
}
