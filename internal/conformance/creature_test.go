package conformance_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// withWorkers runs a test under synctest, which also fails it if a goroutine is left over.
func withWorkers(t *testing.T, workers []int, test func(t *testing.T, workers int)) {
	for _, n := range workers {
		t.Run(fmt.Sprint(n, " workers"), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, n) }) })
	}
}

func TestATurnSeesItsIDTickAndSnapshot(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{FirstTick: 40})
	r.add(1, func(*turn) { r.spend(window) })
	r.add(9, func(t *turn) { r.log = append(r.log, fmt.Sprint(t.ID(), t.Tick(), t.World(), t.Missed())) })
	r.gameTicks(2)
	assert.Equal(t, []string{"9 40.1 0 0", "9 41.1 41 0"}, r.log)
}

func TestDebtIsRepaidInTurns(t *testing.T) {
	t.Parallel()
	for cost, lost := range map[time.Duration]int{55 * ms: 0, 55*ms + 1: 1, 105 * ms: 10, time.Hour: 90} {
		withWorkers(t, []int{0, 2}, func(t *testing.T, workers int) {
			r := newRig(t, config{Workers: workers, Limits: gametick.Limits{Quantum: 5 * ms}})
			r.add(1, func(t *turn) {
				if t.Emit(t.Missed()); t.Tick().Game == 0 {
					r.spend(cost)
				}
			})
			r.gameTicks(lost + 3)
			assert.Equal(t, []int{0, lost, 0}, pluck(r.events, func(e event) int { return e.Value }))
			assert.EqualValues(t, 3, r.Stats().Turns)
			if require.Len(t, r.faults, min(1, lost)); lost > 0 {
				assert.Equal(t, gametick.Fault{ID: 1, Tick: tick{Game: 1}, Err: gametick.ErrInDebt}, r.faults[0])
			}
		})
	}
}

func TestASpikeIsForgivenAndAHabitAveragesOneQuantum(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Limits: gametick.Limits{Quantum: 5 * ms}})
	turns := map[id]int{}
	r.add(1, func(t *turn) {
		if turns[1]++; t.Tick().Game == 3 {
			r.spend(39 * ms)
		}
		r.spend(ms)
	})
	r.add(2, func(*turn) { turns[2]++; r.spend(40 * ms) })
	r.gameTicks(800)
	assert.Equal(t, 800, turns[1])
	assert.InDelta(t, 800*5/40, turns[2], 2)
	assert.NotContains(t, pluck(r.faults, culpritOf), id(1))
	assert.Len(t, r.faults, turns[2]-1, "one for each run of lost turns")
}

func TestAFaultRemovesOnlyThatCreatureAndDropsOnlyThatTurnsEvents(t *testing.T) {
	t.Parallel()
	panicked := func(t *testing.T, err error, value any, text string) {
		var p *gametick.PanicError
		require.ErrorAs(t, err, &p)
		assert.Equal(t, value, p.Value)
		assert.Contains(t, string(p.Stack), "creature_test.go")
		assert.EqualError(t, p, text)
	}
	for name, c := range map[string]struct {
		workers   []int
		misbehave func(*turn) error
		check     func(*testing.T, error)
	}{
		"error": {[]int{0, 1, 3}, func(*turn) error { return errBoom }, func(t *testing.T, err error) { assert.Equal(t, errBoom, err) }},
		"panic": {[]int{0, 1, 3}, func(*turn) error { panic("ouch") }, func(t *testing.T, err error) {
			panicked(t, err, "ouch", "gametick: the creature panicked: ouch")
		}},
		"Goexit": {[]int{1, 3}, func(*turn) error { runtime.Goexit(); return nil }, func(t *testing.T, err error) {
			panicked(t, err, nil, "gametick: the creature called runtime.Goexit")
		}},
		"flood": {[]int{0, 1, 3}, func(t *turn) error { t.Emit(0); t.Emit(0); return nil }, func(t *testing.T, err error) {
			assert.Equal(t, gametick.ErrTooManyEvents, err)
		}},
		"timeout": {[]int{0, 1, 3}, func(*turn) error { time.Sleep(time.Second); return nil }, func(t *testing.T, err error) {
			assert.Equal(t, gametick.ErrTimeout, err)
		}},
		"timeout with a traceback": {[]int{0, 1, 3}, func(t *turn) error {
			<-t.Context().Done()
			time.Sleep(ms)
			return errors.Join(errBoom, t.Context().Err())
		}, func(t *testing.T, err error) {
			for _, want := range []error{gametick.ErrTimeout, errBoom, context.DeadlineExceeded} {
				assert.ErrorIs(t, err, want)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withWorkers(t, c.workers, func(t *testing.T, workers int) {
				r := newRig(t, config{Workers: workers, Limits: gametick.Limits{Timeout: time.Second, MaxEvents: 2}})
				good := func(t *turn) { t.Emit(0); t.Emit(0); assert.NoError(r.t, t.Context().Err()) }
				r.add(1, good)
				require.NoError(t, r.Add(2, func(t *turn) error {
					if t.Emit(0); t.Tick().Game == 1 {
						return c.misbehave(t)
					}
					return nil
				}))
				r.add(3, good)
				r.gameTicks(2)
				synctest.Wait()
				r.gameTicks(1)
				assert.Equal(t, []id{1, 1, 2, 3, 3, 1, 1, 3, 3, 1, 1, 3, 3}, pluck(r.events, senderOf))
				require.Len(t, r.faults, 1)
				assert.Equal(t, gametick.Fault{ID: 2, Tick: tick{Game: 1}, Err: r.faults[0].Err, Removed: true}, r.faults[0])
				c.check(t, r.faults[0].Err)
				assert.Equal(t, []id{2}, r.removed)
				r.add(2, good)
			})
		})
	}
}

func TestGoexitOnTheDrivingGoroutineLeavesTheLoopUsable(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.addMany(2, 0)
	r.Remove(0)
	r.add(0, func(t *turn) { t.Emit(0); runtime.Goexit() })
	done := make(chan struct{})
	go func() { defer close(done); _ = r.GameTick() }()
	<-done
	r.gameTicks(1)
	assert.Equal(t, []id{1}, pluck(r.events, senderOf))
	assert.Equal(t, []id{0}, pluck(r.faults, culpritOf))
}

func TestAFloodIsNotStored(t *testing.T) {
	r := newRig(t, config{Limits: gametick.Limits{MaxEvents: 10}})
	var allocs float64
	r.add(1, func(t *turn) {
		allocs = testing.AllocsPerRun(1, func() {
			for range 100_000 {
				t.Emit(0)
			}
		})
	})
	r.gameTicks(1)
	assert.Zero(t, allocs)
	assert.Len(t, r.faults, 1)
}

func TestAFaultSparesTheNewOwnerOfTheID(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	require.NoError(t, r.Add(1, func(*turn) error {
		r.Remove(1)
		r.add(1, func(t *turn) { t.Emit(0) })
		return errBoom
	}))
	r.gameTicks(3)
	assert.Len(t, r.events, 2)
	assert.Equal(t, []id{1}, r.removed)
}

func TestAPanicInOnFaultLosesNoOtherNotice(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{0, 2}, func(t *testing.T, workers int) {
		var faults, removed []id
		l, err := gametick.New(game{}, config{
			Workers:  workers,
			OnFault:  func(f gametick.Fault) { faults = append(faults, f.ID); panic("fault") },
			OnRemove: func(who id) { removed = append(removed, who); panic("remove") },
		})
		require.NoError(t, err)
		for who := range id(3) {
			require.NoError(t, l.Add(who, func(*turn) error { return errBoom }))
		}
		for range 6 {
			assert.Panics(t, func() { _ = l.GameTick() })
		}
		require.NoError(t, l.Close())
		assert.Equal(t, upTo[id](3), faults)
		assert.Equal(t, upTo[id](3), removed)
	})
}

func TestFaultsAreLoggedAsTextByDefault(t *testing.T) {
	var out bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&out)
	synctest.Test(t, func(t *testing.T) {
		l, err := gametick.New(game{}, config{Limits: gametick.Limits{Quantum: ms}})
		require.NoError(t, err)
		require.NoError(t, l.Add(1, func(*turn) error { panic("\x1b[2J\nforged line") }))
		require.NoError(t, l.Add(2, func(*turn) error { time.Sleep(time.Second); return nil }))
		require.NoError(t, errors.Join(l.GameTick(), l.GameTick()))
	})
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	require.Len(t, lines, 2)
	assert.Regexp(t, `ERROR gametick: creature removed creature=1 tick=0.0 .*forged line.* stack=.*creature_test.go`, lines[0])
	assert.Contains(t, lines[1], "WARN gametick: creature is losing turns creature=2 tick=1.0")
	assert.NotContains(t, out.String(), "\x1b")
}

func TestMoreHungCreaturesThanWorkersLeaveTheGameRunning(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{1, 2}, func(t *testing.T, workers int) {
		r := newSystemRig(t, config{Workers: workers, Limits: gametick.Limits{Timeout: 300 * ms}})
		release := make(chan struct{})
		for who := range id(10) {
			r.add(who, func(t *turn) {
				if t.Emit(int(who)); who%2 == 1 {
					<-release
					for range 1000 { // beside the turns of a later game tick
						t.Emit(-1)
					}
					assert.Equal(r.t, []any{who, int64(0), 0}, []any{t.ID(), t.Tick().Game, t.World()})
					assert.Equal(r.t, gametick.ErrTimeout, context.Cause(t.Context()))
					panic("nobody hears this")
				}
			})
		}
		r.run(3)
		hung := []id{1, 3, 5, 7, 9}
		assert.Equal(t, hung, pluck(r.faults, culpritOf))
		assert.Empty(t, r.removed, "their turns have not returned")

		close(release)
		r.run(2)
		assert.ElementsMatch(t, hung, r.removed)
		assert.Len(t, r.faults, 5)
		assert.Equal(t, slices.Repeat([]int{0, 2, 4, 6, 8}, 5), pluck(r.events, func(e event) int { return e.Value }))
	})
}

func TestCloseDoesNotWaitForATurnLeftBehind(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{1}, func(t *testing.T, workers int) {
		r := newSystemRig(t, config{Workers: workers, Limits: gametick.Limits{Timeout: time.Second}})
		r.add(1, func(*turn) { time.Sleep(time.Hour) })
		r.gameTicks(1)
		require.NoError(t, r.Close())
		assert.Equal(t, time.Second, r.now())
		assert.Empty(t, r.removed)
		time.Sleep(time.Hour)
		require.NoError(t, r.Close())
		assert.Equal(t, []id{1}, r.removed)
	})
}

func TestTimeoutIsOnTheSystemClock(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{0, 1}, func(t *testing.T, workers int) {
		r := newRig(t, config{Workers: workers, Limits: gametick.Limits{Timeout: time.Second}})
		r.add(1, func(t *turn) { r.spend(time.Hour); time.Sleep(time.Second - 1); t.Emit(0) })
		r.gameTicks(2)
		assert.Empty(t, r.faults)
		assert.Len(t, r.events, 2)
	})
}

func TestWorkersShareTheWindowAndRespectItsDeadline(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{1, 2, 4}, func(t *testing.T, workers int) {
		r := newSystemRig(t, config{Workers: workers})
		var running atomic.Int32
		for who := range id(12 * workers) {
			r.add(who, func(t *turn) { running.Add(1); time.Sleep(10 * ms); t.Emit(0); running.Add(-1) })
		}
		r.afterTick = func(report) { assert.Zero(t, running.Load()) }
		r.run(1)
		assert.Equal(t, []int{5 * workers, 5 * workers, 2 * workers, 0}, pluck(r.reports[:4], turnsOf))
		assert.Equal(t, upTo(id(12*workers)), pluck(r.events, senderOf))
	})
}

func TestWorkersStartNothingPerTurn(t *testing.T) {
	withWorkers(t, []int{2}, func(t *testing.T, workers int) {
		l, err := gametick.New(game{}, config{Workers: workers, Limits: gametick.Limits{Timeout: time.Second}})
		require.NoError(t, err)
		for who := range id(10_000) {
			require.NoError(t, l.Add(who, func(t *turn) error { return nil }))
		}
		assert.Less(t, testing.AllocsPerRun(10, func() { _ = l.GameTick() }), 20.0)
	})
}

func TestATimeoutEndsNoOtherTurnsContext(t *testing.T) {
	t.Parallel()
	withWorkers(t, []int{0, 1}, func(t *testing.T, workers int) {
		r := newRig(t, config{Workers: workers, Limits: gametick.Limits{Timeout: time.Second}})
		var innocent context.Context
		r.add(1, func(t *turn) { innocent = t.Context() })
		r.add(2, func(t *turn) { <-t.Context().Done() })
		r.gameTicks(1)
		assert.Len(t, r.faults, 1)
		assert.NoError(t, innocent.Err())
	})
}

func TestIdleWorkersKeepNoSnapshotAlive(t *testing.T) {
	type world = *[1024]byte
	var first weak.Pointer[[1024]byte]
	l, err := gametick.New(gametick.Game[world, int]{Publish: func(tick) world { return new([1024]byte) }}, config{Workers: 2})
	require.NoError(t, err)
	require.NoError(t, l.GameTick())
	require.NoError(t, l.Add(1, func(t *gametick.Turn[world, int]) error { first = weak.Make(t.World()); l.Remove(1); return nil }))
	for range 3 {
		require.NoError(t, l.GameTick())
	}
	runtime.GC()
	assert.Nil(t, first.Value())
	runtime.KeepAlive(l)
}
