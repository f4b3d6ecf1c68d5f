package main

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gametick/gametick/internal/cputime"
)

const (
	period      = 500 * time.Millisecond
	engineTicks = 10
	window      = period / engineTicks
	drain       = engineTicks - 1

	warmUp  = 4                  // game ticks; Smooth needs three
	lateGap = window + window/10 // leaves room for the Go timer's own jitter
)

type kind int

const (
	creatureWork kind = iota
	taskWork
)

type span struct {
	from, to time.Duration
	kind     kind
	drained  bool
}

// A scene is the work of a game tick, and the record of a loop playing it.
type scene struct {
	creatures []time.Duration
	tasks     [engineTicks / 2][]time.Duration // their steps
	gameTicks int
	spend     func(time.Duration)

	origin time.Time
	starts []time.Duration // of game ticks
	cpu    []time.Duration // used by each of those moments
	frames []time.Duration
	spans  []span
}

// newScene gives creatures three fifths of the load, in turns of 1 to 20 ms, or
// 1 to 5 ms under overload. Five tasks of unequal length share the rest.
func newScene(percent, gameTicks int, spend func(time.Duration)) *scene {
	random, longest := rand.New(rand.NewPCG(1, 1)), 20*time.Millisecond
	if percent > 100 {
		longest = 5 * time.Millisecond
	}
	pieces := func(share int) (costs []time.Duration) {
		for left := period * time.Duration(percent*share) / 10_000; left > 0; left -= costs[len(costs)-1] {
			costs = append(costs, min(left, time.Millisecond+time.Duration(random.Int64N(int64(longest-time.Millisecond)))))
		}
		return costs
	}
	s := &scene{creatures: pieces(60), gameTicks: gameTicks, spend: spend, origin: time.Now()}
	for i, share := range []int{8, 10, 6, 9, 7} {
		s.tasks[i] = pieces(share)
	}
	return s
}

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

// frame notes a frame, and reports whether the loop should go on.
func (s *scene) frame(startsGameTick bool) bool {
	now := time.Since(s.origin)
	s.frames = append(s.frames, now)
	if startsGameTick {
		s.starts, s.cpu = append(s.starts, now), append(s.cpu, cputime.Process())
	}
	return !s.over()
}

func (s *scene) over() bool { return len(s.starts) > s.gameTicks }

func (s *scene) work(k kind, drained bool, costs ...time.Duration) {
	for _, cost := range costs {
		if !s.over() {
			from := time.Since(s.origin)
			s.spend(cost)
			s.spans = append(s.spans, span{from, time.Since(s.origin), k, drained})
		}
	}
}

type result struct {
	framesPerSecond, lateShare, cpu float64
	worstGap, drift                 time.Duration
}

// result sums up the game ticks after the warm-up.
func (s *scene) result() (r result) {
	from, to := s.starts[warmUp], s.starts[s.gameTicks]
	frames := s.frames[slices.Index(s.frames, from):]
	gaps := float64(len(frames) - 1)
	for i, at := range frames[1:] {
		gap := at - frames[i]
		r.worstGap = max(r.worstGap, gap)
		if gap > lateGap {
			r.lateShare += 1 / gaps
		}
	}
	r.framesPerSecond = gaps / (to - from).Seconds()
	r.drift = (to-from)/time.Duration(s.gameTicks-warmUp) - period
	r.cpu = float64(s.cpu[s.gameTicks]-s.cpu[warmUp]) / float64(to-from)
	return r
}
