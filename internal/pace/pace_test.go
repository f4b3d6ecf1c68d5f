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
	g := pace.Gate{Budget: 30}
	g.SetDeadline(20)
	assert.Equal(t, []bool{true, false}, []bool{g.Open(19), g.Open(20)})
	g.SetDeadline(40)
	assert.Equal(t, []bool{true, false}, []bool{g.Open(29), g.Open(30)})
}

func TestWorkIsHeldOnlyIfALaterWindowHasRoom(t *testing.T) {
	holds := func(work, now time.Duration, cost pace.Cost) bool {
		var s pace.Smooth
		for range 3 {
			s.Record(pace.Load{Period: 500 * ms, Work: work})
		}
		g := pace.Gate{Plan: s.Plan(0, 0, 50*ms, 2)}
		g.SetDeadline(50 * ms)
		return g.Holds(now, cost)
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

func TestABookKnowsStepsByPlaceAndForgetsUnusedNames(t *testing.T) {
	var b pace.Book
	b.Page("a").Record(ms)
	b.Page("a").Record(3 * ms)
	b.Turn()
	for _, want := range []pace.Cost{1000, 3000, 3000} {
		assert.Equal(t, want, b.Page("a").Next())
		b.Page("a").Record(want.Duration())
	}
	for range 64 {
		b.Turn()
	}
	assert.Zero(t, b.Page("a").Next())
}
