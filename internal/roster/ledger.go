package roster

import (
	"iter"
	"math"
	"time"
)

// An Account is where a member or an owner stands before a game tick's turns.
type Account struct {
	Debt, Used    time.Duration
	Missed, Sleep int64
}

// A MemberEntry is where a member stands.
type MemberEntry struct {
	ID uint64
	Account
	Owner    uint64
	HasOwner bool
}

// An OwnerEntry is where an owner stands.
type OwnerEntry struct {
	Key uint64
	Account
	Orphan bool
}

// Walk visits each member as of the next game tick, and then each owner. It returns
// false while turns are running.
//
// Unless pause is nil, Walk calls it after each batch with no lock held, and gives up if
// it returns false. No game tick may start meanwhile.
func (r *Roster) Walk(pause func() bool, member func(MemberEntry), owner func(OwnerEntry)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inTurns {
		return false
	}
	visited := 0
	goOn := func() bool {
		visited++
		if pause == nil || visited%batch != 0 {
			return true
		}
		r.mu.Unlock()
		defer r.mu.Lock()
		return pause()
	}
	for m := range r.upcomingLocked() {
		e := MemberEntry{ID: m.ID, Account: r.account(m), HasOwner: m.Owner != nil}
		if e.HasOwner {
			e.Owner = m.Owner.key
		}
		member(e)
		if !goOn() {
			return false
		}
	}
	for key, o := range r.owners.byKey.All() {
		owner(OwnerEntry{key, Account{Debt: o.debtAt(r.rules, r.nextTurns), Used: o.used}, o.orphan})
		if !goOn() {
			return false
		}
	}
	return true
}

// upcomingLocked returns the members of the next game tick: those that have joined by rising
// ID, and then the newcomers in their order.
func (r *Roster) upcomingLocked() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		newcomers := r.pending.joining.Len()
		for m := range r.members.all() {
			if _, changed := r.newHolderLocked(m.ID); !changed && !yield(m) {
				return
			}
		}
		for id, m := range r.fixed.holders.All() {
			if m != nil && r.holderLocked(id) == m && !yield(m) {
				return
			}
		}
		for i := range newcomers {
			if m := *r.pending.joining.At(i); r.holderLocked(m.ID) == m && !yield(m) {
				return
			}
		}
	}
}

func (r *Roster) account(m *Member) Account {
	a := Account{Debt: m.Debt, Used: m.Used, Missed: int64(m.Missed)}
	if m.wakesAt != 0 {
		a.Debt = r.rules.Repay(m.Debt, r.nextTurns-m.sleepsFrom)
		_, wokenNow := r.fixed.woken.Get(m.ID)
		if _, wokenNext := r.pending.woken.Get(m.ID); !wokenNow && !wokenNext {
			a.Sleep = max(0, m.wakesAt-r.nextTurns)
		}
	}
	if m.Owner != nil {
		a.Debt = m.Owner.debtAt(r.rules, r.nextTurns)
	}
	return a
}

// Has reports whether an ID is taken.
func (r *Roster) Has(id uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holderLocked(id) != nil
}

// SetOwner gives a newcomer its owner, so that Update does not ask for one.
func (r *Roster) SetOwner(id, key uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.holderLocked(id); m != nil {
		r.owners.acquire(&m.Balance, key)
	}
}

// RestoreMember gives a member its account. It must come between two game ticks.
func (r *Roster) RestoreMember(id uint64, a Account) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.holderLocked(id)
	if m == nil {
		return
	}
	r.members.wake(id, r.nextTurns)
	m.Debt, m.Used, m.Missed, m.wakesAt = 0, min(max(0, a.Used), maxUsed), int32(min(max(0, a.Missed), math.MaxInt32)), 0
	if m.Owner == nil {
		m.Debt = r.restoredDebt(a)
	}
	r.lineup.stale = true
	if a.Sleep > 0 {
		m.Sleep(r.nextTurns-1, a.Sleep)
		r.lineup.sleepers = true
	}
}

// RestoreOwner gives an owner its account. It must come between two game ticks. If the
// owner is new and gets no member, it is an orphan from now, or else from the next game tick.
func (r *Roster) RestoreOwner(key uint64, a Account, orphan bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var b Balance
	r.owners.acquire(&b, key)
	o := b.Owner
	o.Debt, o.used, o.game, o.charged, o.Awake = r.restoredDebt(a), max(0, a.Used), r.nextTurns, 0, 0
	o.taken.Store(0)
	if orphan {
		r.owners.release(&b)
	} else {
		r.owners.held.Push(b)
	}
}

func (r *Roster) restoredDebt(a Account) time.Duration {
	return min(r.rules.Repay(max(0, a.Debt), 0), r.rules.DebtCap)
}
