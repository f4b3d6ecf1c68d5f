package grid_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/grid"
)

const ms = time.Millisecond

const maxLag = 50 * ms

func started() *grid.Grid {
	g := grid.New(500*ms, 10)
	g.Enter(9, 0, maxLag, 1)
	return &g
}

func entry(_ int, e grid.Entry) grid.Entry { return e }

func TestAWindowHoldsItsStartButNotItsDeadline(t *testing.T) {
	assert.Equal(t, grid.Entry{Late: 50*ms - 1}, entry(started().Enter(0, 100*ms-1, maxLag, 1)))
	assert.Equal(t, grid.Entry{Skipped: 1}, entry(started().Enter(0, 100*ms, maxLag, 1)))
	assert.Equal(t, 1, started().Overrun(0, 100*ms))
	assert.Equal(t, 2, started().Overrun(0, 100*ms+1))
}

func TestAForcedDrainMovesNoWindow(t *testing.T) {
	g := started()
	engine, e := g.EnterDrain(0, 10*ms, maxLag)
	assert.Equal(t, grid.Entry{Skipped: 8}, e)
	assert.Equal(t, 9, engine)
	assert.Equal(t, 500*ms, g.Due(9, 10*ms))
	assert.Equal(t, grid.Entry{First: true, Skipped: 9}, entry(g.EnterDrain(9, 20*ms, maxLag)))
}

func TestAStretchLengthensEveryWindow(t *testing.T) {
	g := started()
	assert.Equal(t, grid.Entry{First: true}, entry(g.Enter(9, 500*ms, maxLag, 1.5)))
	assert.Equal(t, 250*ms, g.Stretched())
	assert.Equal(t, []time.Duration{500 * ms, 75 * ms, 575 * ms}, []time.Duration{g.Period(), g.Window(), g.Due(0, 500*ms)})
}

func TestAFrozenGridKeepsWhatWasLeftOfTheWindow(t *testing.T) {
	g := started()
	g.Freeze(20*ms, true)
	assert.Equal(t, grid.Never, g.Due(0, time.Hour))
	assert.Equal(t, time.Hour+30*ms, g.WindowEnd(0, time.Hour))
	g.SetSpeed(time.Hour, 2)
	g.Freeze(2*time.Hour, false)
	assert.Equal(t, 2*time.Hour+15*ms, g.Due(0, 2*time.Hour))
	assert.InDelta(t, 0.04, g.Alpha(2*time.Hour), 1e-9)
	assert.Equal(t, 20*ms, g.Running(2*time.Hour))
}

func TestSlowingDownDoesNotMultiplyLateness(t *testing.T) {
	g := started()
	g.SetSpeed(510*ms, 0.01)
	assert.Equal(t, grid.Entry{First: true, Late: 10 * ms}, entry(g.Enter(9, 510*ms, maxLag, 1)))
}

func TestAlphaHeadsForTheExpectedEnd(t *testing.T) {
	g := started()
	assert.InDelta(t, 0.5, g.Alpha(250*ms), 1e-9)
	g.ExpectEnd(250*ms, time.Second)
	assert.InDelta(t, 0.75, g.Alpha(750*ms), 1e-9)
	g.ExpectEnd(1750*ms, time.Second) // the first estimate was too early, but nobody saw that
	assert.InDelta(t, 0.875, g.Alpha(1750*ms), 1e-9)
	assert.InDelta(t, 1, g.Alpha(2750*ms), 0)
}
