package gameticktest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// Run plays an hour, and takes milliseconds.
func ExampleClock() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	clk := &gameticktest.Clock{}
	loop, err := gametick.New(gametick.Game[int, int]{
		Begin: func(gametick.Tick) { clk.Spend(100 * time.Millisecond) },
		Render: func(f gametick.Frame[int]) {
			if clk.Elapsed() >= time.Hour {
				fmt.Println("tick", f.Tick, "at", clk.Elapsed())
				stop()
			}
		},
	}, gametick.Config{Clock: clk})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loop.Run(ctx))
	// Output:
	// tick 7200.0 at 1h0m0s
	// context canceled
}

func ExampleTurn() {
	type world struct{ wolfNearby bool }
	rabbit := func(t *gametick.Turn[world, string]) error {
		if t.World().wolfNearby {
			t.Emit("flee")
		} else {
			t.Emit("graze")
		}
		return nil
	}
	fmt.Println(gameticktest.Turn(rabbit, 1, 0, world{wolfNearby: true}))
	// Output: [flee] <nil>
}

func TestTurnShowsTheCreatureWhatItIsGiven(t *testing.T) {
	t.Parallel()
	events, err := gameticktest.Turn(func(t *gametick.Turn[int64, int64]) error {
		t.Emit(int64(t.ID()))
		t.Emit(t.Tick().Game)
		t.Emit(t.World())
		return nil
	}, 1, 2, 3)
	require.NoError(t, err)
	assert.Equal(t, []int64{1, 2, 3}, events)
}

func TestTurnReturnsFaultsAndRefusals(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]gametick.Creature[int, int]{
		"lost":     func(t *gametick.Turn[int, int]) error { t.Emit(1); return errors.New("lost") },
		"panicked": func(*gametick.Turn[int, int]) error { panic("ouch") },
		"is nil":   nil,
	} {
		events, err := gameticktest.Turn(c, 1, 0, 0)
		assert.Empty(t, events)
		assert.ErrorContains(t, err, want)
	}
}

func TestTimeSpentOnManyGoroutinesAddsUp(t *testing.T) {
	t.Parallel()
	var clk gameticktest.Clock
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 1000 {
				clk.Spend(time.Millisecond)
				<-clk.After(time.Millisecond)
				<-clk.After(-time.Hour)
			}
		})
	}
	all.Wait()
	assert.Equal(t, time.Unix(16, 0).UTC(), clk.Now())
}

// A bot that counts its own instructions owes the same on every machine.
func ExampleTurnWithin() {
	bot := func(t *gametick.Turn[int, string]) error {
		t.Charge(12 * time.Millisecond)
		t.Emit("fire")
		return nil
	}
	events, account, err := gameticktest.TurnWithin(gametick.Limits{Quantum: 5 * time.Millisecond}, bot, 1, 0, 0)
	fmt.Println(events, account.Debt, err)
	// Output: [fire] 7ms <nil>
}

func TestTurnWithinHoldsACreatureToEachLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		limits := gametick.Limits{Quantum: time.Millisecond, Timeout: time.Second, MaxEvents: 1}
		try := func(act func(*gametick.Turn[int, int])) (gametick.Account, error) {
			_, account, err := gameticktest.TurnWithin(limits, func(t *gametick.Turn[int, int]) error { act(t); return nil }, 1, 0, 0)
			return account, err
		}
		account, err := try(func(turn *gametick.Turn[int, int]) { time.Sleep(5 * time.Millisecond); turn.Sleep(3) })
		require.NoError(t, err)
		assert.Equal(t, gametick.Account{Debt: 4 * time.Millisecond, Used: 5 * time.Millisecond, Sleep: 3}, account)
		_, err = try(func(turn *gametick.Turn[int, int]) { turn.Emit(1); turn.Emit(2) })
		require.ErrorIs(t, err, gametick.ErrTooManyEvents)
		_, err = try(func(*gametick.Turn[int, int]) { <-t.Context().Done() })
		require.ErrorIs(t, err, gametick.ErrTimeout)
	})
}
