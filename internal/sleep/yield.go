package sleep

import (
	"runtime"
	"time"
)

const (
	yieldEvery = 16 // rounds

	// On wasm the host's timers and events run only while every goroutine sleeps.
	wasmWork, wasmRest = 10 * time.Millisecond, time.Millisecond
)

// A Yielder lets other goroutines and timers run beside a loop that never waits.
type Yielder struct {
	rounds int
	since  time.Time
	clock  Observer
}

// Reset notes that the loop has waited, which serves as well as a yield.
func (y *Yielder) Reset() { y.rounds, y.since = 0, time.Time{} }

// YieldNow comes before long work that cannot be cut.
func (y *Yielder) YieldNow() {
	y.rounds, y.since = yieldEvery-1, time.Now().Add(-2*wasmWork)
	y.Yield()
}

// Yield is called in every round of the loop, and yields in some of them.
func (y *Yielder) Yield() {
	y.rounds++
	if y.rounds%yieldEvery == 0 {
		runtime.Gosched()
	}
	if runtime.GOARCH != "wasm" {
		return
	}
	if y.since.IsZero() {
		y.since = time.Now()
	} else if time.Since(y.since) > wasmWork && y.clock.ClockRuns() {
		time.Sleep(wasmRest)
		y.since = time.Now()
	}
}
