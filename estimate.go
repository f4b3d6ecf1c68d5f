package gametick

import (
	"time"

	"github.com/gametick/gametick/internal/pace"
)

// This file is what the scheduler tells Smooth of the work that is still to come.

// nextCost returns what the next turn, step or hook is expected to take. It is 0
// unless the scheduler learns.
func (s *scheduler[W, E]) nextCost() time.Duration {
	switch s.phase {
	case PhaseCreatures:
		return s.creatures.pool.nextCost()
	case PhaseTasks:
		return s.tasks.nextCost()
	}
	return s.hookCosts[s.phase].Duration()
}

// workLeft estimates the rest of the game tick: from what is queued where that is
// known, and otherwise from the game ticks before.
func (s *scheduler[W, E]) workLeft(past *pace.Smooth) (left pace.Estimate) {
	if s.phase == PhaseDone {
		return left
	}
	likely := past.Likely
	likely[s.phase] = max(0, likely[s.phase]-s.spent[s.phase])
	worstWork, worstPublish := past.Worst()
	left.Worst = worstWork - s.spent.Sum(0)

	switch tasks, bounded := s.tasks.workLeft(); s.phase {
	case PhaseCreatures:
		likely[PhaseCreatures] = s.creatures.workLeft()
		fallthrough
	case PhaseBegin, PhaseRollUp: // posts and timers are queued, but RollUp's tasks are not
		likely[PhaseTasks] = max(likely[PhaseTasks], tasks.Likely)
	case PhaseTasks:
		likely[PhaseTasks] = tasks.Likely
		if left.Worst = min(left.Worst, tasks.Worst+worstPublish); !bounded {
			left.Worst = pace.Unbounded
		}
	case PhasePublish:
		left.Worst = min(left.Worst, worstPublish)
	}
	left.Likely = likely.Sum(int(s.phase))
	left.Worst = max(left.Worst, left.Likely)
	return left
}

// workLeft estimates the turns that are still to come.
func (q *creatureQueue[W, E]) workLeft() time.Duration { return q.trend.Scale(q.pool.expectedLeft()) }

// estimate adds what a task is expected to take to what is left.
func (q *taskQueue) estimate(t *queued) {
	add := func(j *job) {
		if j.finished() {
			return
		}
		costs := q.costs.Get(j.name)
		e := costs.Queue(j.count - j.next)
		t.estimate = pace.Estimate{Likely: t.estimate.Likely + e.Likely, Worst: t.estimate.Worst + e.Worst}
		t.unknown = t.unknown || !costs.Known()
	}
	switch s := t.scheduled; {
	case s == nil:
		add(&t.job)
	case s.cancelled():
	case s.work != nil:
		add(&s.work.job)
		fallthrough
	default:
		add(&s.apply)
	}
	q.tally.left.Likely += t.estimate.Likely
	q.tally.left.Worst += t.estimate.Worst
	if t.unknown {
		q.tally.unknown++
	}
}

func (q *taskQueue) nextCost() time.Duration {
	if q.costs == nil || q.jobs.Len() == 0 {
		return 0
	}
	if j := q.jobs.Front().nextJob(); j != nil {
		return q.costs.Get(j.name).Next().Duration()
	}
	return 0
}

// workLeft estimates the queued tasks. They are not bounded if the one that is
// running has taken longer than ever, and does not tell how many steps it has.
func (q *taskQueue) workLeft() (left pace.Estimate, bounded bool) {
	if q.jobs.Len() == 0 {
		return left, true
	}
	t, head := &q.tally, q.jobs.Front()
	j := head.nextJob()
	later := t.left.Likely - head.estimate.Likely
	switch rest := head.estimate.Likely - t.head.expected; {
	case j == nil:
		left.Likely = t.trend.Scale(later)
	case rest > 0:
		left.Likely = t.trend.Scale(later + rest)
	case j.next > 0: // an Each that is new, or longer than it was
		left.Likely = t.trend.Scale(later) + pace.Duration(float64(t.head.took)/float64(j.next)*float64(j.count-j.next))
	default: // the longer it has overrun, the longer it will go on
		left.Likely = t.trend.Scale(later) - rest/3 + q.nextCost()
	}
	left.Worst = t.left.Worst - min(t.head.took, head.estimate.Worst)
	if t.unknown > 0 {
		left.Worst = pace.Unbounded
	}
	return left, j == nil || j.each != nil || t.head.took <= head.estimate.Worst
}
