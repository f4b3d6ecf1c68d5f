// Package timers holds values until a given game tick. Setting one, removing one
// and taking all that are due never go through the others.
package timers

import (
	"container/heap"
	"container/list"

	"github.com/gametick/gametick/internal/store"
)

// A Table is a set of timers. It is not safe for concurrent use.
type Table[T any] struct {
	buckets store.Map[int64, *bucket]
	working byGame // the buckets that have a timer with work
	len     int
}

// A bucket holds the timers of one game tick, in the order they were set.
type bucket struct {
	game         int64
	all, working list.List
	index        int // in Table.working
	taken        bool
}

// A Timer is a value's place in a Table.
type Timer struct {
	bucket       *bucket
	all, working *list.Element
}

// Len returns how many timers wait.
func (t *Table[T]) Len() int { return t.len }

// Set holds v until game. If it has work to do before that, NextWork offers it.
func (t *Table[T]) Set(game int64, v T, hasWork bool) Timer {
	b, ok := t.buckets.Get(game)
	if !ok {
		b = &bucket{game: game}
		t.buckets.Set(game, b)
	}
	t.len++
	timer := Timer{bucket: b, all: b.all.PushBack(v)}
	if hasWork {
		timer.working = b.working.PushBack(v)
		if b.working.Len() == 1 {
			heap.Push(&t.working, b)
		}
	}
	return timer
}

// Remove takes a timer out, unless Take has it. Call it at most once.
func (t *Table[T]) Remove(timer *Timer) {
	b := timer.bucket
	if b.taken {
		return
	}
	t.WorkDone(timer)
	t.len--
	b.all.Remove(timer.all)
	if b.all.Len() == 0 {
		t.buckets.Delete(b.game)
	}
}

// NextWork returns the value with work that is due first, and its game tick.
func (t *Table[T]) NextWork() (v T, game int64, ok bool) {
	if len(t.working) == 0 {
		return v, 0, false
	}
	return t.working[0].working.Front().Value.(T), t.working[0].game, true
}

// WorkDone stops NextWork from offering a timer.
func (t *Table[T]) WorkDone(timer *Timer) {
	b := timer.bucket
	if b.taken || timer.working == nil {
		return
	}
	b.working.Remove(timer.working)
	timer.working = nil
	if b.working.Len() == 0 {
		heap.Remove(&t.working, b.index)
	}
}

// Take removes the timers of a game tick, and returns them.
func (t *Table[T]) Take(game int64) Due[T] {
	b, ok := t.buckets.Get(game)
	if !ok {
		return Due[T]{}
	}
	t.buckets.Delete(game)
	t.len -= b.all.Len()
	b.taken = true
	if b.working.Len() > 0 {
		heap.Remove(&t.working, b.index)
	}
	return Due[T]{b}
}

// TakeAny is Take for some game tick that has timers, if there is one.
func (t *Table[T]) TakeAny() (_ Due[T], ok bool) {
	for game := range t.buckets.All() {
		return t.Take(game), true
	}
	return Due[T]{}, false
}

// Due is the timers of one game tick. The Table no longer touches them, so
// they need none of its locking.
type Due[T any] struct{ bucket *bucket }

// Next removes and returns the value that was set first.
func (d *Due[T]) Next() (v T, ok bool) {
	if d.bucket == nil || d.bucket.all.Len() == 0 {
		d.bucket = nil
		return v, false
	}
	return d.bucket.all.Remove(d.bucket.all.Front()).(T), true
}

// byGame is a heap of buckets, the earliest first.
type byGame []*bucket

func (h byGame) Len() int           { return len(h) }
func (h byGame) Less(i, j int) bool { return h[i].game < h[j].game }

func (h byGame) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byGame) Push(v any) {
	b := v.(*bucket)
	b.index, *h = len(*h), append(*h, b)
}

func (h *byGame) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	if last < cap(*h)/256 {
		*h = append(byGame(nil), *h...)
	}
	return b
}
