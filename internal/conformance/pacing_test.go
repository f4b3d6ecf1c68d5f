package conformance_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestClassicSharesCreaturesThenTasks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		creatures, tasks int
		turns, steps     []int
	}{
		{100, 5, []int{20, 20, 20, 20, 20, 0, 0, 0, 0, 0}, []int{0, 0, 0, 0, 0, 1, 1, 1, 1, 1}},
		{11, 6, []int{3, 3, 3, 2, 0, 0, 0, 0, 0, 0}, []int{0, 0, 0, 0, 0, 2, 2, 2, 0, 0}},
		{5, 2, []int{3, 2, 0}, []int{0, 0, 2}},
		{5, 2, []int{5}, []int{2}},
	} {
		r := newRig(t, config{Pacing: gametick.Classic, EngineTicks: len(c.turns)})
		r.addMany(c.creatures, ms)
		r.everyTick(slices.Repeat([]task{r.steps("part", 1, ms)}, c.tasks)...)
		r.run(11)
		last := r.reports[10*len(c.turns):]
		assert.Equal(t, c.turns, pluck(last, turnsOf))
		assert.Equal(t, c.steps, pluck(last, stepsOf))
	}
}

func TestClassicKeepsDeadlinesAndTheDrain(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Classic})
	r.addMany(30, 10*ms)
	r.everyTick(r.steps("long", 40, 10*ms))
	r.run(1)
	assert.Equal(t, []int{5, 5, 5, 5, 5, 5, 0, 0, 0, 0}, pluck(r.reports, turnsOf))
	assert.Equal(t, []int{0, 0, 0, 0, 0, 0, 5, 5, 5, 25}, pluck(r.reports, stepsOf))
}

// A load is a game tick's work: pieces with steady costs, and a share for Render.
type load struct {
	total, least, most time.Duration
	inSteps            bool
	render             time.Duration // of each frame, out of total
	noise              float64
}

// pace is how the frames came, after ten game ticks of learning.
type pace struct {
	latePerMille     float64 // more than 51 ms after the one before
	worstGap, period time.Duration
}

func (l load) play(t *testing.T, pacing gametick.Pacing, seed uint64) pace {
	const learning, measured = 10, 100
	r := newRig(t, config{Pacing: pacing})
	random := rand.New(rand.NewPCG(seed, 0))
	var costs []time.Duration
	for left := l.total - 10*l.render; left > 0; left -= costs[len(costs)-1] {
		costs = append(costs, min(left, l.least+time.Duration(random.Int64N(int64(l.most-l.least+1)))))
	}
	spend := func(cost time.Duration) error {
		r.spend(cost + time.Duration(float64(cost)*l.noise*(2*random.Float64()-1)))
		return nil
	}
	if l.inSteps {
		r.everyTick(gametick.Each("first", costs[:len(costs)/2], spend), gametick.Each("second", costs[len(costs)/2:], spend))
	} else {
		for i, cost := range costs {
			require.NoError(t, r.Add(id(i), func(*turn) error { return spend(cost) }))
		}
	}
	r.render = func(frame) { r.spend(l.render) }
	r.run(learning)
	from := len(r.frameAt)
	r.run(measured)
	to := len(r.frameAt)
	r.run(1)

	p := pace{period: (r.frameAt[to] - r.frameAt[from]) / measured}
	for i := from; i < to; i++ {
		gap := r.frameAt[i+1] - r.frameAt[i]
		if p.worstGap = max(p.worstGap, gap); gap > 51*ms {
			p.latePerMille += 1000 / float64(to-from)
		}
	}
	return p
}

// overSeeds plays twenty loads of a kind. It gives their mean share of late
// frames, and the worst of the rest.
func (l load) overSeeds(t *testing.T, pacing gametick.Pacing) (all pace) {
	const seeds = 20
	for seed := range uint64(seeds) {
		p := l.play(t, pacing, seed)
		all = pace{all.latePerMille + p.latePerMille/seeds, max(all.worstGap, p.worstGap), max(all.period, p.period)}
	}
	t.Logf("%s: %.1f late frames in 1,000, worst gap %v, period %v",
		[]string{"Eager", "Classic", "Smooth"}[pacing], all.latePerMille, all.worstGap.Round(ms/10), all.period.Round(ms/10))
	return all
}

func inEveryShape(t *testing.T, base load, test func(*testing.T, load)) {
	if testing.Short() {
		t.Skip("its figures are means over many seeds")
	}
	for _, inSteps := range []bool{false, true} {
		for _, render := range []time.Duration{0, 5 * ms} {
			base.inSteps, base.render = inSteps, render
			t.Run(fmt.Sprintf("steps=%v,render=%v", inSteps, render), func(t *testing.T) { test(t, base) })
		}
	}
}

func TestSmoothKeepsFramesOnTimeAt80Percent(t *testing.T) {
	t.Parallel()
	inEveryShape(t, load{total: 400 * ms, least: ms, most: 20 * ms}, func(t *testing.T, l load) {
		smooth := l.overSeeds(t, gametick.Smooth)
		assert.LessOrEqual(t, smooth.latePerMille, 1.0)
		assert.Equal(t, period, smooth.period)
		assert.Greater(t, l.overSeeds(t, gametick.Eager).latePerMille, 250.0)
	})
}

func TestSmoothStretchesEvenlyAt150Percent(t *testing.T) {
	t.Parallel()
	inEveryShape(t, load{total: 750 * ms, least: ms, most: 5 * ms}, func(t *testing.T, l load) {
		smooth := l.overSeeds(t, gametick.Smooth)
		assert.LessOrEqual(t, smooth.worstGap, 86*ms)
		assert.LessOrEqual(t, smooth.period, 825*ms)
		assert.GreaterOrEqual(t, l.overSeeds(t, gametick.Eager).worstGap, 295*ms)
	})
}

func TestSmoothCopesWithCostsThatVary(t *testing.T) {
	t.Parallel()
	inEveryShape(t, load{total: 400 * ms, least: ms, most: 20 * ms, noise: 0.3}, func(t *testing.T, l load) {
		assert.Less(t, l.overSeeds(t, gametick.Smooth).latePerMille, l.overSeeds(t, gametick.Eager).latePerMille/5)
	})
}

func TestSmoothStretchesOnlyWhileOverloadLasts(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	lengths := func(work time.Duration, n int) (all []time.Duration) {
		r.everyTick(r.steps("work", int(work/(5*ms)), 5*ms))
		for range n {
			r.run(1)
			frames := r.frameAt[len(r.frameAt)-10:]
			all = append(all, 10*(frames[9]-frames[0])/9)
		}
		return all
	}
	assert.Equal(t, []time.Duration{period, period, period, 1050 * ms}, lengths(time.Second, 4))
	assert.Equal(t, 500*ms+550*ms, r.reports[30].Lost, "the overrun before it, and the stretch")
	assert.Equal(t, []time.Duration{1050 * ms, period, period}, lengths(100*ms, 3))

	lengths(time.Minute, 1)
	assert.Equal(t, []time.Duration{period, period, period}, lengths(100*ms, 3), "one stall stretches nothing")
	assert.Equal(t, 10*period, lengths(time.Minute, 4)[3], "tenfold at most")
}

func TestSmoothRunsACreatureThatFitsNoWindowInEveryGameTick(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(10, 10*ms)
	r.add(50, func(t *turn) { r.spend(120 * ms); t.Emit(0) })
	r.add(51, func(t *turn) { r.spend(100 * ms); t.Emit(0) })
	r.run(30)
	assert.Len(t, r.events, 30*12)
	assert.Zero(t, r.Stats().Lost)
}

func TestSmoothHoldsBackHooksAndBackgroundSteps(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(4, 10*ms)
	r.rollUp = func(tick, []event) []task { r.spend(30 * ms); return nil }
	r.publish = func(tick) { r.spend(30 * ms) }
	r.endless("path cache", 15*ms)
	r.run(10)
	r.log = nil
	r.run(10)
	for i := 101; i < len(r.frameAt); i++ {
		require.Equal(t, window, r.frameAt[i]-r.frameAt[i-1])
	}
	assert.Greater(t, len(r.log), 200)
}

func TestSlowingDownEndsAStretchThatOnlySpeedCaused(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(50, ms)
	require.NoError(t, r.SetSpeed(100))
	r.run(6)
	require.Positive(t, r.engineTick().Lost)
	require.NoError(t, r.SetSpeed(1))
	from, lost := len(r.frameAt), r.Stats().Lost
	r.run(3)
	for i := from + 2; i < len(r.frameAt); i++ { // the first may be catching up
		assert.InDelta(t, window, r.frameAt[i]-r.frameAt[i-1], float64(ms))
	}
	assert.Equal(t, lost, r.Stats().Lost)
}
