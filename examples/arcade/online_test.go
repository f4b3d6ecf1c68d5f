package main

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/match"
)

// together returns two players in lockstep, whose packets arrive at once.
func together(t *testing.T, delay int) (both [2]*player) {
	for self := range both {
		both[self] = newPlayer(t, nil)
		require.NoError(t, both[self].Lockstep(match.Peers{Count: 2, Self: self, Delay: delay, Broadcast: func(packet []byte) {
			assert.NoError(t, both[1-self].Receive(self, packet))
		}}))
	}
	return both
}

func TestOnesOwnKeyShowsInTheSameFrameAndTheRecordingIsTheSame(t *testing.T) {
	var files [2]bytes.Buffer
	for i, want := range []int{5, 0} {
		synctest.Test(t, func(t *testing.T) {
			both := together(t, 5)
			guest, frames := both[1], 0
			require.NoError(t, guest.Record(&files[i]))
			for frame := range 120 {
				guest.press(Keys{Left: frame >= 60})
				require.NoError(t, both[0].poll())
				guest.frame()
				synctest.Wait()
				picture := guest.Frame().Cur
				if want == 0 {
					picture = guest.ahead()
				}
				if frame >= 60 && picture.guest.x == width*3/4 {
					frames++
				}
			}
			assert.Equal(t, want, frames, "frames from key to picture")
			require.NoError(t, guest.Close())
		})
	}
	assert.Equal(t, files[0].String(), files[1].String())
}

func TestTheGuestsShipComesAndGoesWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		both := together(t, 2)
		ships := func(gameTicks int, players ...*player) (count int) {
			for range gameTicks {
				for _, p := range players {
					require.NoError(t, p.GameTick())
				}
			}
			for _, e := range both[0].Latest().entities {
				if _, is := e.(*ship); is {
					count++
				}
			}
			return count
		}
		assert.Equal(t, 2, ships(5, both[:]...))
		require.NoError(t, errors.Join(both[1].Close(), both[0].Drop(1)))
		assert.Equal(t, 1, ships(5, both[0]))
	})
}

// The world is that of a minute's play with the trigger held.
func BenchmarkDrawingAhead(b *testing.B) {
	for _, delay := range []int{5, 15} {
		b.Run(fmt.Sprint("delay ", delay), func(b *testing.B) {
			s := &session{world: newWorld(1), play: func(*sound) {}}
			require.NoError(b, errors.Join(s.start(nil), s.Lockstep(match.Peers{Count: 1, Delay: delay, Broadcast: func([]byte) {}})))
			s.press(Keys{Fire: true})
			for s.LatestTick() < 3600 || len(s.world.entities) < 25 {
				require.NoError(b, s.GameTick())
			}
			for b.Loop() {
				s.ahead()
			}
			b.ReportMetric(float64(len(s.world.entities)), "entities")
		})
	}
}
