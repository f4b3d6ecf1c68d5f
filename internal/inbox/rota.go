package inbox

import (
	"sync"
	"sync/atomic"
)

// A Rota hands out its values in turn, again and again, until they are cancelled.
type Rota[T any] struct {
	mu     sync.Mutex
	list   list[T]
	closed bool
	len    atomic.Int64 // so that an empty rota costs no lock
}

// Join puts v at the back.
func (r *Rota[T]) Join(v T) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return func() {}
	}
	n := r.list.push(v)
	r.len.Add(1)
	return func() { r.leave(n) }
}

// Len returns how many values take turns.
func (r *Rota[T]) Len() int { return int(r.len.Load()) }

// Next moves the value at the front to the back, and returns its Place.
func (r *Rota[T]) Next() (p Place[T], ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.list.front
	if n == nil {
		return p, false
	}
	n.value = r.list.take(n)
	r.list.link(n)
	return Place[T]{n.value, r, n}, true
}

// Close drops every value, and any that joins later.
func (r *Rota[T]) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list.clear()
	r.len.Store(0)
	r.closed = true
}

func (r *Rota[T]) leave(n *node[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.in != nil {
		r.list.take(n)
		r.len.Add(-1)
	}
}

// A Place is a value whose turn has come.
type Place[T any] struct {
	Value T
	rota  *Rota[T]
	node  *node[T]
}

// Leave takes the value off the rota.
func (p Place[T]) Leave() { p.rota.leave(p.node) }
