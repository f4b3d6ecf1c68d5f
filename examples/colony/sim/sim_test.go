package sim_test

import (
	"bytes"
	"errors"
	"image"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/colony/sim"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/match"
)

func colony(t testing.TB, units int, cfg gametick.Config) *sim.Colony {
	c, err := sim.New(1, units, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func fake() gametick.Config { return gametick.Config{Clock: &gameticktest.Clock{}} }

func play(t *testing.T, c *sim.Colony, gameTicks int) {
	for range gameTicks {
		require.NoError(t, c.GameTick())
	}
}

// across sends the first n units to the far side of the map.
func across(c *sim.Colony, n int) (orders []sim.Order) {
	for i, u := range c.Latest()[:n] {
		orders = append(orders, sim.Order{Unit: i, To: sim.Across(u.Pos)})
	}
	return orders
}

func hasPath(u sim.Unit) bool { return len(u.Path) > 0 }

func TestUnitsWalkAroundWallsToTheirGoalsAndThenSleep(t *testing.T) {
	for _, inOneGo := range []bool{false, true} {
		c := colony(t, 20, fake())
		orders := across(c, 20)
		orders[0].To = image.Pt(-50, 1000)
		require.NoError(t, c.Command(orders, inOneGo))
		for range 600 {
			before := c.Latest()
			play(t, c, 1)
			for i, u := range c.Latest() {
				require.False(t, c.Map.Wall(u.Pos))
				require.True(t, u.Pos.Sub(before[i].Pos).In(image.Rect(-1, -1, 2, 2)))
			}
		}
		assert.Equal(t, image.Pt(0, sim.Height-1), c.Latest()[0].Pos)
		for _, o := range orders {
			assert.True(t, c.Map.Wall(o.To) || c.Latest()[o.Unit].Pos == o.To, "unit %d", o.Unit)
		}
		turns := c.Stats().Turns
		play(t, c, 10)
		assert.Equal(t, turns, c.Stats().Turns)
	}
}

func TestTheOthersMoveOnAndTheFirstPathsLandWithinASecond(t *testing.T) {
	c := colony(t, 4000, fake())
	require.NoError(t, c.Command(across(c, 300), false))
	for tick := range 7 {
		before := c.Latest()
		play(t, c, 1)
		assert.NotEqual(t, before[300:], c.Latest()[300:])
		assert.Equal(t, tick >= 3, slices.ContainsFunc(c.Latest(), hasPath))
	}
}

func TestANewOrderReplacesTheOldAtAnyMoment(t *testing.T) {
	for after := range 8 {
		c := colony(t, 20, fake())
		orders := across(c, 20)
		require.NoError(t, c.Command(orders, false))
		play(t, c, after)
		for i := range orders {
			orders[i].To = image.Pt(3, 3)
		}
		require.NoError(t, c.Command(orders, after%2 == 0))
		play(t, c, 500)
		for _, u := range c.Latest() {
			require.Equal(t, image.Pt(3, 3), u.Pos)
		}
	}
}

func TestTheColonyIsTheSameUnderPollAndWithoutSpareTime(t *testing.T) {
	want := colony(t, 30, fake())
	require.NoError(t, want.Command(across(want, 30), false))
	play(t, want, 20)
	synctest.Test(t, func(t *testing.T) {
		c := colony(t, 30, gametick.Config{Pacing: gametick.Smooth})
		require.NoError(t, c.Command(across(c, 30), false))
		for c.SetHorizon(19); c.Stats().GameTicks < 20; time.Sleep(time.Second / 60) {
			require.NoError(t, c.Poll(8*time.Millisecond))
		}
		assert.Equal(t, want.Latest(), c.Latest())
	})
}

// BenchmarkOrder300 plays the host: 60 frames a second, for five seconds from the order.
func BenchmarkOrder300(b *testing.B) {
	for name, inOneGo := range map[string]bool{"spread": false, "in one go": true} {
		b.Run(name, func(b *testing.B) {
			var longest, firstPath, still time.Duration
			for b.Loop() {
				c, frames := colony(b, 4000, gametick.Config{Pacing: gametick.Smooth}), time.Tick(time.Second/60)
				require.NoError(b, c.Command(across(c, 300), inOneGo))
				start, moved, shown := time.Now(), time.Now(), 0.0
				for firstPath = 0; time.Since(start) < 5*time.Second; <-frames {
					before := time.Now()
					require.NoError(b, c.Poll(8*time.Millisecond))
					f := c.Frame()
					longest, still = max(longest, time.Since(before)), max(still, time.Since(moved))
					if at := float64(f.Tick.Game) + f.Alpha; at > shown {
						moved, shown = time.Now(), at
					}
					if firstPath == 0 && slices.ContainsFunc(f.Cur, hasPath) {
						firstPath = time.Since(start)
					}
				}
			}
			b.ReportMetric(longest.Seconds()*1000, "ms-longest-poll")
			b.ReportMetric(still.Seconds()*1000, "ms-without-motion")
			b.ReportMetric(firstPath.Seconds()*1000, "ms-to-first-path")
		})
	}
}

func TestAnOrderShowsAtOnceAndTheUnitsOfAPlayerWhoHasLeftStrollAgain(t *testing.T) {
	var players [2]*sim.Colony
	for self := range players {
		c, err := sim.NewShared(1, 200, 2, fake())
		require.NoError(t, err)
		players[self] = c
		require.NoError(t, c.Lockstep(match.Peers{Count: 2, Self: self, Delay: 4, Broadcast: func(packet []byte) {
			require.NoError(t, players[1-self].Receive(self, packet))
		}}))
	}
	host, guest := players[0], players[1]
	orders := across(guest, 200)
	require.NoError(t, errors.Join(guest.Command(orders, false), host.Command(orders[:1], false)))
	for range 8 {
		assert.Equal(t, orders[1].To, guest.Ahead()[1].Goal)
		assert.False(t, guest.Ahead()[2].Ordered, "it is the host's")
		play(t, guest, 1)
		play(t, host, 1)
	}

	require.NoError(t, errors.Join(guest.Close(), host.Drop(1))) // its units are walking, being searched for, and queued
	play(t, host, 10)
	before := host.Latest()
	play(t, host, 60)
	strolled := 0
	for i, u := range host.Latest() {
		require.Equal(t, i == 0, u.Ordered || u.Queued || hasPath(u), "unit %d", i)
		if u.Player == 1 && u.Pos != before[i].Pos {
			strolled++
		}
	}
	assert.Greater(t, strolled, 90)
}

// An earlier release has written the sample, in a lockstep that a guest left. Never rewrite it.
func TestTheSampleRecordingStillReplays(t *testing.T) {
	file, err := os.ReadFile("testdata/v2-recording.jsonl")
	require.NoError(t, err)
	c, err := sim.Open(1, bytes.NewReader(file), true, fake())
	for err == nil {
		err = c.GameTick()
	}
	require.ErrorIs(t, err, match.ErrEnd)
	assert.True(t, c.Latest()[1].Ordered, "its game never heard that the guest had left")
}
