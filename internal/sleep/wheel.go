package sleep

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/cache"
)

const (
	// Crowd is how many alarms must be open before they share timers.
	Crowd = 100
	// Grain is how much later a shared timer may ring. It is what the Go runtime
	// rounds its own waits to on Linux.
	Grain = time.Millisecond

	slots = 256
	// A sleep is shared if the grain is small beside it, and the wheel reaches its end.
	shortest, longest = 10 * Grain, (slots - 2) * Grain
)

var shared = sync.OnceValue(NewWheel)

// Shared returns the wheel of the whole process, or nil unless the grain is small
// beside slack: how late the caller can afford to wake. Call it only on real time.
func Shared(slack time.Duration) *Wheel {
	if slack < shortest {
		return nil
	}
	return shared()
}

// A Wheel wakes all the alarms that are due within one Grain with one timer.
// That spares a timer for each, and threads are woken for batches. A nil Wheel
// takes no alarm.
type Wheel struct {
	Origin time.Time

	open  atomic.Int64
	slots [slots]slot
}

type slot struct {
	mu          sync.Mutex
	at          time.Duration
	timer       *time.Timer
	first, last *Alarm
}

// NewWheel returns a wheel whose Origin is now. It holds no goroutine.
func NewWheel() *Wheel {
	w := &Wheel{Origin: time.Now()}
	for i := range w.slots {
		s := &w.slots[i]
		s.timer = time.AfterFunc(Forever, s.ring)
		s.timer.Stop()
	}
	return w
}

func (w *Wheel) count(n int64) {
	if w != nil {
		w.open.Add(n)
	}
}

// list puts a in the slot for due, or reports that it needs a timer of its own.
func (w *Wheel) list(a *Alarm, now, due time.Duration) bool {
	if w == nil || w.open.Load() < Crowd || due-now < shortest || due-now > longest {
		return false
	}
	at := (due + Grain - 1).Truncate(Grain)
	s := &w.slots[uint64(at/Grain)%slots]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.first == nil:
		s.first, s.at = a, at
		s.timer.Reset(at - time.Since(w.Origin))
	case s.at == at:
		s.last.next = a
	default: // a stall has put the slot, or the caller, a whole turn behind
		return false
	}
	s.last = a
	return true
}

func (s *slot) ring() {
	s.mu.Lock()
	next := s.first
	s.first, s.last = nil, nil
	s.mu.Unlock()
	for a := next; a != nil; a = next {
		if next, a.next = a.next, nil; next != nil {
			cache.Between(&next.next, &next.woken).Prefetch()
		}
		a.ring(true)
	}
}
