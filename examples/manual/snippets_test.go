package manual_test

import (
	"context"
	"errors"
	"image"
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
	Image  = image.Gray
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
		}, gametick.Config{})
		_ = loop.Run(ctx)
	}))
}

type host struct {
	loop *gametick.Loop[World, Action]
	err  error
}

func (h *host) Update() error {
	return errors.Join(h.err, h.loop.Poll(4*time.Millisecond))
}

func (h *host) Draw(screen *Image) { // an *ebiten.Image
	h.err = errors.Join(h.err, h.loop.Poll(time.Millisecond))
	f := h.loop.Frame()
	drawAt(screen, float64(f.Prev.X)+float64(f.Cur.X-f.Prev.X)*f.Alpha)
}

func drawAt(screen *Image, x float64) { screen.Pix = append(screen.Pix, uint8(x+0.5)) }

func TestTheHostRecipeMovesEvenly(t *testing.T) {
	clk := &gameticktest.Clock{}
	h, screen := &host{loop: walker(t, gametick.Config{Clock: clk})}, &Image{}
	for n := range 300 { // it draws at 200 Hz, and updates at a third of that
		if n%3 == 0 {
			require.NoError(t, h.Update())
		}
		h.Draw(screen)
		clk.Spend(5 * time.Millisecond)
	}
	for n, x := range screen.Pix {
		require.EqualValues(t, max(0, n-100), x)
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
				Quantum:   5 * time.Millisecond,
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
