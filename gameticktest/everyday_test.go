package gameticktest_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
)

// mud uses Every, For, Hold and Go. In game tick 6, the part that is named by fault depends on chance.
func mud(fault string) func(gameticktest.Attach[int, int]) (*gametick.Loop[int, int], error) {
	return func(attach gameticktest.Attach[int, int]) (loop *gametick.Loop[int, int], err error) {
		gold := 0
		chance := func(part string) int {
			if part == fault && loop.LatestTick() == 5 {
				return rand.IntN(1 << 20)
			}
			return 1
		}
		earn := func(name string) gametick.Task {
			return gametick.Do(name, func() error { gold = gold*3 + chance(name); return nil })
		}
		game, cfg := gametick.Game[int, int]{
			Begin: func(t gametick.Tick) {
				loop.Hold(t.Game%4 == 2 && chance("hold")%2 == 1)
				loop.Remove(gametick.CreatureID(t.Game))
				_ = loop.Go(func(context.Context) gametick.Task { time.Sleep(10 * time.Millisecond); return earn("lookup") })
			},
			Publish: func(gametick.Tick) int { return gold },
		}, gametick.Config{}
		attach(&game, &cfg, &gold)
		loop, err = gametick.New(game, cfg)
		for id := gametick.CreatureID(0); err == nil && id < 10; id++ {
			err = loop.Add(id, func(t *gametick.Turn[int, int]) error { t.Emit(t.World()); return nil })
			loop.Every(1, loop.For(id, earn("regen")))
		}
		if err == nil {
			err = loop.Go(func(ctx context.Context) gametick.Task { <-ctx.Done(); return gametick.Task{} }) // a listener
		}
		return loop, err
	}
}

func TestTheFinderPlaysTimersHoldsAndBlockingWork(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, gameticktest.FindDesync(10, mud("")))
		for fault, want := range map[string]string{
			"regen":  `game tick 6: task "regen" gave a different result`,
			"lookup": `game tick 6: task "lookup" gave a different result`,
			"hold":   "game tick 7: the world was held in only one play",
		} {
			assert.ErrorContains(t, gameticktest.FindDesync(10, mud(fault)), want)
		}
	})
}
