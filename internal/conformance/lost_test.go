package conformance_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/sweep"
)

// pollUntil polls as a host with vsync does: a call that overruns misses a beat.
func (r *rig) pollUntil(gameTicks int64, every, budget time.Duration, after func(took time.Duration)) {
	for r.Stats().GameTicks < gameTicks {
		start := r.now()
		require.NoError(r.t, r.Poll(budget))
		after(r.now() - start)
		r.spend(every - r.now()%every)
	}
}

func TestSmoothLosesNoTimeWhereEagerLosesNone(t *testing.T) {
	t.Parallel()
	const learning, measured = 25, 40
	compared := 0
	seeds := sweep.Count(400)
	for seed := range seeds {
		var shape string
		play := func(pacing gametick.Pacing) (all, learned time.Duration) {
			random := rand.New(rand.NewPCG(seed, 29))
			pick := func(of ...time.Duration) time.Duration { return of[random.IntN(len(of))] }
			interval, render, every := pick(0, 0, window, hostFrame), pick(0, 2*ms), pick(0, 0, hostFrame, 7*ms, 33*ms)
			budget, most := pick(2*ms, 4*ms, 8*ms, 30*ms), pick(ms, 5*ms, 18*ms, 26*ms, 70*ms)
			capacity := period
			if every > 0 {
				capacity = min(period, time.Duration(int64(period)*int64(max(budget, most/2)))/every)
			}
			peak := capacity * time.Duration(50+random.IntN(60)) / 100
			cycle, spikes, low := int64(1+random.IntN(20)), int64(1+random.IntN(3)), random.Float64()
			shape = fmt.Sprint(interval, render, every, budget, most, peak, cycle, spikes, low)

			r := newRig(t, config{Pacing: pacing, FrameInterval: interval})
			if interval == 0 { // an early frame takes time that Eager does not spend
				r.render = func(frame) { r.spend(render) }
			}
			pieces := cut(peak, most, seed)
			if random.IntN(2) == 0 { // small pieces, and then large ones
				pieces = append(cut(peak/6, 3*ms, seed), cut(peak*5/6, most, seed)...)
			}
			creatures, from := random.IntN(len(pieces)+1), random.IntN(len(pieces))
			r.load(pieces, creatures, func(game int64, piece int) float64 {
				if game%cycle < spikes || piece < from {
					return 1
				}
				return low
			})
			for range random.IntN(3) * random.IntN(3) {
				r.endless("background", pick(ms, 15*ms, 51*ms))
			}
			r.afterTick = func(rep report) {
				if all += rep.Lost; rep.Tick.Game >= learning {
					learned += rep.Lost
				}
			}
			if every == 0 {
				r.run(learning + measured)
			} else {
				r.pollUntil(learning+measured, every, budget, func(time.Duration) {})
			}
			return all, learned
		}
		if lost, _ := play(gametick.Eager); lost == 0 {
			compared++
			_, lost = play(gametick.Smooth)
			assert.Zero(t, lost, "seed %d: %s", seed, shape)
		}
	}
	assert.Greater(t, compared, int(150*seeds/400))
}

func TestSmoothPlansFromWhatIsQueued(t *testing.T) {
	t.Parallel()
	for _, step := range []time.Duration{18 * ms, 26 * ms} {
		for _, kind := range []string{"Each", "Steps"} {
			r := newRig(t, config{Pacing: gametick.Smooth})
			r.rollUp = func(k tick, _ []event) []task {
				left := int(450 * ms / step)
				switch {
				case k.Game%4 != 3:
					return []task{r.steps("light", 10, 20*ms)}
				case kind == "Each":
					return []task{r.steps("heavy", left, step)}
				}
				return []task{gametick.Steps("heavy", func() (bool, error) { r.spend(step); left--; return left > 0, nil })}
			}
			r.run(200)
			assert.Zero(t, r.Stats().Lost, "%s of %v", kind, step)
			assert.Equal(t, []int{2, 2, 2, 2, 2}, pluck(r.reports[len(r.reports)-20:][:5], stepsOf), "a light game tick stays smooth")
		}
	}
}

func TestLongBackgroundStepsDoNotPileUpInTheDrain(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{0, window} {
		r := newRig(t, config{Pacing: gametick.Smooth, FrameInterval: interval})
		for range 5 {
			r.endless("long", 51*ms)
		}
		r.run(20)
		assert.Zero(t, r.Stats().Lost)
		assert.GreaterOrEqual(t, len(r.log), 100)
		assert.LessOrEqual(t, filmOf(r.frames, r.frameAt).worstGap, 52*ms)
	}
}

func TestSmoothKeepsFullSpeedOnATightBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(100, ms)
	r.host(100*time.Second, func(time.Duration) {})
	assert.EqualValues(t, 200, r.Stats().GameTicks)
}

func TestPiecesThatOverrunAnyBudgetGiveNoTimeToSpare(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(18, 3*ms)
	r.everyTick(r.steps("long", 10, 30*ms))
	r.pollUntil(100, hostFrame, 4*ms, func(time.Duration) {})
	assert.Zero(t, r.Stats().Lost)
}

func TestSmoothKeepsWithinPollsBudget(t *testing.T) {
	t.Parallel()
	for seed := range uint64(9) {
		r, pieces := newRig(t, config{Pacing: gametick.Smooth}), cut(120*ms, 5*ms, seed)
		r.load(pieces, len(pieces)*int(seed%3)/2, patterns["steady"])
		r.pollUntil(3, hostFrame, 8*ms, func(time.Duration) {})
		r.pollUntil(50, hostFrame, 8*ms, func(took time.Duration) { require.LessOrEqual(t, took, 8*ms) })
		assert.Zero(t, r.Stats().Lost)
	}
}

func TestAHostThatPollsSteadilyLosesNothing(t *testing.T) {
	t.Parallel()
	for _, pacing := range pacings {
		for _, hertz := range []int{2, 3, 5, 7, 10, 20, 30, 60} {
			for _, calls := range []int{1, 2} { // in each of the host's frames
				r, random := newRig(t, config{Period: 100 * ms, Pacing: pacing}), rand.New(rand.NewPCG(1, 1))
				r.addMany(3, ms/10)
				for n := range 30 * hertz {
					r.spend(time.Duration(n)*time.Second/time.Duration(hertz) + time.Duration(random.Int64N(int64(2*ms))) - r.now())
					for range calls {
						require.NoError(t, r.Poll(8*ms))
					}
				}
				require.Zero(t, r.Stats().Lost, "%v at %d Hz", pacing, hertz)

				before := r.Stats().GameTicks
				for range 2 {
					r.spend(time.Minute)
					require.NoError(t, r.Poll(8*ms))
				}
				assert.InDelta(t, 2*time.Minute, r.Stats().Lost, float64(200*ms), "a long gap is lost, and so is the next")
				assert.LessOrEqual(t, r.Stats().GameTicks, before+2)
			}
		}
	}
}
