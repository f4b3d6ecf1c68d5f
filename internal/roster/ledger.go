package roster

import (
	"math"
	"time"
)

// An Account is where a member or an owner stands before a game tick's turns.
type Account struct {
	Debt, Used    time.Duration
	Missed, Sleep int64
}

// Ledger passes on the account of each owner, and of each member as of the next
// game tick. While turns are running it does nothing, and returns false.
func (r *Roster[T]) Ledger(member, owner func(uint64, Account)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lent {
		return false
	}
	visit := func(m *Member[T]) {
		if m != nil && r.holder(m.ID) == m {
			member(m.ID, r.account(m))
		}
	}
	for m := range r.members.all() {
		visit(m)
	}
	for _, c := range []*changes[T]{&r.fixed, &r.pending} {
		for _, m := range c.holders.All() {
			visit(m)
		}
	}
	for key, o := range r.owners.byKey.All() {
		owner(key, Account{Debt: o.debtAt(r.rules, r.nextTurns), Used: o.used})
	}
	return true
}

func (r *Roster[T]) account(m *Member[T]) Account {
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
func (r *Roster[T]) Has(id uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holder(id) != nil
}

// RestoreMember gives a member its account. It must come before the first Commit.
func (r *Roster[T]) RestoreMember(id uint64, a Account) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.holder(id)
	if m == nil {
		return
	}
	m.Debt, m.Used, m.Missed, m.wakesAt = r.restoredDebt(a), min(a.Used, maxUsed), int32(min(a.Missed, math.MaxInt32)), 0
	if a.Sleep > 0 {
		m.Sleep(r.nextTurns-1, a.Sleep)
		r.lineup.sleepers = true
	}
}

// RestoreOwner gives an owner its account. It must come before the first Commit.
func (r *Roster[T]) RestoreOwner(key uint64, a Account) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.owners.acquire(key)
	o.Debt, o.used, o.game = r.restoredDebt(a), a.Used, r.nextTurns
	r.owners.release(o)
}

func (r *Roster[T]) restoredDebt(a Account) time.Duration {
	return min(r.rules.Repay(a.Debt, 0), r.rules.DebtCap)
}
