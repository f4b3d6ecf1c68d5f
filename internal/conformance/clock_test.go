package conformance_test

import (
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
	t.Parallel()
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
	t.Parallel()
	clk := &rewindingClock{}
	spy := &spyClock{Clock: clk, t: t}
	rigOn(t, config{Clock: spy}, clk.Spend, clk.Elapsed).run(1)
	assert.EqualValues(t, 9, spy.after.Load())
}

// A coarseClock waits exactly, but tells the time in steps.
type coarseClock struct{ gameticktest.Clock }

func (c *coarseClock) Now() time.Time { return c.Clock.Now().Truncate(4 * ms) }

func TestACoarseClockCausesNoDrift(t *testing.T) {
	t.Parallel()
	clk := &coarseClock{}
	r := rigOn(t, config{Clock: clk}, clk.Spend, clk.Elapsed)
	r.run(101)
	assert.Equal(t, 100*period, r.frameAt[1000])
}

// A sinceClock can tell elapsed time without Now.
type sinceClock struct{ spyClock }

func (c *sinceClock) Since(t time.Time) time.Duration { return c.Clock.Now().Sub(t) }

func TestATurnOrAStepCostsOneClockRead(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
	clk := &gameticktest.Clock{}
	spy := &sinceClock{spyClock{Clock: clk, t: t}}
	r := rigOn(t, config{Clock: spy}, clk.Spend, clk.Elapsed)
	r.run(1)
	assert.Equal(t, 450*ms, r.now())
	assert.EqualValues(t, 1, spy.now.Load())
}

func TestRunKeepsTheGridOnTheSystemClockAndTheMock(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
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
