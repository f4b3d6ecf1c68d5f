package conformance_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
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

func (r *rig) state() gametick.State[int] {
	s, ok := r.State(nil)
	require.True(r.t, ok)
	return s
}

func idle(id) gametick.Creature[int, int] { return func(*turn) error { return nil } }

func TestALazyBuildsItsTasksAndThenRunsThemInItsPlace(t *testing.T) {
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
	for _, drive := range []func(*rig){func(r *rig) { r.Pause(); r.pollFor(time.Second, 4*ms) }, func(r *rig) { require.NoError(t, r.Close()) }} {
		r := newRig(t, config{})
		r.Spread(9, r.note("later"), r.note("apply"))
		r.Spread(5, r.note("wanted"), r.note("apply"))
		r.FinishSpreads(4)
		drive(r)
		assert.Equal(t, []string{"wanted"}, r.log)
	}
}

func TestResetReplacesCreaturesAndDropsClosuresInSlices(t *testing.T) {
	r := newRig(t, config{Shuffle: 3})
	r.addMany(5, 0)
	r.gameTicks(2)
	saved := r.state()
	r.gameTicks(1)
	want := r.events[10:]

	r.events, r.onNotice = nil, func() { r.spend(ms) }
	for who := range id(500) {
		r.add(100+who, func(*turn) {})
	}
	r.gameTicks(1)
	r.add(9, func(*turn) {})
	r.post(r.note("post"))
	r.AfterTicks(1, r.note("timer"))
	r.Background(r.note("background"))
	r.Pause()
	require.NoError(t, r.Reset(saved, func(who id) gametick.Creature[int, int] {
		return func(t *turn) error { t.Emit(int(who)); return nil }
	}))
	frames := len(r.frames)
	assert.Equal(t, 4*ms, r.pollFor(3*time.Second, 4*ms))
	assert.Len(t, r.removed, 506)
	assert.Equal(t, frame{Tick: tick{Game: 2}, Prev: 2, Cur: 2}, r.Frame())
	assert.Equal(t, r.Frame(), r.frames[len(r.frames)-1])
	assert.Greater(t, len(r.frames), frames+10)

	r.events = nil
	r.gameTicks(1)
	assert.Equal(t, want, r.events)
	r.gameTicks(5)
	assert.Equal(t, []string{"background"}, r.log)
}

func TestResetToWhereTheLoopStandsKeepsItsClosures(t *testing.T) {
	r := newRig(t, config{})
	r.gameTicks(1)
	r.AfterTicks(1, r.note("timer"))
	s := r.state()
	assert.Equal(t, 1, s.Timers)
	require.NoError(t, r.Reset(s, nil))
	r.gameTicks(2) // the first returns for the Reset
	assert.Equal(t, []string{"timer"}, r.log)
	assert.Equal(t, 2, r.Latest())
}

func TestResetRefusesWhatCannotWork(t *testing.T) {
	r, one := newRig(t, config{}), gametick.State[int]{Next: 7, Creatures: []gametick.CreatureState{{ID: 1}, {ID: 1}}}
	assert.ErrorContains(t, r.Reset(gametick.State[int]{Next: -1}, idle), "Next is -1")
	assert.ErrorContains(t, r.Reset(one, nil), "is nil")
	assert.ErrorIs(t, r.Reset(one, idle), gametick.ErrDuplicateID, "a loop that was never driven is reset at once")
	assert.EqualValues(t, 7, r.Frame().Tick.Game)
	require.NoError(t, r.Close())
	assert.Equal(t, gametick.ErrClosed, r.Reset(one, idle))
}

func TestStateIsTakenInSlices(t *testing.T) {
	r, yields := newRig(t, config{}), 0
	r.addMany(10_000, 0)
	r.gameTicks(1)
	var sliced gametick.State[int]
	require.NoError(t, r.Between(gametick.Coroutine("state", func(yield func() bool) error {
		sliced, _ = r.State(func() bool { yields++; return r.Stats().Creatures > 0 && yield() })
		return nil
	})))
	want := r.state()
	r.gameTicks(1)
	assert.Equal(t, want, sliced)
	assert.Greater(t, yields, 50)
}

func TestFastForwardPlaysInAPauseUpToTheHorizon(t *testing.T) {
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(5, 3*ms)
	r.Pause()
	r.SetHorizon(19)
	r.FastForward(39)
	assert.LessOrEqual(t, r.pollFor(2*time.Second, 4*ms), 6*ms)
	assert.Equal(t, 20, r.Latest())
	r.SetHorizon(math.MaxInt64)
	assert.Equal(t, 3*ms, r.pollFor(2*time.Second, 4*ms))
	assert.Equal(t, frame{Tick: tick{Game: 40}, Prev: 40, Cur: 40}, r.Frame())

	r.FastForward(math.MaxInt64)
	ctx, cancel := context.WithCancel(t.Context())
	r.publish = func(tick) { cancel() }
	require.ErrorIs(t, r.Run(ctx), context.Canceled)
	require.NoError(t, r.Close())
	assert.Equal(t, 41, r.Latest())
}

func TestNudgeChangesThePaceAndNotTheSpeed(t *testing.T) {
	for share, want := range map[float64]time.Duration{-0.2: 625 * ms / 2, 0: 250 * ms, math.NaN(): 250 * ms, -7: 500 * ms} {
		r := newRig(t, config{})
		r.Nudge(share)
		require.NoError(t, r.SetSpeed(2))
		r.run(2)
		assert.InDelta(t, want, r.frameAt[10], 1)
		assert.InDelta(t, 2, r.Speed(), 0)
	}
}
