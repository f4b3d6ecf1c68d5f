package sleep_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick/internal/sleep"
)

func TestRealTimeTellsABubbleApart(t *testing.T) {
	assert.True(t, sleep.RealTime())
	synctest.Test(t, func(t *testing.T) { assert.False(t, sleep.RealTime()) })
}

func TestUntilReturnsAsSoonAsTheTimeIsReached(t *testing.T) {
	var now time.Duration
	sleep.Until(sleep.Lead, func() time.Duration { now += 100 * time.Microsecond; return now })
	assert.Equal(t, sleep.Lead, now)
}
