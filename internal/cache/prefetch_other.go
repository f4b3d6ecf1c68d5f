//go:build !amd64 || !gc || purego

package cache

func prefetch(_, _ uintptr) {}
