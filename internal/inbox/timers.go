package inbox

import (
	"sync"
	"sync/atomic"
)

// Timers holds values until a given game tick. With one list for each game
// tick, setting, cancelling and finding nothing due all take constant time.
type Timers[T any] struct {
	mu     sync.Mutex
	game   int64 // counts the game ticks that start while a value may be held
	due    map[int64]*list[T]
	closed bool
	set    atomic.Bool // false if none is held, and then Advance takes no lock
}

// Set holds v until n more game ticks have started. Once v has been taken,
// cancel does nothing.
func (t *Timers[T]) Set(n int, v T) (cancel func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return func() {}
	}
	game := t.game + int64(n) // overflows only to a game tick that never comes
	l := t.due[game]
	if l == nil {
		if t.due == nil {
			t.due = map[int64]*list[T]{}
		}
		l = &list[T]{}
		t.due[game] = l
	}
	entry := l.push(v)
	t.set.Store(true)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if l := entry.in; l != nil {
			if l.take(entry); l.len == 0 {
				delete(t.due, game)
			}
		}
	}
}

// Advance starts a game tick, and moves what is due in it to the end of dst,
// in the order it was set.
func (t *Timers[T]) Advance(dst []T) []T {
	if !t.set.Load() {
		return dst
	}
	return t.advance(dst)
}

func (t *Timers[T]) advance(dst []T) []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.game++
	if l := t.due[t.game]; l != nil {
		delete(t.due, t.game)
		for l.front != nil {
			dst = append(dst, l.take(l.front))
		}
	}
	t.set.Store(len(t.due) > 0)
	return dst
}

// Close drops what waits, and whatever is set later.
func (t *Timers[T]) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.due {
		l.clear()
	}
	t.due, t.closed = nil, true
}
