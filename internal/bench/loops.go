package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gametick/gametick"
)

// loops all do the same work, and all try to draw 20 frames a second.
var loops = []struct {
	name string
	play func(*scene) error
}{
	{"time.Ticker", ticker},
	{"hand-tuned switch", handTuned},
	{"proposed loop", proposed},
	{"gametick Eager", paced(gametick.Eager)},
	{"gametick Classic", paced(gametick.Classic)},
	{"gametick Smooth", paced(gametick.Smooth)},
}

// ticker does a game tick's work in one go, whenever one is due by the clock, so
// the timer ticks that it drops cost it frames but not game time.
func ticker(s *scene) error {
	timer := time.NewTicker(window)
	defer timer.Stop()
	for next := time.Now(); ; <-timer.C {
		due := time.Until(next) < window/2
		if !s.frame(due) {
			return nil
		}
		if due {
			next = next.Add(period)
			s.work(creatureWork, false, s.creatures...)
			s.work(taskWork, false, slices.Concat(s.tasks[:]...)...)
		}
	}
}

// handTuned is Terrarium's layout: a fifth of the creatures in each of the first
// five timer ticks, then one task in each.
func handTuned(s *scene) error {
	timer := time.NewTicker(window)
	defer timer.Stop()
	const half = engineTicks / 2
	for n := 0; s.frame(n == 0); n = (n + 1) % engineTicks {
		if all := len(s.creatures); n < half {
			s.work(creatureWork, false, s.creatures[all*n/half:all*(n+1)/half]...)
		} else {
			s.work(taskWork, false, s.tasks[n-half]...)
		}
		<-timer.C
	}
	return nil
}

// proposed is the loop that the post suggests: each timer tick works for 50 ms
// from whenever it starts, and the last one finishes. Frames cost nothing here,
// so its rule for a slow first frame never applies.
func proposed(s *scene) error {
	timer := time.NewTicker(window)
	defer timer.Stop()
	all, next := slices.Concat(s.creatures, slices.Concat(s.tasks[:]...)), 0
	for n := 0; s.frame(n == 0); n = (n + 1) % engineTicks {
		if n == 0 {
			next = 0
		}
		for end := time.Now().Add(window); next < len(all) && (n == drain || time.Now().Before(end)); next++ {
			k := creatureWork
			if next >= len(s.creatures) {
				k = taskWork
			}
			s.work(k, n == drain, all[next])
		}
		<-timer.C
	}
	return nil
}

func paced(pacing gametick.Pacing) func(*scene) error {
	return func(s *scene) error {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		var tasks []gametick.Task
		now := gametick.Tick{Game: -1}
		for _, steps := range s.tasks {
			tasks = append(tasks, gametick.Each("part", steps, func(cost time.Duration) error {
				s.work(taskWork, now.Engine == drain, cost)
				return nil
			}))
		}
		loop, err := gametick.New(gametick.Game[int, int]{
			RollUp: func(gametick.Tick, []gametick.Event[int]) []gametick.Task { return tasks },
			Render: func(f gametick.Frame[int]) {
				if !s.frame(f.Tick.Game != now.Game) {
					stop()
				}
				now = f.Tick
			},
		}, gametick.Config{Pacing: pacing})
		for i := 0; i < len(s.creatures) && err == nil; i++ {
			err = loop.Add(gametick.CreatureID(i), func(*gametick.Turn[int, int]) error {
				s.work(creatureWork, now.Engine == drain, s.creatures[i])
				return nil
			})
		}
		if err != nil {
			return err
		}
		return untilCancelled(loop.Run(ctx))
	}
}

func untilCancelled(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
