package gameticktest_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/match"
)

type mine struct{ Gold, Loads int }

// A quarry is a match of ten miners. Its faults are planted by name.
type quarry struct {
	*match.Match[mine, int, int]
	fault  string
	world  mine
	dice   *rand.Rand
	wealth int
}

func (q *quarry) rules(first mine) match.Game[mine, int, int] {
	q.world, q.dice = first, rand.New(rand.NewPCG(1, 2))
	return match.Game[mine, int, int]{
		Game: gametick.Game[mine, int]{
			Initial: first,
			RollUp: func(_ gametick.Tick, events []gametick.Event[int]) []gametick.Task {
				return []gametick.Task{gametick.Each("haul", events, func(e gametick.Event[int]) error { q.world.Gold = q.world.Gold*3%1009 + e.Value; return nil })}
			},
			Publish: func(gametick.Tick) mine { return q.world },
		},
		Apply: func(in match.Input[int]) gametick.Task {
			return gametick.Do("load", func() error {
				q.wealth++
				q.world.Loads += in.Value + map[string]int{"a task remembers": q.wealth, "the global rand": rand.IntN(1 << 30), "other rules": 1}[q.fault]
				if in.Peer < 0 {
					return nil
				}
				return q.Compute(3, "weigh", func(func() bool) int { return in.Value })
			})
		},
		Creature: q.miner,
	}
}

func (q *quarry) miner(id gametick.CreatureID) gametick.Creature[mine, int] {
	tired := false
	return func(t *gametick.Turn[mine, int]) error {
		n := t.World().Gold % 7
		switch {
		case q.fault == "a creature remembers" && id == 4 && t.Tick().Game >= 20:
			if tired = !tired; !tired {
				n++
			}
		case q.fault == "a shared rand" && (id == 2 || id == 7):
			n += q.dice.IntN(1000)
		}
		t.Emit(n)
		return nil
	}
}

func recordQuarry(t testing.TB, fault string) io.Reader {
	q := &quarry{fault: fault}
	var err error
	q.Match, err = match.New(q.rules(mine{}), gametick.Config{Shuffle: 77})
	require.NoError(t, err)
	for id := range gametick.CreatureID(10) {
		require.NoError(t, q.Add(id, q.miner(id)))
	}
	var file bytes.Buffer
	require.NoError(t, errors.Join(q.Record(&file), q.SendAt(5, 1), q.SendAt(30, 2)))
	for range 40 {
		require.NoError(t, q.GameTick())
	}
	require.NoError(t, q.Close())
	return &file
}

func findInQuarry(recording io.Reader, fault string) error {
	return gameticktest.FindDesyncIn(recording, func(first mine, start gameticktest.Start[mine, int, int]) (err error) {
		q := &quarry{fault: fault}
		q.Match, err = start(q.rules(first), gametick.Config{}, &q.world)
		return err
	})
}

var quarryFaults = map[string]string{
	"a creature remembers": "game tick 21: creature 4 emitted different events once the game was saved after game tick 20 and loaded",
	"a task remembers":     "game tick 8: a task or a hook did something different once the game was saved after game tick 5 and loaded, at .Loads",
	"the global rand":      `game tick 5: task "load" gave a different result, at .Loads`,
	"a shared rand":        "game tick 0: creature [27] emitted different events",
}

func TestARecordingIsSearchedForDesyncsAndForWhatASaveLoses(t *testing.T) {
	require.NoError(t, findInQuarry(recordQuarry(t, ""), ""))
	for fault, want := range quarryFaults {
		assert.Regexp(t, want, findInQuarry(recordQuarry(t, fault), fault))
	}
	assert.ErrorContains(t, findInQuarry(recordQuarry(t, ""), "other rules"), "game tick 5: the plays agree, but not with the recording")
	assert.ErrorContains(t, findInQuarry(new(bytes.Buffer), ""), "cut off")
	assert.ErrorContains(t, findInQuarry(nil, ""), "needs a recording")
}

// herd has so many creatures that do something, and no more.
func herd[W any](creatures int, world W, cfg gametick.Config, task func(), act func() gametick.Creature[W, int]) func(gameticktest.Attach[W, int]) (*gametick.Loop[W, int], error) {
	return func(attach gameticktest.Attach[W, int]) (*gametick.Loop[W, int], error) {
		game, cfg, creature := gametick.Game[W, int]{Initial: world, Begin: func(gametick.Tick) { task() }}, cfg, act()
		attach(&game, &cfg, nil)
		loop, err := gametick.New(game, cfg)
		for id := 0; id < creatures && err == nil; id++ {
			err = loop.Add(gametick.CreatureID(id), creature)
		}
		return loop, err
	}
}

func sharingDice(creatures int) func(gameticktest.Attach[int, int]) (*gametick.Loop[int, int], error) {
	return herd(creatures, 0, gametick.Config{}, func() {}, func() gametick.Creature[int, int] {
		dice := rand.New(rand.NewPCG(1, 2))
		return func(t *gametick.Turn[int, int]) error { t.Emit(dice.Int()); return nil }
	})
}

func TestCreaturesThatShareASeededRandAreAlwaysFound(t *testing.T) {
	for creatures := 2; creatures < 30; creatures++ {
		var d *gameticktest.Desync
		require.ErrorAs(t, gameticktest.FindDesync(1, sharingDice(creatures)), &d)
		assert.NotNil(t, d.Creature)
	}
}

func TestACreatureThatRunsUntilItsContextEndsIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := gameticktest.FindDesync(9, herd(5, 0, gametick.Config{Limits: gametick.Limits{Timeout: time.Second}}, func() {}, func() gametick.Creature[int, int] {
			return func(t *gametick.Turn[int, int]) error {
				if t.ID() == 3 && t.Tick().Game == 2 {
					<-t.Context().Done()
				}
				return nil
			}
		}))
		assert.EqualError(t, err, "gameticktest: game tick 2: creature 3 ran until its Timeout")
	})
}

func TestAWorldThatReachesSpritesCostsLittleAndItsFieldIsNamed(t *testing.T) {
	type sprite struct {
		Picture *image.RGBA
		drawn   int
	}
	type scene struct{ Sprites []*sprite }
	picture := image.NewRGBA(image.Rect(0, 0, 1024, 1024))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := gameticktest.FindDesync(1, func(attach gameticktest.Attach[scene, int]) (*gametick.Loop[scene, int], error) {
		world := scene{[]*sprite{{Picture: picture}, {Picture: picture}}}
		return herd(3, world, gametick.Config{}, func() { world.Sprites[1].drawn++ }, func() gametick.Creature[scene, int] {
			return func(*gametick.Turn[scene, int]) error { return nil }
		})(attach)
	})
	runtime.ReadMemStats(&after)
	assert.ErrorContains(t, err, "changed the snapshot, at .Sprites[1].drawn")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
}

// BenchmarkFindingRate reports in how many of 100 runs each planted fault is found.
func BenchmarkFindingRate(b *testing.B) {
	finds := map[string]func() error{"two creatures share a rand": func() error { return gameticktest.FindDesync(1, sharingDice(2)) }}
	for fault := range quarryFaults {
		finds["in a recording, "+fault] = func() error { return findInQuarry(recordQuarry(b, fault), fault) }
	}
	rare := map[string]fault{
		"a map of two keys": func(gametick.Tick, *farm, gametick.Clock) int {
			for key := range map[int]bool{1: true, 2: true} {
				return key
			}
			return 0
		},
		"a chance of one in 100": func(gametick.Tick, *farm, gametick.Clock) int { return rand.IntN(100) / 99 },
	}
	for _, faults := range []map[string]fault{plantedFaults, rare} {
		for name, planted := range faults {
			for _, place := range []string{"creature 17", "harvest"} {
				finds[fmt.Sprint(name, " in ", place)] = func() error { return gameticktest.FindDesync(10, plant(place, planted, false)) }
			}
		}
	}
	for name, find := range finds {
		b.Run(name, func(b *testing.B) {
			found := 0
			for range 100 {
				if errors.As(find(), new(*gameticktest.Desync)) {
					found++
				}
			}
			b.ReportMetric(float64(found), "found/100")
		})
	}
}
