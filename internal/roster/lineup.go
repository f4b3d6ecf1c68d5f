package roster

import (
	"math"
	"math/rand/v2"
)

// A lineup is the members that are awake, in the order of their turns. It is
// built again only when it would come out differently.
type lineup[T any] struct {
	order    []*Member[T]
	stale    bool
	sleepers bool  // some member may be asleep
	nextWake int64 // the first game tick in which a sleeper wakes by itself

	stage          stage
	pageAt, oldLen int
	source         rand.PCG
	random         *rand.Rand
}

type stage int

const (
	unchecked stage = iota
	building
	ready
)

// Lineup returns the members that have a turn, once Update is done: by rising ID
// if the seed is 0, and otherwise in a shuffle of that which depends only on the
// seed and the game tick. It holds until the next Update.
func (r *Roster[T]) Lineup() []*Member[T] { return r.lineup.order }

// Sleep takes away a member's turns in the n game ticks after game.
func (m *Member[T]) Sleep(game, n int64) {
	m.sleepsFrom, m.wakesAt = game+1, game+1+min(n, math.MaxInt64-game-1)
}

// buildLineup does a page of the lineup, and reports whether there was anything to do.
func (r *Roster[T]) buildLineup(game int64) bool {
	switch l := &r.lineup; {
	case l.stage == unchecked && (l.stale || r.seed != 0 || game >= l.nextWake):
		l.stage, l.pageAt, l.oldLen, l.stale, l.nextWake = building, 0, len(l.order), false, math.MaxInt64
		l.order = l.order[:0]
		if n := r.members.len; cap(l.order) < n || cap(l.order) > 4*n+1024 {
			l.order, l.oldLen = make([]*Member[T], 0, n+n/16), 0
		}
		l.source.Seed(r.seed, uint64(game))
	case l.stage != building:
		return false
	case l.pageAt < len(r.members.index):
		r.lineUpPage(r.members.index[l.pageAt].page, game)
		l.pageAt++
	default:
		clear(l.order[len(l.order):max(len(l.order), l.oldLen)])
		l.stage, l.sleepers = ready, len(l.order) < r.members.len
	}
	return true
}

func (r *Roster[T]) lineUpPage(p *page[T], game int64) {
	l := &r.lineup
	if p.earliest > game {
		l.nextWake = min(l.nextWake, p.earliest)
		return
	}
	before, nextWake := len(l.order), int64(math.MaxInt64)
	for i, notBefore := range p.notBefore {
		if notBefore <= game {
			m := &p.members[i]
			if !l.sleepers || r.awake(m, game) { // reading every member would miss the cache
				r.lineUp(m)
				continue
			}
			notBefore, p.notBefore[i] = m.wakesAt, m.wakesAt
		}
		nextWake = min(nextWake, notBefore)
	}
	l.nextWake = min(l.nextWake, nextWake)
	if len(l.order) == before {
		p.earliest = nextWake
	}
}

// awake ends a sleep that is over, and reports whether the member has a turn.
func (r *Roster[T]) awake(m *Member[T], game int64) bool {
	if m.wakesAt != 0 && m.wakesAt <= game {
		m.Debt, m.wakesAt = r.rules.Repay(m.Debt, game-m.sleepsFrom), 0
	}
	return m.wakesAt == 0
}

func (r *Roster[T]) lineUp(m *Member[T]) {
	l := &r.lineup
	l.order = append(l.order, m)
	if r.seed != 0 {
		// An inside-out Fisher-Yates shuffle. Users' recordings depend on every draw.
		last := len(l.order) - 1
		j := l.random.IntN(last + 1)
		l.order[last], l.order[j] = l.order[j], m
	}
}
