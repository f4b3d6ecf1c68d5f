package gametick_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// stallAt makes the frame of one tick take d.
func (r *rig) stallAt(k tick, d time.Duration) {
	r.render = func(f frame) {
		if f.Tick == k {
			r.spend(d)
		}
	}
}

func TestWorkCausesNoDrift(t *testing.T) {
	r := newRig(t, config{})
	r.render = func(frame) { r.spend(20 * ms) }
	r.spend(time.Hour) // the first driver call starts the grid, not New
	r.run(100)
	require.Len(t, r.frameAt, 1000)
	for n, at := range r.frameAt {
		require.Equal(t, time.Hour+time.Duration(n)*window, at)
	}
}

func TestRoundingDoesNotAddUp(t *testing.T) {
	r := newRig(t, config{Period: time.Second, EngineTicks: 3})
	r.run(1001)
	assert.Equal(t, 1000*time.Second, r.frameAt[3000])
}

func TestASlowFrameSkipsTheFramesThatItCovers(t *testing.T) {
	r := newMockRig(t, config{})
	r.stallAt(tick{}, 120*ms)
	r.gameTicks(1)
	assert.Equal(t, []int{0, 3, 4, 5, 6, 7, 8, 9}, pluck(r.frames, engineOf))
	assert.Equal(t, report{Tick: tick{Engine: 2}, Phase: gametick.PhaseDone, Skipped: 2, RenderTime: 120 * ms}, r.reports[0])
}

func TestAFrameThatEndsOnItsDeadlineSkipsNothing(t *testing.T) {
	r := newRig(t, config{})
	r.stallAt(tick{}, window)
	r.run(1)
	assert.Equal(t, upTo(10), pluck(r.frames, engineOf))
}

func TestALateDriverGoesToThePresentWindowButNotPastTheDrain(t *testing.T) {
	r := newMockRig(t, config{})
	r.engineTick()
	r.spend(170 * ms)
	assert.Equal(t, report{Tick: tick{Engine: 3}, Phase: gametick.PhaseDone, Skipped: 2, Late: 20 * ms}, r.engineTick())
	r.spend(time.Second)
	assert.Equal(t, report{Tick: tick{Engine: 9}, Phase: gametick.PhaseDone, Skipped: 5, Late: 720 * ms}, r.engineTick())
}

func TestLatenessIsCaughtUpToMaxLagAndLostBeyond(t *testing.T) {
	for _, c := range []struct{ late, lost, next time.Duration }{
		{late: 30 * ms, next: 1000 * ms},
		{late: 30*ms + 1, lost: 30*ms + 1, next: 1030*ms + 1},
	} {
		r := newRig(t, config{MaxLag: 30 * ms})
		r.stallAt(tick{Engine: 9}, window+c.late)
		r.run(3)
		assert.Equal(t, c.lost, r.reports[10].Lost)
		assert.Equal(t, c.next, r.frameAt[20])
	}
}

func TestASuspendIsLostAndCausesNoBurst(t *testing.T) {
	r := newRig(t, config{})
	r.stallAt(tick{Engine: 3}, 8*time.Hour)
	r.run(3)
	assert.Equal(t, tick{Engine: 9}, r.reports[3].Tick)
	assert.Equal(t, report{Tick: tick{Game: 1}, Phase: gametick.PhaseDone, Lost: 8*time.Hour - 350*ms}, r.reports[4])
	require.Len(t, r.frameAt, 24)
	for i := 5; i < 24; i++ {
		assert.Equal(t, window, r.frameAt[i]-r.frameAt[i-1])
	}
}

func TestOverloadBuildsNoBacklog(t *testing.T) {
	r := newRig(t, config{})
	r.everyTick(r.steps("heavy", 70, 10*ms))
	r.run(20)
	r.everyTick(r.steps("light", 1, 10*ms))
	r.run(3)
	require.Len(t, r.frameAt, 230)
	for i := 201; i < 230; i++ {
		assert.Equal(t, window, r.frameAt[i]-r.frameAt[i-1])
	}
	assert.Equal(t, 20*200*ms, r.Stats().Lost)
}

// A spyClock counts its calls, and refuses a wait that is none.
type spyClock struct {
	gametick.Clock
	t          *testing.T
	now, after atomic.Int64
}

func (c *spyClock) Now() time.Time { c.now.Add(1); return c.Clock.Now() }

func (c *spyClock) After(d time.Duration) <-chan time.Time {
	assert.Positive(c.t, d)
	c.after.Add(1)
	return c.Clock.After(d)
}

func TestAClockThatGoesBackStandsStill(t *testing.T) {
	clk := &gameticktest.Clock{}
	r := rigOn(t, config{Clock: &spyClock{Clock: clk, t: t}}, clk.Spend, clk.Elapsed)
	r.add(1, func(*turn) { r.spend(-time.Minute) })
	r.stallAt(tick{Engine: 3}, -time.Hour)
	r.run(1)
	assert.Equal(t, window, r.frameAt[4]-(r.frameAt[3]-time.Hour))
	for i, rep := range r.reports {
		assert.Equal(t, report{Tick: tick{Engine: i}, Phase: gametick.PhaseDone, Turns: rep.Turns}, rep)
	}
}

// A rewindingClock is set back during every wait.
type rewindingClock struct{ gameticktest.Clock }

func (c *rewindingClock) After(d time.Duration) <-chan time.Time {
	defer c.Spend(-time.Hour)
	return c.Clock.After(d)
}

func TestAWaitDuringWhichTheClockGoesBackIsNotRepeated(t *testing.T) {
	clk := &rewindingClock{}
	spy := &spyClock{Clock: clk, t: t}
	rigOn(t, config{Clock: spy}, clk.Spend, clk.Elapsed).run(1)
	assert.EqualValues(t, 9, spy.after.Load())
}

// A coarseClock waits exactly, but tells the time in steps.
type coarseClock struct{ gameticktest.Clock }

func (c *coarseClock) Now() time.Time { return c.Clock.Now().Truncate(4 * ms) }

func TestACoarseClockCausesNoDrift(t *testing.T) {
	clk := &coarseClock{}
	r := rigOn(t, config{Clock: clk}, clk.Spend, clk.Elapsed)
	r.run(101)
	assert.Equal(t, 100*period, r.frameAt[1000])
}

// A sinceClock can tell elapsed time without Now.
type sinceClock struct{ spyClock }

func (c *sinceClock) Since(t time.Time) time.Duration { return c.Clock.Now().Sub(t) }

func TestATurnOrAStepCostsOneClockRead(t *testing.T) {
	reads := func(n int) int64 {
		spy := &spyClock{Clock: &gameticktest.Clock{}, t: t}
		r := rigOn(t, config{Clock: spy, Limits: gametick.Limits{Quantum: ms}}, func(time.Duration) {}, func() time.Duration { return 0 })
		r.addMany(n, 0)
		r.everyTick(r.steps("steps", n, 0))
		r.gameTicks(1)
		assert.Zero(t, spy.after.Load())
		return spy.now.Load()
	}
	assert.EqualValues(t, 2*100, reads(101)-reads(1))
}

func TestSinceIsReadInsteadOfNow(t *testing.T) {
	clk := &gameticktest.Clock{}
	spy := &sinceClock{spyClock{Clock: clk, t: t}}
	r := rigOn(t, config{Clock: spy}, clk.Spend, clk.Elapsed)
	r.run(1)
	assert.Equal(t, 450*ms, r.now())
	assert.EqualValues(t, 1, spy.now.Load())
}

func TestRunKeepsTheGridOnTheSystemClockAndTheMock(t *testing.T) {
	for name, cfg := range map[string]config{"default": {}, "clock.New": {Clock: clock.New()}, "precise": {Precise: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newSystemRig(t, cfg)
				r.run(2)
				assert.Equal(t, pluck(upTo(20), func(n int) time.Duration { return time.Duration(n) * window }), r.frameAt)
			})
		})
	}
	synctest.Test(t, func(t *testing.T) {
		r := newMockRig(t, config{Precise: true})
		stop := r.start()
		for range 12 {
			synctest.Wait()
			r.spend(window)
		}
		synctest.Wait()
		stop()
		assert.Equal(t, tick{Game: 1, Engine: 2}, r.frames[len(r.frames)-1].Tick)
	})
}

func TestRunWaitsWithoutAllocating(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := gametick.New(game{}, config{})
		require.NoError(t, err)
		go func() { _ = l.Run(t.Context()) }()
		assert.Zero(t, testing.AllocsPerRun(20, func() { time.Sleep(period) }))
		assert.EqualValues(t, 21, l.Stats().GameTicks)
	})
}

func TestAnEarlyEngineTickGetsItsWholeWindow(t *testing.T) {
	r := newMockRig(t, config{})
	r.gameTicks(3)
	r.addMany(7, 10*ms)
	r.Pause()
	assert.Equal(t, 5, r.engineTick().Turns)
	assert.Equal(t, report{Tick: tick{Game: 3, Engine: 1}, Phase: gametick.PhaseDone, Turns: 2, WorkTime: 20 * ms}, r.engineTick())
	alpha := r.Frame().Alpha
	r.spend(time.Second)
	assert.InDelta(t, alpha, r.Frame().Alpha, 0, "it is still paused")
}

func drivers(l *loop) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"Run":        l.Run,
		"Poll":       func(context.Context) error { return l.Poll(time.Second) },
		"GameTick":   func(context.Context) error { return l.GameTick() },
		"EngineTick": func(context.Context) error { _, err := l.EngineTick(); return err },
	}
}

func TestASecondDriverIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		tries := 0
		try := func() {
			for name, drive := range drivers(r.loop) {
				assert.Equal(t, gametick.ErrBusy, drive(t.Context()), name)
			}
			assert.Equal(t, gametick.ErrBusy, r.Close())
			tries++
		}
		r.add(1, func(*turn) { try() })
		r.post(do("task", try))
		r.render = func(frame) { try() }
		stop := r.start()
		synctest.Wait()
		try()
		stop()
		assert.Equal(t, 4, tries)
		assert.NoError(t, r.Post(r.note("a refused Close closes nothing")))
	})
}

func TestCancelFromInsideEndsOnAWholeGameTick(t *testing.T) {
	for _, from := range []string{"creature", "task", "render"} {
		t.Run(from, func(t *testing.T) {
			r := newRig(t, config{})
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			frames := 0
			at := func(place string) {
				if place == from && ctx.Err() == nil {
					cancel(errBoom)
					frames = len(r.frames)
				}
			}
			r.addMany(10, 20*ms)
			r.add(99, func(t *turn) { at("creature"); assert.NoError(r.t, t.Context().Err()) })
			r.everyTick(do("cancel", func() { at("task") }), r.steps("rest", 10, 10*ms))
			r.render = func(frame) { at("render") }

			require.Equal(t, errBoom, r.Run(ctx))
			assert.Equal(t, 1, r.Latest())
			assert.Equal(t, 300*ms, r.now(), "there is no waiting")
			assert.Len(t, r.frames, frames)
			assert.Equal(t, tick{Engine: 9}, r.reports[len(r.reports)-1].Tick)

			r.run(1)
			assert.Equal(t, period, r.frameAt[frames], "the next Run keeps the grid")
		})
	}
}

func TestCancelGoesPastStepErrorsAndReturnsThem(t *testing.T) {
	r := newRig(t, config{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.everyTick(do("cancel", cancel), fail("a"), fail("b"), r.note("last"))
	err := r.Run(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, err, `task "a"`)
	require.ErrorContains(t, err, `task "b"`)
	assert.Equal(t, []string{"last"}, r.log)
}

func TestCancelNeedsNoTimeToPass(t *testing.T) {
	for _, paused := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newMockRig(t, config{})
			stop := r.start()
			if synctest.Wait(); paused {
				r.Pause()
			}
			synctest.Wait()
			stop()
			assert.Zero(t, r.now())
			assert.EqualValues(t, 1, r.Stats().GameTicks)
		})
	}
}

func TestRunWithAnEndedContextStartsNothing(t *testing.T) {
	r := newRig(t, config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, context.Canceled, r.Run(ctx))
	assert.Empty(t, r.reports)
}

func TestCloseFinishesWhatWasAccepted(t *testing.T) {
	r := newRig(t, config{})
	r.addMany(10, 10*ms)
	r.post(do("first", func() { assert.Equal(t, gametick.ErrClosed, r.Post(r.note("refused"))) }))
	r.engineTick()
	r.post(fail("bad"))
	r.post(r.note("accepted"))
	r.AfterTicks(5, r.note("not due"))
	r.Background(r.note("background"))
	r.add(10, func(*turn) {})
	r.Pause()

	require.ErrorIs(t, r.Close(), errBoom)
	assert.Equal(t, []string{"accepted"}, r.log)
	assert.Equal(t, 2, r.Latest())
	assert.Len(t, r.frames, 1)
	assert.Equal(t, upTo[id](11), r.removed)

	require.NoError(t, r.Close())
	for name, drive := range drivers(r.loop) {
		assert.Equal(t, gametick.ErrClosed, drive(t.Context()), name)
	}
	assert.Equal(t, gametick.ErrClosed, r.Add(20, func(*turn) error { return nil }))
	r.AfterTicks(1, r.note("late"))()
	r.Background(r.note("late"))()
	assert.Len(t, r.removed, 11)
	assert.Zero(t, r.Stats().Creatures)
}

func TestCloseWithNothingWaitingRunsNoGameTick(t *testing.T) {
	r := newRig(t, config{})
	r.add(1, func(t *turn) { t.Emit(1) })
	require.NoError(t, r.Close())
	assert.Empty(t, r.reports)
	assert.Equal(t, []id{1}, r.removed)
}

func TestATaskThatPostsItselfRunsOncePerGameTickUnderEveryDriver(t *testing.T) {
	for name := range drivers(nil) {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, config{EngineTicks: 1})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			require.NoError(t, r.SetSpeed(math.Inf(1))) // so the clock stays frozen
			var again task
			runs := 0
			again = do("again", func() {
				if runs++; runs == 3 {
					cancel()
				}
				_ = r.Post(again)
			})
			r.post(again)
			if err := drivers(r.loop)[name](ctx); !errors.Is(err, context.Canceled) {
				require.NoError(t, err)
			}
			require.NoError(t, r.Close())
			assert.Zero(t, r.now())
			assert.Equal(t, r.Latest(), runs)
		})
	}
}

// Real time can be late by any amount, so this asserts only what no delay changes.
func TestRunOnRealTimeIsNeverEarlyAndObeysItsControls(t *testing.T) {
	for _, precise := range []bool{false, true} {
		r := newSystemRig(t, config{Period: 3 * ms, Precise: precise})
		r.run(4)
		assert.GreaterOrEqual(t, r.frameAt[3], 9*ms)

		r = newSystemRig(t, config{Period: 24 * time.Hour, EngineTicks: 1, Precise: precise})
		ended := make(chan int64)
		r.afterTick = func(rep report) { r.Pause(); ended <- rep.Tick.Game }
		stop := r.start()
		assert.EqualValues(t, 0, <-ended)
		r.Resume()
		require.NoError(t, r.SetSpeed(1e9))
		assert.EqualValues(t, 1, <-ended)
		stop()
	}
}
