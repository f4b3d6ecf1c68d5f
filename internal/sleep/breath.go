package sleep

import (
	"runtime"
	"time"
)

const (
	breatheEvery = 16 // rounds

	// On wasm the host's timers and events run only while every goroutine sleeps.
	wasmWork, wasmRest = 10 * time.Millisecond, time.Millisecond
)

// A Breath lets other goroutines and timers run beside a loop that never waits.
type Breath struct {
	rounds int
	since  time.Time
}

// Rested notes that the loop has waited, which serves as well.
func (b *Breath) Rested() { *b = Breath{} }

// Take is called in every round of the loop, and yields in some of them.
func (b *Breath) Take() {
	if b.rounds++; b.rounds%breatheEvery == 0 {
		runtime.Gosched()
	}
	if runtime.GOARCH != "wasm" || !RealTime() {
		return
	}
	if b.since.IsZero() {
		b.since = time.Now()
	} else if time.Since(b.since) > wasmWork {
		time.Sleep(wasmRest)
		b.Rested()
	}
}
