package sleep_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/sleep"
)

func TestAnObserverSeesWhetherTheClockRunsByItself(t *testing.T) {
	assert.True(t, new(sleep.Observer).ClockRuns())
	synctest.Test(t, func(t *testing.T) { assert.False(t, new(sleep.Observer).ClockRuns()) })
}

func TestUntilReturnsAsSoonAsTheTimeIsReached(t *testing.T) {
	var now time.Duration
	sleep.Until(sleep.Lead, func() time.Duration { now += 100 * time.Microsecond; return now })
	assert.Equal(t, sleep.Lead, now)
}

// The Observer relies on this to be quick in a bubble. If Go changes it, the Observer is still right, but slow on Windows.
func TestOnlyTheTimeOutsideABubbleHasAMonotonicReading(t *testing.T) {
	assert.Contains(t, time.Now().String(), " m=")
	synctest.Test(t, func(t *testing.T) { assert.NotContains(t, time.Now().String(), " m=") })
}
