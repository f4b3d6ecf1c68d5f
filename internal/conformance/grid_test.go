package conformance_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// stallAt makes the frame of one tick take d.
func (r *rig) stallAt(k tick, d time.Duration) {
	r.render = func(f frame) {
		if f.Tick == k {
			r.spend(d)
		}
	}
}

func TestWorkCausesNoDrift(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.render = func(frame) { r.spend(20 * ms) }
	r.spend(time.Hour) // the first driver call starts the grid, not New
	r.run(100)
	require.Len(t, r.frameAt, 1000)
	for n, at := range r.frameAt {
		require.Equal(t, time.Hour+time.Duration(n)*window, at)
	}
}

func TestRoundingDoesNotAddUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Period: time.Second, EngineTicks: 3})
	r.run(1001)
	assert.Equal(t, 1000*time.Second, r.frameAt[3000])
}

func TestASlowFrameSkipsTheFramesThatItCovers(t *testing.T) {
	t.Parallel()
	r := newMockRig(t, config{})
	r.stallAt(tick{}, 120*ms)
	r.gameTicks(1)
	assert.Equal(t, []int{0, 3, 4, 5, 6, 7, 8, 9}, pluck(r.frames, engineOf))
	assert.Equal(t, report{Tick: tick{Engine: 2}, Phase: gametick.PhaseDone, Skipped: 2, RenderTime: 120 * ms}, r.reports[0])
}

func TestAFrameThatEndsOnItsDeadlineSkipsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.stallAt(tick{}, window)
	r.run(1)
	assert.Equal(t, upTo(10), pluck(r.frames, engineOf))
}

func TestALateDriverGoesToThePresentWindowButNotPastTheDrain(t *testing.T) {
	t.Parallel()
	r := newMockRig(t, config{})
	r.engineTick()
	r.spend(170 * ms)
	assert.Equal(t, report{Tick: tick{Engine: 3}, Phase: gametick.PhaseDone, Skipped: 2, Late: 20 * ms}, r.engineTick())
	r.spend(time.Second)
	assert.Equal(t, report{Tick: tick{Engine: 9}, Phase: gametick.PhaseDone, Skipped: 5, Late: 720 * ms}, r.engineTick())
}

func TestLatenessIsCaughtUpToMaxLagAndLostBeyond(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ late, lost, next time.Duration }{
		{late: 30 * ms, next: 1000 * ms},
		{late: 30*ms + 1, lost: 30*ms + 1, next: 1030*ms + 1},
	} {
		r := newRig(t, config{MaxLag: 30 * ms})
		r.stallAt(tick{Engine: 9}, window+c.late)
		r.run(3)
		assert.Equal(t, c.lost, r.reports[10].Lost)
		assert.Equal(t, c.next, r.frameAt[20])
	}
}

func TestASuspendIsLostAndCausesNoBurst(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.stallAt(tick{Engine: 3}, 8*time.Hour)
	r.run(3)
	assert.Equal(t, tick{Engine: 9}, r.reports[3].Tick)
	assert.Equal(t, report{Tick: tick{Game: 1}, Phase: gametick.PhaseDone, Lost: 8*time.Hour - 350*ms}, r.reports[4])
	require.Len(t, r.frameAt, 24)
	for i := 5; i < 24; i++ {
		assert.Equal(t, window, r.frameAt[i]-r.frameAt[i-1])
	}
}

func TestOverloadBuildsNoBacklog(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.everyTick(r.steps("heavy", 70, 10*ms))
	r.run(20)
	r.everyTick(r.steps("light", 1, 10*ms))
	r.run(3)
	require.Len(t, r.frameAt, 230)
	for i := 201; i < 230; i++ {
		assert.Equal(t, window, r.frameAt[i]-r.frameAt[i-1])
	}
	assert.Equal(t, 20*200*ms, r.Stats().Lost)
}
