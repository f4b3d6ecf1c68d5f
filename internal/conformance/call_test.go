package conformance_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// call makes a Call on another goroutine, and returns once that waits.
func (r *rig) call(ctx context.Context, t task) <-chan error {
	result := make(chan error, 1)
	go func() { result <- r.Call(ctx, t) }()
	synctest.Wait()
	return result
}

func answered(result <-chan error) bool {
	synctest.Wait()
	return len(result) > 0
}

func inBubble(t *testing.T, cfg config, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newSystemRig(t, cfg)) })
}

func TestACallIsAPostThatWaitsForItsEnd(t *testing.T) {
	inBubble(t, config{InboxSize: 3}, func(t *testing.T, r *rig) {
		r.post(r.note("before"))
		result := r.call(t.Context(), gametick.Each("slow", upTo(2), func(int) error { r.spend(60 * ms); r.log = append(r.log, "call"); return nil }))
		r.post(r.note("after"))
		assert.Equal(t, gametick.ErrInboxFull, r.Call(t.Context(), r.note("too many")))
		assert.Error(t, r.Call(t.Context(), task{}))
		r.Pause()
		require.NoError(t, r.Poll(time.Minute))
		r.engineTick()
		assert.False(t, answered(result), "it has another step")
		r.engineTick()
		require.NoError(t, <-result)
		r.gameTicks(1)
		assert.Equal(t, []string{"before", "call", "call", "after"}, r.log)

		r.SetHorizon(0)
		result = r.call(t.Context(), fail("at the horizon"))
		require.NoError(t, r.Close())
		assert.Equal(t, errBoom, <-result)
		assert.Equal(t, gametick.ErrClosed, r.Call(t.Context(), r.note("late")))
	})
}

func TestACallsErrorsAndPanicsGoToTheCallerAndNotToTheDriver(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		other := errors.New("other")
		both := r.call(t.Context(), gametick.Each("each", []error{errBoom, nil, other}, func(err error) error { return err }))
		built := r.call(t.Context(), gametick.Lazy("lazy", upTo(1), func(int) task { return fail("built") }))
		panics := []<-chan error{
			r.call(t.Context(), do("do", func() { panic(errBoom) })),
			r.call(t.Context(), gametick.Coroutine("coroutine", func(func() bool) error { panic(errBoom) })),
		}
		empty := r.call(t.Context(), r.steps("empty", 0, 0))
		r.gameTicks(1)
		assert.Equal(t, errors.Join(errBoom, other), <-both)
		assert.Equal(t, errBoom, <-built)
		assert.NoError(t, <-empty)
		for _, result := range panics {
			err, panicked := <-result, new(gametick.PanicError)
			assert.Regexp(t, `^gametick: task "\w+" panicked: boom$`, err.Error())
			require.ErrorAs(t, err, &panicked)
			assert.Equal(t, errBoom, panicked.Value)
			assert.Contains(t, string(panicked.Stack), "call_test.go")
		}
	})
}

func TestACallWhoseContextEndsFirstNeverRunsAndFreesItsPlace(t *testing.T) {
	inBubble(t, config{InboxSize: 2}, func(t *testing.T, r *rig) {
		r.post(r.note("stays"))
		for range 100 {
			ctx, cancel := context.WithTimeout(t.Context(), ms)
			require.Equal(t, context.DeadlineExceeded, r.Call(ctx, r.note("withdrawn")))
			require.Equal(t, context.DeadlineExceeded, r.Call(ctx, r.note("too late")))
			require.Equal(t, 1, r.Stats().Inbox)
			cancel()
		}
		// This one is withdrawn when its game tick has started.
		ctx, cancel := context.WithCancel(t.Context())
		result := r.call(ctx, r.note("withdrawn"))
		r.begin = func(tick) { cancel() }
		r.gameTicks(1)
		assert.Equal(t, context.Canceled, <-result)
		assert.Equal(t, []string{"stays"}, r.log)
		assert.Zero(t, r.Stats().Inbox)
	})
}

func TestACallThatHasStartedRunsToItsEnd(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		result := r.call(ctx, gametick.Each("slow", []error{nil, errBoom}, func(err error) error { cancel(); r.spend(60 * ms); return err }))
		r.engineTick()
		assert.False(t, answered(result))
		r.gameTicks(1)
		assert.Equal(t, errBoom, <-result)
	})
}

func TestACallFromTheDrivingGoroutineWaitsUntilItsContextEnds(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		r.post(gametick.Do("outer", func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return r.Call(ctx, r.note("inner"))
		}))
		assert.ErrorIs(t, r.GameTick(), context.DeadlineExceeded)
		require.NoError(t, r.Close())
		assert.Empty(t, r.log)
	})
}

func TestACallIsToldWhenItsTaskIsDropped(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		r.addMany(2, 0)
		assert.Equal(t, gametick.ErrDropped, r.Call(t.Context(), r.For(9, r.note("nobody's"))))
		orphan, suicide := r.call(t.Context(), r.For(0, r.note("orphan"))), r.call(t.Context(), r.For(1, do("quit", func() { r.Remove(1) })))
		r.Remove(0)
		r.gameTicks(1)
		assert.Equal(t, []error{gametick.ErrDropped, nil}, []error{<-orphan, <-suicide})

		result := r.call(t.Context(), r.note("of the old game"))
		require.NoError(t, r.Reset(gametick.State[int]{}, nil))
		r.gameTicks(2)
		assert.Equal(t, gametick.ErrDropped, <-result)
		assert.Empty(t, r.log)
	})
}

func TestACallIsToldWhenItsTaskIsCutShort(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		r.addMany(4, 0)
		quit := func(id int) task { return do("quit", func() { r.Remove(gametick.CreatureID(id)) }) }
		cut := []<-chan error{
			r.call(t.Context(), r.For(0, gametick.Each("each", upTo(3), func(int) error { r.Remove(0); return nil }))),
			r.call(t.Context(), r.For(1, gametick.Lazy("lazy", []int{1, 1}, quit))),
		}
		whole := []<-chan error{
			r.call(t.Context(), r.For(2, gametick.Lazy("lazy", []int{2}, quit))),
			r.call(t.Context(), r.For(3, gametick.Each("each", upTo(1), func(int) error { r.Remove(3); return nil }))),
		}
		r.gameTicks(1)
		for i := range 2 {
			err := <-cut[i]
			assert.ErrorIs(t, err, gametick.ErrDropped)
			assert.ErrorContains(t, err, "partly done")
			assert.NoError(t, <-whole[i], "its last step has ended its creature")
		}
	})
}

func TestAResetDropsNoPanicOfGo(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.Go(func(context.Context) task { panic(errBoom) }))
		synctest.Wait()
		require.NoError(t, r.Reset(gametick.State[int]{}, nil))
		assert.Panics(t, func() { r.gameTicks(2) })
	})
}

func TestATaskOfBetweenAfterAResetCanTieTimersToTheNewCreatures(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		idle := func(gametick.CreatureID) gametick.Creature[int, int] {
			return func(*gametick.Turn[int, int]) error { return nil }
		}
		require.NoError(t, r.Reset(gametick.State[int]{Creatures: []gametick.CreatureState{{ID: 1}}}, idle))
		require.NoError(t, r.Between(do("timers", func() { r.Every(1, r.For(1, r.note("heal"))) })))
		r.gameTicks(3)
		assert.NotEmpty(t, r.log)
	})
}

// lookUp returns work that takes the time d, unless its context ends.
func (r *rig) lookUp(d time.Duration, name string) func(context.Context) task {
	return func(ctx context.Context) task {
		select {
		case <-time.After(d):
			return r.note(name)
		case <-ctx.Done():
			time.Sleep(time.Second)
			return r.note(name + ": " + context.Cause(ctx).Error())
		}
	}
}

func TestGoHoldsNothingUpAndItsTaskComesEvenIntoAFullInbox(t *testing.T) {
	inBubble(t, config{InboxSize: 1}, func(t *testing.T, r *rig) {
		assert.ErrorContains(t, r.Go(nil), "nil function")
		require.NoError(t, errors.Join(r.Go(r.lookUp(time.Minute, "found")), r.Go(func(context.Context) task { return task{} })))
		r.run(10)
		assert.Zero(t, r.Stats().Late.Max)
		s, _ := r.State(nil)
		assert.Equal(t, []int{1, 0}, []int{s.Posts, r.Stats().Inbox})
		r.post(r.note("fills it"))
		time.Sleep(time.Minute)
		r.gameTicks(1)
		assert.Equal(t, []string{"fills it", "found"}, r.log)
		s, _ = r.State(nil)
		assert.Zero(t, s.Posts)
	})
}

func TestAPanicInGoComesOutOfTheDriver(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.Go(func(context.Context) task { panic(errBoom) }))
		synctest.Wait()
		func() {
			defer func() {
				err, _ := recover().(error)
				assert.ErrorIs(t, err, errBoom)
				assert.ErrorAs(t, err, new(*gametick.PanicError))
				assert.ErrorContains(t, err, "call_test.go")
			}()
			_ = r.GameTick()
		}()
		r.gameTicks(2)
	})
}

func TestAResetThatDropsPostsEndsGoAndCloseStillWaitsForIt(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.Go(r.lookUp(time.Minute, "kept")))
		here, _ := r.State(nil)
		require.NoError(t, r.Reset(here, nil))
		time.Sleep(2 * time.Minute)
		r.gameTicks(1)

		require.NoError(t, errors.Join(r.Go(r.lookUp(time.Hour, "dropped")), r.Reset(gametick.State[int]{}, nil)))
		r.gameTicks(1)
		s, _ := r.State(nil)
		assert.Zero(t, s.Posts)
		start := r.now()
		require.NoError(t, r.Close())
		assert.Equal(t, time.Second, r.now()-start)
		assert.Equal(t, []string{"kept"}, r.log)
	})
}

func TestCloseEndsGoAfterTenSecondsAndRunsItsTasks(t *testing.T) {
	t.Parallel()
	for _, horizon := range []int64{-1, 99} {
		synctest.Test(t, func(t *testing.T) {
			r := newSystemRig(t, config{})
			r.SetHorizon(horizon)
			require.NoError(t, r.Go(r.lookUp(time.Hour, "lookup")))
			require.NoError(t, r.Go(func(context.Context) task {
				assert.NoError(t, r.Call(context.Background(), do("asked", func() {
					r.log = append(r.log, "asked")
					assert.NoError(t, r.Go(r.lookUp(time.Second, "late")))
				})))
				return fail("answer")
			}))
			synctest.Wait()
			err := r.Close()
			assert.ErrorIs(t, err, errBoom)
			assert.ErrorContains(t, err, "Close has waited 10s for 1 calls to Go")
			assert.Equal(t, []any{11 * time.Second, gametick.ErrClosed}, []any{r.now(), r.Go(r.lookUp(0, "too late"))})
			assert.Equal(t, []string{"asked", "late", "lookup: " + gametick.ErrClosed.Error()}, r.log)
		})
	}
}
