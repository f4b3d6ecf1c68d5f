package crew_test

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/internal/crew"
	"github.com/gametick/gametick/internal/mono"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
)

type seat = crew.Seat[int, uint64]

func TestTurnsThatEndInReverseAreGatheredInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var members roster.Roster[seat]
		for id := range uint64(8) {
			require.NoError(t, members.Add(id, func(s *seat) error {
				time.Sleep(time.Duration(10-id) * time.Millisecond)
				if s.Emit(id); id%3 == 0 {
					return errors.ErrUnsupported
				}
				return nil
			}))
		}
		members.Fix()
		members.Settle(nil)
		var clock mono.Clock
		clock.Init(time.Now(), nil)
		gate := pace.Gate{Budget: math.MaxInt64}
		gate.SetDeadline(time.Millisecond)
		var c crew.Crew[seat, int, uint64]
		c.Init(crew.Config{Workers: 4, MaxEvents: 1, Gate: &gate, Clock: &clock}, func() (*seat, *seat) { s := new(seat); return s, s })

		c.Start(members.Lineup(0, 0), 0, 0)
		c.Run(0, 8)
		assert.Equal(t, 4, c.Done(), "the gate shut after one turn each")
		gate.SetDeadline(time.Hour)
		c.Run(1, 7)
		assert.Equal(t, []uint64{1, 2, 4, 5}, c.Events())
		assert.Equal(t, crew.Tally{Turns: 7, Costliest: 0, Cost: 10 * time.Millisecond}, c.Tally)
		for _, want := range []crew.Mishap{{Place: 0}, {Place: 3}, {Place: 6, Engine: 1}} {
			want.Err = errors.ErrUnsupported
			assert.Equal(t, want, c.TakeMishap())
		}
		assert.Empty(t, c.Mishaps)
	})
}
