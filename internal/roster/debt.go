package roster

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/store"
)

// Rules say how debt is counted. With no Quantum, there is no debt.
type Rules struct {
	Quantum, MaxDebt, DebtCap time.Duration
	OwnerCap                  time.Duration // on the time that an owner's turns take in one game tick; 0 if there is none
}

// SaturatingSum returns a+b, or the longest duration if that overflows. Neither is negative.
func SaturatingSum(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// Settle returns the debt after a game tick in which the given time was charged.
func (r Rules) Settle(debt, charged time.Duration) time.Duration {
	if r.Quantum == 0 {
		return 0
	}
	return min(max(0, SaturatingSum(debt, charged)-r.Quantum), r.DebtCap)
}

// Repay returns the debt after the given number of game ticks without a turn.
func (r Rules) Repay(debt time.Duration, gameTicks int64) time.Duration {
	if r.Quantum == 0 || gameTicks > int64(debt/r.Quantum) {
		return 0
	}
	return debt - r.Quantum*time.Duration(max(0, gameTicks))
}

// Allowance returns the most that each of the given number of sharers can be charged in a game
// tick that starts with the given debt, if the next game tick is not to be lost.
func (r Rules) Allowance(debt time.Duration, sharers int) time.Duration {
	if r.Quantum == 0 {
		return math.MaxInt64
	}
	left := max(0, SaturatingSum(r.Quantum, r.MaxDebt)-debt)
	if sharers > 1 {
		left /= time.Duration(sharers)
	}
	return left
}

// maxUsed leaves room to add real time to Used without a check.
const maxUsed = 1 << 62

// A Balance is what one member has used and owes.
type Balance struct {
	Owner      *Owner // nil if it pays for itself
	Debt, Used time.Duration
	Missed     int32
	Suspect    bool // it was in a turn when the process stalled
}

// Charge books a turn, to the member's debt or to its owner's.
func (b *Balance) Charge(rules Rules, d time.Duration) { b.ChargeOnly(rules, d, d) }

// ChargeOnly books a turn that took the time used, of which only owed counts toward debt.
func (b *Balance) ChargeOnly(rules Rules, used, owed time.Duration) {
	b.Used, b.Missed = min(SaturatingSum(b.Used, used), maxUsed), 0
	if b.Owner == nil {
		b.Debt = rules.Settle(b.Debt, owed)
		return
	}
	b.Owner.charge(used, owed)
}

// ChargePlain is Charge for the hot loop: of real time, to a balance that has no
// owner, no debt and no lost turn.
func (b *Balance) ChargePlain(rules *Rules, d time.Duration) {
	b.Used += d
	if d > rules.Quantum {
		b.Debt = rules.Settle(0, d)
	}
}

// LoseTurn books a turn that is lost to debt.
func (b *Balance) LoseTurn(rules Rules) {
	b.Debt, b.Missed = rules.Repay(b.Debt, 1), min(b.Missed, math.MaxInt32-1)+1
}

// An Owner is the account that several members share. It is settled only when it
// is next needed, so an owner whose members sleep costs nothing.
type Owner struct {
	Debt  time.Duration // at the start of the game tick that was opened last
	Awake int           // members in that game tick's lineup

	key      uint64
	game     int64
	members  int
	suspects int  // members that left under suspicion; that many newcomers inherit it
	orphan   bool // it is in the queue of orphans

	mu            sync.Mutex // for workers
	charged, used time.Duration
	taken         atomic.Int64 // real time, in that game tick
}

// Open counts a member of a game tick's lineup. The first call settles the game
// ticks before that one.
func (o *Owner) Open(rules Rules, game int64) {
	if o.game != game {
		o.Debt, o.game, o.charged, o.Awake = o.debtAt(rules, game), game, 0, 0
		o.taken.Store(0)
	}
	o.Awake++
}

// Took notes the time that a turn has taken, whatever it is charged. o may be nil.
func (o *Owner) Took(rules Rules, d time.Duration) {
	if o != nil && rules.OwnerCap > 0 {
		o.taken.Add(int64(d))
	}
}

// OverCap reports whether the owner has had more time in this game tick than it may.
func (o *Owner) OverCap(rules Rules) bool { return time.Duration(o.taken.Load()) > rules.OwnerCap }

func (o *Owner) charge(used, owed time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.charged, o.used = SaturatingSum(o.charged, owed), SaturatingSum(o.used, used)
}

// debtAt returns the debt at the start of a game tick.
func (o *Owner) debtAt(rules Rules, game int64) time.Duration {
	if game == o.game {
		return o.Debt
	}
	return rules.Repay(rules.Settle(o.Debt, o.charged), game-o.game-1)
}

// owners holds every Owner that has a member or a debt.
type owners struct {
	byKey store.Map[uint64, *Owner]

	// An orphan has lost its last member. Each is checked once in a game tick.
	orphans, unchecked store.Queue[*Owner]
	// Each of these stands in for a member that leaves in the next game tick.
	held store.Queue[Balance]
}

// acquire gives a balance the owner of that key.
func (s *owners) acquire(b *Balance, key uint64) {
	o, ok := s.byKey.Get(key)
	if !ok {
		o = &Owner{key: key}
		s.byKey.Set(key, o)
	}
	o.members++
	b.Owner, b.Debt, b.Suspect = o, 0, o.suspects > 0
	o.suspects = max(0, o.suspects-1)
}

func (s *owners) release(b *Balance) {
	o := b.Owner
	if o == nil {
		return
	}
	if b.Suspect {
		o.suspects++
	}
	o.members--
	if o.members == 0 && !o.orphan {
		o.orphan = true
		s.orphans.Push(o)
	}
}

func (s *owners) commit() {
	s.unchecked.Rewind()
	s.orphans, s.unchecked = s.unchecked, s.orphans
}

// checkOrphan forgets one orphan if it has repaid its debt, and reports whether
// there was one to check.
func (s *owners) checkOrphan(rules Rules, game int64) bool {
	if s.unchecked.Len() == 0 {
		return false
	}
	switch o := s.unchecked.Pop(); {
	case o.members > 0:
		o.orphan = false
	case o.debtAt(rules, game) > 0:
		s.orphans.Push(o)
	default:
		s.byKey.Delete(o.key)
	}
	return true
}
