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

// An Entry is the account of a member's ID or an owner's key.
type Entry struct {
	Key uint64
	Account
}

// Ledger returns the account of each owner, and of each member as of the next game
// tick. While turns are running it returns false.
func (r *Roster[T]) Ledger() (members, owners []Entry, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inTurns {
		return nil, nil, false
	}
	members = make([]Entry, 0, r.count)
	for m := range r.members.all() {
		if _, changed := r.newHolder(m.ID); !changed {
			members = append(members, Entry{m.ID, r.account(m)})
		}
	}
	for _, c := range []*changes[T]{&r.fixed, &r.pending} {
		for id, m := range c.holders.All() {
			if m != nil && r.holder(id) == m {
				members = append(members, Entry{id, r.account(m)})
			}
		}
	}
	for key, o := range r.owners.byKey.All() {
		owners = append(owners, Entry{key, Account{Debt: o.debtAt(r.rules, r.nextTurns), Used: o.used}})
	}
	return members, owners, true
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
	var b Balance
	r.owners.acquire(&b, key)
	b.Owner.Debt, b.Owner.used, b.Owner.game = r.restoredDebt(a), a.Used, r.nextTurns
	r.owners.release(&b)
}

func (r *Roster[T]) restoredDebt(a Account) time.Duration {
	return min(r.rules.Repay(a.Debt, 0), r.rules.DebtCap)
}
