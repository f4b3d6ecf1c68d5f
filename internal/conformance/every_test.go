package conformance_test

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// when returns a task that notes the game ticks in which it runs.
func (r *rig) when(ticks *[]int64) task {
	return do("when", func() { *ticks = append(*ticks, r.LatestTick()+1) })
}

func TestEveryRepeatsUntilItIsCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	var third, each, twice []int64
	cancel := r.Every(3, r.when(&third))
	r.Every(0, r.when(&each))
	var stop func()
	stop = r.Every(2, do("twice", func() {
		if twice = append(twice, r.LatestTick()+1); len(twice) == 2 {
			stop()
		}
	}))
	assert.Equal(t, 3, r.Stats().Pending)
	r.gameTicks(9)
	assert.Equal(t, 2, r.Stats().Pending)
	cancel()
	r.gameTicks(3)
	assert.Equal(t, [][]int64{{2, 5, 8}, {1, 3}, upTo[int64](12)}, [][]int64{third, twice, each})
	require.NoError(t, r.Close())
	assert.Zero(t, r.Stats().Pending)
	assert.Panics(t, func() { r.Every(1, task{}) })
}

func TestEveryStartsAnyTaskAfreshAndOutlivesItsErrors(t *testing.T) {
	t.Parallel()
	steps := 0
	step := func() error { steps++; return errBoom }
	for _, repeated := range []task{
		gametick.Do("do", step),
		gametick.Each("each", []int{1}, func(int) error { return step() }),
		gametick.Steps("steps", func() (bool, error) { return true, step() }),
		gametick.Coroutine("coroutine", func(yield func() bool) error { yield(); return step() }),
		gametick.Lazy("lazy", []int{1}, func(int) task { return gametick.Do("built", step) }),
	} {
		r := newRig(t, config{})
		steps = 0
		r.Every(1, repeated)
		for range 3 {
			require.ErrorIs(t, r.GameTick(), errBoom, repeated.Name())
			r.gameTicks(1)
		}
		assert.Equal(t, 3, steps, repeated.Name())
	}
}

func TestAnEveryTakesItsPlaceAmongTheTimersWhenItIsSetAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.Every(2, r.note("every"))
	r.AfterTicks(4, r.note("set before"))
	r.gameTicks(2)
	r.AfterTicks(2, r.note("set after"))
	r.gameTicks(2)
	assert.Equal(t, []string{"every", "set before", "every", "set after"}, r.log)
}

// queues are all the places where a task can wait.
var queues = map[string]func(*rig, task){
	"Post":            func(r *rig, t task) { r.post(t) },
	"AfterTicks":      func(r *rig, t task) { r.AfterTicks(3, t) },
	"Every":           func(r *rig, t task) { r.Every(1, t) },
	"Background":      func(r *rig, t task) { r.Background(t) },
	"a Spread's work": func(r *rig, t task) { r.Spread(3, t, r.note("apply")) },
	"a Spread's end":  func(r *rig, t task) { r.Spread(3, r.steps("work", 1, 0), t) },
	"RollUp":          func(r *rig, t task) { r.everyTick(t) },
	"Lazy":            func(r *rig, t task) { r.post(gametick.Lazy("lazy", []task{t}, func(t task) task { return t })) },
	"Between":         func(r *rig, t task) { r.publish = func(tick) { require.NoError(r.t, r.Between(t)) } },
}

func TestATaskEndsWithItsCreatureWhereverItWaits(t *testing.T) {
	t.Parallel()
	for place, queue := range queues {
		for ending, end := range map[string]func(*rig){
			"nothing": func(*rig) {},
			"Remove":  func(r *rig) { r.Remove(1) },
			"Remove and Add": func(r *rig) {
				r.Remove(1)
				r.add(1, func(*turn) {})
			},
			"the outer one's Remove": func(r *rig) { r.Remove(2) },
			"a Reset that stays": func(r *rig) {
				s, _ := r.State(nil)
				require.NoError(t, r.Reset(s, func(id) gametick.Creature[int, int] { return func(*turn) error { return nil } }))
			},
		} {
			r := newRig(t, config{})
			r.addMany(3, 0)
			r.gameTicks(1)
			queue(r, r.For(2, r.For(1, r.note("owned"))))
			end(r)
			r.gameTicks(2)
			if ending != "nothing" {
				assert.Zero(t, r.Stats().Pending, "%s, %s", place, ending)
			}
			r.gameTicks(3)
			assert.Equal(t, ending == "nothing", len(r.log) > 0, "%s, %s: %v", place, ending, r.log)
		}
	}
}

func TestATaskOfNoCreatureIsNotQueued(t *testing.T) {
	t.Parallel()
	for place, queue := range queues {
		r := newRig(t, config{})
		orphan := r.For(1, r.note("owned"))
		r.addMany(2, 0) // too late
		queue(r, orphan)
		if s := r.Stats(); place != "Lazy" {
			assert.Zero(t, s.Pending+s.Inbox, place)
		}
		r.gameTicks(4)
		assert.Empty(t, r.log, place)
	}
	assert.Panics(t, func() { newRig(t, config{}).For(1, task{}) })
}

func TestAFaultEndsACreaturesTasksInThatGameTickButNotItsSuccessors(t *testing.T) {
	t.Parallel()
	for _, workers := range []int{0, 2} {
		r := newRig(t, config{Workers: workers})
		require.NoError(t, r.Add(1, func(*turn) error { return errBoom }))
		require.NoError(t, r.Add(2, func(*turn) error {
			r.Remove(2)
			r.add(2, func(*turn) {})
			r.AfterTicks(1, r.For(2, r.note("the successor's")))
			return errBoom
		}))
		r.Every(1, r.For(1, r.note("the first one's")))
		r.post(r.For(2, r.note("the second one's")))
		r.gameTicks(3)
		assert.Equal(t, []string{"the successor's"}, r.log)
		assert.Zero(t, r.Stats().Pending)
	}
}

func TestARemovedCreaturesEventStillArrivesAndForDropsItsTask(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(2, 0)
	r.rollUp = func(_ tick, events []event) (tasks []task) {
		for _, e := range events {
			tasks = append(tasks, r.For(e.From, do("strike", func() { r.log = append(r.log, "strike"); r.Remove(1 - e.From) })))
		}
		return tasks
	}
	r.gameTicks(1)
	assert.Len(t, r.events, 2)
	assert.Equal(t, []string{"strike"}, r.log)
}

func TestATaskThatHasStartedTakesNoFurtherStepAndItsDefersRun(t *testing.T) {
	t.Parallel()
	for place, queue := range queues {
		for kind, build := range map[string]func(*rig, func()) task{
			"Each": func(_ *rig, step func()) task {
				return gametick.Each("each", upTo(9), func(int) error { step(); return nil })
			},
			"Coroutine": func(r *rig, step func()) task {
				return gametick.Coroutine("coroutine", func(yield func() bool) error {
					defer func() { r.log = append(r.log, "deferred") }()
					for step(); yield(); step() {
					}
					return nil
				})
			},
			"Lazy": func(_ *rig, step func()) task {
				return gametick.Lazy("lazy", upTo(9), func(int) task { return do("built", step) })
			},
		} {
			r, steps := newRig(t, config{}), 0
			r.addMany(2, 0)
			queue(r, r.For(1, build(r, func() {
				if steps++; steps == 2 {
					r.Remove(1)
				}
			})))
			r.run(30)
			assert.Equal(t, 2, steps, "%s in %s", kind, place)
			assert.Equal(t, map[string][]string{"Coroutine": {"deferred"}}[kind], r.log, "%s in %s", kind, place)
		}
	}
}

func TestATaskIsFreedByTheEndOfTheGameTickAfterItsCreaturesEnd(t *testing.T) {
	for _, held := range []bool{false, true} {
		r := newRig(t, config{})
		r.addMany(1, 0)
		r.Hold(held)
		captured := new([64]byte)
		gone := weak.Make(captured)
		cancel := r.Every(1000, r.For(0, do("holds", func() { captured[0]++ })))
		r.Remove(0)
		r.gameTicks(1)
		runtime.GC()
		assert.Nil(t, gone.Value())
		cancel()
	}
}

func TestTheTimersOfACreatureThatLivesOnDoNotPileUp(t *testing.T) {
	r := newRig(t, config{EngineTicks: 1})
	r.add(0, func(*turn) {})
	before := liveHeap()
	for range 30 {
		for range 1000 {
			r.AfterTicks(1, r.For(0, do("runs", func() {})))
			r.AfterTicks(9, r.For(0, do("is cancelled", func() {})))()
		}
		r.gameTicks(1)
	}
	r.gameTicks(3)
	assert.Less(t, liveHeap()-before, int64(300_000))
	require.NoError(t, r.Close())
}

func TestDroppingManyTimersIsSliced(t *testing.T) {
	t.Parallel()
	const n = 100_000
	for _, owners := range []int{1, n} {
		r := rigOn(t, config{Clock: &tickingClock{}, Period: 100 * ms, EngineTicks: 5000, MaxLag: 1}, func(time.Duration) {}, func() time.Duration { return 0 })
		r.addMany(owners, 0)
		r.gameTicks(1)
		for i := range n {
			r.Every(1000, r.For(id(i%owners), fail("owned")))
		}
		for who := range id(owners) {
			r.Remove(who)
		}
		pending := map[int]bool{}
		r.afterTick = func(report) { pending[r.Stats().Pending] = true }
		r.gameTicks(1)
		assert.Greater(t, len(pending), 3, "it stops for deadlines, with %d owners: %v", owners, pending)
		assert.Zero(t, r.Stats().Pending)
	}
}

func TestATaskMayBelongToACreatureOfAnotherLoop(t *testing.T) {
	t.Parallel()
	home, abroad := newRig(t, config{}), newRig(t, config{})
	home.addMany(1, 0)
	abroad.Every(1, home.For(0, abroad.note("owned")))
	abroad.gameTicks(2)
	require.NoError(t, home.Close())
	abroad.gameTicks(2)
	assert.Len(t, abroad.log, 2)
	assert.Zero(t, abroad.Stats().Pending)
}
