package main_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// The base is a step of Each.
func BenchmarkYield(b *testing.B) {
	const n = 100_000
	play := func(t task) func() {
		_, gameTick := crowd(b, game{RollUp: func(tick, []event) []task { return []task{t} }}, config{}, 0, nil)
		return gameTick
	}
	compare(b, play(gametick.Coroutine("yields", func(yield func() bool) error {
		for i := 1; i < n && yield(); i++ {
		}
		return nil
	})), n, play(gametick.Each("each", make([]int, n), func(int) error { return nil })), n)
}

// A million creatures that are all awake, against a base of which 1% are: always
// the same ones, or each in one game tick out of a hundred. x-base is the saving.
func BenchmarkSleep(b *testing.B) {
	const n = 1_000_000
	for name, sleep := range map[string]func(*turn) int{
		"ForEver": func(t *turn) int { return min(int(t.ID()%100), 1) * math.MaxInt },
		"ByTurns": func(t *turn) int { return 99 - int((uint64(t.Tick().Game)+uint64(t.ID()))%100) },
	} {
		b.Run(name, func(b *testing.B) {
			_, awake := crowd(b, game{}, withQuantum, n, idle)
			_, asleep := crowd(b, game{}, withQuantum, n, func(t *turn) error { t.Sleep(sleep(t)); return nil })
			asleep()
			compare(b, awake, n, asleep, n)
		})
	}
}

func emit(t *turn) error { t.Emit(1); return nil }

// orphanTimers shares 100,000 timers out among creatures, and removes those.
func orphanTimers(l *loop, owners id) {
	for timer := range id(100_000) {
		_ = l.Add(timer%owners, idle)
		l.Every(10, l.For(timer%owners, gametick.Do("timer", nothing)))
	}
	for who := range owners {
		l.Remove(who)
	}
}

// The longest Poll(1 ms) of two game ticks, with the collector off.
func BenchmarkLongestPoll(b *testing.B) {
	for _, c := range []struct {
		name string
		cfg  config
		load func(*loop)
	}{
		{"MillionJoins", config{Shuffle: 1}, func(l *loop) {
			for range 1_000_000 {
				_ = l.Add(id(rand.Uint64()), idle)
			}
		}},
		{"MillionTimers", config{}, func(l *loop) {
			for range 1_000_000 {
				l.AfterTicks(1, gametick.Do("timer", func() error { return nil }))
			}
		}},
		{"OneOwnerOf100kTimers", config{}, func(l *loop) { orphanTimers(l, 1) }},
		{"100kOwnersOfOneTimer", config{}, func(l *loop) { orphanTimers(l, 100_000) }},
		{"256Workers", config{Workers: 256}, func(l *loop) {
			for who := range id(200_000) {
				_ = l.Add(who, emit)
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			var longest time.Duration
			for b.Loop() {
				l, _ := crowd(b, game{RollUp: func(tick, []event) []task { return nil }}, c.cfg, 0, nil)
				require.NoError(b, l.SetSpeed(math.Inf(1)))
				c.load(l)
				runtime.GC()
				for l.SetHorizon(1); l.Stats().GameTicks < 2; {
					start := time.Now()
					require.NoError(b, l.Poll(time.Millisecond))
					longest = max(longest, time.Since(start))
				}
			}
			b.ReportMetric(longest.Seconds()*1000, "ms-longest")
		})
	}
}

// 200,000 creatures that emit an event, on 256 workers. The base has 2.
func BenchmarkManyWorkers(b *testing.B) {
	const n = 200_000
	_, many := crowd(b, game{}, config{Workers: 256}, n, emit)
	_, two := crowd(b, game{}, config{Workers: 2}, n, emit)
	compare(b, many, n, two, n)
}

// A million creatures emit 64 bytes each in three game ticks, under a Quantum of
// 1 ms, with the collector off. It counts those that lose turns.
func BenchmarkDebtFromEmit(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	faults := 0
	for b.Loop() {
		runtime.GC()
		l, err := gametick.New(gametick.Game[int, [64]byte]{}, config{Limits: gametick.Limits{Quantum: time.Millisecond}, OnFault: func(gametick.Fault) { faults++ }})
		require.NoError(b, err)
		for who := range id(1_000_000) {
			_ = l.Add(who, func(t *gametick.Turn[int, [64]byte]) error { t.Emit([64]byte{}); return nil })
		}
		for range 3 {
			require.NoError(b, l.GameTick())
		}
	}
	b.ReportMetric(float64(faults), "in-debt")
}
