package conformance_test

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// byHundreds gives creatures 0 to 99 to owner 0, and so on.
func byHundreds(who id) uint64 { return uint64(who / 100) }

func (r *rig) ledger() gametick.Ledger {
	ledger, err := r.Ledger()
	require.NoError(r.t, err)
	return ledger
}

func TestMoreBotsAndReloadsBuyNoMoreTime(t *testing.T) {
	t.Parallel()
	const gameTicks = 1000
	for _, reload := range []bool{false, true} {
		asked, added := 0, 0
		r := newRig(t, config{Limits: gametick.Limits{Quantum: 10 * ms}, Owner: func(who id) uint64 { asked++; return byHundreds(who) }})
		used := map[uint64]time.Duration{}
		add := func(who id) {
			added++
			r.add(who, func(*turn) { r.spend(4 * ms); used[byHundreds(who)] += 4 * ms })
		}
		for _, who := range append(upTo[id](10), 100, 101) {
			add(who)
		}
		for game := range id(gameTicks) {
			if reload && game > 0 {
				r.Remove(game % 10)
				add(game % 10)
			}
			r.gameTicks(1)
		}
		assert.InEpsilon(t, gameTicks*10*ms, used[0], 0.015)
		assert.Equal(t, gameTicks*8*ms, used[1])
		assert.Equal(t, used[0], r.ledger().Owners[0].Used)
		assert.Equal(t, added, asked)
	}
}

func TestAnOwnersDebtOutlivesItsCreaturesUntilItIsRepaid(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Limits: gametick.Limits{Quantum: 5 * ms}, Owner: byHundreds})
	r.add(1, func(*turn) { r.spend(100 * ms); r.Remove(1) })
	r.gameTicks(4)
	assert.Equal(t, map[uint64]gametick.Account{0: {Debt: 80 * ms, Used: 100 * ms}}, r.ledger().Owners)
	r.add(2, func(t *turn) { t.Emit(t.Missed()); r.Remove(2) })
	r.gameTicks(7)
	assert.Equal(t, []event{{From: 2, Value: 6}}, r.events)
	r.gameTicks(10)
	assert.Empty(t, r.ledger().Owners)
}

func TestAPanicInOwnerLosesNoCreature(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Owner: func(id) uint64 { panic(errBoom) }})
	r.addMany(1, 0)
	assert.Panics(t, func() { _ = r.GameTick() })
	r.gameTicks(1)
	assert.Len(t, r.events, 1)
}

func TestMeteredDebtsAreTheSameOnAnyClockAndWithAnyWorkers(t *testing.T) {
	t.Parallel()
	play := func(workers int, timing uint64, owner func(id) uint64) ([]event, []id, gametick.Ledger) {
		r := newRig(t, config{Workers: workers, Shuffle: 3, Owner: owner, Pacing: pacings[timing%3], Limits: gametick.Limits{Quantum: 3 * ms}})
		for i := range id(40) {
			r.add(i*9, func(t *turn) {
				n := mix(uint64(t.Tick().Game), uint64(i))
				r.spend(time.Duration(mix(timing, n)%20) * ms)
				t.Charge(time.Duration(n%uint64(1+i)) * ms / 4)
				t.Charge(t.Left() / 20)
				t.Emit(int(t.Left()) + t.Missed())
				t.Sleep(int(n%7) - 4)
			})
		}
		r.run(60)
		return r.events, pluck(r.faults, culpritOf), r.ledger()
	}
	for _, owner := range []func(id) uint64{nil, byHundreds} {
		wantEvents, wantFaults, wantLedger := play(0, 0, owner)
		require.NotEmpty(t, wantFaults)
		for workers := range 5 {
			events, faults, ledger := play(workers, uint64(workers+1), owner)
			assert.Equal(t, wantEvents, events)
			assert.Equal(t, wantFaults, faults)
			assert.Equal(t, wantLedger, ledger)
		}
	}
}

func TestLeftIsExactlyWhatLosesNoTurn(t *testing.T) {
	t.Parallel()
	for _, owner := range []func(id) uint64{nil, byHundreds} {
		for _, metered := range []bool{false, true} {
			for _, excess := range []time.Duration{0, 1} {
				r := newRig(t, config{Owner: owner, Limits: gametick.Limits{Quantum: 6 * ms}})
				var lefts []time.Duration
				use := func(t *turn, d time.Duration) {
					if !metered {
						r.spend(d)
						return
					}
					r.spend(time.Second)
					t.Charge(d)
					t.Charge(-time.Hour)
				}
				for who := range id(3) {
					r.add(who, func(t *turn) {
						use(t, ms)
						lefts = append(lefts, t.Left())
						use(t, t.Left()+excess)
						assert.Zero(r.t, t.Left())
					})
				}
				r.gameTicks(2)
				switch {
				case excess > 0:
					assert.Len(t, r.faults, 3)
				case owner == nil:
					assert.Equal(t, []time.Duration{65 * ms, 65 * ms, 65 * ms, 5 * ms, 5 * ms, 5 * ms}, lefts)
				default:
					assert.Equal(t, []time.Duration{21 * ms, 21 * ms, 21 * ms, ms, ms, ms}, lefts)
				}
			}
		}
	}
}

func TestWithoutAQuantumNothingLimitsATurn(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Owner: byHundreds})
	r.add(1, func(t *turn) {
		t.Charge(math.MaxInt64)
		t.Charge(math.MaxInt64)
		assert.EqualValues(r.t, int64(math.MaxInt64), t.Left())
	})
	r.gameTicks(3)
	assert.Empty(t, r.faults)
	assert.Equal(t, gametick.Account{Used: math.MaxInt64}, r.ledger().Owners[0])
}

func TestTheLedgerTellsWhereEveryoneStands(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Limits: gametick.Limits{Quantum: 5 * ms}})
	r.add(1, func(*turn) { r.spend(105 * ms) })
	r.add(2, func(t *turn) { r.spend(30 * ms); t.Sleep(10) })
	r.add(3, func(t *turn) { t.Sleep(10) })
	r.add(4, func(*turn) {
		_, err := r.Ledger()
		assert.ErrorIs(t, err, gametick.ErrBusy)
	})
	r.gameTicks(3)
	r.Wake(3)
	r.Remove(4)
	r.add(5, func(*turn) {})
	assert.Equal(t, map[id]gametick.Account{
		1: {Debt: 90 * ms, Used: 105 * ms, Missed: 2},
		2: {Debt: 15 * ms, Used: 30 * ms, Sleep: 8},
		3: {}, 5: {},
	}, r.ledger().Creatures)
}

func TestARestoredLedgerGoesOnAsTheOldLoopWould(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		cfg := config{Shuffle: seed % 3, Limits: gametick.Limits{Quantum: 3 * ms}}
		if seed%2 == 0 {
			cfg.Owner = byHundreds
		}
		build := func(first int64) *rig {
			cfg.FirstTick = first
			r := newRig(t, cfg)
			for i := range id(30) {
				r.add(i*20, func(t *turn) {
					n := mix(uint64(t.Tick().Game)+seed, uint64(i))
					t.Emit(t.Missed())
					r.spend(time.Duration(n%uint64(1+i)) * ms)
					t.Sleep(int(n>>32%12) - 6)
				})
			}
			return r
		}
		savedAt := 1 + rand.New(rand.NewPCG(seed, 0)).IntN(30)
		old := build(0)
		old.gameTicks(savedAt)
		restored := build(int64(savedAt))
		require.NoError(t, restored.Restore(old.ledger()))
		old.events = nil
		old.gameTicks(30)
		restored.gameTicks(30)
		assert.Equal(t, old.events, restored.events)
		assert.Equal(t, old.ledger(), restored.ledger())
	}
}

func TestABadRestoreIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(2, 0)
	for want, ledger := range map[string]gametick.Ledger{
		"creature 7, which has not been added": {Creatures: map[id]gametick.Account{0: {Sleep: 5}, 7: {}}},
		"account of creature 1":                {Creatures: map[id]gametick.Account{0: {Sleep: 5}, 1: {Sleep: -1}}},
		"account of owner 3":                   {Owners: map[uint64]gametick.Account{3: {Debt: -1}}},
	} {
		require.ErrorContains(t, r.Restore(ledger), want)
	}
	r.gameTicks(1)
	assert.Len(t, r.events, 2)
	require.ErrorContains(t, r.Restore(gametick.Ledger{}), "before the first game tick")
	require.NoError(t, r.Close())
	assert.Equal(t, gametick.ErrClosed, r.Restore(gametick.Ledger{}))
}

// With the default MaxDebt the cap is 100 quanta, and a turn can cost 90 more.
func TestAveragingOneQuantumEndsAtTheDebtCap(t *testing.T) {
	t.Parallel()
	for cost, want := range map[time.Duration]time.Duration{91 * ms: ms, 910 * ms: 10 * ms} {
		r := newRig(t, config{EngineTicks: 1, Limits: gametick.Limits{Quantum: ms}})
		r.add(1, func(*turn) { r.spend(cost) })
		r.gameTicks(9100)
		assert.InEpsilon(t, want, r.ledger().Creatures[1].Used/9100, 0.011)
	}
}

// A windowsClock tells the time in steps of 15.6 ms. If it wakes on a step, the
// same creature sees the next step in every game tick.
type windowsClock struct {
	gameticktest.Clock
	wakesOnAStep bool
}

const clockStep = 15_600 * time.Microsecond

func (c *windowsClock) Now() time.Time { return time.Unix(0, 0).Add(c.Elapsed().Truncate(clockStep)) }

func (c *windowsClock) After(d time.Duration) <-chan time.Time {
	if c.wakesOnAStep {
		d += clockStep - (c.Elapsed()+d)%clockStep
	}
	return c.Clock.After(d)
}

func TestTheRecommendedQuantumHoldsOnACoarseClock(t *testing.T) {
	t.Parallel()
	for _, wakesOnAStep := range []bool{false, true} {
		faults := func(quantum time.Duration) int {
			clk := &windowsClock{wakesOnAStep: wakesOnAStep}
			r := rigOn(t, config{Clock: clk, Limits: gametick.Limits{Quantum: quantum}}, clk.Spend, clk.Elapsed)
			r.addMany(1000, ms/10)
			r.run(100)
			return len(r.faults)
		}
		assert.Zero(t, faults(16*ms))
		assert.Positive(t, faults(ms))
	}
}

var manualsLimits = gametick.Limits{Quantum: 16 * ms, Timeout: time.Second, MaxEvents: 64}

func TestOneOwnersCreaturesCannotHoldAGameTickUpForLong(t *testing.T) {
	t.Parallel()
	for name, misbehave := range map[string]func(*turn){
		"hangs":          func(t *turn) { <-t.Context().Done() },
		"slow":           func(*turn) { time.Sleep(900 * ms) },
		"slow, but free": func(t *turn) { time.Sleep(900 * ms); t.Charge(0) },
	} {
		for _, workers := range []int{0, 2} {
			synctest.Test(t, func(t *testing.T) {
				verdicts := 0
				r := newSystemRig(t, config{Workers: workers, Limits: manualsLimits, Owner: func(who id) uint64 { return uint64(who / 200) },
					OnVerdict: func(gametick.Verdict) { verdicts++ }})
				ran := make([]atomic.Bool, 200)
				for who := range id(200) {
					r.add(who, func(t *turn) { ran[who].Store(true); misbehave(t) })
				}
				r.add(200, func(t *turn) { t.Emit(1) })
				r.gameTicks(1)
				assert.LessOrEqual(t, r.now(), 3*time.Second, name)
				assert.Equal(t, []event{{From: 200, Value: 1}}, r.events, name)
				assert.False(t, ran[4].Load(), name)
				assert.Equal(t, 201-int(r.Stats().Turns)+len(r.removed), verdicts, name)
			})
		}
	}
}

func TestAnOwnerPaysExactlyTheTimeoutForOne(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{Limits: manualsLimits, Owner: byHundreds})
		r.add(1, func(*turn) { time.Sleep(1200 * ms) })
		r.gameTicks(1)
		assert.Equal(t, gametick.Account{Debt: 984 * ms, Used: time.Second}, r.ledger().Owners[0])
	})
}
