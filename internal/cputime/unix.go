//go:build unix

package cputime

import (
	"runtime"
	"syscall"
	"time"
)

// Process returns the CPU time of the whole process.
func Process() time.Duration { return usage(syscall.RUSAGE_SELF) }

// Thread returns the CPU time of the calling thread on Linux, and elsewhere that
// of the process.
func Thread() time.Duration {
	if runtime.GOOS != "linux" {
		return Process()
	}
	const rusageThread = 1 // package syscall names it only on Linux
	return usage(rusageThread)
}

func usage(who int) time.Duration {
	var u syscall.Rusage
	if syscall.Getrusage(who, &u) != nil {
		return 0
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
