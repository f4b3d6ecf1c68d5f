package conformance_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// search returns a coroutine with the given number of 10 ms steps, which logs how it ends.
func (r *rig) search(steps int) task {
	return gametick.Coroutine("search", func(yield func() bool) error {
		defer func() { r.log = append(r.log, "deferred") }()
		var descend func(depth int) bool
		descend = func(depth int) bool {
			r.spend(10 * ms)
			return depth == steps || yield() && descend(depth+1)
		}
		if descend(1) {
			r.log = append(r.log, "found")
		} else {
			assert.False(r.t, yield(), "it stays false")
		}
		return nil
	})
}

// everywhere holds each way of running a task. Those that can be cancelled return how.
var everywhere = map[string]func(*rig, task) (cancel func()){
	"Post":       func(r *rig, t task) func() { r.post(t); return nil },
	"AfterTicks": func(r *rig, t task) func() { return r.AfterTicks(1, t) },
	"Background": func(r *rig, t task) func() { return r.Background(t) },
	"work":       func(r *rig, t task) func() { return r.Spread(3, t, do("apply", func() {})) },
	"apply":      func(r *rig, t task) func() { return r.Spread(1, do("work", func() {}), t) },
	"RollUp": func(r *rig, t task) func() {
		r.rollUp = func(tick, []event) []task { r.everyTick(); return []task{t} }
		return nil
	},
}

// synctest fails a test that leaves a goroutine behind.
func inEveryPlace(t *testing.T, test func(t *testing.T, r *rig, queue func(task) (cancel func()))) {
	for name, queue := range everywhere {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, config{})
				test(t, r, func(job task) func() { return queue(r, job) })
			})
		})
	}
}

func TestACoroutineWorksWhereverATaskDoes(t *testing.T) {
	t.Parallel()
	inEveryPlace(t, func(t *testing.T, r *rig, queue func(task) func()) {
		queue(r.search(30))
		r.run(3)
		assert.Equal(t, []string{"found", "deferred"}, r.log)
		assert.Equal(t, window, filmOf(r.frames, r.frameAt).worstGap)
	})
}

func TestEachYieldEndsAStepAndTheTaskCanBeQueuedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	search := r.search(7)
	r.everyTick(search, search)
	r.gameTicks(1)
	assert.Equal(t, []int{5, 5, 4, 0}, pluck(r.reports[:4], stepsOf))
}

func TestACancelledOrDroppedCoroutineRunsItsDefersAndEnds(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"the host", "a frame", "a turn", "Close"} {
		inEveryPlace(t, func(t *testing.T, r *rig, queue func(task) func()) {
			cancel := queue(r.search(1000))
			if cancel == nil {
				return
			}
			require.NoError(t, r.Poll(30*ms))
			require.Equal(t, 30*ms, r.now())
			switch by {
			case "the host":
				cancel()
			case "a frame":
				r.render = func(frame) { cancel(); assert.Empty(t, r.log, "not during a hook") }
				r.spend(20 * ms)
				r.engineTick()
			case "a turn":
				r.add(1, func(*turn) { log := len(r.log); cancel(); assert.Len(t, r.log, log, "not during a turn") })
				r.gameTicks(2)
			default:
				require.NoError(t, r.Close())
			}
			assert.Contains(t, r.log, "deferred")
			if by == "the host" || by == "a frame" {
				assert.NotContains(t, r.log, "found")
			}
		})
	}
}

func TestACoroutineThatCancelsItselfTakesNoFurtherStep(t *testing.T) {
	t.Parallel()
	inEveryPlace(t, func(t *testing.T, r *rig, queue func(task) func()) {
		var cancel func()
		cancel = queue(gametick.Coroutine("quitter", func(yield func() bool) error {
			if cancel != nil {
				cancel()
				r.log = append(r.log, fmt.Sprint(yield()))
			}
			return nil
		}))
		if r.run(3); cancel != nil {
			assert.Equal(t, []string{"false"}, r.log)
		}
	})
}

func TestADriverWaitsForACancelThatIsStoppingACoroutine(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		cancel := r.Background(gametick.Coroutine("slow to end", func(yield func() bool) error {
			for yield() {
			}
			time.Sleep(time.Second)
			r.log = append(r.log, "ended")
			return nil
		}))
		r.gameTicks(1)
		go cancel()
		synctest.Wait()
		r.post(r.note("next"))
		r.gameTicks(1)
		assert.Equal(t, []string{"ended", "next"}, r.log)
	})
}

func explode(func() bool) error { panic(errBoom) }

func TestACoroutinesErrorAndPanicComeOutOfTheDriver(t *testing.T) {
	t.Parallel()
	inEveryPlace(t, func(t *testing.T, r *rig, queue func(task) func()) {
		queue(gametick.Coroutine("bad", func(yield func() bool) error { yield(); return errBoom }))
		var failure *gametick.TaskError
		require.ErrorAs(t, r.Run(t.Context()), &failure)
		assert.Equal(t, []any{"bad", errBoom}, []any{failure.Name, failure.Err})

		queue(gametick.Coroutine("worse", explode))
		defer func() {
			err := recover().(error)
			require.ErrorIs(t, err, errBoom)
			assert.Regexp(t, `(?s)^gametick: coroutine "worse" panicked: boom\n.*conformance_test.explode`, err.Error())
			r.gameTicks(4)
		}()
		_ = r.Run(t.Context())
	})
}

func TestGoexitInACoroutineEndsTheDrivingGoroutine(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.post(gametick.Coroutine("fatal", func(func() bool) error { runtime.Goexit(); return nil }))
	returned := make(chan bool, 2)
	go func() { defer close(returned); _ = r.GameTick(); returned <- true }()
	assert.False(t, <-returned)
	r.gameTicks(1)
}

func TestACoroutineCanBeDrivenFromAnyGoroutine(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.post(r.search(40))
	for n := range 10 {
		done := make(chan error)
		go func() {
			if n%3 != 1 {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
			}
			_, err := r.EngineTick()
			done <- err
		}()
		require.NoError(t, <-done)
	}
	assert.Equal(t, []string{"found", "deferred"}, r.log)
}

func TestACancelledTimerRunsItsDefersInItsPlaceUnderEveryDriver(t *testing.T) {
	t.Parallel()
	for driver := range drivers(nil) {
		r := newRig(t, config{})
		var cancel func()
		cancel = r.AfterTicks(1, gametick.Coroutine("quitter", func(yield func() bool) error {
			defer func() { r.log = append(r.log, "deferred") }()
			cancel()
			yield()
			return nil
		}))
		r.everyTick(r.note("next"))
		require.Empty(t, r.driveTo(driver, 1))
		assert.Equal(t, []string{"deferred", "next"}, r.log, driver)
	}
}

func TestStoppingManyCoroutinesKeepsToPollsBudget(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r, running := newRig(t, config{}), 0
		var cancels []func()
		for range 100 {
			cancels = append(cancels, r.Background(gametick.Coroutine("slow to end", func(yield func() bool) error {
				for running++; yield(); {
				}
				r.spend(ms)
				running--
				return nil
			})))
		}
		r.gameTicks(1)
		r.post(gametick.Each("cancel", cancels, func(cancel func()) error { cancel(); return nil }))
		r.host(2*time.Second, func(took time.Duration) { require.LessOrEqual(t, took, 5*ms) })
		assert.Zero(t, running)
	})
}
