// Package cache asks the processor for memory before it is needed.
//
// With thousands of loops in a process, each wakes to find its state and its
// stack gone from the cache. Waiting for those lines one after another takes
// several times as long as an idle engine tick does; asked for together, they
// arrive together.
package cache

import "unsafe"

const (
	line = 64
	// most keeps a large snapshot, held by value, from flooding the cache.
	most = 32 * line

	// How far the frames of an idle engine tick reach around that of its sleep.
	stackBelow, stackAbove = 7 * line, 6 * line
)

// A Span is a range of addresses. It keeps nothing alive and is never read
// through, so it does no harm once it is stale.
type Span struct{ from, to uintptr }

// Between returns the span from *first to the end of *last, which lie in one value.
func Between[A, B any](first *A, last *B) Span {
	from := uintptr(unsafe.Pointer(first)) &^ (line - 1)
	return Span{from, min(uintptr(unsafe.Pointer(last))+unsafe.Sizeof(*last), from+most)}
}

// Stack returns the part of the caller's stack that is near its frame.
func Stack() Span {
	var here byte
	at := uintptr(unsafe.Pointer(&here))
	return Span{at - stackBelow, at + stackAbove}
}

// Prefetch starts to load the span, and does not wait for it. It does nothing
// but on amd64.
func (s Span) Prefetch() { prefetch(s.from, s.to) }
