package conformance_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick"
)

func TestWorkFillsEachWindowAndTheLastDrains(t *testing.T) {
	t.Parallel()
	r := newMockRig(t, config{})
	r.addMany(20, 10*ms)
	r.everyTick(r.steps("move", 40, 10*ms))
	r.gameTicks(1)
	assert.Equal(t, []int{5, 5, 5, 5, 0, 0, 0, 0, 0, 0}, pluck(r.reports, turnsOf))
	assert.Equal(t, []int{0, 0, 0, 0, 5, 5, 5, 5, 5, 15}, pluck(r.reports, stepsOf))
	assert.Equal(t, gametick.PhaseRollUp, r.reports[3].Phase, "RollUp does not start at the deadline")
	assert.Equal(t, report{Tick: tick{Engine: 9}, Phase: gametick.PhaseDone, Steps: 15, WorkTime: 150 * ms}, r.reports[9])
}

func TestPhasesRunOnceInOrderAfterTheFrame(t *testing.T) {
	t.Parallel()
	r := newMockRig(t, config{EngineTicks: 1})
	say := func(s string) { r.log = append(r.log, s) }
	r.render = func(frame) { say("frame") }
	r.begin = func(tick) { say("begin") }
	r.add(1, func(*turn) { say("turn") })
	r.rollUp = func(tick, []event) []task { say("roll-up"); return []task{r.note("task")} }
	r.publish = func(tick) { say("publish") }
	r.gameTicks(2)
	assert.Equal(t, slices.Repeat([]string{"frame", "begin", "turn", "roll-up", "task", "publish"}, 2), r.log)
}

func TestNoHookStartsAtTheDeadline(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	var engines []int
	fill := func(k tick) { engines = append(engines, k.Engine); r.spend(window) }
	r.render = func(f frame) {
		if f.Tick.Engine == 0 {
			r.spend(window)
		}
	}
	r.begin, r.publish = fill, fill
	r.add(1, func(t *turn) { fill(t.Tick()) })
	r.rollUp = func(k tick, _ []event) []task { fill(k); return []task{do("task", func() { fill(r.Frame().Tick) })} }
	r.gameTicks(1)
	assert.Equal(t, []int{1, 2, 3, 4, 5}, engines)
}

func TestEveryCreatureRunsOnceBeforeRollUpHoweverLongThatTakes(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(100, 10*ms)
	r.run(2)
	assert.Equal(t, slices.Repeat(upTo[id](100), 2), pluck(r.events, senderOf))
	assert.Equal(t, 550*ms, r.reports[9].WorkTime)
	assert.Equal(t, 500*ms, r.reports[10].Lost)
}

func TestEventsComeByRisingIDThenAsEmitted(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	for _, who := range []id{7, 2, 1 << 63} {
		r.add(who, func(t *turn) { t.Emit(1); t.Emit(2) })
	}
	r.gameTicks(1)
	assert.Equal(t, []id{2, 2, 7, 7, 1 << 63, 1 << 63}, pluck(r.events, senderOf))
	assert.Equal(t, []int{1, 2, 1, 2, 1, 2}, pluck(r.events, func(e event) int { return e.Value }))
}

func TestEventsStayTheGamesUntilPublishReturns(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(3, 60*ms)
	var kept, seen []event
	r.rollUp = func(_ tick, events []event) []task { kept = events; return []task{r.steps("slow", 3, 60*ms)} }
	r.publish = func(tick) { seen = slices.Clone(kept) }
	r.gameTicks(1)
	assert.Equal(t, []id{0, 1, 2}, pluck(seen, senderOf))
}

func TestShuffleDependsOnlyOnTheSeedAndTheGameTick(t *testing.T) {
	t.Parallel()
	orders := func(seed uint64, first int64, adding []int) [][]id {
		r := newRig(t, config{Shuffle: seed, FirstTick: first})
		for _, i := range adding {
			r.add(id(i), func(t *turn) { t.Emit(0) })
		}
		r.gameTicks(2)
		return slices.Collect(slices.Chunk(pluck(r.events, senderOf), len(adding)))
	}
	base := orders(1, 0, upTo(50))
	assert.ElementsMatch(t, upTo[id](50), base[0])
	assert.NotEqual(t, base[0], base[1])
	assert.Equal(t, base[1], orders(1, 1, rand.New(rand.NewPCG(1, 1)).Perm(50))[0])
	assert.NotEqual(t, base[0], orders(2, 0, upTo(50))[0])
}

func TestRosterChangesCountFromTheNextGameTick(t *testing.T) {
	t.Parallel()
	const a, b, c, d = 1, 2, 3, 4
	r := newMockRig(t, config{})
	emit := func(t *turn) { t.Emit(0) }
	r.add(a, emit)
	r.add(b, func(t *turn) { emit(t); r.Remove(b); r.add(d, emit) })
	r.add(c, emit)
	r.gameTicks(1)
	assert.Empty(t, r.removed)
	r.gameTicks(1)
	assert.Equal(t, []id{a, b, c, a, c, d}, pluck(r.events, senderOf))
	assert.Equal(t, []id{b}, r.removed)
}

func TestTheFirstFrameIsTooLateToChangeItsGameTick(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.add(1, func(t *turn) { t.Emit(0) })
	r.render = func(f frame) {
		if f.Tick == (tick{}) {
			r.Remove(1)
			r.add(2, func(t *turn) { t.Emit(0) })
			r.post(r.note("post"))
		}
	}
	r.gameTicks(1)
	assert.Empty(t, r.log)
	r.gameTicks(1)
	assert.Equal(t, []id{1, 2}, pluck(r.events, senderOf))
	assert.Equal(t, []string{"post"}, r.log)
}

func TestRemoveFreesTheIDAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.add(1, func(t *turn) { t.Emit(10) })
	r.gameTicks(1)
	r.Remove(1)
	r.Remove(1)
	r.add(1, func(t *turn) { t.Emit(20) })
	r.Remove(1)
	r.add(1, func(t *turn) { t.Emit(30) })
	r.gameTicks(1)
	assert.Equal(t, []event{{From: 1, Value: 10}, {From: 1, Value: 30}}, r.events)
	assert.Equal(t, []id{1, 1}, r.removed)
}

func TestTasksRunAsPostsThenTimersThenRollUps(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.everyTick(r.note("roll-up 1"), r.note("roll-up 2"))
	r.AfterTicks(1, r.note("timer 1"))
	r.post(r.note("post 1"))
	r.AfterTicks(1, r.note("timer 2"))
	r.post(r.note("post 2"))
	r.gameTicks(1)
	assert.Equal(t, []string{"post 1", "post 2", "timer 1", "timer 2", "roll-up 1", "roll-up 2"}, r.log)
}

func TestTasksKeepTheirOrderAcrossEngineTicks(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	var order []int
	for i := range 100 {
		r.AfterTicks(1, do("timer", func() { r.spend(3 * ms); order = append(order, i) }))
	}
	r.gameTicks(1)
	assert.Equal(t, upTo(100), order)
	assert.Positive(t, r.reports[5].Steps)
}

func TestATaskValueCanBeQueuedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	var got []int
	each := gametick.Each("each", []int{1, 2}, func(n int) error { got = append(got, n); return nil })
	r.everyTick(each, gametick.Each("empty", nil, func(int) error { return errBoom }), each)
	r.gameTicks(2)
	assert.Equal(t, slices.Repeat([]int{1, 2}, 4), got)
}
