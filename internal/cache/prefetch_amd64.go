//go:build gc && !purego

package cache

// prefetch is in assembly because a load in Go waits for its value, and would
// race with the fields that other goroutines write.
func prefetch(from, to uintptr)
