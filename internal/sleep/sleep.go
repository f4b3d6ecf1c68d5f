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

// An Observer finds out whether the system clock runs by itself, or moves only while
// the program sleeps, as on the Playground. The zero Observer is ready.
type Observer struct{ looked, runs bool }

// ClockRuns watches the clock in its first call, until that moves or should have moved.
func (o *Observer) ClockRuns() bool {
	if !o.looked {
		start := time.Now()
		// In a testing/synctest bubble, a time has no monotonic reading for Round(0) to strip. Seeing that
		// saves the watching, which takes a tenth of a second on Windows.
		inBubble := start == start.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading.
		for reads := readsPerChange(); reads > 0 && !o.runs && !inBubble; reads-- {
			o.runs = time.Since(start) > 0
		}
		o.looked = true
	}
	return o.runs
}

// readsPerChange returns how many readings outlast the resolution of the platform's clock.
func readsPerChange() int {
	switch runtime.GOOS {
	case "windows": // 16 ms at worst, and a reading takes a few nanoseconds
		return 1 << 23
	case "js": // browsers round the time, but a reading is a call into JavaScript
		return 1 << 17
	}
	return 1 << 14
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
