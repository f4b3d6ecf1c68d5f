package pace_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/pace"
)

const ms = time.Millisecond

func TestAGateShutsAtTheDeadlineOrTheBudget(t *testing.T) {
	var g pace.Gate
	g.Set(pace.Limit{Deadline: 20, Break: 30})
	assert.Equal(t, []bool{true, false}, []bool{g.Open(19), g.Open(20)})
	g.Set(pace.Limit{Deadline: 40, Break: 30})
	assert.Equal(t, []bool{true, false}, []bool{g.Open(29), g.Open(30)})
	g.Interrupt()
	assert.False(t, g.Admits(0, 0))
}

func TestWorkIsHeldOnlyIfALaterWindowHasRoom(t *testing.T) {
	holds := func(work, now time.Duration, cost pace.Cost) bool {
		var g pace.Gate
		g.Set(pace.Limit{Deadline: 50 * ms, Break: time.Hour, Frame: pace.NewFence(50*ms, 0, work, 100*ms, 50*ms)})
		return !g.Admits(now, cost.Duration())
	}
	assert.True(t, holds(100*ms, 40*ms, 10_001))
	assert.False(t, holds(100*ms, 40*ms, 10_000), "it fits")
	assert.False(t, holds(141*ms, 40*ms, 10_001), "the later windows are full")
	assert.False(t, holds(100*ms, 0, 60_000), "no window would be better")
	assert.True(t, holds(100*ms, 40*ms, 60_000))
}

func TestACostRisesAtOnceAndSinksSlowlyUnlessItHalves(t *testing.T) {
	const c = pace.Cost(8000)
	assert.Equal(t, []pace.Cost{9000, 7750, 1000, math.MaxInt32}, []pace.Cost{c.After(9 * ms), c.After(6 * ms), c.After(ms), c.After(time.Hour)})
}

func TestACostTableKnowsStepsByPlaceAndForgetsUnusedNames(t *testing.T) {
	var b pace.CostTable
	b.Get("a").Record(ms)
	b.Get("a").Record(3 * ms)
	b.NextGameTick(false)
	for _, want := range []pace.Cost{1000, 3000, 3000} {
		assert.Equal(t, want, b.Get("a").Next())
		b.Get("a").Record(want.Duration())
	}
	for range 64 {
		b.NextGameTick(false)
	}
	assert.Zero(t, b.Get("a").Next())
}
