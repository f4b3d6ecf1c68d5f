package conformance_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/sweep"
)

// pollFor is a host that calls every 10 ms. It returns the longest Poll.
func (r *rig) pollFor(d, budget time.Duration) (longest time.Duration) {
	for end := r.now() + d; r.now() < end; r.spend(10 * ms) {
		start := r.now()
		require.NoError(r.t, r.Poll(budget))
		longest = max(longest, r.now()-start)
	}
	return longest
}

func TestALazyBuildsItsTasksAndThenRunsThemInItsPlace(t *testing.T) {
	t.Parallel()
	for _, start := range []func(*rig, task){
		(*rig).post,
		func(r *rig, t task) { r.Spread(1, t, do("apply", func() {})) },
		func(r *rig, t task) { require.NoError(r.t, r.Between(t)) },
		func(r *rig, t task) { r.Background(t) },
	} {
		r := newRig(t, config{Pacing: gametick.Smooth})
		build := func(name string) task { r.log = append(r.log, "build "+name); return r.note(name) }
		start(r, gametick.Lazy("outer", []string{"a", "", "b"}, func(name string) task {
			if name == "" {
				return gametick.Lazy("inner", []string{"x"}, build)
			}
			return build(name)
		}))
		r.run(1)
		assert.Equal(t, []string{"build a", "build b", "a", "build x", "x", "b"}, r.log)
	}

	r := newRig(t, config{})
	r.post(gametick.Lazy("lazy", []task{{}, fail("built")}, func(t task) task { return t }))
	assert.ErrorContains(t, r.GameTick(), `"lazy" at tick 0.0: gametick: zero Task`)
	assert.ErrorContains(t, r.GameTick(), `"built"`)
	assert.Panics(t, func() { gametick.Lazy[int]("nil", nil, nil) })
}

func TestACancelledLazyStopsTheCoroutineThatItBuilt(t *testing.T) {
	t.Parallel()
	r, ended := newRig(t, config{}), false
	cancel := r.Background(gametick.Lazy("lazy", []int{0}, func(int) task {
		return gametick.Coroutine("endless", func(yield func() bool) error {
			defer func() { ended = true }()
			for yield() {
			}
			return nil
		})
	}))
	r.run(1)
	cancel()
	assert.True(t, ended)
}

func TestBetweenRunsAfterPublishAndHoldsTheNextGameTickButNoFrame(t *testing.T) {
	t.Parallel()
	for _, interval := range []time.Duration{0, 20 * ms} {
		r := newRig(t, config{FrameInterval: interval})
		r.addMany(10, 10*ms)
		r.begin = func(k tick) {
			if r.log = append(r.log, "begin"); k.Game == 0 {
				require.NoError(t, errors.Join(r.Between(r.steps("long", 2000, ms)), r.Between(r.note("between"))))
			}
		}
		r.publish = func(tick) { r.log = append(r.log, "publish") }
		r.run(2)
		assert.Equal(t, []string{"begin", "publish", "between", "begin", "publish"}, r.log)
		for i, at := range r.frameAt[1:] {
			require.LessOrEqual(t, at-r.frameAt[i], 65*ms)
		}
		assert.Error(t, r.Between(task{}))
		require.NoError(t, errors.Join(r.Between(r.note("last")), r.Close()))
		assert.Equal(t, "last", r.log[len(r.log)-1])
		assert.Equal(t, gametick.ErrClosed, r.Between(r.note("late")))
	}
}

func TestInAPauseBetweenFinishesTheGameTickWhileFramesStand(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(300, ms)
	r.pollFor(100*ms, 4*ms)
	r.Pause()
	r.pollFor(time.Second, 4*ms)
	started, working := r.MidTick()
	require.Equal(t, []bool{true, false}, []bool{started, working})
	_, ok := r.State(nil)
	require.False(t, ok)

	before := r.Frame()
	require.NoError(t, r.Between(r.note("between")))
	assert.Equal(t, 4*ms, r.pollFor(2*time.Second, 4*ms))
	assert.Equal(t, []string{"between"}, r.log)
	assert.Equal(t, before, r.Frame())
	r.Resume()
	r.gameTicks(1)
	assert.EqualValues(t, 300, r.Stats().Turns)
}

func TestFinishSpreadsWorksInAPauseAndInClose(t *testing.T) {
	t.Parallel()
	for _, drive := range []func(*rig){func(r *rig) { r.Pause(); r.pollFor(time.Second, 4*ms) }, func(r *rig) { require.NoError(t, r.Close()) }} {
		r := newRig(t, config{})
		r.Spread(9, r.note("later"), r.note("apply"))
		r.Spread(5, r.note("wanted"), r.note("apply"))
		r.FinishSpreads(4)
		drive(r)
		assert.Equal(t, []string{"wanted"}, r.log)
	}
}

func TestNeitherFramesNorPacingStarveWorkBetweenGameTicks(t *testing.T) {
	t.Parallel()
	const hostInterval, budget = time.Second / 60, 8 * ms
	asks := map[string]func(r *rig, piece time.Duration) (done func() bool){
		"Between": func(r *rig, piece time.Duration) func() bool {
			require.NoError(r.t, errors.Join(r.Between(r.steps("long", 5, piece)), r.Between(r.note("done"))))
			return func() bool { return len(r.log) > 0 }
		},
		"FinishSpreads": func(r *rig, piece time.Duration) func() bool {
			r.Spread(3, r.steps("work", 5, piece), r.note("apply"))
			r.Spread(3, r.note("done"), r.note("apply"))
			r.FinishSpreads(math.MaxInt64)
			return func() bool { return len(r.log) > 0 }
		},
		"FastForward": func(r *rig, _ time.Duration) func() bool {
			to := r.Latest() + 2
			r.FastForward(int64(to))
			return func() bool { return r.Latest() > to }
		},
		"Reset": func(r *rig, _ time.Duration) func() bool {
			require.NoError(r.t, r.Reset(gametick.State[int]{Next: 1e6, Snapshot: 1e6}, nil))
			return func() bool { return r.Latest() >= 1e6 }
		},
	}
	for name, ask := range asks {
		for seed := range sweep.Count(150) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(from ...time.Duration) time.Duration { return from[random.IntN(len(from))] }
			r := newRig(t, config{Pacing: gametick.Pacing(seed % 3), FrameInterval: pick(0, hostInterval, 5*ms), Period: pick(period, hostInterval, hostInterval/2)})
			render, piece := pick(0, 3*ms, 9*ms, 20*ms), pick(ms, 6*ms, 12*ms)
			r.render = func(frame) { r.spend(render) }
			r.addMany(10, piece)
			poll := func() {
				next := r.now() + hostInterval
				require.NoError(t, r.Poll(budget))
				r.spend(max(0, next-r.now()))
			}
			for range 100 + random.IntN(30) {
				poll()
			}
			if random.IntN(3) > 0 {
				r.Pause()
			}
			done := ask(r, piece)
			for polls := 0; !done(); polls++ {
				require.Less(t, polls, 2000, "%s, seed %d", name, seed)
				poll()
			}
		}
	}
}

func TestOverdueGrowsWhileATaskOfBetweenHoldsTheGameBack(t *testing.T) {
	t.Parallel()
	r, more := newRig(t, config{}), true
	r.gameTicks(1)
	require.NoError(t, r.Between(gametick.Steps("long", func() (bool, error) { r.spend(ms); return more, nil })))
	r.pollFor(10*time.Second, 4*ms)
	assert.Greater(t, r.Stats().Overdue, 9*time.Second)
	more = false
	r.pollFor(time.Second, 4*ms)
	assert.Zero(t, r.Stats().Overdue)
}

func TestNudgeChangesThePaceAndNotTheSpeed(t *testing.T) {
	t.Parallel()
	for share, want := range map[float64]time.Duration{-0.2: 625 * ms / 2, 0: 250 * ms, math.NaN(): 250 * ms, -7: 500 * ms} {
		r := newRig(t, config{})
		r.Nudge(share)
		require.NoError(t, r.SetSpeed(2))
		r.run(2)
		assert.InDelta(t, want, r.frameAt[10], 1)
		assert.InDelta(t, 2, r.Speed(), 0)
	}
}
