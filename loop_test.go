package gametick_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// This file and scheduler_test.go hold the basic guarantees, as timelines. The
// full suites are in internal/conformance.

const ms = time.Millisecond

// A timeline is one game tick: costs in, engine ticks out.
type timeline struct {
	firstFrame       time.Duration
	creatures, steps int // of 10 ms each

	wantFrames, wantTurns, wantSteps []int
}

func (c timeline) check(t *testing.T) {
	mock := clock.NewMock()
	work := func() error { mock.Add(10 * ms); return nil }
	var frames, turns, steps []int
	loop, err := gametick.New(gametick.Game[int, int]{
		Render: func(f gametick.Frame[int]) {
			if frames = append(frames, f.Tick.Engine); len(frames) == 1 {
				mock.Add(c.firstFrame)
			}
		},
	}, gametick.Config{
		Clock:        mock,
		OnEngineTick: func(r gametick.Report) { turns, steps = append(turns, r.Turns), append(steps, r.Steps) },
	})
	require.NoError(t, err)
	for id := range c.creatures {
		require.NoError(t, loop.Add(gametick.CreatureID(id), func(*gametick.Turn[int, int]) error { return work() }))
	}
	require.NoError(t, loop.Post(gametick.Each("work", make([]int, c.steps), func(int) error { return work() })))
	require.NoError(t, loop.GameTick())
	assert.Equal(t, c.wantFrames, frames)
	assert.Equal(t, c.wantTurns, turns)
	assert.Equal(t, c.wantSteps, steps)
}

func TestASlowFrameSkipsEngineTicks(t *testing.T) {
	timeline{
		firstFrame: 120 * ms, creatures: 10,
		wantFrames: []int{0, 3, 4, 5, 6, 7, 8, 9},
		wantTurns:  []int{3, 5, 2, 0, 0, 0, 0, 0},
		wantSteps:  make([]int, 8),
	}.check(t)
}

func TestNoSkipPassesTheDrain(t *testing.T) {
	timeline{
		firstFrame: time.Hour, creatures: 10, steps: 20,
		wantFrames: []int{0}, wantTurns: []int{10}, wantSteps: []int{20},
	}.check(t)
}

func TestRunStartsAnEngineTickEvery50ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, frames := time.Now(), 0
		loop, err := gametick.New(gametick.Game[int, int]{Render: func(f gametick.Frame[int]) {
			assert.Equal(t, gametick.Tick{Game: int64(frames / 10), Engine: frames % 10}, f.Tick)
			assert.Equal(t, time.Duration(frames)*50*ms, time.Since(start))
			frames++
			time.Sleep(20 * ms)
		}}, gametick.Config{})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 1990*ms)
		defer cancel()
		require.ErrorIs(t, loop.Run(ctx), context.DeadlineExceeded)
		assert.Equal(t, 40, frames)
	})
}

// A sinceClock is read through its Since alone.
type sinceClock struct {
	gameticktest.Clock
	since func() time.Duration
}

func (c *sinceClock) Since(time.Time) time.Duration { return c.since() }

func TestTimeStandsStillWhereTheClockGoesBackAndThenGoesOn(t *testing.T) {
	var reading time.Duration
	now := gametick.NowOf(&sinceClock{since: func() time.Duration { return reading }})
	var got []time.Duration
	for _, reading = range []time.Duration{10, -100, -95, -200, -199} {
		got = append(got, now())
	}
	assert.Equal(t, []time.Duration{10, 10, 15, 15, 16}, got)
}

func TestAReaderThatIsOvertakenAddsNoTime(t *testing.T) {
	var now func() time.Duration
	reading := time.Duration(10)
	now = gametick.NowOf(&sinceClock{since: func() time.Duration {
		read := reading
		if read == 10 {
			reading = 20
			now()
		}
		return read
	}})
	assert.Equal(t, []time.Duration{20, 20}, []time.Duration{now(), now()})
}
