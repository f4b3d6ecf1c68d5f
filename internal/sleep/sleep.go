// Package sleep has what a Go timer lacks: a wait that ends within microseconds,
// and a yield for a loop that never waits.
package sleep

import (
	"runtime"
	"time"
)

const (
	// Supported is false where spinning would hold up the host's event loop.
	Supported = runtime.GOARCH != "wasm"

	// Lead is how long before the time the Go timer should hand over. The
	// runtime rounds its own waits to a millisecond on some systems.
	Lead = 1500 * time.Microsecond

	// spin covers the time that the OS takes to wake a thread.
	spin = 200 * time.Microsecond

	// stillReads is how many equal readings show that spinning will not move the clock.
	stillReads = 1000
)

// RealTime reports whether package time tells the real time. Inside
// testing/synctest it does not, and its readings have no monotonic part.
func RealTime() bool {
	now := time.Now()
	return now != now.Round(0) // Equal would ignore the monotonic part
}

// Until returns when now reaches due. It cannot be interrupted, so due should
// be no more than Lead away.
func Until(due time.Duration, now func() time.Duration) {
	var last time.Duration
	for left, still := due-now(), 0; left > 0; last, left = left, due-now() {
		if left != last {
			still = 0
		}
		still++
		switch {
		case still > stillReads: // as on the Playground, where time passes only in a sleep
			time.Sleep(left)
		case still == 1 && left > spin:
			nap(left - spin)
		}
	}
}
