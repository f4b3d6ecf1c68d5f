// Package roster keeps who is in the game, what each one owes, and the order of
// their turns. Changes may be asked for at any time, and count from the next
// game tick. They are applied a little at a time, so no call waits for long.
//
// Sleep and debt do not count held game ticks. So the numbers of game ticks in this package
// are ages, which leave those out, except for Moment.Game.
package roster

import (
	"math/rand/v2"
	"sync"

	"github.com/gametick/gametick/internal/store"
)

// Code is a creature's function. Only the caller knows its type.
type Code any

// A Member is the whole state of one creature.
type Member struct {
	ID   uint64
	Code Code // nil once it is evicted or withdrawn
	Balance
	Cost int32 // a pace.Cost, which workers share through sync/atomic

	sleepsFrom, wakesAt int64 // game ticks; wakesAt is 0 while it is awake
}

// changes are those that count from one game tick.
type changes struct {
	holders store.Map[uint64, *Member] // of the IDs that change hands; nil for a freed one
	woken   store.Map[uint64, struct{}]

	leaving, waking store.Queue[uint64]
	joining         store.Queue[*Member]
}

// A Roster is a set of members. Add, Remove, Wake, Len and the methods in ledger.go
// are safe for concurrent use; the rest belongs to the driving goroutine.
type Roster struct {
	rules Rules
	seed  uint64

	mu             sync.Mutex
	pending, fixed changes // for the next game tick, and for the one that has started
	members        pages
	owners         owners
	lives          lives
	count          int   // of the IDs that are taken
	nextTurns      int64 // the game tick whose turns come next
	inTurns        bool  // turns are running, and write to members without mu

	sweepAt int // the next page to clear of leavers; negative if there are none
	lineup  lineup
}

// New returns an empty roster that stands before game tick first. Unless seed
// is 0 it shuffles the turns.
func New(rules Rules, seed uint64, first int64) *Roster {
	r := &Roster{rules: rules, seed: seed, nextTurns: first, sweepAt: -1}
	r.lineup.random = rand.New(&r.lineup.source)
	return r
}

// holderLocked returns the member that has an ID as of the next game tick, or nil.
func (r *Roster) holderLocked(id uint64) *Member {
	if m, changed := r.newHolderLocked(id); changed {
		return m
	}
	return r.members.find(id)
}

// newHolderLocked looks an ID up among the changes that are not applied yet.
func (r *Roster) newHolderLocked(id uint64) (m *Member, changed bool) {
	if m, changed = r.pending.holders.Get(id); changed {
		return m, true
	}
	return r.fixed.holders.Get(id)
}

// Add takes the ID at once, and reports whether it was free.
func (r *Roster) Add(id uint64, code Code) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holderLocked(id) != nil {
		return false
	}
	m := &Member{ID: id, Code: code}
	r.pending.holders.Set(id, m)
	r.pending.joining.Push(m)
	r.count++
	return true
}

// Remove frees the ID at once.
func (r *Roster) Remove(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holderLocked(id) != nil {
		r.freeLocked(id)
	}
}

// freeLocked frees an ID that is taken.
func (r *Roster) freeLocked(id uint64) {
	if newcomer, _ := r.pending.holders.Get(id); newcomer != nil {
		newcomer.Code = nil
	} else {
		r.pending.leaving.Push(id)
	}
	r.pending.holders.Set(id, nil)
	r.count--
	r.endLifeLocked(id, &r.lives.byID)
}

// Evict puts out a member of the lineup, and Update will not list it as gone. If
// its ID has already passed to a newcomer, the newcomer stays.
func (r *Roster) Evict(m *Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m.Code = nil
	if _, changed := r.pending.holders.Get(m.ID); !changed {
		r.freeLocked(m.ID)
	}
}

// Wake ends a member's sleep before the next game tick.
func (r *Roster) Wake(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, already := r.pending.woken.Get(id); !already && r.holderLocked(id) != nil {
		r.pending.woken.Set(id, struct{}{})
		r.pending.waking.Push(id)
	}
}

// Len returns how many IDs are taken.
func (r *Roster) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count
}

// Commit fixes the changes that count from the game tick that is starting. It
// takes no time, because it comes before a frame; Update does the work.
func (r *Roster) Commit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fixed, r.pending = r.pending, r.fixed
	r.owners.commit()
	r.lives.fixed, r.lives.ended = r.lives.ended, r.lives.fixed
	r.lineup.stage = unchecked
}

// StartTurns lets turns write to the lineup's members without a lock, until EndTurns.
func (r *Roster) StartTurns(game int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inTurns, r.nextTurns = true, game+1
}

// EndTurns is told whether a member has gone to sleep.
func (r *Roster) EndTurns(slept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inTurns = false
	if slept {
		r.lineup.stale, r.lineup.sleepers = true, true
	}
}
