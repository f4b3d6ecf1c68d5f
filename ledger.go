package gametick

import (
	"errors"
	"fmt"
	"time"

	"github.com/gametick/gametick/internal/roster"
)

// An Account is where a creature or an owner stands before its next turn.
type Account struct {
	// Debt is as in [Limits]. For a creature that has an Owner, it is the owner's,
	// once Owner has been asked.
	Debt time.Duration
	// Used is all that it has been charged. An owner is forgotten, with its Used,
	// once it has neither creatures nor debt.
	Used time.Duration
	// Missed is how many turns a creature has lost since its last one, and Sleep
	// for how many more game ticks it sleeps. Both are 0 for an owner.
	Missed, Sleep int64
}

// A Ledger holds the account of every creature and owner.
type Ledger struct {
	Creatures map[CreatureID]Account
	Owners    map[uint64]Account
}

// A Verdict is what time has decided about a turn: it was lost to debt, or it
// timed out. Nothing else about a game depends on time, unless it reads the clock.
type Verdict struct {
	ID       CreatureID
	TimedOut bool
}

// Ledger returns the accounts of the owners and of the creatures that are added
// and not removed. Its cost grows with their number, and the loop waits while it
// copies them. It is safe for concurrent use, but fails with [ErrBusy] while a turn
// is running, which is never the case in a hook, a task or an On… callback.
func (l *Loop[W, E]) Ledger() (Ledger, error) { return l.core.Ledger() }

func (l *core) Ledger() (Ledger, error) {
	var creatures []roster.MemberEntry
	var owners []roster.OwnerEntry
	if !l.roster.Walk(nil, func(e roster.MemberEntry) { creatures = append(creatures, e) }, func(e roster.OwnerEntry) { owners = append(owners, e) }) {
		return Ledger{}, fmt.Errorf("gametick: the ledger cannot be read during a turn (%w)", ErrBusy)
	}
	ledger := Ledger{make(map[CreatureID]Account, len(creatures)), make(map[uint64]Account, len(owners))}
	for _, e := range creatures {
		ledger.Creatures[CreatureID(e.ID)] = Account(e.Account)
	}
	for _, e := range owners {
		ledger.Owners[e.Key] = Account(e.Account)
	}
	return ledger, nil
}

// Restore gives a new loop the accounts of an earlier one. Call it after adding
// the creatures and before the first game tick, or else in a task of [Loop.Between].
// It fails, and changes nothing, for a creature that has not been added or a
// negative figure. It is safe for concurrent use.
func (l *Loop[W, E]) Restore(ledger Ledger) error { return l.core.Restore(ledger) }

func (l *core) Restore(ledger Ledger) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.offGrid.running:
	case l.lifecycle.stage != running:
		return ErrClosed
	case l.grid.Started():
		return errors.New("gametick: Restore must come before the first game tick, or in a task of Between")
	}
	for id, a := range ledger.Creatures {
		if !l.roster.Has(uint64(id)) {
			return fmt.Errorf("gametick: the ledger has creature %d, which has not been added", id)
		}
		if a.negative() {
			return fmt.Errorf("gametick: the account of creature %d is %+v; no figure may be negative", id, a)
		}
	}
	for owner, a := range ledger.Owners {
		if a.negative() {
			return fmt.Errorf("gametick: the account of owner %d is %+v; no figure may be negative", owner, a)
		}
	}
	for id, a := range ledger.Creatures {
		l.roster.RestoreMember(uint64(id), roster.Account(a))
	}
	for owner, a := range ledger.Owners {
		l.roster.RestoreOwner(owner, roster.Account(a), true)
	}
	return nil
}

func (a Account) negative() bool { return min(a.Debt, a.Used) < 0 || min(a.Missed, a.Sleep) < 0 }
