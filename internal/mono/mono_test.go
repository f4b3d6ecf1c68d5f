package mono_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/mono"
)

func TestTimeStandsStillWhereTheClockGoesBackAndThenGoesOn(t *testing.T) {
	var c mono.Clock
	var reading time.Duration
	c.Init(time.Time{}, func(time.Time) time.Duration { return reading })
	var got []time.Duration
	for _, reading = range []time.Duration{10, -100, -95, -200, -199} {
		got = append(got, c.Now())
	}
	assert.Equal(t, []time.Duration{10, 10, 15, 15, 16}, got)
}

func TestAReaderThatIsOvertakenAddsNoTime(t *testing.T) {
	var c mono.Clock
	reading := time.Duration(10)
	c.Init(time.Time{}, func(time.Time) time.Duration {
		read := reading
		if read == 10 {
			reading = 20
			c.Now()
		}
		return read
	})
	assert.Equal(t, []time.Duration{20, 20}, []time.Duration{c.Now(), c.Now()})
}
