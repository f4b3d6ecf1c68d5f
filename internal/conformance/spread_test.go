package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// driveTo uses one driver until the given number of game ticks has ended, and returns the step errors.
func (r *rig) driveTo(driver string, gameTicks int64) (errs []error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.afterTick = func(report) {
		if r.Stats().GameTicks >= gameTicks {
			cancel()
		}
	}
	for drive := drivers(r.loop)[driver]; ctx.Err() == nil; {
		if err := drive(ctx); err != nil && !errors.Is(err, context.Canceled) {
			errs = append(errs, err)
		}
		if driver == "Poll" {
			r.spend(ms)
		}
	}
	return errs
}

// stamp returns a task that logs its name and the game tick.
func (r *rig) stamp(name string) task {
	return do(name, func() { r.log = append(r.log, fmt.Sprint(name, " ", r.Frame().Tick.Game)) })
}

func TestASpreadMakesNoGameTickLate(t *testing.T) {
	t.Parallel()
	for _, pacing := range pacings {
		r := newRig(t, config{Period: hostFrame, Pacing: pacing})
		r.addMany(4, ms)
		r.Spread(11, r.steps("path", 1100, ms/10), r.stamp("apply"))
		r.run(20)
		assert.Equal(t, []string{"apply 10"}, r.log)
		assert.Zero(t, r.Stats().Lost)
		assert.Less(t, r.Stats().Late.Max, ms/10, "one step at most")
		assert.Equal(t, 4*ms, r.Stats().Work.Max)
	}
}

func TestASpreadLandsInTheSameGameTickWhateverItCosts(t *testing.T) {
	t.Parallel()
	for driver := range drivers(nil) {
		for _, pacing := range pacings {
			for _, cost := range []time.Duration{0, 900 * ms} {
				r := newRig(t, config{Period: hostFrame, Pacing: pacing})
				r.AfterTicks(11, r.stamp("before"))
				r.Spread(11, r.steps("path", 900, cost/900), r.stamp("apply"))
				r.AfterTicks(11, r.stamp("after"))
				require.Empty(t, r.driveTo(driver, 12))
				assert.Equal(t, []string{"before 10", "apply 10", "after 10"}, r.log, driver)
			}
		}
	}
}

func TestSpareTimeGoesToTheSpreadThatIsDueFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.Background(r.note("background"))
	for i, n := range []int{5, 3, 4, 3} {
		r.Spread(n, r.note(fmt.Sprint("work ", i)), do("apply", func() {}))
	}
	r.Spread(2, r.note("cancelled"), r.note("cancelled"))()
	r.run(1)
	assert.Equal(t, []string{"work 1", "work 3", "work 2", "work 0", "background"}, r.log)
}

func TestAnErrorFromWorkComesOutWhenItIsDueAndDropsApply(t *testing.T) {
	t.Parallel()
	for driver := range drivers(nil) {
		r := newRig(t, config{})
		r.Spread(4, gametick.Each("work", upTo(3), func(int) error { r.log = append(r.log, "step"); return errBoom }), r.note("apply"))
		assert.Equal(t, []error{&gametick.TaskError{Name: "work", Tick: tick{Game: 3}, Err: errBoom}}, r.driveTo(driver, 6), driver)
		assert.Equal(t, []string{"step"}, r.log, driver)
	}
}

func TestAPanicInWorkDropsApply(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.Spread(2, do("work", func() { panic(errBoom) }), r.note("apply"))
	assert.PanicsWithValue(t, errBoom, func() { r.run(1) })
	r.gameTicks(3)
	assert.Empty(t, r.log)
}

func TestASpreadGetsNoTimeInAPauseAndCloseDropsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.engineTick()
	r.Pause()
	r.Spread(2, r.note("work"), r.note("apply"))
	r.host(time.Second, func(time.Duration) {})
	require.NoError(t, r.Close())
	r.Spread(1, r.note("work"), r.note("apply"))()
	assert.Empty(t, r.log)
}

func TestSpreadAndCoroutineTakeBadInputAsTheirNeighboursDo(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 5})
	const zero = "gametick: zero Task; make one with Do, Each or Steps"
	assert.PanicsWithError(t, zero, func() { r.Spread(1, task{}, r.note("apply")) })
	assert.PanicsWithError(t, zero, func() { r.Spread(1, r.note("work"), task{}) })
	assert.PanicsWithValue(t, `gametick: Coroutine("a") with a nil function`, func() { gametick.Coroutine("a", nil) })
	for _, n := range []int{math.MinInt, 0, math.MaxInt} {
		r.Spread(n, r.steps("empty", 0, 0), r.stamp("apply"))
	}
	r.run(3)
	assert.Equal(t, []string{"apply 5", "apply 5"}, r.log)
}

// What game tick g publishes is Cur in g+1 and Prev in g+2.
func TestTheLoopLetsGoOfASnapshotWhenTheThirdGameTickAfterItStarts(t *testing.T) {
	type world = *[1024]byte
	for _, workers := range []int{0, 2} {
		var published []weak.Pointer[[1024]byte]
		held := func() (games []int) {
			runtime.GC()
			for game, p := range published {
				if p.Value() != nil {
					games = append(games, game)
				}
			}
			return games
		}
		var atBegin [][]int
		l, err := gametick.New(gametick.Game[world, world]{
			Begin: func(tick) { atBegin = append(atBegin, held()) },
			Publish: func(tick) world {
				w := new([1024]byte)
				published = append(published, weak.Make(w))
				return w
			},
		}, config{Workers: workers})
		require.NoError(t, err)
		require.NoError(t, l.Add(1, func(t *gametick.Turn[world, world]) error { t.Emit(t.World()); return nil }))
		for range 4 {
			require.NoError(t, l.GameTick())
		}
		assert.Equal(t, [][]int{nil, {0}, {0, 1}, {1, 2}}, atBegin)

		frame := l.Frame()
		cancel := l.Spread(9, gametick.Each("work", []world{l.Latest()}, func(world) error { return nil }), fail("apply"))
		for range 3 {
			require.NoError(t, l.GameTick())
		}
		assert.Equal(t, []int{1, 2, 3, 4, 5, 6}, held(), "a Frame and a Spread hold theirs")
		runtime.KeepAlive(frame)
		cancel()
		assert.False(t, slices.Contains(held(), 3))
		runtime.KeepAlive(l)
	}
}

func TestSmoothHoldsBackASpreadThatHasTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.Spread(100, r.steps("path", 300, 5*ms), r.note("apply"))
	r.pollUntil(100, hostFrame, 8*ms, func(took time.Duration) { require.LessOrEqual(t, took, 8*ms) })
	assert.Equal(t, []string{"apply"}, r.log)
	assert.Zero(t, r.Stats().Work.Max)
}

func TestSmoothStopsHoldingBackSpreadsOnceOneHasBeenLate(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	spread := func() time.Duration {
		before := r.Stats().Lost
		r.Spread(21, r.steps("path", 380, 26*ms), r.note("apply"))
		r.run(22)
		return r.Stats().Lost - before
	}
	assert.Positive(t, spread())
	assert.Zero(t, spread())
}
