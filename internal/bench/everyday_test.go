package main_test

import (
	"strconv"
	"testing"

	"github.com/gametick/gametick"
)

func nothing() error { return nil }

// Each timer is set, falls due and runs. The base is a step of Each.
func BenchmarkTimer(b *testing.B) {
	const n = 10_000
	l, gameTick := crowd(b, game{}, config{}, 0, nil)
	timer, steps := gametick.Do("timer", nothing), []task{gametick.Each("each", make([]int, n), func(int) error { return nil })}
	_, base := crowd(b, game{RollUp: func(tick, []event) []task { return steps }}, config{}, 0, nil)
	compare(b, func() {
		for range n {
			l.AfterTicks(1, timer)
		}
		gameTick()
	}, n, base, n)
}

// With an OnSpan that does nothing, against a base without one. Each task has a Span of its own.
func BenchmarkOnSpan(b *testing.B) {
	const n = 10_000
	watched := config{OnSpan: func(gametick.Span) {}}
	b.Run("Task", func(b *testing.B) {
		var tasks []task
		for i := range n {
			tasks = append(tasks, gametick.Do(strconv.Itoa(i%100), nothing))
		}
		g := game{RollUp: func(tick, []event) []task { return tasks }}
		_, with := crowd(b, g, watched, 0, nil)
		_, without := crowd(b, g, config{}, 0, nil)
		compare(b, with, n, without, n)
	})
	b.Run("Turn", func(b *testing.B) {
		_, with := crowd(b, game{}, watched, 10*n, idle)
		_, without := crowd(b, game{}, config{}, 10*n, idle)
		compare(b, with, 10*n, without, 10*n)
	})
}
