package cputime

import (
	"syscall"
	"time"
)

// Process returns the CPU time of the whole process.
func Process() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	self, err := syscall.GetCurrentProcess()
	if err != nil || syscall.GetProcessTimes(self, &created, &exited, &kernel, &user) != nil {
		return 0
	}
	length := func(t syscall.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
	}
	return length(kernel) + length(user)
}

// Thread returns the CPU time of the process, since package syscall has no thread's.
func Thread() time.Duration { return Process() }
