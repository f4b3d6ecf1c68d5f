package pace

import (
	"math"
	"slices"
	"time"

	"github.com/gametick/gametick/internal/store"
)

// A Cost is the time that a piece of work is expected to take, in
// microseconds, which keeps it to four bytes a creature. 0 is unknown.
type Cost int32

// Duration returns the cost as a time.
func (c Cost) Duration() time.Duration { return time.Duration(c) * time.Microsecond }

// After returns the estimate once the work has been seen to take took.
//
// Guessing low makes a frame late and guessing high only moves work, so the
// estimate rises at once and sinks slowly. A fall by half shows that it came
// from a stall or from other work, and is followed at once too.
func (c Cost) After(took time.Duration) Cost {
	seen := Cost(min(uint64(max(0, took-1))/uint64(time.Microsecond)+1, math.MaxInt32))
	if seen >= c || seen < c/2 {
		return seen
	}
	return c - (c-seen+7)/8
}

// An epoch, in game ticks, is the longest pattern of loads that Smooth learns. Peaks
// and unused names are forgotten after one to two epochs.
const epoch = 32

// A peak is the highest value of this epoch and the one before it.
type peak [2]float64

func (p *peak) add(v float64)  { p[1] = max(p[1], v) }
func (p *peak) nextEpoch()     { p[0], p[1] = p[1], 0 }
func (p *peak) value() float64 { return max(p[0], p[1]) }

// A CostTable holds the costs of task steps. Tasks are made afresh in every game
// tick, so it knows a step by its task's name and its place among the steps
// that ran under that name in the game tick.
type CostTable struct {
	previous, present store.Map[string, *StepCosts] // the names used in each epoch
	game              int64
	age, newNames     int // the numbers of game ticks and of new names in the present epoch
}

const maxNewNames = 1024

// StepCosts are the costs of the steps under one name.
type StepCosts struct {
	costs []Cost

	// A unit is a step of Each, or a whole task of another kind.
	likelyUnit float64
	worstUnit  peak

	// Of the last game tick in which the name was used.
	game        int64
	units, next int
	sum, took   time.Duration // of the new costs, and as measured
}

// NextGameTick starts a game tick. Names are forgotten when they have not been used for an epoch.
// Held game ticks count for that only once they have brought many new names.
func (t *CostTable) NextGameTick(held bool) {
	t.game++
	if !held || t.newNames > maxNewNames {
		t.age++
	}
	if t.age == epoch {
		t.age, t.newNames = 0, 0
		t.previous, t.present = t.present, t.previous
		t.present.Clear()
	}
}

// Get returns the costs under a name.
func (t *CostTable) Get(name string) *StepCosts {
	s, ok := t.present.Get(name)
	if !ok {
		if s, ok = t.previous.Get(name); !ok {
			s = &StepCosts{}
			t.newNames++
		}
		s.worstUnit.nextEpoch()
		t.present.Set(name, s)
	}
	if s.game != t.game {
		s.startOver(t.game)
	}
	return s
}

func (s *StepCosts) startOver(game int64) {
	if s.units > 0 && s.next > 0 {
		s.likelyUnit = float64(s.sum) / float64(s.units)
		s.worstUnit.add(float64(s.took) / float64(s.units))
	}
	if cap(s.costs) > 4*s.next+1024 {
		s.costs = slices.Clone(s.costs[:s.next])
	}
	s.game, s.units, s.next, s.sum, s.took = game, 0, 0, 0, 0
}

// queue notes a task of the given units, and returns the time that it is likely to take, and at
// most. Both are 0 for a name that has not run in an earlier game tick.
func (s *StepCosts) queue(units int) (likely, worst time.Duration) {
	s.units += units
	return Duration(s.likelyUnit * float64(units)), Duration(s.worstUnit.value() * float64(units))
}

// Next returns the cost of the next step. A new one is taken to be like the
// one before it. s may be nil.
func (s *StepCosts) Next() Cost {
	if s == nil || len(s.costs) == 0 {
		return 0
	}
	return s.costs[min(s.next, len(s.costs)-1)]
}

// Record learns from the next step, and moves past it.
func (s *StepCosts) Record(took time.Duration) {
	if s.next == len(s.costs) {
		s.costs = append(s.costs, 0)
	}
	cost := s.costs[s.next].After(took)
	s.costs[s.next] = cost
	s.next, s.sum, s.took = s.next+1, s.sum+cost.Duration(), s.took+took
}
