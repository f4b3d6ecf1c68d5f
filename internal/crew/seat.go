package crew

import (
	"context"

	"github.com/gametick/gametick/internal/watch"
)

// A Seat is all that a creature can reach during its turn. Every hand has its
// own, so a turn that is left behind keeps it and shares nothing.
type Seat[W, V any] struct {
	ID     uint64
	Missed int
	Game   int64
	Engine int
	World  W

	events    []V
	mark      int // where this turn's events start
	maxEvents int
	flooded   bool
	post      *watch.Post // nil without a timeout

	_ cacheLine
}

// cacheLine keeps what one core writes away from what another reads.
type cacheLine [64]byte

// Emit adds an event, unless the turn has reached its limit.
func (s *Seat[W, V]) Emit(v V) {
	if len(s.events)-s.mark >= s.maxEvents {
		s.flooded = true
		return
	}
	s.events = append(s.events, v)
}

// Context returns the context that ends when the turn times out.
func (s *Seat[W, V]) Context() context.Context {
	if s.post == nil {
		return context.Background()
	}
	return s.post.Context()
}

// truncate drops the events from n on.
func (s *Seat[W, V]) truncate(n int) {
	clear(s.events[n:])
	s.events = s.events[:n]
}
