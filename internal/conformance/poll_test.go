package conformance_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

const hostFrame = time.Second / 60

// host polls at 60 Hz with a budget of 4 ms, and calls after with how long each call took.
func (r *rig) host(length time.Duration, after func(took time.Duration)) {
	for range length / hostFrame {
		start := r.now()
		require.NoError(r.t, r.Poll(4*ms))
		took := r.now() - start
		after(took)
		r.spend(hostFrame - took)
	}
}

func TestPollKeepsItsBudgetEvenInTheDrain(t *testing.T) {
	t.Parallel()
	for _, pacing := range []gametick.Pacing{gametick.Eager, gametick.Classic, gametick.Smooth} {
		r := newRig(t, config{Pacing: pacing})
		r.addMany(100, 3*ms/2)
		r.everyTick(r.steps("steps", 100, 3*ms/2))
		r.host(10*time.Second, func(took time.Duration) { require.Less(t, took, 4*ms+3*ms/2) })
		assert.GreaterOrEqual(t, r.Latest(), 7)
		assert.Equal(t, upTo(10), pluck(r.frames[:10], engineOf), "an engine tick has one frame, however many calls it takes")
		assert.Greater(t, r.reports[9].WorkTime, 100*ms)
		assert.Positive(t, r.reports[10].Lost)
	}
}

func TestPollSpreadsOnRemoveOverItsBudget(t *testing.T) {
	t.Parallel()
	clk, told := &gameticktest.Clock{}, 0
	l, err := gametick.New(game{}, config{Clock: clk, OnRemove: func(id) { told++; clk.Spend(ms) }})
	require.NoError(t, err)
	for who := range id(10) {
		require.NoError(t, l.Add(who, func(*turn) error { return nil }))
		l.Remove(who)
	}
	for _, want := range []int{4, 8, 10} {
		require.NoError(t, l.Poll(4*ms))
		assert.Equal(t, want, told)
	}
}

func TestPollStartsOnlyWhatIsDue(t *testing.T) {
	t.Parallel()
	r := newMockRig(t, config{})
	require.NoError(t, r.Poll(0))
	require.NoError(t, r.Poll(math.MinInt64))
	assert.Empty(t, r.frames)
	for _, c := range []struct {
		wait   time.Duration
		frames int
	}{{0, 1}, {window - 1, 1}, {1, 2}} {
		r.spend(c.wait)
		require.NoError(t, r.Poll(math.MaxInt64))
		assert.Len(t, r.frames, c.frames)
	}
	assert.Equal(t, window, r.now())
}

func TestABlendedPositionMovesEvenly(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(50, ms)
	r.host(period+hostFrame, func(time.Duration) {})
	r.host(20*time.Second, func(time.Duration) {
		f := r.Frame()
		position := float64(f.Prev) + f.Alpha*float64(f.Cur-f.Prev)
		require.InDelta(t, float64(r.now()-period)/float64(period), position, 4.0/500)
	})
}

func TestAFastLoopPolledSlowlyKeepsFullSpeed(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Period: time.Second / 120})
	r.host(10*time.Second, func(time.Duration) {})
	assert.InDelta(t, 1200, r.Stats().GameTicks, 2)
	assert.Zero(t, r.Stats().Lost)
}

func TestPollAtInfiniteSpeedUsesItsWholeBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(1, ms)
	require.NoError(t, r.SetSpeed(math.Inf(1)))
	require.NoError(t, r.Poll(30*ms))
	assert.Equal(t, 30*ms, r.now())
	assert.Equal(t, 29, r.Latest(), "the budget ran out after the turn of the thirtieth")
}

func TestPollSpreadsFaultNoticesOverItsBudget(t *testing.T) {
	t.Parallel()
	for _, workers := range []int{0, 2} {
		r := newRig(t, config{Workers: workers})
		r.onNotice = func() { r.spend(2 * ms) }
		for who := range id(20) {
			require.NoError(t, r.Add(who, func(*turn) error { return errBoom }))
		}
		r.rollUp = func(tick, []event) []task { assert.Len(t, r.removed, 20); return nil }
		r.host(period, func(took time.Duration) { require.LessOrEqual(t, took, 4*ms) })
		assert.Equal(t, upTo[id](20), pluck(r.faults, culpritOf))
		assert.Equal(t, 1, r.Latest())
	}
}

// ticksPerCall polls for a minute with jitter, and returns how many game ticks each call ended.
func ticksPerCall(t *testing.T, cfg config, hertz float64, jitter time.Duration) (counts []int64) {
	r, random := newRig(t, cfg), rand.New(rand.NewPCG(42, 0))
	r.addMany(2, ms/10)
	for n := range int(60 * hertz) {
		r.spend(max(0, time.Duration(float64(n)*float64(time.Second)/hertz)+time.Duration(random.Int64N(int64(2*jitter)))-r.now()))
		before := r.Latest()
		require.NoError(t, r.Poll(4*ms))
		counts = append(counts, int64(r.Latest()-before))
	}
	assert.InDelta(t, time.Minute/cfg.Period, r.Latest(), 3, "nothing drifts")
	assert.Zero(t, r.Stats().Lost)
	return counts
}

// unevenShare returns the share of the runs, each of the given number of calls, that did not have want game ticks.
func unevenShare(counts []int64, calls int, want int64) (share float64) {
	for i := 1; i+calls <= len(counts); i += calls {
		var sum int64
		for _, n := range counts[i : i+calls] {
			sum += n
		}
		if sum != want {
			share += float64(calls) / float64(len(counts))
		}
	}
	return share
}

func TestSnapToHostGivesAnEvenBeatOfGameTicks(t *testing.T) {
	t.Parallel()
	assert.Greater(t, unevenShare(ticksPerCall(t, config{Period: hostFrame}, 60, ms), 1, 1), 0.2, "without it")
	for _, c := range []struct {
		hertz  float64
		jitter time.Duration
		calls  int
		want   int64
	}{
		{60, ms, 1, 1}, {59.94, ms, 1, 1}, {60.05, ms, 1, 1}, {60, 6 * ms, 1, 1},
		{120, ms, 2, 1}, {119.88, ms, 2, 1}, {180, ms, 3, 1}, {30, ms, 1, 2},
	} {
		for _, cfg := range []config{{}, {Pacing: gametick.Smooth}, {EngineTicks: 4}} {
			cfg.Period, cfg.SnapToHost = hostFrame, true
			uneven := unevenShare(ticksPerCall(t, cfg, c.hertz, c.jitter), c.calls, c.want)
			t.Logf("%v Hz: %.2f%% uneven", c.hertz, 100*uneven)
			assert.LessOrEqual(t, uneven, 0.002, "%+v, %v", c, cfg.Pacing)
		}
	}
}

func TestSnapToHostKeepsTheGamesRateOnAnyHost(t *testing.T) {
	t.Parallel()
	for _, hertz := range []float64{24, 45, 75, 144, 1000} {
		ticksPerCall(t, config{Period: hostFrame, SnapToHost: true}, hertz, ms/4)
	}
}

func TestSnapToHostFindsItsBeatAgainAfterAPauseOrAStall(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, config{Period: hostFrame, SnapToHost: true}), rand.New(rand.NewPCG(1, 0))
	for _, upset := range []func(){func() {}, func() { r.Pause(); r.spend(1234 * ms); r.Resume() }, func() { r.spend(time.Hour) }} {
		upset()
		start := r.now()
		for n := range 300 {
			r.spend(start + time.Duration(n)*hostFrame + time.Duration(random.Int64N(int64(2*ms))) - r.now())
			before := r.Latest()
			require.NoError(t, r.Poll(4*ms))
			if n > 30 {
				require.Equal(t, before+1, r.Latest())
			}
		}
	}
}
