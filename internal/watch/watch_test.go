package watch_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/watch"
)

var errTimeout = errors.New("timeout")

// watched runs a test with a timeout of one second. A stall moves the clock on
// while no timer fires, as stopping the process does.
func watched(t *testing.T, test func(t *testing.T, dog *watch.Dog, now func() time.Duration, stall func(time.Duration))) {
	synctest.Test(t, func(t *testing.T) {
		var stalled atomic.Int64
		start := time.Now()
		now := func() time.Duration { return time.Since(start) + time.Duration(stalled.Load()) }
		dog := watch.New(time.Second, errTimeout, now)
		dog.Start()
		defer dog.Stop()
		test(t, dog, now, func(d time.Duration) { stalled.Add(int64(d)) })
	})
}

func TestAStallIsChargedToNobodyAndAHogIsStillCaught(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("wasm cannot tell a stall from a hog")
	}
	watched(t, func(t *testing.T, dog *watch.Dog, now func() time.Duration, stall func(time.Duration)) {
		post := dog.NewPost(nil)
		post.Begin(now())
		stall(time.Hour)
		assert.Equal(t, watch.Verdict{Stalled: time.Hour}, post.End(now()), "the turn ends before the timer fires")

		start := time.Now()
		post.Begin(now())
		stall(time.Hour)
		ctx := post.Context()
		<-ctx.Done()
		assert.InDelta(t, time.Second, time.Since(start), float64(50*time.Millisecond))
		assert.Equal(t, errTimeout, context.Cause(ctx))
		assert.True(t, post.End(now()).TimedOut)
		post.Begin(now())
		assert.NoError(t, post.Context().Err(), "the next turn starts afresh")
	})
}

func TestOnlyATurnThatListensGetsGrace(t *testing.T) {
	for listens, want := range map[bool]time.Duration{false: time.Second, true: 1010 * time.Millisecond} {
		watched(t, func(t *testing.T, dog *watch.Dog, now func() time.Duration, _ func(time.Duration)) {
			left := make(chan time.Duration)
			post := dog.NewPost(func() { left <- now() })
			if post.Begin(now()); listens {
				post.Context()
			}
			assert.Equal(t, want, <-left)
			assert.Equal(t, watch.Verdict{TimedOut: true, LeftBehind: true}, post.End(now()))
		})
	}
}
