// Package sleep waits on the system clock: cheaply even in a crowd, within
// microseconds if asked, and now and then for a loop that has no reason to.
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
)

// RealTime reports whether package time tells the real time. Inside
// testing/synctest it does not, and its readings have no monotonic part.
func RealTime() bool {
	now := time.Now()
	return now != now.Round(0) // Equal would ignore the monotonic part
}

// Until returns when now reaches due. It cannot be interrupted, so due should
// be no more than Lead away, and now must tell real time.
func Until(due time.Duration, now func() time.Duration) {
	for left := due - now(); left > 0; left = due - now() {
		if left > spin {
			nap(left - spin)
		}
	}
}
