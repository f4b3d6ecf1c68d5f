package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// A colony is a snapshot in which every value depends on the order of all events so far.
type colony struct {
	hash  uint64
	alive []id
	next  id

	ledger gametick.Ledger // once it has been played
}

func mix(a, b uint64) uint64 { return rand.NewPCG(a, b).Uint64() }

// playColony plays from the given snapshot and game tick up to game tick end,
// with a driver and stalls drawn from timing. It returns the events and the world.
// With everyday it also uses Every, For and Hold, whose timers no save would keep.
func playColony(t *testing.T, cfg config, from colony, end int64, timing uint64, everyday bool) ([]gametick.Event[uint64], colony) {
	clk := &gameticktest.Clock{}
	stall := func(key uint64) {
		if n := mix(timing, key); n%40 == 0 {
			clk.Spend(time.Duration(n>>32) % (2 * time.Second))
		} else {
			clk.Spend(time.Duration(n>>32) % (15 * ms))
		}
	}
	creature := func(t *gametick.Turn[colony, uint64]) error {
		n := mix(t.World().hash, uint64(t.ID()))
		stall(n)
		for i := range n % 4 {
			t.Emit(mix(n, i))
		}
		t.Charge(time.Duration(n>>8%5) * ms)
		t.Sleep(int(n>>16%16) - 12)
		if t.Emit(uint64(t.Left()) + uint64(t.Missed())); n%53 == 0 {
			return errBoom
		}
		return nil
	}

	var l *gametick.Loop[colony, uint64]
	var all []gametick.Event[uint64]
	hash, next, alive := from.hash, from.next, map[id]bool{}
	born := func(who id) error { alive[who] = true; return l.Add(who, creature) }
	apply := func(e gametick.Event[uint64]) error {
		stall(e.Value)
		switch hash = mix(hash, e.Value^uint64(e.From)); {
		case hash%13 == 0 && len(alive) > 20:
			delete(alive, e.From)
			l.Remove(e.From)
		case hash%13 < 3 && len(alive) < 60:
			next++
			return born(next)
		case hash%13 == 3:
			l.Wake(id(hash >> 8 % uint64(next)))
		case hash%13 == 4 && everyday:
			l.Every(int(hash>>8%4), l.For(e.From, do("itch", func() { stall(hash); hash = mix(hash, uint64(e.From)) })))
		case hash%13 == 5 && everyday:
			l.Spread(3, l.For(e.From, do("plan", func() { stall(e.Value) })), do("act", func() { hash = mix(hash, e.Value) }))
		}
		return nil
	}
	// A Spread is not saved, so these are all due by a multiple of four, where saves fall.
	spread := func(k tick) task {
		var found uint64
		seed := hash
		return do("order", func() {
			l.Spread(1+int(seed%2), gametick.Coroutine("search", func(yield func() bool) error {
				for i := uint64(0); i < 20 && yield(); i++ {
					stall(seed + i)
					found = mix(found, seed+i)
				}
				return nil
			}), do("apply", func() { hash = mix(hash, found+uint64(k.Game)) }))
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg.Clock, cfg.OnFault = clk, func(f gametick.Fault) {
		if f.Removed {
			delete(alive, f.ID)
		}
	}
	if cfg.Shuffle == 3 {
		cfg.Owner = func(who id) uint64 { return uint64(who % 16) }
	}
	cfg.Limits = gametick.Limits{Quantum: 2 * ms, MaxDebt: 3 * ms}
	l, err := gametick.New(gametick.Game[colony, uint64]{
		Initial: from,
		Render:  func(f gametick.Frame[colony]) { stall(uint64(f.Tick.Game*10) + uint64(f.Tick.Engine)) },
		RollUp: func(k tick, events []gametick.Event[uint64]) []task {
			all = append(all, events...)
			l.Hold(everyday && hash%3 == 0 && k.Game%4 < 3)
			if k.Game%4 < 2 {
				return []task{gametick.Each("apply", events, apply), spread(k)}
			}
			return []task{gametick.Each("apply", events, apply)}
		},
		Publish: func(k tick) colony {
			if k.Game == end-1 {
				cancel()
				l.Pause()
			}
			return colony{hash: hash, alive: slices.Sorted(maps.Keys(alive)), next: next}
		},
	}, cfg)
	require.NoError(t, err)
	for _, who := range from.alive {
		require.NoError(t, born(who))
	}
	require.NoError(t, l.Restore(from.ledger))
	drive := []func() error{
		func() error { return l.Run(ctx) },
		l.GameTick,
		func() error { _, err := l.EngineTick(); return err },
		func() error { clk.Spend(hostFrame); return l.Poll(4 * ms) },
	}[timing%4]
	for ctx.Err() == nil {
		if err := drive(); !errors.Is(err, context.Canceled) {
			require.NoError(t, err)
		}
	}
	world := l.Latest()
	world.ledger, err = l.Ledger()
	require.NoError(t, err)
	return all, world
}

func TestSameInputsSameWorld(t *testing.T) {
	t.Parallel()
	const ticks = 16
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		start, shuffle := colony{hash: seed, alive: upTo[id](30), next: 30}, seed%2*seed
		wantEvents, wantWorld := playColony(t, config{Shuffle: shuffle}, start, ticks, 0, false)
		wantEveryday, wantEverydayWorld := playColony(t, config{Shuffle: shuffle}, start, ticks, 0, true)
		require.Greater(t, len(wantEvents), 300)

		for workers := range 5 {
			for _, pacing := range []gametick.Pacing{gametick.Eager, gametick.Classic, gametick.Smooth} {
				cfg := config{Shuffle: shuffle, Workers: workers, Pacing: pacing, EngineTicks: random.IntN(12)}
				cfg.FrameInterval = time.Duration(random.IntN(3)*random.IntN(60)) * ms
				name := fmt.Sprintf("seed %d, %d workers, pacing %d", seed, workers, pacing)
				events, world := playColony(t, cfg, start, ticks, random.Uint64(), false)
				require.Equal(t, wantEvents, events, name)
				require.Equal(t, wantWorld, world, name)

				events, world = playColony(t, cfg, start, ticks, random.Uint64(), true)
				require.Equal(t, wantEveryday, events, name)
				require.Equal(t, wantEverydayWorld, world, name)

				savedAt := 4 + 4*random.Int64N(ticks/4-1)
				before, saved := playColony(t, cfg, start, savedAt, random.Uint64(), false)
				cfg.FirstTick = savedAt
				after, world := playColony(t, cfg, saved, ticks, random.Uint64(), false)
				require.Equal(t, wantEvents, append(before, after...), "%s, restored", name)
				require.Equal(t, wantWorld, world, "%s, restored", name)
			}
		}
	}
}
