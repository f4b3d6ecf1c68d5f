package conformance_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestAStepErrorComesBackAtOnceAndTheNextCallGoesOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 7})
	r.everyTick(
		gametick.Each("each", []int{1, 2, 3}, func(n int) error {
			if r.log = append(r.log, fmt.Sprint(n)); n == 2 {
				return errBoom
			}
			return nil
		}),
		gametick.Steps("steps", func() (bool, error) { r.log = append(r.log, "step"); return true, errBoom }),
		r.note("last"),
	)
	rep, err := r.EngineTick()
	assert.Equal(t, &gametick.TaskError{Name: "each", Tick: tick{Game: 7}, Err: errBoom}, err)
	require.ErrorIs(t, err, errBoom)
	assert.Equal(t, 2, rep.Steps)
	assert.Equal(t, []string{"1", "2"}, r.log)

	require.EqualError(t, r.Run(t.Context()), `gametick: task "steps" at tick 7.0: boom`)
	r.gameTicks(1)
	assert.Equal(t, []string{"1", "2", "3", "step", "last"}, r.log)
	assert.Equal(t, upTo(10), pluck(r.frames, engineOf), "no frame is drawn twice")
	assert.Equal(t, 5, r.reports[0].Steps)
}

func TestAfterAnErrorALateCallMovesOnToTheNextEngineTick(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.everyTick(fail("bad"), r.note("good"))
	require.ErrorIs(t, r.GameTick(), errBoom)
	r.spend(window)
	assert.Equal(t, report{Tick: tick{Engine: 1}, Phase: gametick.PhaseDone, Steps: 1}, r.engineTick())
	assert.Len(t, r.reports, 2)
}

func TestAHookThatPanicsCountsAsRun(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"render", "begin", "roll-up", "step", "publish", "report"} {
		t.Run(victim, func(t *testing.T) {
			r := newRig(t, config{EngineTicks: 1})
			visit := func(name string) {
				if r.log = append(r.log, name); name == victim && len(r.frames) == 1 {
					panic(errBoom)
				}
			}
			r.render = func(frame) { visit("render") }
			r.begin = func(tick) { visit("begin") }
			r.rollUp = func(tick, []event) []task { visit("roll-up"); return nil }
			r.post(gametick.Steps("step", func() (bool, error) { visit("step"); return false, nil }))
			r.publish = func(tick) { visit("publish") }
			r.afterTick = func(report) { visit("report") }
			assert.PanicsWithValue(t, errBoom, func() { _ = r.GameTick() })
			for r.Stats().GameTicks < 2 {
				r.gameTicks(1)
			}
			assert.Equal(t, []string{
				"render", "begin", "roll-up", "step", "publish", "report",
				"render", "begin", "roll-up", "publish", "report",
			}, r.log)
		})
	}
}
