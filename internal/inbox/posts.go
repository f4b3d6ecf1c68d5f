// Package inbox holds tasks between the call that hands them in and the game
// tick that runs them. Every type is safe for concurrent use.
package inbox

import (
	"errors"
	"sync"
	"sync/atomic"
)

// The reasons for which Put refuses.
var (
	ErrFull   = errors.New("the inbox is full")
	ErrClosed = errors.New("the inbox is closed")
)

// Posts is a bounded first-in, first-out queue that is emptied all at once.
type Posts[T any] struct {
	len  atomic.Int64 // so that an empty queue costs no lock
	Size int          // how many may wait; set before first use

	mu      sync.Mutex
	waiting []T
	closed  bool
}

// Put accepts v, or refuses it at once.
func (p *Posts[T]) Put(v T) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return ErrClosed
	case len(p.waiting) >= p.Size:
		return ErrFull
	}
	p.waiting = append(p.waiting, v)
	p.len.Add(1)
	return nil
}

// Take moves everything that waits to the end of dst.
func (p *Posts[T]) Take(dst []T) []T {
	if p.Len() == 0 {
		return dst
	}
	return p.take(dst)
}

func (p *Posts[T]) take(dst []T) []T {
	p.mu.Lock()
	defer p.mu.Unlock()
	dst = append(dst, p.waiting...)
	clear(p.waiting)
	p.waiting = p.waiting[:0]
	p.len.Store(0)
	return dst
}

// Len returns how many wait.
func (p *Posts[T]) Len() int { return int(p.len.Load()) }

// Close refuses further posts. Those accepted can still be taken.
func (p *Posts[T]) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}
