package conformance_test

import (
	"context"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestSnapshotsTurnOverWhenTheNextGameTickStarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 5})
	assert.Equal(t, frame{Tick: tick{Game: 5}}, r.Frame())
	r.run(2)
	assert.Equal(t, frame{Tick: tick{Game: 5, Engine: 9}, Alpha: 0.9}, r.frames[9])
	assert.Equal(t, frame{Tick: tick{Game: 6}, Cur: 6}, r.frames[10])
	assert.Equal(t, 7, r.Latest())
	r.spend(time.Hour)
	assert.Equal(t, frame{Tick: tick{Game: 6, Engine: 9}, Cur: 6, Alpha: 1}, r.Frame())
	r.engineTick()
	assert.Equal(t, frame{Tick: tick{Game: 7}, Prev: 6, Cur: 7}, r.Frame())
}

func TestFrameIsConsistentOnOtherGoroutines(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(3, 70*ms)
	done := make(chan struct{})
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for last := r.Frame(); ; {
				f := r.Frame()
				assert.Equal(t, []int{max(0, int(f.Tick.Game)-1), int(f.Tick.Game)}, []int{f.Prev, f.Cur})
				assert.GreaterOrEqual(t, float64(f.Cur)+f.Alpha, float64(last.Cur)+last.Alpha)
				last = f
				select {
				case <-done:
					return
				default:
					runtime.Gosched() // wasm does not preempt
				}
			}
		})
	}
	r.run(300)
	close(done)
	readers.Wait()
	assert.Equal(t, 300*period-window, r.now(), "readers do not disturb the clock")
}

func TestResumeGoesOnFromWherePauseStopped(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		stop := r.start()
		for pauses := range 3 {
			time.Sleep(120 * ms)
			r.Pause()
			r.post(r.note("waits"))
			time.Sleep(time.Minute)
			r.Pause()
			assert.True(t, r.Paused())
			assert.Equal(t, frame{Tick: tick{Game: int64(pauses), Engine: 2}, Prev: max(0, pauses-1), Cur: pauses, Alpha: 0.24}, r.Frame())
			assert.Equal(t, 1, r.Stats().Inbox)
			r.Resume()
			assert.False(t, r.Paused())
			time.Sleep(380 * ms)
		}
		stop()
		for game := range 3 {
			assert.Equal(t, time.Minute+window, r.frameAt[10*game+3]-r.frameAt[10*game+2])
			assert.Equal(t, window, r.frameAt[10*game+4]-r.frameAt[10*game+3])
		}
		assert.Zero(t, r.Stats().Lost+r.Stats().Late.Max)
	})
}

func TestAnEngineTickUnderWayFinishesAfterPause(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(10, 10*ms)
	r.begin = func(tick) { r.Pause() }
	require.NoError(t, r.Poll(time.Hour))
	assert.Equal(t, []int{5}, pluck(r.reports, turnsOf))
	assert.Zero(t, r.Frame().Alpha)
}

func TestAPausedLoopDoesNotReadTheClock(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		spy := &spyClock{Clock: clock.New(), t: t}
		r := newSystemRig(t, config{Clock: spy})
		r.endless("background", 0)
		defer r.start()()
		time.Sleep(120 * ms)
		r.Pause()
		synctest.Wait()
		calls := spy.now.Load() + spy.after.Load()
		time.Sleep(time.Hour)
		assert.Equal(t, calls, spy.now.Load()+spy.after.Load())
	})
}

func TestStepEndsOneMoreGameTick(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		r.Step() // not paused: nothing
		r.Pause()
		defer r.start()()
		ended := func() int64 { time.Sleep(time.Minute); return r.Stats().GameTicks }
		assert.EqualValues(t, 0, ended())
		r.Step()
		assert.EqualValues(t, 1, ended())
		r.Step()
		r.Step()
		assert.EqualValues(t, 3, ended())
		assert.True(t, r.Paused())
		r.Step()
		time.Sleep(200 * ms)
		r.Pause()
		assert.EqualValues(t, 3, ended())
		assert.Zero(t, r.Stats().Lost)
	})
}

func TestSpeedCountsInTheMiddleOfAWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{Period: time.Second, EngineTicks: 1})
		stop := r.start()
		time.Sleep(100 * ms)
		require.NoError(t, r.SetSpeed(20))
		assert.InDelta(t, 0.1, r.Frame().Alpha, 1e-9)
		assert.InDelta(t, 20, r.Speed(), 0)
		time.Sleep(150 * ms)
		stop()
		assert.Equal(t, []time.Duration{0, 145 * ms, 195 * ms, 245 * ms}, r.frameAt)
		assert.Equal(t, upTo(4), pluck(r.frames, func(f frame) int { return int(f.Tick.Game) }))
	})
}

func TestSpeedMovesTheDeadlineOfTheEngineTickUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(20, 5*ms)
	r.begin = func(tick) { require.NoError(t, r.SetSpeed(2)) }
	assert.Equal(t, 5, r.engineTick().Turns)
}

func TestInfiniteSpeedNeverWaitsAndStillObeysPause(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		require.NoError(t, r.SetSpeed(math.Inf(1)))
		r.addMany(7, 10*ms)
		r.publish = func(k tick) {
			if k.Game == 99 {
				r.Pause()
			}
		}
		stop := r.start()
		time.Sleep(7*time.Second + 1)
		assert.Equal(t, 100, r.Latest())
		time.Sleep(time.Hour)
		stop()
		assert.Equal(t, 100, r.Latest())
		assert.Equal(t, []int{5, 2, 0}, pluck(r.reports[:3], turnsOf))
	})
}

func TestARunThatNeverWaitsLetsTimersFire(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, setUp := range map[string]func(*loop){
		"infinite speed": func(l *loop) { require.NoError(t, l.SetSpeed(math.Inf(1))) },
		"background":     func(l *loop) { l.Background(gametick.Steps("endless", func() (bool, error) { return true, nil })) },
	} {
		l, err := gametick.New(game{}, config{Period: 24 * time.Hour, EngineTicks: 1})
		require.NoError(t, err)
		setUp(l)
		ctx, cancel := context.WithTimeout(t.Context(), 5*ms)
		assert.Equal(t, context.DeadlineExceeded, l.Run(ctx), name)
		cancel()
	}
}
