package conformance_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

var (
	pacings = []gametick.Pacing{gametick.Eager, gametick.Classic, gametick.Smooth}
	watched = config{Pacing: gametick.Smooth, FrameInterval: window}
)

// A pattern gives the factor by which a piece costs more in a game tick.
type pattern func(game int64, piece int) float64

var patterns = map[string]pattern{
	"steady": func(int64, int) float64 { return 1 },
	"noisy": func(game int64, piece int) float64 {
		return 0.7 + 0.6*float64(mix(uint64(game), uint64(piece))%1000)/1000
	},
	"every fourth":    func(game int64, _ int) float64 { return tripleIf(game%4 == 3) },
	"three in twenty": func(game int64, _ int) float64 { return tripleIf(game%20 >= 17) },
}

func tripleIf(spike bool) float64 {
	if spike {
		return 3
	}
	return 1
}

// cut returns random pieces of up to most that add up to total.
func cut(total, most time.Duration, seed uint64) (pieces []time.Duration) {
	random := rand.New(rand.NewPCG(seed, 7))
	for left := total; left > 0; left -= pieces[len(pieces)-1] {
		pieces = append(pieces, min(left, most/5+time.Duration(random.Int64N(int64(most-most/5)+1))))
	}
	return pieces
}

// load makes creatures of the given number of pieces, and of the rest the steps of two tasks.
func (r *rig) load(pieces []time.Duration, creatures int, p pattern) {
	spend := func(game int64, i int) { r.spend(time.Duration(float64(pieces[i]) * p(game, i))) }
	for i := range creatures {
		r.add(id(i), func(t *turn) { spend(t.Tick().Game, i) })
	}
	steps := upTo(len(pieces))[creatures:]
	r.rollUp = func(k tick, _ []event) []task {
		step := func(i int) error { spend(k.Game, i); return nil }
		return []task{gametick.Each("first", steps[:len(steps)/2], step), gametick.Each("second", steps[len(steps)/2:], step)}
	}
}

func position(f frame) float64 { return float64(f.Prev) + f.Alpha*float64(f.Cur-f.Prev) }

// A film is what the frames from some frame on have shown.
type film struct {
	worstGap   time.Duration
	stillShare float64 // of the frames
	longestHop float64 // in game ticks
}

func filmOf(frames []frame, at []time.Duration) (f film) {
	for i := 1; i < len(frames); i++ {
		hop := position(frames[i]) - position(frames[i-1])
		f.worstGap, f.longestHop = max(f.worstGap, at[i]-at[i-1]), max(f.longestHop, hop)
		if hop < 1e-4 {
			f.stillShare += 1 / float64(len(frames)-1)
		}
	}
	return f
}

// film runs n game ticks after ten of learning.
func (r *rig) film(n int64) (f film, took time.Duration) {
	var from int
	var start time.Duration
	r.begin = func(k tick) {
		switch k.Game {
		case 10:
			from, start = len(r.frames), r.now()
		case 10 + n:
			took = r.now() - start
		}
	}
	r.run(10 + n + 1)
	return filmOf(r.frames[from:], r.frameAt[from:]), took
}

func TestFramesAndMotionGoOnUnderAnyLoad(t *testing.T) {
	t.Parallel()
	const gameTicks = 60
	for name, p := range patterns {
		for _, percent := range []int{80, 95, 150, 400} {
			var worst film
			slowest := 0.0
			for seed := range uint64(9) {
				r, pieces := newRig(t, watched), cut(period*time.Duration(percent)/100, 5*ms, seed)
				r.load(pieces, len(pieces)*int(seed%3)/2, p) // in steps, in both, in turns
				f, took := r.film(gameTicks)
				var allowed time.Duration
				for game := range int64(gameTicks) {
					var work time.Duration
					for i, cost := range pieces {
						work += time.Duration(float64(cost) * p(10+game, i))
					}
					allowed += max(period, work)
				}
				worst = film{max(worst.worstGap, f.worstGap), max(worst.stillShare, f.stillShare), max(worst.longestHop, f.longestHop)}
				slowest = max(slowest, float64(took)/float64(allowed))
			}
			got := fmt.Sprintf("%s at %d%%: gap %v, %.1f%% still, hop %.2f of a normal frame's, %.2f%% slower",
				name, percent, worst.worstGap.Round(ms/10), 100*worst.stillShare, 10*worst.longestHop, 100*(slowest-1))
			t.Log(got)
			assert.LessOrEqual(t, worst.worstGap, 60*ms, got)
			assert.LessOrEqual(t, worst.stillShare, 0.01, got)
			assert.LessOrEqual(t, worst.longestHop, 0.2, got)
			assert.LessOrEqual(t, slowest, 1.02, got)
		}
	}
}

func TestLargeSteadyPiecesMakeNoFrameLate(t *testing.T) {
	t.Parallel()
	for seed := range uint64(30) {
		r, pieces := newRig(t, watched), cut(475*ms, 20*ms, seed)
		r.load(pieces, len(pieces)*int(seed%3)/2, patterns["steady"])
		f, _ := r.film(40)
		assert.LessOrEqual(t, f.worstGap, 51*ms, "seed %d", seed)
		assert.Zero(t, r.Stats().Lost, "seed %d", seed)
	}
}

func TestWorkersStopForFrames(t *testing.T) {
	t.Parallel()
	for name, p := range patterns {
		for _, total := range []time.Duration{950 * ms, 3 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				cfg := watched
				cfg.Workers = 2
				r, pieces := newSystemRig(t, cfg), cut(total, 5*ms, 1)
				r.load(pieces, len(pieces), p)
				f, _ := r.film(12)
				assert.LessOrEqual(t, f.worstGap, 60*ms, name)
				assert.LessOrEqual(t, f.stillShare, 0.01, name)
			})
		}
	}
}

func TestATaskThatWasNeverSeenFreezesNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Each", "Steps", "Coroutine"} {
		r, left := newRig(t, watched), 200
		r.addMany(100, 3*ms)
		r.AfterTicks(15, map[string]task{
			"Each":  r.steps("new", left, 5*ms),
			"Steps": gametick.Steps("new", func() (bool, error) { r.spend(5 * ms); left--; return left > 0, nil }),
			"Coroutine": gametick.Coroutine("new", func(yield func() bool) error {
				for ; left > 0 && yield(); left-- {
					r.spend(5 * ms)
				}
				return nil
			}),
		}[kind])
		f, _ := r.film(10)
		assert.LessOrEqual(t, f.worstGap, 60*ms, kind)
		assert.LessOrEqual(t, f.stillShare, 0.01, kind)
		assert.LessOrEqual(t, f.longestHop, 0.2, kind)
	}
}

func TestASpikeMakesAFrameLateByOnePieceAtMost(t *testing.T) {
	t.Parallel()
	for _, pacing := range pacings {
		r := newRig(t, config{Pacing: pacing, FrameInterval: window})
		r.load(slices.Repeat([]time.Duration{1500 * time.Microsecond}, 200), 200, func(game int64, _ int) float64 {
			if game%6 == 5 {
				return 10.0 / 3
			}
			return 1
		})
		f, _ := r.film(30)
		assert.LessOrEqual(t, f.worstGap, window+5*ms, pacing)
	}
}

func TestTheBeatKnowsNeitherPeriodNorSpeed(t *testing.T) {
	t.Parallel()
	for _, pacing := range pacings {
		for _, perSecond := range []time.Duration{60, 144} {
			for _, speed := range []float64{0.25, 1, 16, math.Inf(1)} {
				r := newRig(t, config{Pacing: pacing, FrameInterval: time.Second / perSecond})
				r.addMany(20, ms/4)
				require.NoError(t, r.SetSpeed(speed))
				r.runFor(10 * time.Second)
				name := fmt.Sprint(pacing, " at speed ", speed)
				frames, _ := slices.BinarySearch(r.frameAt, 10*time.Second-ms)
				if pacing == gametick.Smooth && speed > 16 { // no time is spare, so frames come early
					assert.InEpsilon(t, int(10*perSecond), frames, 0.04, name)
				} else {
					assert.EqualValues(t, 10*perSecond, frames, name)
				}
				assert.InDelta(t, min(20*speed, 2000), r.Stats().GameTicks, min(speed, 4)+1, name)
			}
		}
	}
}

// runFor calls Run until the first frame at or after d from now.
func (r *rig) runFor(d time.Duration) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	render, until := r.render, r.now()+d
	r.render = func(f frame) {
		if r.now() >= until {
			cancel()
		}
		render(f)
	}
	require.Equal(r.t, context.Canceled, r.Run(ctx))
	r.render = render
}

func TestFastForwardIsNotHeldUpByFrames(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FrameInterval: window})
	r.addMany(1, ms)
	r.render = func(frame) { r.spend(16 * ms) }
	require.NoError(t, r.SetSpeed(math.Inf(1)))
	r.runFor(10 * time.Second)
	assert.GreaterOrEqual(t, r.Stats().GameTicks, int64(6500))
	assert.Len(t, r.frames, 201)
}

func TestFramesGoOnWhileTheGameStands(t *testing.T) {
	t.Parallel()
	for name, stand := range map[string]func(*loop){"paused": (*loop).Pause, "at the horizon": func(l *loop) { l.SetHorizon(1) }} {
		r := newRig(t, config{FrameInterval: 40 * ms})
		r.render = func(frame) { r.spend(ms) }
		r.begin = func(k tick) {
			if k.Game == 1 {
				stand(r.loop)
			}
		}
		r.runFor(10 * time.Second)
		require.Len(t, r.frames, 251, name)
		assert.Equal(t, r.frames[30], r.frames[250], name)
		assert.EqualValues(t, 251, r.Stats().Frames, name)
		assert.Less(t, r.Stats().Load, 0.03, name)
	}
}

func TestMissedFramesAreDroppedAndTheBeatDoesNotDrift(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FrameInterval: 30 * ms})
	r.render = func(frame) {
		if len(r.frames) == 2 {
			r.spend(100 * ms)
		}
	}
	r.runFor(time.Minute)
	assert.Equal(t, []time.Duration{0, 30 * ms, 150 * ms, 180 * ms}, r.frameAt[:4])
	assert.Equal(t, time.Minute, r.frameAt[len(r.frameAt)-1])
}

func TestWorkGetsAQuarterOfTheTimeHoweverSlowRenderIs(t *testing.T) {
	t.Parallel()
	for _, pacing := range pacings {
		for _, render := range []time.Duration{45 * ms, 200 * ms, 3 * time.Second} {
			for name, drive := range map[string]func(*rig){
				"Run":      func(r *rig) { r.run(1) },
				"GameTick": func(r *rig) { r.gameTicks(1) },
				"Poll": func(r *rig) {
					for r.Latest() == 0 {
						require.NoError(t, r.Poll(4*ms))
					}
				},
			} {
				r := newRig(t, config{Pacing: pacing, FrameInterval: window})
				r.render = func(frame) { r.spend(render) }
				r.addMany(3000, ms)
				var done time.Duration
				r.publish = func(tick) { done = r.now() }
				drive(r)
				assert.LessOrEqual(t, done, 12*time.Second+render, "%v, %s, Render of %v", pacing, name, render)
				assert.Greater(t, len(r.frames), 2)
			}
		}
	}
}

func TestAFrameIntervalChangesNoReport(t *testing.T) {
	t.Parallel()
	for _, pacing := range pacings[:2] {
		play := func(interval time.Duration) []report {
			r := newRig(t, config{Pacing: pacing, FrameInterval: interval})
			r.load(cut(400*ms, 20*ms, 1), 20, patterns["every fourth"])
			r.run(12)
			return r.reports
		}
		assert.Equal(t, play(0), play(7*ms))
	}
}

func TestTheOtherDriversDrawTheFramesThatFallDue(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FrameInterval: 100 * ms})
	r.gameTicks(3)
	assert.Len(t, r.frames, 1, "no time has passed")
	r.addMany(100, 10*ms)
	r.gameTicks(1)
	assert.Len(t, r.frames, 11)
	r.Pause()
	r.host(time.Second, func(time.Duration) {})
	assert.Len(t, r.frames, 20)
}

func TestACancelledRunDrawsNoMoreFrames(t *testing.T) {
	t.Parallel()
	r := newRig(t, watched)
	r.addMany(100, 10*ms)
	r.runFor(600 * ms)
	assert.Len(t, r.frames, 13)
	assert.Equal(t, time.Second, r.now())
}

func TestOverloadUnderPollIsSlowMotion(t *testing.T) {
	t.Parallel()
	for _, cost := range []time.Duration{ms, 3 * ms, 20 * ms} {
		r := newRig(t, config{Pacing: gametick.Smooth})
		r.addMany(int(400*ms/cost), cost)
		var frames []frame
		for r.Latest() < 24 {
			require.NoError(t, r.Poll(4*ms))
			if r.Latest() > 2 {
				frames = append(frames, r.Frame())
			}
			r.spend(hostFrame - r.now()%hostFrame)
		}
		f := filmOf(frames, make([]time.Duration, len(frames)))
		assert.Less(t, f.stillShare, 0.02, cost)
		assert.Less(t, f.longestHop, 2.0*float64(hostFrame)/float64(period), cost)
		assert.InEpsilon(t, 24*float64(period)/float64(r.now()), r.Stats().Speed, 0.03, cost)
	}
}

func TestAlphaSlowsForOtherGoroutinesToo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{Pacing: gametick.Smooth})
		r.load(cut(300*ms, 5*ms, 1), 60, patterns["every fourth"])
		defer r.start()()
		time.Sleep(5 * time.Second)
		frames := make([]frame, 1000)
		for i := range frames {
			time.Sleep(hostFrame)
			frames[i] = r.Frame()
		}
		assert.Less(t, filmOf(frames, make([]time.Duration, len(frames))).stillShare, 0.02)
	})
}
