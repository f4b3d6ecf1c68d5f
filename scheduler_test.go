package gametick_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick"
)

var everyFrame = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}

func TestCreaturesRunBeforeTasksAndBothStopAtEachDeadline(t *testing.T) {
	timeline{
		creatures: 12, steps: 10,
		wantFrames: everyFrame,
		wantTurns:  []int{5, 5, 2, 0, 0, 0, 0, 0, 0, 0},
		wantSteps:  []int{0, 0, 3, 5, 2, 0, 0, 0, 0, 0},
	}.check(t)
}

func TestTheLastEngineTickDrainsBothQueues(t *testing.T) {
	timeline{
		creatures: 60, steps: 20,
		wantFrames: everyFrame,
		wantTurns:  []int{5, 5, 5, 5, 5, 5, 5, 5, 5, 15},
		wantSteps:  []int{0, 0, 0, 0, 0, 0, 0, 0, 0, 20},
	}.check(t)
}

// No use of the API can cause one, so this calls the check itself.
func TestAnIllegalPhaseTransitionPanics(t *testing.T) {
	transition := gametick.PhaseTo
	assert.Equal(t, gametick.PhaseBegin, transition(gametick.PhaseDone, gametick.PhaseBegin))
	assert.PanicsWithValue(t, "gametick: illegal transition from phase tasks to roll-up", func() {
		transition(gametick.PhaseTasks, gametick.PhaseRollUp)
	})
	assert.PanicsWithValue(t, "gametick: illegal transition from phase done to Phase(6)", func() {
		transition(gametick.PhaseDone, gametick.PhaseDone+1)
	})
}
