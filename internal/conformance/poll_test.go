package conformance_test

import (
	"math"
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
	r := newRig(t, config{Period: time.Second / 120})
	r.host(10*time.Second, func(time.Duration) {})
	assert.InDelta(t, 1200, r.Stats().GameTicks, 2)
	assert.Zero(t, r.Stats().Lost)
}

func TestPollAtInfiniteSpeedUsesItsWholeBudget(t *testing.T) {
	r := newRig(t, config{})
	r.addMany(1, ms)
	require.NoError(t, r.SetSpeed(math.Inf(1)))
	require.NoError(t, r.Poll(30*ms))
	assert.Equal(t, 30*ms, r.now())
	assert.Equal(t, 29, r.Latest(), "the budget ran out after the turn of the thirtieth")
}

func TestPollSpreadsFaultNoticesOverItsBudget(t *testing.T) {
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
