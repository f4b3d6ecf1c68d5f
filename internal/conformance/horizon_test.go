package conformance_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestNoGameTickAboveTheHorizonStarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 5})
	r.SetHorizon(4)
	require.ErrorIs(t, r.GameTick(), gametick.ErrHorizon)
	r.SetHorizon(6)
	r.gameTicks(1)
	r.engineTick()
	r.SetHorizon(0)
	r.gameTicks(1) // one that has started goes on
	rep, err := r.EngineTick()
	require.EqualError(t, err, "gametick: the next game tick is above the horizon: game tick 7 cannot start")
	assert.Zero(t, rep)
	r.host(time.Second, func(time.Duration) {})
	assert.Equal(t, 7, r.Latest())
	r.SetHorizon(math.MaxInt64)
	r.gameTicks(1)
}

func TestRunWaitsAtTheHorizonAndMaxLagDecidesWhatIsCaughtUp(t *testing.T) {
	t.Parallel()
	for wait, lost := range map[time.Duration]time.Duration{50 * ms: 0, time.Hour: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			r := newSystemRig(t, config{})
			r.SetHorizon(0)
			defer r.start()()
			time.Sleep(period + wait - ms)
			r.Background(r.note("spare time"))
			time.Sleep(ms)
			synctest.Wait()
			assert.Equal(t, []string{"spare time"}, r.log)
			r.SetHorizon(1)
			synctest.Wait()
			assert.Equal(t, 2, r.Latest())
			assert.Equal(t, lost, r.Stats().Lost)
		})
	}
}

func TestAtTheHorizonCloseRunsPostsWithoutAGameTick(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.SetHorizon(0)
	r.addMany(1, 0)
	r.engineTick()
	r.post(fail("bad"))
	r.post(r.steps("long", 100, 10*ms))
	r.post(r.note("accepted"))
	r.AfterTicks(1, r.note("not due"))
	require.ErrorIs(t, r.Close(), errBoom)
	assert.Equal(t, []string{"accepted"}, r.log)
	assert.Equal(t, 1, r.Latest())
	assert.Len(t, r.events, 1)
}

func TestImposedVerdictsGiveTheSameGameAndWaitForNoTimeout(t *testing.T) {
	t.Parallel()
	for _, owner := range []func(id) uint64{nil, byHundreds} {
		synctest.Test(t, func(t *testing.T) {
			play := func(cfg config, slow bool) (*rig, map[int64][]gametick.Verdict) {
				var r *rig
				verdicts := map[int64][]gametick.Verdict{}
				cfg.Owner, cfg.Shuffle, cfg.Limits = owner, 5, gametick.Limits{Quantum: 20 * ms, MaxDebt: 40 * ms, Timeout: time.Second}
				cfg.OnVerdict = func(v gametick.Verdict) {
					game := r.Frame().Tick.Game
					verdicts[game] = append(verdicts[game], v)
				}
				r = newSystemRig(t, cfg)
				for i := range id(20) {
					r.add(i*30, func(t *turn) {
						t.Emit(t.Missed())
						switch n := mix(uint64(t.Tick().Game), uint64(i)); {
						case slow && n%100 == 0:
							<-t.Context().Done()
						case slow:
							r.spend(time.Duration(n%uint64(1+3*i)) * ms)
						case i == 0 && t.Tick().Game == 0: // it would time out, if the loop were to judge
							r.spend(2 * time.Second)
						}
					})
				}
				r.gameTicks(40)
				return r, verdicts
			}
			match, want := play(config{Workers: 2}, true)
			require.Greater(t, len(match.removed), 1)
			require.Greater(t, len(match.faults), 10)
			for workers := range 3 {
				replay, got := play(config{Workers: workers, Pacing: pacings[workers], Verdicts: func(game int64) ([]gametick.Verdict, bool) { return want[game], true }}, false)
				assert.Equal(t, match.events, replay.events)
				assert.Equal(t, want, got)
				assert.Equal(t, pluck(match.faults, culpritOf), pluck(replay.faults, culpritOf))
				assert.Equal(t, match.Stats().Turns, replay.Stats().Turns)
				assert.LessOrEqual(t, replay.now(), 2*time.Second)
			}
		})
	}
}
