package roster

import "github.com/gametick/gametick/internal/store"

// batch is how many changes or pages one call to Update deals with.
const batch = 128

// Update applies a batch of the committed changes, and reports whether the lineup
// of the game tick is ready. It adds the ID of each member that has left to gone:
// by rising ID, and then those that were withdrawn before their first turn.
//
// ownerOf may be nil. It is the game's code, so it is called with no lock held,
// and a call ends the batch.
func (r *Roster[T]) Update(game int64, ownerOf func(id uint64) uint64, gone *store.Queue[uint64]) (done bool) {
	for range batch {
		newcomer, done := r.applyOne(game, gone)
		if newcomer != nil {
			r.join(newcomer, ownerOf)
		}
		if done || newcomer != nil && ownerOf != nil {
			return done
		}
	}
	return false
}

// applyOne does the next small thing that Update has to, or returns a member to join.
func (r *Roster[T]) applyOne(game int64, gone *store.Queue[uint64]) (newcomer *Member[T], done bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch c := &r.fixed; {
	case c.leaving.Len() > 0:
		r.members.markLeaving(c.leaving.Pop())
		r.sweepAt, r.lineup.stale = 0, true
	case r.sweepAt >= 0:
		r.sweepAt = r.members.sweep(r.sweepAt, func(m *Member[T]) {
			r.owners.release(&m.Balance)
			if m.Run != nil {
				gone.Push(m.ID)
			}
		})
	case c.joining.Len() > 0:
		m := c.joining.Pop()
		if m.Run != nil {
			return m, false
		}
		gone.Push(m.ID)
	case c.waking.Len() > 0:
		r.lineup.stale = r.members.wake(c.waking.Pop(), game) || r.lineup.stale
	case r.owners.checkOrphan(r.rules, game):
	case r.buildLineup(game):
	default:
		c.holders.Clear()
		c.woken.Clear()
		c.leaving.Shrink()
		c.waking.Shrink()
		c.joining.Shrink()
		return nil, true
	}
	return nil, false
}

// join makes m a member. If ownerOf panics, m joins without an owner.
func (r *Roster[T]) join(m *Member[T], ownerOf func(uint64) uint64) {
	var owner uint64
	owned := false
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if owned {
			r.owners.acquire(&m.Balance, owner)
		}
		r.members.insert(m)
		r.lineup.stale = true
	}()
	if ownerOf != nil {
		owner, owned = ownerOf(m.ID), true
	}
}

// Close removes every member, and adds them to gone. It must come between game
// ticks, and nothing may be added afterwards.
func (r *Roster[T]) Close(gone *store.Queue[uint64]) {
	r.Commit()
	for done := false; !done; {
		done = r.Update(r.nextTurns, nil, gone)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members.all() {
		gone.Push(m.ID)
	}
	r.pending, r.fixed, r.members, r.owners = changes[T]{}, changes[T]{}, pages[T]{}, owners{}
	r.count, r.lineup.order = 0, nil
}

// Backlog returns how many of the committed changes Update has yet to apply.
func (r *Roster[T]) Backlog() int {
	return r.fixed.leaving.Len() + r.fixed.joining.Len() + r.fixed.waking.Len()
}
