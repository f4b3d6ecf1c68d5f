package gametick

import "time"

// These open to the tests what no use of the API can reach.

var PhaseTo = Phase.to

func NowOf(c Clock) func() time.Duration {
	var t steadyClock
	t.init(c, false)
	return t.Now
}
