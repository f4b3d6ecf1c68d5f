package manual_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

type (
	World  struct{ X int }
	Action struct{}
)

// walker returns a game whose snapshot goes 100 further in each game tick.
func walker(t *testing.T, cfg gametick.Config) *gametick.Loop[World, Action] {
	loop, err := gametick.New(gametick.Game[World, Action]{
		Publish: func(t gametick.Tick) World { return World{100 * int(t.Game+1)} },
	}, cfg)
	require.NoError(t, err)
	return loop
}

// longestGap plays a 400 ms update for a second, and returns the longest time between frames.
func longestGap(t *testing.T, play func(ctx context.Context, units []time.Duration, update func(time.Duration) error, draw func())) (gap time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1100*time.Millisecond)
		defer cancel()
		last := time.Now()
		play(ctx, make([]time.Duration, 40),
			func(time.Duration) error { time.Sleep(10 * time.Millisecond); return nil },
			func() { gap, last = max(gap, time.Since(last)), time.Now() })
	})
	return gap
}

func TestATickerFreezesAndWeDoNot(t *testing.T) {
	assert.Equal(t, 400*time.Millisecond, longestGap(t, func(ctx context.Context, units []time.Duration, update func(time.Duration) error, draw func()) {
		frames := time.Tick(50 * time.Millisecond)
		for n := 0; ctx.Err() == nil; n++ {
			<-frames
			draw()
			for i := 0; n%10 == 0 && i < len(units); i++ {
				_ = update(units[i]) // 400 ms in all, and no frame meanwhile
			}
		}
	}))
	assert.Equal(t, 50*time.Millisecond, longestGap(t, func(ctx context.Context, units []time.Duration, update func(time.Duration) error, draw func()) {
		loop, _ := gametick.New(gametick.Game[World, Action]{
			Render: func(gametick.Frame[World]) { draw() },
			RollUp: func(gametick.Tick, []gametick.Event[Action]) []gametick.Task {
				return []gametick.Task{gametick.Each("update", units, update)} // stops for each frame
			},
		}, gametick.Config{Pacing: gametick.Smooth, FrameInterval: 50 * time.Millisecond})
		_ = loop.Run(ctx)
	}))
}

// As in the colony: one Poll and then one Frame, for each frame of the display.
func TestTheHostRecipeMovesEvenly(t *testing.T) {
	clk := &gameticktest.Clock{}
	loop := walker(t, gametick.Config{Clock: clk, Pacing: gametick.Smooth})
	for n := range 300 {
		require.NoError(t, loop.Poll(4*time.Millisecond))
		f := loop.Frame()
		require.EqualValues(t, max(0, n-100), math.Round(float64(f.Prev.X)+float64(f.Cur.X-f.Prev.X)*f.Alpha))
		clk.Spend(5 * time.Millisecond)
	}
}

func TestAnInputTakesTwoToThreeGameTicksToShowInFull(t *testing.T) {
	for _, sentAt := range []time.Duration{5 * time.Millisecond, 495 * time.Millisecond} {
		clk, x := &gameticktest.Clock{}, 0
		loop, err := gametick.New(gametick.Game[int, Action]{Publish: func(gametick.Tick) int { return x }}, gametick.Config{Clock: clk})
		require.NoError(t, err)
		for ; loop.Frame().Prev == 0; clk.Spend(5 * time.Millisecond) {
			if clk.Elapsed() == sentAt {
				require.NoError(t, loop.Post(gametick.Do("move", func() error { x = 1; return nil })))
			}
			require.NoError(t, loop.Poll(time.Millisecond))
		}
		assert.Equal(t, 1505*time.Millisecond, clk.Elapsed())
	}
}

func TestAHostCanHaveExactlyOneGameTickForEachCall(t *testing.T) {
	clk := &gameticktest.Clock{}
	loop := walker(t, gametick.Config{Clock: clk, Period: 50 * time.Millisecond, EngineTicks: 1})
	for n, gap := range []time.Duration{0, 50 * time.Millisecond, time.Hour, 0, time.Millisecond} {
		clk.Spend(gap)
		require.NoError(t, loop.GameTick())
		assert.EqualValues(t, n+1, loop.Stats().GameTicks)
	}
}

func TestAnIllegalMoveIsAReply(t *testing.T) {
	loop := walker(t, gametick.Config{InboxSize: 1})
	var replies []error
	illegal := errors.New("there is a wall")
	move, reply := func() error { return illegal }, func(err error) { replies = append(replies, err) }
	for range 2 {
		err := loop.Post(gametick.Do("move", func() error {
			reply(move()) // an illegal move is the player's error, not the task's
			return nil
		}))
		if err != nil {
			reply(err) // ErrInboxFull or ErrClosed
		}
	}
	require.NoError(t, loop.Close())
	assert.Equal(t, []error{gametick.ErrInboxFull, illegal}, replies)
}

func TestTheRecommendedLimitsLeaveAHangBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := gametick.Config{
			Workers: 2,
			Limits: gametick.Limits{
				Quantum:   16 * time.Millisecond,
				Timeout:   time.Second,
				MaxEvents: 64,
			},
		}
		var fault error
		cfg.OnFault = func(f gametick.Fault) { fault = f.Err }
		loop := walker(t, cfg)
		require.NoError(t, loop.Add(1, func(*gametick.Turn[World, Action]) error { <-t.Context().Done(); return nil }))
		require.NoError(t, loop.GameTick())
		assert.ErrorIs(t, fault, gametick.ErrTimeout)
	})
}

func TestRunInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := walker(t, gametick.Config{})
		go func() { _ = loop.Run(t.Context()) }()
		time.Sleep(time.Minute - time.Millisecond)
		assert.EqualValues(t, 120, loop.Stats().GameTicks)
	})
}

func watchForHangs(ctx context.Context, stats func() gametick.Stats, hung func(where string)) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		if s := stats(); s.Overdue > 10*time.Second {
			hung(s.Running) // log it with every goroutine's stack, and exit
		}
	}
}

func TestTheWatchdogNamesAHangAndOverlooksAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, freed := walker(t, gametick.Config{}), make(chan string)
		ctx, cancel := context.WithCancel(t.Context())
		go watchForHangs(ctx, loop.Stats, func(where string) { freed <- where })
		time.AfterFunc(time.Second, loop.Pause)
		time.AfterFunc(time.Minute, loop.Resume)
		loop.AfterTicks(9, gametick.Do("deadlock", func() error { assert.Equal(t, "deadlock", <-freed); cancel(); return nil }))
		require.ErrorIs(t, loop.Run(ctx), context.Canceled)
		time.Sleep(time.Second)
	})
}

func TestOneCreatureCanPlayAllOfAPlayersUnits(t *testing.T) {
	type move struct{ unit int }
	units, moved := []int{1, 2, 3, 4, 5}, 0
	think := func(unit int) (move, time.Duration) { return move{unit}, 4 * time.Millisecond }
	loop, err := gametick.New(gametick.Game[World, move]{
		RollUp: func(_ gametick.Tick, moves []gametick.Event[move]) []gametick.Task { moved += len(moves); return nil },
	}, gametick.Config{Limits: gametick.Limits{Quantum: 10 * time.Millisecond}})
	require.NoError(t, err)
	player := func(t *gametick.Turn[World, move]) error {
		t.Charge(0)
		for i := 0; i < len(units) && t.Left() >= 4*time.Millisecond; i++ {
			m, cost := think(units[i]) // in the player's one VM
			t.Charge(cost)
			t.Emit(m)
		}
		return nil
	}
	require.NoError(t, loop.Add(1, player))
	for range 100 {
		require.NoError(t, loop.GameTick())
	}
	assert.Equal(t, 275, moved, "100 quanta and the tolerated debt")
	assert.Zero(t, loop.Stats().Faults)
}

func TestASpreadLandsInAFixedGameTick(t *testing.T) {
	loop, depth, found := walker(t, gametick.Config{}), 0, 0
	search := gametick.Coroutine("search", func(yield func() bool) error {
		for depth < 1000 && yield() {
			depth++
		}
		return nil
	})
	loop.Spread(3, search, gametick.Do("use it", func() error { found = depth; return nil }))
	for _, want := range []int{0, 0, 1000} {
		require.NoError(t, loop.GameTick())
		assert.Equal(t, want, found)
	}
}

// A coarseClock shows the time in steps, as that of Windows may.
type coarseClock struct{ gameticktest.Clock }

func (c *coarseClock) Now() time.Time { return c.Clock.Now().Truncate(15600 * time.Microsecond) }

func TestPollOverrunsItsBudgetByOnePieceAndOneStepOfTheClock(t *testing.T) {
	clk := &coarseClock{}
	loop := walker(t, gametick.Config{Clock: clk})
	require.NoError(t, loop.Post(gametick.Each("work", make([]int, 400), func(int) error { clk.Spend(time.Millisecond); return nil })))
	var longest time.Duration
	for range 20 {
		start := clk.Elapsed()
		require.NoError(t, loop.Poll(4*time.Millisecond))
		longest = max(longest, clk.Elapsed()-start)
	}
	assert.Equal(t, 16*time.Millisecond, longest)
}

func TestMeteringKeepsAShortStallFromBeingCharged(t *testing.T) {
	for _, metered := range []bool{false, true} {
		clk, faults := &gameticktest.Clock{}, 0
		loop := walker(t, gametick.Config{Clock: clk, Limits: gametick.Limits{Quantum: 16 * time.Millisecond, Timeout: time.Hour}, OnFault: func(gametick.Fault) { faults++ }})
		require.NoError(t, loop.Add(1, func(t *gametick.Turn[World, Action]) error {
			if clk.Spend(212 * time.Millisecond); metered { // 200 ms of that are another's stall
				t.Charge(12 * time.Millisecond)
			}
			return nil
		}))
		require.NoError(t, errors.Join(loop.GameTick(), loop.GameTick()))
		assert.Equal(t, metered, faults == 0)
	}
}
