package roster

import (
	"math/rand/v2"

	"github.com/gametick/gametick/internal/store"
)

// batch is how many changes or pages one call to Update deals with.
const batch = 128

// A Moment is the game tick that has started.
type Moment struct {
	Game int64 // The shuffle depends on this number.
	Age  int64 // In a held game tick, this is the age of the next one that has turns.
	Held bool  // Its lineup is empty.
}

// Update applies a batch of the committed changes, and reports whether the lineup
// of the game tick is ready. It adds the ID of each member that has left to gone:
// by rising ID, and then those that were withdrawn before their first turn.
//
// ownerOf may be nil. It is the game's code, so it is called with no lock held,
// and a call ends the batch.
func (r *Roster) Update(at Moment, ownerOf func(id uint64) uint64, gone *store.Queue[uint64]) (done bool) {
	for range batch {
		newcomer, done := r.applyOne(at, gone)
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
func (r *Roster) applyOne(at Moment, gone *store.Queue[uint64]) (newcomer *Member, done bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch c := &r.fixed; {
	case r.owners.held.Len() > 0:
		b := r.owners.held.Pop()
		r.owners.release(&b)
		r.owners.held.Shrink()
	case c.leaving.Len() > 0:
		r.members.markLeaving(c.leaving.Pop())
		r.sweepAt, r.lineup.stale = 0, true
	case r.sweepAt >= 0:
		r.sweepAt = r.members.sweep(r.sweepAt, func(m *Member) {
			r.owners.release(&m.Balance)
			if m.Code != nil {
				gone.Push(m.ID)
			}
		})
	case c.joining.Len() > 0:
		m := c.joining.Pop()
		if m.Code != nil {
			return m, false
		}
		r.owners.release(&m.Balance)
		gone.Push(m.ID)
	case c.waking.Len() > 0:
		r.lineup.stale = r.members.wake(c.waking.Pop(), at.Age) || r.lineup.stale
	case r.owners.checkOrphan(r.rules, at.Age):
	case r.buildLineup(at):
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
func (r *Roster) join(m *Member, ownerOf func(uint64) uint64) {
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
	if ownerOf != nil && m.Owner == nil {
		owner, owned = ownerOf(m.ID), true
	}
}

// Close removes every member, and adds them to gone. It must come between game
// ticks, and nothing may be added afterwards.
func (r *Roster) Close(gone *store.Queue[uint64]) {
	r.Commit()
	for done := false; !done; {
		done = r.Update(Moment{Age: r.nextTurns, Held: true}, nil, gone)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members.all() {
		gone.Push(m.ID)
		r.endLifeLocked(m.ID, &r.lives.byID)
	}
	r.lives = lives{}
	r.pending, r.fixed, r.members, r.owners = changes{}, changes{}, pages{}, owners{}
	r.count, r.lineup.order = 0, nil
}

// Restart empties the roster at once, and makes it stand before the game tick first. It
// must come between two game ticks.
func (r *Roster) Restart(seed uint64, first int64) *Former {
	r.mu.Lock()
	defer r.mu.Unlock()
	former := &Former{roster: r, pages: r.members, newcomers: r.pending.joining, lives: r.lives.byID}
	r.lives.byID = store.Map[uint64, *Life]{}
	r.pending, r.fixed, r.members, r.owners = changes{}, changes{}, pages{}, owners{}
	r.seed, r.nextTurns, r.count, r.lineup = seed, first, 0, lineup{}
	r.lineup.random = rand.New(&r.lineup.source)
	return former
}

// Former holds the members that Restart has put out.
type Former struct {
	roster    *Roster
	lives     store.Map[uint64, *Life]
	pages     pages
	at        int // on the first page
	newcomers store.Queue[*Member]
}

// Len returns how often Next may be called.
func (f *Former) Len() int { return f.pages.len + f.newcomers.Len() }

// Next ends a member's life. It returns the ID, and false if the member was evicted and so is known to be gone.
func (f *Former) Next() (id uint64, present bool) {
	id, present = f.pop()
	f.roster.mu.Lock()
	defer f.roster.mu.Unlock()
	f.roster.endLifeLocked(id, &f.lives)
	return id, present
}

func (f *Former) pop() (id uint64, present bool) {
	if len(f.pages.index) == 0 {
		return f.newcomers.Pop().ID, true
	}
	members := f.pages.index[0].members
	m := &members[f.at]
	f.at++
	if f.at == len(members) {
		f.pages.index, f.at = f.pages.index[1:], 0
	}
	return m.ID, m.Code != nil
}

// Backlog returns how many of the committed changes Update has yet to apply.
func (r *Roster) Backlog() int {
	return r.fixed.leaving.Len() + r.fixed.joining.Len() + r.fixed.waking.Len()
}
