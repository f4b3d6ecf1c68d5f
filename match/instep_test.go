package match_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A driftingClock runs at a multiple of the speed of the bubble's clock.
type driftingClock struct {
	origin time.Time
	rate   float64
}

func (c driftingClock) Now() time.Time {
	return c.origin.Add(time.Duration(float64(time.Since(c.origin)) * c.rate))
}

func (c driftingClock) After(d time.Duration) <-chan time.Time {
	return time.After(time.Duration(float64(d)/c.rate) + 1)
}

type upset struct {
	rate         float64 // of the first peer's clock
	late, freeze time.Duration
	settle       time.Duration // before the minute that counts
}

// playUpset plays at 20 Hz with a Delay of 4 and packets of 20 to 120 ms. It returns the most game
// ticks that stutter for a peer in a minute, and the fewest that one plays.
func playUpset(t *testing.T, u upset, count int, speed float64, polled bool) (stutter, played int) {
	start, peers, begun := time.Now(), make([]*game, count), make([][]time.Duration, count)
	for self := range peers {
		clk, random := driftingClock{start, 1}, rand.New(rand.NewPCG(2, uint64(self)))
		if self == 0 {
			clk.rate = u.rate
		}
		g := newGame(t, gametick.Config{Clock: clk, Period: time.Duration(speed * float64(50*ms)), EngineTicks: 1})
		peers[self], g.tamper = g, func(tick int64, _ *world) {
			if begun[self] = append(begun[self], time.Since(start)); self == 1 && tick == 100 {
				time.Sleep(u.freeze)
			}
		}
		require.NoError(t, g.SetSpeed(speed))
		require.NoError(t, g.Lockstep(match.Peers{Count: count, Self: self, Delay: 4, MaxDelay: 4, Broadcast: func(packet []byte) {
			for i, other := range peers {
				if i != self {
					time.AfterFunc(20*ms+time.Duration(random.Int64N(int64(100*ms))), func() { assert.NoError(t, other.Receive(self, packet)) })
				}
			}
		}}))
	}
	ctx, stop := context.WithTimeout(t.Context(), u.settle+time.Minute)
	defer stop()
	var all sync.WaitGroup
	for self, g := range peers {
		all.Go(func() {
			if self == 1 {
				time.Sleep(u.late)
			}
			for ; polled && ctx.Err() == nil; time.Sleep(5 * ms) {
				assert.NoError(t, g.Poll(ms))
			}
			assert.ErrorIs(t, g.Run(ctx), context.DeadlineExceeded)
			assert.InDelta(t, speed, g.Speed(), 0)
		})
	}
	all.Wait()
	played = 1 << 30
	for _, times := range begun {
		uneven, ticks := 0, 0
		for i, at := range times[1:] {
			if at > u.settle {
				if ticks++; (at - times[i] - 50*ms).Abs() > 10*ms {
					uneven++
				}
			}
		}
		stutter, played = max(stutter, uneven), min(played, ticks)
	}
	return stutter, played
}

func TestPeersKeepInStep(t *testing.T) {
	t.Parallel()
	for name, u := range map[string]upset{
		"a clock 100 ppm fast": {rate: 1.0001, settle: 15 * time.Minute},
		"a clock 1% fast":      {rate: 1.01},
		"a start 2 s late":     {rate: 1, late: 2 * time.Second, settle: 2200 * ms},
		"a freeze of 10 s":     {rate: 1, freeze: 10 * time.Second, settle: 15200 * ms},
	} {
		for _, c := range []struct {
			peers  int
			speed  float64
			polled bool
		}{{2, 1, false}, {2, 2, true}, {5, 1, false}} {
			if u.settle > time.Minute && (c.polled || c.peers > 2) || testing.Short() && (u.settle > time.Minute || c.peers > 2) {
				continue
			}
			bubble(t, func(t *testing.T) {
				stutter, played := playUpset(t, u, c.peers, c.speed, c.polled)
				t.Logf("%s, %+v: %d of %d game ticks stutter", name, c, stutter, played)
				assert.LessOrEqual(t, stutter, 12, fmt.Sprint(name, c))
				assert.GreaterOrEqual(t, played, 1188, fmt.Sprint(name, c))
			})
		}
	}
}
