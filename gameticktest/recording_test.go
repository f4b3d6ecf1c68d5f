package gameticktest_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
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
	q.dice = rand.New(rand.NewPCG(1, 2))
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
		Creature: q.miner, SetWorld: func(w mine) { q.world = w },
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
	t.Parallel()
	require.NoError(t, findInQuarry(recordQuarry(t, ""), ""))
	for fault, want := range quarryFaults {
		assert.Regexp(t, want, findInQuarry(recordQuarry(t, fault), fault))
	}
	assert.ErrorContains(t, findInQuarry(recordQuarry(t, ""), "other rules"), "game tick 5: the plays agree, but not with the recording")
	assert.ErrorContains(t, findInQuarry(new(bytes.Buffer), ""), "cut off")
	assert.ErrorContains(t, findInQuarry(nil, ""), "needs a recording")
}

// herd builds a game that has nothing but the given number of creatures.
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
	t.Parallel()
	for creatures := 2; creatures < 30; creatures++ {
		var d *gameticktest.Desync
		require.ErrorAs(t, gameticktest.FindDesync(1, sharingDice(creatures)), &d)
		assert.NotNil(t, d.Creature)
	}
}

func TestACreatureThatRunsUntilItsContextEndsIsNamed(t *testing.T) {
	t.Parallel()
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

// pairs returns a game for each two of 15 creatures, who share a rand in one game tick.
func pairs() (builds []func(gameticktest.Attach[int, int]) (*gametick.Loop[int, int], error)) {
	for a := range gametick.CreatureID(15) {
		for b := range a {
			builds = append(builds, herd(15, 0, gametick.Config{}, func() {}, func() gametick.Creature[int, int] {
				dice := rand.New(rand.NewPCG(1, 2))
				return func(t *gametick.Turn[int, int]) error {
					if t.Tick().Game == 2 && (t.ID() == a || t.ID() == b) {
						t.Emit(dice.Int())
					}
					return nil
				}
			}))
		}
	}
	return builds
}

func TestAnyTwoCreaturesThatShareOnceAreFound(t *testing.T) {
	t.Parallel()
	for _, build := range pairs() {
		require.ErrorContains(t, gameticktest.FindDesync(3, build), "game tick 2: creature")
	}
}

func TestACreatureThatFaultsByChanceIsNamed(t *testing.T) {
	t.Parallel()
	plays := 0
	err := gameticktest.FindDesync(5, herd(8, 0, gametick.Config{}, func() {}, func() gametick.Creature[int, int] {
		plays++
		return func(t *gametick.Turn[int, int]) error {
			if plays > 5 && t.ID() == 6 && t.Tick().Game == 3 {
				return errors.ErrUnsupported
			}
			return nil
		}
	}))
	assert.EqualError(t, err, "gameticktest: game tick 3: creature 6 had a fault in only one play")
}

var withTimeout = gametick.Config{Limits: gametick.Limits{Timeout: time.Second}}

// hang returns when the turn's context ends, or the test.
func hang[W any](t *testing.T, turn *gametick.Turn[W, int]) {
	select {
	case <-turn.Context().Done():
	case <-t.Context().Done():
	}
}

func TestATurnThatHangsOnlyInAnotherOrderIsFound(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		err := gameticktest.FindDesync(3, herd(5, 0, withTimeout, func() {}, func() gametick.Creature[int, int] {
			ready := false
			return func(turn *gametick.Turn[int, int]) error {
				if ready = ready || turn.ID() == 1; turn.ID() == 3 && !ready {
					hang(t, turn)
				}
				return nil
			}
		}))
		assert.EqualError(t, err, "gameticktest: game tick 0: a turn ran far past its Timeout")
	})
}

func TestAPanicComesOutOfAGameWithATimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		plays := 0
		build := herd(1, 0, withTimeout, func() {
			if plays > 1 {
				panic("in Begin")
			}
		}, func() gametick.Creature[int, int] {
			plays++
			return func(*gametick.Turn[int, int]) error { return nil }
		})
		assert.PanicsWithValue(t, "in Begin", func() { _ = gameticktest.FindDesync(1, build) })
	})
}

// findIn records ten game ticks of a game with one creature, and searches them.
func findIn[W any](t *testing.T, cfg gametick.Config, rules func() match.Game[W, int, int]) error {
	game := rules()
	m, err := match.New(game, cfg)
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, errors.Join(m.Add(1, game.Creature(1)), m.Record(&file)))
	for range 10 {
		require.NoError(t, m.GameTick())
	}
	require.NoError(t, m.Close())
	return gameticktest.FindDesyncIn(&file, func(_ W, start gameticktest.Start[W, int, int]) error {
		_, err := start(rules(), cfg, nil)
		return err
	})
}

func TestWhatGoesWrongOnlyAfterALoadIsFound(t *testing.T) {
	t.Parallel()
	type log struct{ Entries []int }
	for fault, want := range map[string]string{
		"":                "<nil>",
		"hang":            "game tick 1: a turn ran far past its Timeout once the game was saved after game tick 0 and loaded",
		"no copy":         "game tick 1: neither Clone nor SetWorld had copied the snapshot",
		"past a checksum": "game tick 1: a task or a hook did something different once the game was saved after game tick 0 and loaded, at .Entries[1]",
	} {
		synctest.Test(t, func(t *testing.T) {
			err := findIn(t, withTimeout, func() match.Game[log, int, int] {
				var world log
				played := 0
				write := gametick.Do("write", func() error {
					played++
					for i := range world.Entries {
						world.Entries[i]++
					}
					world.Entries = append(world.Entries, map[string]int{"past a checksum": played}[fault])
					return nil
				})
				return match.Game[log, int, int]{
					Game: gametick.Game[log, int]{
						RollUp:  func(gametick.Tick, []gametick.Event[int]) []gametick.Task { return []gametick.Task{write} },
						Publish: func(gametick.Tick) log { return log{slices.Clone(world.Entries)} },
					},
					Apply:    func(match.Input[int]) gametick.Task { return write },
					Checksum: func(l log) uint64 { return uint64(len(l.Entries)) },
					Clone:    func(l log) log { return l },
					SetWorld: func(l log) {
						if world = l; fault != "no copy" {
							world.Entries = slices.Clone(l.Entries)
						}
					},
					Creature: func(gametick.CreatureID) gametick.Creature[log, int] {
						return func(turn *gametick.Turn[log, int]) error {
							if fault == "hang" && int64(played) != turn.Tick().Game {
								hang(t, turn)
							}
							return nil
						}
					},
				}
			})
			assert.Contains(t, fmt.Sprint(err), want)
		})
	}
}

func TestASaveIsRefusedInPlaceOfARecording(t *testing.T) {
	t.Parallel()
	m, err := match.New(new(quarry).rules(mine{}), gametick.Config{})
	require.NoError(t, err)
	var save bytes.Buffer
	require.NoError(t, errors.Join(m.GameTick(), m.Save(&save)))
	assert.ErrorContains(t, findInQuarry(&save, ""), "needs a recording, not a save")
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
