package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestEveryAcceptedPostRunsOnceAndInOrder(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{InboxSize: 64})
		var accepted, ran [8][]int
		var posters sync.WaitGroup
		for p := range accepted {
			posters.Go(func() {
				for n := 0; ; n++ {
					err := r.Post(do("input", func() { ran[p] = append(ran[p], n); r.spend(ms) }))
					if errors.Is(err, gametick.ErrClosed) {
						return
					} else if err == nil {
						accepted[p] = append(accepted[p], n)
					}
					time.Sleep(time.Duration(n%7) * 10 * ms)
				}
			})
		}
		for range 5 {
			stop := r.start()
			time.Sleep(1230 * ms)
			stop()
		}
		require.NoError(t, r.Close())
		posters.Wait()
		assert.NotEmpty(t, ran[0])
		assert.Equal(t, accepted, ran)
	})
}

func TestAFullInboxRefusesAndDropsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	for range 4096 {
		r.post(r.note("accepted"))
	}
	assert.Equal(t, gametick.ErrInboxFull, r.Post(r.note("refused")))
	assert.Equal(t, 4096, r.Stats().Inbox)
	r.gameTicks(1)
	assert.Len(t, r.log, 4096)
	assert.NotContains(t, r.log, "refused")
	r.post(r.note("there is room again"))
}

func TestTimersCountFromTheGameTickThatStartedLast(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 10})
	set := func(name string, n int) {
		r.AfterTicks(n, do(name, func() { r.log = append(r.log, fmt.Sprint(name, r.Frame().Tick.Game)) }))
	}
	set("three:", 3)
	set("negative:", -5)
	r.post(do("post", func() { set("in 10:", 2); set("zero:", 0) }))
	r.gameTicks(2)
	set("after 11:", 1)
	r.gameTicks(3)
	assert.Equal(t, []string{"negative:10", "zero:11", "three:12", "in 10:12", "after 11:12"}, r.log)
}

func TestACancelledTimerStartsNoFurtherStep(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	cancel := r.AfterTicks(1, r.note("waiting"))
	cancel()
	cancel()
	r.post(do("cancel", r.AfterTicks(1, r.note("queued"))))
	cancel = r.AfterTicks(1, gametick.Steps("running", func() (bool, error) {
		if r.log = append(r.log, "step"); len(r.log) == 2 {
			cancel()
		}
		return true, nil
	}))
	r.gameTicks(2)
	assert.Equal(t, []string{"step", "step"}, r.log)
}

func TestATaskIsFreedWhenCancelledOrDone(t *testing.T) {
	r := newRig(t, config{})
	var held []weak.Pointer[[1024]byte]
	holder := func() task {
		data := new([1024]byte)
		held = append(held, weak.Make(data))
		return do("holder", func() { data[0]++ })
	}
	cancels := []func(){r.AfterTicks(100, holder()), r.AfterTicks(1, holder()), r.Background(holder()), r.Background(holder())}
	r.post(holder())
	cancels[0]()
	cancels[2]()
	r.gameTicks(1)
	runtime.GC()
	for i, p := range held {
		assert.Nil(t, p.Value(), "task %d", i)
	}
	runtime.KeepAlive(cancels)
	runtime.KeepAlive(r)
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestSettingAndCancellingDoesNotGrowMemory(t *testing.T) {
	r := newRig(t, config{})
	before, idle := liveHeap(), r.note("idle")
	for n := range 200_000 {
		r.AfterTicks(n, idle)()
		r.Background(idle)()
	}
	assert.Less(t, liveHeap()-before, int64(200_000))
	runtime.KeepAlive(r)
}

// endless adds a background task that logs its name in each step.
func (r *rig) endless(name string, cost time.Duration) (cancel func()) {
	return r.Background(gametick.Steps(name, func() (bool, error) {
		r.log = append(r.log, name)
		r.spend(cost)
		return true, nil
	}))
}

func TestBackgroundTasksTakeTurnsInTheWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.render = func(frame) { r.spend(10 * ms) }
	r.endless("a", 10*ms)
	r.endless("b", 10*ms)
	r.Background(gametick.Each("empty", nil, func(int) error { return errBoom }))
	r.run(1)
	assert.Len(t, r.log, 9*4)
	assert.Equal(t, []string{"a", "b", "a", "b"}, r.log[:4])
	assert.Equal(t, 450*ms, r.frameAt[9])
	assert.InDelta(t, 0.2, r.Stats().Load, 1e-9)
	assert.Zero(t, r.reports[9].Steps)
}

func TestBackgroundTasksGetAStepInEveryGameTickUnderOverload(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(100, 10*ms)
	r.endless("a", ms)
	cancel := r.endless("b", ms)
	r.run(2)
	cancel()
	r.gameTicks(1)
	assert.Equal(t, []string{"a", "b", "a", "b", "a"}, r.log)
}

func TestBackgroundTasksGetWhatIsLeftOfPollsBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{EngineTicks: 1})
	r.addMany(1, ms)
	for _, name := range []string{"a", "b", "c"} {
		r.endless(name, 2*ms)
	}
	require.NoError(t, r.Poll(4*ms))
	assert.Equal(t, []string{"a", "b"}, r.log)
	require.NoError(t, r.Poll(4*ms))
	assert.Equal(t, []string{"a", "b", "c", "a"}, r.log)
	r.Pause()
	require.NoError(t, r.Poll(4*ms))
	assert.Len(t, r.log, 4)
}

func TestAnEndlessBackgroundTaskThatCostsNothingBlocksNoDriver(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for _, r := range []*rig{newRig(t, config{}), newSystemRig(t, config{})} {
			r.endless("free", 0)
			require.NoError(t, r.Poll(time.Second))
			r.run(2)
			require.NoError(t, r.Close())
			assert.Equal(t, 950*ms, r.now())
			assert.NotEmpty(t, r.log)
		}
	})
}

func TestWhatABackgroundStepCallsDoesNotKeepFakeTimeStill(t *testing.T) {
	t.Parallel()
	const want = 9 * 100 // steps in the waits of a game tick
	for name, call := range map[string]func(*rig){
		"nothing":    func(*rig) {},
		"Background": func(r *rig) { r.Background(fail("cancelled"))() },
		"SetSpeed":   func(r *rig) { require.NoError(r.t, r.SetSpeed(1)) },
		"Resume":     func(r *rig) { r.Pause(); r.Resume() },
	} {
		synctest.Test(t, func(t *testing.T) {
			for _, build := range []func(*testing.T, config) *rig{newRig, newSystemRig} {
				r, steps := build(t, config{}), 0
				r.Background(gametick.Steps(name, func() (bool, error) {
					call(r)
					steps++
					return steps < 2*want, nil
				}))
				r.run(1)
				assert.Equal(t, want, steps, name)
			}
		})
	}
}

func TestANewBackgroundTaskEndsAWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		defer r.start()()
		time.Sleep(10 * ms)
		ran := make(chan time.Duration)
		r.Background(do("save", func() { ran <- r.now() }))
		assert.Equal(t, 10*ms, <-ran)
	})
}

func TestABackgroundErrorComesBackFromTheDriver(t *testing.T) {
	t.Parallel()
	for name := range drivers(nil) {
		r := newRig(t, config{EngineTicks: 1})
		r.Background(fail("save"))
		assert.Equal(t, &gametick.TaskError{Name: "save", Err: errBoom}, drivers(r.loop)[name](t.Context()), name)
		r.gameTicks(2)
	}
}

func TestNoBackgroundStepStartsAfterACancel(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{EngineTicks: 1})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Background(do("cancel", cancel))
	r.endless("too late", ms)
	require.Equal(t, context.Canceled, r.Run(ctx))
	assert.Empty(t, r.log)
}

func TestNoBackgroundTaskIsPassedOverWhileTheDrainWaitsForAFrame(t *testing.T) {
	t.Parallel()
	for _, engineTicks := range []int{1, 2, 10} {
		r := newRig(t, config{Pacing: gametick.Smooth, FrameInterval: window, EngineTicks: engineTicks})
		r.addMany(30, 10*ms)
		r.endless("a", 20*ms)
		r.endless("b", 60*ms)
		r.endless("c", 20*ms)
		r.begin = func(k tick) {
			if k.Game > 0 {
				assert.Subset(t, r.log, []string{"a", "b", "c"})
			}
			r.log = nil
		}
		r.run(20)
	}
}
