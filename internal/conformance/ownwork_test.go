package conformance_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func TestFaultNoticesStopForFrames(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Workers: 2})
	r.onNotice = func() { r.spend(ms / 2) }
	for who := range id(400) {
		require.NoError(t, r.Add(who, func(*turn) error { return errBoom }))
	}
	r.run(2)
	assert.Equal(t, upTo[id](400), r.removed)
	assert.LessOrEqual(t, filmOf(r.frames, r.frameAt).worstGap, 51*ms)
}

// A tickingClock moves on by a microsecond at each reading, so even the loop's
// own work takes time on it.
type tickingClock struct{ spyClock }

func (c *tickingClock) Now() time.Time { return time.Unix(0, 1000*c.now.Add(1)) }

func TestTheLoopsOwnWorkIsSliced(t *testing.T) {
	t.Parallel()
	const n = 20_000
	idle := do("idle", func() {})
	for name, c := range map[string]struct {
		phase gametick.Phase // in which the work is done
		load  func(*rig)
	}{
		"joins": {gametick.PhaseBegin, func(r *rig) { r.addMany(n, 0) }},
		"leaves": {gametick.PhaseBegin, func(r *rig) {
			r.addMany(n, 0)
			r.gameTicks(1)
			for who := range id(n) {
				r.Remove(who)
			}
		}},
		"timers": {gametick.PhaseBegin, func(r *rig) {
			for range n {
				r.AfterTicks(1, idle)
			}
		}},
		"events": {gametick.PhaseRollUp, func(r *rig) {
			for who := range id(300) {
				r.add(who, func(t *turn) {
					for range 1000 {
						t.Emit(0)
					}
				})
			}
		}},
		"RollUp's tasks": {gametick.PhaseTasks, func(r *rig) { r.everyTick(slices.Repeat([]task{r.steps("empty", 0, 0)}, n)...) }},
	} {
		clk := &tickingClock{}
		r := rigOn(t, config{Clock: clk, Period: 100 * ms, EngineTicks: 5000}, func(time.Duration) {}, func() time.Duration { return 0 })
		c.load(r)
		r.reports = nil
		r.gameTicks(1)
		stops := slices.DeleteFunc(r.reports, func(rep report) bool { return rep.Phase != c.phase })
		assert.GreaterOrEqual(t, len(stops), 2, name)
	}
}

func TestNoCreaturePaysForMoreRoomForEvents(t *testing.T) {
	r := newRig(t, config{})
	var allocated uint64
	var before, after runtime.MemStats
	for who := range id(2000) {
		r.add(who, func(t *turn) {
			runtime.ReadMemStats(&before)
			t.Emit(0)
			runtime.ReadMemStats(&after)
			allocated = max(allocated, after.TotalAlloc-before.TotalAlloc)
		})
	}
	r.gameTicks(1)
	assert.Less(t, allocated, uint64(8000), "an Emit that regrows the buffer of 2,000 events takes 32,000")
}
