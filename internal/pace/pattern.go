package pace

import "time"

// A pattern predicts a game tick's phases from a load that repeats.
type pattern struct {
	next Phases

	ring  [epoch + 1]Phases
	count int
	// streaks[n] is how many game ticks running have been like the one n before them.
	streaks [epoch + 1]int
}

// record notes a game tick, and predicts the next. A cycle counts once it has come
// twice in full, so a spike is not expected again before it has repeated.
func (p *pattern) record(work *Phases, period time.Duration) {
	p.ring[p.count%len(p.ring)] = *work
	cycle := 0
	for n := 1; n <= min(epoch, p.count); n++ {
		p.streaks[n]++
		if !work.like(p.before(n), period) {
			p.streaks[n] = 0
		}
		if p.streaks[n] >= n && p.streaks[n] > p.streaks[cycle] {
			cycle = n
		}
	}
	p.count++
	if cycle > 0 {
		p.next = *p.before(cycle)
		return
	}
	for phase, d := range work {
		p.next[phase] = min(d, p.before(2)[phase])
	}
}

func (p *pattern) before(n int) *Phases { return &p.ring[(p.count+len(p.ring)-n)%len(p.ring)] }

func (p *Phases) like(other *Phases, period time.Duration) bool {
	for phase, d := range p {
		if !alike(d, other[phase], period) {
			return false
		}
	}
	return true
}

// alike overlooks noise, and what is too little to change the pace of a game tick.
func alike(a, b, period time.Duration) bool { return (a - b).Abs() <= max(a, b)/4+period/20 }
