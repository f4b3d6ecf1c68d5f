package roster

import (
	"math"
	"math/rand/v2"
)

// A lineup is the members that are awake, in the order of their turns. It is
// built again only when it would come out differently.
type lineup struct {
	order    []*Member
	stale    bool
	sleepers bool  // some member may be asleep
	nextWake int64 // the first game tick in which a sleeper wakes by itself

	stage          stage
	pageAt, oldLen int
	candidates     []candidate
	source         rand.PCG
	random         *rand.Rand
}

// A candidate is a member that its page does not know to be asleep.
type candidate struct {
	*Member
	notBefore *int64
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
func (r *Roster) Lineup() []*Member { return r.lineup.order }

// Scattered reports whether neighbours in the lineup may lie far apart in memory.
func (r *Roster) Scattered() bool { return r.seed != 0 || r.lineup.sleepers }

// Prefetch brings members into the cache. Reading the clock after each turn makes the
// processor wait for one miss at a time, and here they overlap. The result is of no
// use, but makes the compiler keep the reads.
//
//go:noinline
func Prefetch(members []*Member) (sum uint64) {
	for _, m := range members {
		sum += m.ID + uint64(m.Cost) // the two may lie on different cache lines
	}
	return sum
}

// Sleep takes away a member's turns in the n game ticks after game.
func (m *Member) Sleep(game, n int64) {
	m.sleepsFrom, m.wakesAt = game+1, game+1+min(n, math.MaxInt64-game-1)
}

// buildLineup does a few pages of the lineup, and reports whether there was anything to do.
func (r *Roster) buildLineup(at Moment) bool {
	switch l := &r.lineup; {
	case at.Held:
		clear(l.order)
		l.order, l.stale = l.order[:0], true
		return false
	case l.stage == unchecked && (l.stale || r.seed != 0 || at.Age >= l.nextWake):
		l.stage, l.pageAt, l.oldLen, l.stale, l.nextWake = building, 0, len(l.order), false, math.MaxInt64
		l.order = l.order[:0]
		if n := r.members.len; cap(l.order) < n || cap(l.order) > 4*n+1024 {
			l.order, l.oldLen = make([]*Member, 0, n+n/16), 0
		}
		l.source.Seed(r.seed, uint64(at.Game))
	case l.stage != building:
		return false
	case l.pageAt < len(r.members.index):
		r.lineUpPages(at.Age)
	default:
		clear(l.order[len(l.order):max(len(l.order), l.oldLen)])
		l.stage, l.sleepers = ready, len(l.order) < r.members.len
	}
	return true
}

// lineUpPages first finds a page's worth of candidates, and only then reads them. Among
// many sleepers each of those reads misses the cache, and in a short loop they overlap.
func (r *Roster) lineUpPages(game int64) {
	l := &r.lineup
	found := l.candidates
	for end := min(len(r.members.index), l.pageAt+32); l.pageAt < end && len(found) < pageSize; l.pageAt++ {
		found = l.scan(r.members.index[l.pageAt].page, game, found)
	}
	for _, c := range found {
		if !l.sleepers || r.awake(c.Member, game) {
			r.lineUp(c.Member)
		} else {
			*c.notBefore, l.nextWake = c.wakesAt, min(l.nextWake, c.wakesAt)
		}
	}
	clear(found)
	l.candidates = found[:0]
}

// scan adds a page's candidates to found, and notes when the others wake.
func (l *lineup) scan(p *page, game int64, found []candidate) []candidate {
	before, nextWake := len(found), p.earliest
	if p.earliest <= game {
		nextWake = math.MaxInt64
		for i, notBefore := range p.notBefore {
			if notBefore <= game {
				found = append(found, candidate{&p.members[i], &p.notBefore[i]})
			} else {
				nextWake = min(nextWake, notBefore)
			}
		}
	}
	if len(found) == before {
		p.earliest = nextWake
	}
	l.nextWake = min(l.nextWake, nextWake)
	return found
}

// awake ends a sleep that is over, and reports whether the member has a turn.
func (r *Roster) awake(m *Member, game int64) bool {
	if m.wakesAt != 0 && m.wakesAt <= game {
		m.Debt, m.wakesAt = r.rules.Repay(m.Debt, game-m.sleepsFrom), 0
	}
	return m.wakesAt == 0
}

func (r *Roster) lineUp(m *Member) {
	l := &r.lineup
	l.order = append(l.order, m)
	if r.seed != 0 {
		// An inside-out Fisher-Yates shuffle. Users' recordings depend on every draw.
		last := len(l.order) - 1
		j := l.random.IntN(last + 1)
		l.order[last], l.order[j] = l.order[j], m
	}
}
