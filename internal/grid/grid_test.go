package grid_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/grid"
)

const ms = time.Millisecond

func started() *grid.Grid {
	g := grid.New(500*ms, 10, 50*ms)
	g.Enter(0, 1)
	return &g
}

func TestAWindowHoldsItsStartButNotItsDeadline(t *testing.T) {
	assert.Equal(t, grid.Entry{Late: 50*ms - 1}, started().Enter(100*ms-1, 1))
	assert.Equal(t, grid.Entry{Skipped: 1}, started().Enter(100*ms, 1))
	assert.Equal(t, 1, started().Overrun(100*ms))
	assert.Equal(t, 2, started().Overrun(100*ms+1))
}

func TestTheDrainHasNoDeadlineAndAHurryMovesNoWindow(t *testing.T) {
	g := started()
	assert.Equal(t, grid.Entry{Skipped: 8}, g.EnterDrain(10*ms))
	assert.Equal(t, grid.Never, g.Deadline(10*ms))
	assert.Equal(t, 500*ms, g.Due(10*ms))
	assert.Equal(t, grid.Entry{First: true, Skipped: 9}, g.EnterDrain(20*ms))
}

func TestAStretchLengthensEveryWindow(t *testing.T) {
	g := started()
	g.EnterDrain(0)
	assert.Equal(t, grid.Entry{First: true}, g.Enter(500*ms, 1.5))
	assert.Equal(t, 250*ms, g.Stretched())
	assert.Equal(t, []time.Duration{500 * ms, 75 * ms, 575 * ms}, []time.Duration{g.Period(), g.Window(), g.Due(500 * ms)})
}

func TestAFrozenGridKeepsWhatWasLeftOfTheWindow(t *testing.T) {
	g := started()
	g.Freeze(20*ms, true)
	assert.Equal(t, grid.Never, g.Due(time.Hour))
	assert.Equal(t, time.Hour+30*ms, g.Deadline(time.Hour))
	g.SetSpeed(time.Hour, 2)
	g.Freeze(2*time.Hour, false)
	assert.Equal(t, 2*time.Hour+15*ms, g.Due(2*time.Hour))
	assert.InDelta(t, 0.04, g.Alpha(2*time.Hour), 1e-9)
}

func TestSlowingDownDoesNotMultiplyLateness(t *testing.T) {
	g := started()
	g.EnterDrain(0)
	g.SetSpeed(510*ms, 0.01)
	assert.Equal(t, grid.Entry{First: true, Late: 10 * ms}, g.Enter(510*ms, 1))
}
