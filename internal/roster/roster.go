// Package roster keeps who is in the game and the order of their turns.
// Changes may be asked for at any time, and count from the next game tick.
package roster

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The reasons for which Add refuses.
var (
	ErrTaken  = errors.New("the ID is taken")
	ErrClosed = errors.New("the roster is closed")
)

// A Member is one creature, whose turns take a *T. It is 32 bytes, and members
// lie side by side, so that a game tick reads memory in a straight line.
type Member[T any] struct {
	ID     uint64
	Run    func(*T) error // nil once it is out
	Debt   time.Duration
	Cost   int32 // a pace.Cost, which workers share through sync/atomic
	Missed int32
}

type changes[T any] struct {
	joining []Member[T]
	leaving []uint64
}

// A Roster is a set of members. Add, Remove and Len are safe for concurrent
// use; the rest belongs to the driving goroutine.
type Roster[T any] struct {
	mu      sync.Mutex
	serials map[uint64]uint64 // by ID: how many Adds came before its own
	base    uint64            // the serial of pending.joining[0]
	pending changes[T]
	closed  bool
	changed atomic.Bool // since Fix, which otherwise takes no lock

	fixed   changes[T]
	members []Member[T] // by rising ID
	order   []int32     // indexes into members; empty unless shuffled
	random  rand.PCG
}

// Add takes the ID at once.
func (r *Roster[T]) Add(id uint64, run func(*T) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return ErrClosed
	}
	if _, taken := r.serials[id]; taken {
		return ErrTaken
	}
	if r.serials == nil {
		r.serials = map[uint64]uint64{}
	}
	r.serials[id] = r.base + uint64(len(r.pending.joining))
	r.pending.joining = append(r.pending.joining, Member[T]{ID: id, Run: run})
	r.changed.Store(true)
	return nil
}

// Remove frees the ID at once.
func (r *Roster[T]) Remove(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	serial, ok := r.serials[id]
	if !ok {
		return
	}
	delete(r.serials, id)
	if serial >= r.base {
		r.pending.joining[serial-r.base].Run = nil
	} else {
		r.pending.leaving = append(r.pending.leaving, id)
		r.changed.Store(true)
	}
}

// Evict puts a member out without Settle ever naming it. If its ID has already
// passed to a newcomer, the newcomer stays.
func (r *Roster[T]) Evict(m *Member[T]) {
	m.Run = nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if serial, ok := r.serials[m.ID]; ok && serial < r.base {
		delete(r.serials, m.ID)
		r.pending.leaving = append(r.pending.leaving, m.ID)
		r.changed.Store(true)
	}
}

// Len returns how many IDs are taken.
func (r *Roster[T]) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.serials)
}

// Fix draws the line under the changes that the next Settle applies. The two
// are apart because Fix must come before a frame, and Settle can be slow.
func (r *Roster[T]) Fix() {
	if !r.changed.Load() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.base += uint64(len(r.pending.joining))
	r.fixed, r.pending = r.pending, r.fixed
	r.changed.Store(false)
}

// Unused reports whether no member has ever been fixed.
func (r *Roster[T]) Unused() bool { return r.base == 0 }

// Settle applies the fixed changes, and appends to gone the ID of each member
// that has left. It takes one pass over the members at most.
func (r *Roster[T]) Settle(gone []uint64) []uint64 {
	if len(r.fixed.leaving)+len(r.fixed.joining) == 0 {
		return gone
	}
	gone = r.drop(r.fixed.leaving, gone)
	for _, m := range r.fixed.joining {
		if m.Run == nil { // removed before its first turn
			gone = append(gone, m.ID)
		}
	}
	r.merge(slices.DeleteFunc(r.fixed.joining, func(m Member[T]) bool { return m.Run == nil }))
	keep := len(r.members)/8 + 1024
	r.fixed = changes[T]{recycle(r.fixed.joining, keep), recycle(r.fixed.leaving, keep)}
	return gone
}

// Close refuses further members and appends the IDs of all present ones to gone.
func (r *Roster[T]) Close(gone []uint64) []uint64 {
	r.mu.Lock()
	r.closed, r.serials = true, nil
	r.mu.Unlock()
	r.Fix()
	gone = r.Settle(gone)
	for _, m := range r.members {
		if m.Run != nil {
			gone = append(gone, m.ID)
		}
	}
	r.members, r.order = nil, nil
	return gone
}

// Lineup returns the members in the order of a game tick's turns: by rising ID
// if seed is 0, and otherwise in a shuffle of that which depends only on seed
// and game. It holds until the next Settle.
func (r *Roster[T]) Lineup(seed uint64, game int64) Lineup[T] {
	if seed == 0 {
		return Lineup[T]{members: r.members}
	}
	r.random.Seed(seed, uint64(game))
	random := rand.New(&r.random)
	r.order = slices.Grow(r.order[:0], len(r.members))[:len(r.members)]
	for i := range r.order {
		j := random.IntN(i + 1)
		r.order[i], r.order[j] = r.order[j], int32(i)
	}
	return Lineup[T]{r.members, r.order}
}

// A Lineup is the members in the order of their turns.
type Lineup[T any] struct {
	members []Member[T]
	order   []int32
}

// Len returns the number of members.
func (l *Lineup[T]) Len() int { return len(l.members) }

// At returns the member whose turn is at place i.
func (l *Lineup[T]) At(i int) *Member[T] {
	if len(l.order) > 0 {
		i = int(l.order[i])
	}
	return &l.members[i]
}

// drop closes the gaps that the given members leave, a run at a time. Like merge,
// it scans the members that it is about to move: a binary search would miss the cache.
func (r *Roster[T]) drop(ids, gone []uint64) []uint64 {
	if len(ids) == 0 {
		return gone
	}
	slices.Sort(ids)
	kept, _ := slices.BinarySearchFunc(r.members, ids[0], func(m Member[T], id uint64) int { return cmp.Compare(m.ID, id) })
	rest := r.members[kept:]
	for _, id := range ids {
		i := 0
		for rest[i].ID < id {
			i++
		}
		if rest[i].Run != nil {
			gone = append(gone, id)
		}
		kept += copy(r.members[kept:], rest[:i])
		rest = rest[i+1:]
	}
	kept += copy(r.members[kept:], rest)
	clear(r.members[kept:])
	r.members = r.members[:kept]
	return gone
}

// merge works from the back, so that no member moves twice.
func (r *Roster[T]) merge(joining []Member[T]) {
	slices.SortFunc(joining, func(a, b Member[T]) int { return cmp.Compare(a.ID, b.ID) })
	unmoved := len(r.members)
	r.members = append(r.members, joining...)
	for j, m := range slices.Backward(joining) {
		i := unmoved
		for i > 0 && r.members[i-1].ID > m.ID {
			i--
		}
		copy(r.members[i+j+1:], r.members[i:unmoved])
		r.members[i+j], unmoved = m, i
	}
}

// recycle empties a buffer, and lets go of one that a burst has made too large.
func recycle[S ~[]E, E any](s S, limit int) S {
	if cap(s) > limit {
		return nil
	}
	clear(s)
	return s[:0]
}
