//go:build !unix

package main

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// cpuTime returns the runtime's estimate of the time that the process has used.
// That is updated only by a collection, and so includes the cost of one.
func cpuTime() time.Duration {
	runtime.GC()
	samples := []metrics.Sample{{Name: "/cpu/classes/total:cpu-seconds"}, {Name: "/cpu/classes/idle:cpu-seconds"}}
	metrics.Read(samples)
	return time.Duration((samples[0].Value.Float64() - samples[1].Value.Float64()) * float64(time.Second))
}
