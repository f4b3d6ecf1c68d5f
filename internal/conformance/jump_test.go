package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

func (r *rig) state() gametick.State[int] {
	s, ok := r.State(nil)
	require.True(r.t, ok)
	return s
}

func idle(id) gametick.Creature[int, int] { return func(*turn) error { return nil } }

func TestResetReplacesCreaturesAndDropsClosuresInSlices(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Shuffle: 3})
	r.addMany(5, 0)
	r.gameTicks(2)
	saved := r.state()
	r.gameTicks(1)
	want := r.events[10:]

	r.events, r.onNotice = nil, func() { r.spend(ms) }
	for who := range id(500) {
		r.add(100+who, func(*turn) {})
	}
	r.gameTicks(1)
	r.add(9, func(*turn) {})
	r.post(r.note("post"))
	r.AfterTicks(1, r.note("timer"))
	r.Background(r.note("background"))
	r.Pause()
	require.NoError(t, r.Reset(saved, func(who id) gametick.Creature[int, int] {
		return func(t *turn) error { t.Emit(int(who)); return nil }
	}))
	frames := len(r.frames)
	assert.Equal(t, 4*ms, r.pollFor(3*time.Second, 4*ms))
	assert.Len(t, r.removed, 506)
	assert.Equal(t, frame{Tick: tick{Game: 2}, Prev: 2, Cur: 2}, r.Frame())
	assert.Equal(t, r.Frame(), r.frames[len(r.frames)-1])
	assert.Greater(t, len(r.frames), frames+10)

	r.events = nil
	r.gameTicks(1)
	assert.Equal(t, want, r.events)
	r.gameTicks(5)
	assert.Equal(t, []string{"background"}, r.log)
}

func TestResetToWhereTheLoopStandsKeepsItsClosures(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.gameTicks(1)
	r.AfterTicks(1, r.note("timer"))
	s := r.state()
	assert.Equal(t, 1, s.Timers)
	require.NoError(t, r.Reset(s, nil))
	r.gameTicks(2) // the first returns for the Reset
	assert.Equal(t, []string{"timer"}, r.log)
	assert.Equal(t, 2, r.Latest())
}

func TestResetRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	r, one := newRig(t, config{}), gametick.State[int]{Next: 7, Creatures: []gametick.CreatureState{{ID: 1}, {ID: 1}}}
	assert.ErrorContains(t, r.Reset(gametick.State[int]{Next: -1}, idle), "Next is -1")
	assert.ErrorContains(t, r.Reset(one, nil), "is nil")
	assert.ErrorIs(t, r.Reset(one, idle), gametick.ErrDuplicateID, "a loop that was never driven is reset at once")
	assert.EqualValues(t, 7, r.Frame().Tick.Game)
	require.NoError(t, r.Close())
	assert.Equal(t, gametick.ErrClosed, r.Reset(one, idle))
}

func TestStateIsTakenInSlices(t *testing.T) {
	t.Parallel()
	r, yields := newRig(t, config{}), 0
	r.addMany(10_000, 0)
	r.gameTicks(1)
	var sliced gametick.State[int]
	require.NoError(t, r.Between(gametick.Coroutine("state", func(yield func() bool) error {
		sliced, _ = r.State(func() bool { yields++; return r.Stats().Creatures > 0 && yield() })
		return nil
	})))
	want := r.state()
	r.gameTicks(1)
	assert.Equal(t, want, sliced)
	assert.Greater(t, yields, 50)
}

func TestFastForwardPlaysInAPauseUpToTheHorizon(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{Pacing: gametick.Smooth})
	r.addMany(5, 3*ms)
	r.Pause()
	r.SetHorizon(19)
	r.FastForward(39)
	assert.LessOrEqual(t, r.pollFor(2*time.Second, 4*ms), 6*ms)
	assert.Equal(t, 20, r.Latest())
	r.SetHorizon(math.MaxInt64)
	assert.Equal(t, 3*ms, r.pollFor(2*time.Second, 4*ms))
	assert.Equal(t, frame{Tick: tick{Game: 40}, Prev: 40, Cur: 40}, r.Frame())

	r.FastForward(math.MaxInt64)
	ctx, cancel := context.WithCancel(t.Context())
	r.publish = func(tick) { cancel() }
	require.ErrorIs(t, r.Run(ctx), context.Canceled)
	require.NoError(t, r.Close())
	assert.Equal(t, 41, r.Latest())
}

func TestWhatResetsCodeOrTheTaskAfterItSetsUpIsOfTheNewGame(t *testing.T) {
	t.Parallel()
	for _, next := range []int64{0, 100} {
		r := newRig(t, config{})
		r.gameTicks(20)
		note := func(name string) task {
			return do(name, func() { r.log = append(r.log, fmt.Sprint(name, r.Frame().Tick.Game-next)) })
		}
		require.NoError(t, r.Reset(gametick.State[int]{Next: next, Creatures: []gametick.CreatureState{{ID: 1}}}, func(who id) gametick.Creature[int, int] {
			r.AfterTicks(2, note("timer "))
			return idle(who)
		}))
		r.post(note("old post "))
		require.NoError(t, r.Between(do("set up", func() { r.post(note("post ")) })))
		r.gameTicks(4)
		assert.Equal(t, []string{"post 0", "timer 1"}, r.log)
	}
}

func TestCoroutinesThatResetDropsHaveEndedBeforeTheTaskAfterIt(t *testing.T) {
	t.Parallel()
	for _, drive := range []func(*rig){func(r *rig) { r.gameTicks(1) }, func(r *rig) { r.pollFor(time.Second, 4*ms) }} {
		r := newRig(t, config{})
		r.Spread(1000, gametick.Coroutine("search", func(yield func() bool) error {
			defer func() { r.log = append(r.log, "deferred") }()
			for yield() {
				r.spend(ms)
			}
			return nil
		}), r.note("apply"))
		r.pollFor(30*ms, 4*ms)
		require.NoError(t, errors.Join(r.Reset(gametick.State[int]{}, nil), r.Between(r.note("after"))))
		drive(r)
		assert.Equal(t, []string{"deferred", "after"}, r.log)
	}
}

func TestADriverWaitsForTheResetOfANewLoop(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSystemRig(t, config{})
		require.NoError(t, r.Between(r.note("earlier")))
		go func() {
			assert.NoError(t, r.Reset(gametick.State[int]{Next: 7, Creatures: []gametick.CreatureState{{ID: 1}}}, func(who id) gametick.Creature[int, int] {
				time.Sleep(ms)
				return idle(who)
			}))
		}()
		synctest.Wait()
		r.gameTicks(1)
		assert.Equal(t, 8, r.Latest())
	})
}

func TestEngineTickReportsWhatItRanBeforeAReset(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{EngineTicks: 1})
	r.post(do("reset", func() { require.NoError(t, r.Reset(gametick.State[int]{Next: 500}, nil)) }))
	got := r.engineTick()
	assert.Equal(t, r.reports, []report{got})
}

func TestPollReturnsFromAnEndlessFastForwardOnAClockThatStands(t *testing.T) {
	t.Parallel()
	r := newRig(t, config{})
	r.FastForward(math.MaxInt64)
	require.NoError(t, r.Poll(ms))
	assert.Positive(t, r.Latest())
}
