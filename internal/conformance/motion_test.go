package conformance_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
)

// A motion is how a picture moved.
type motion struct {
	still time.Duration // the longest time in which it moved less than 0.5% of a game tick
	jump  float64       // the most that it moved in one frame, in game ticks
}

func motionOf(frames []frame, at []time.Duration) (m motion) {
	for i, from := 1, 0; i < len(frames); i++ {
		for position(frames[i])-position(frames[from]) >= 0.005 {
			from++
		}
		m = motion{max(m.still, at[i]-at[from]), max(m.jump, position(frames[i])-position(frames[i-1]))}
	}
	return m
}

// watch plays a load at about 60 frames a second, and returns the
// motion from game tick from on. Each frame takes 2 ms.
func watch(t *testing.T, pacing gametick.Pacing, driver string, from, until int64, load func(*rig)) (*rig, motion) {
	cfg := config{Pacing: pacing, InboxSize: 10_000}
	if driver == "Run" {
		cfg.FrameInterval = 16 * ms
	}
	r := newRig(t, cfg)
	load(r)
	var frames []frame
	var at []time.Duration
	draw := func(f frame) {
		if f.Tick.Game >= from {
			frames, at = append(frames, f), append(at, r.now())
		}
		r.spend(2 * ms)
	}
	if driver == "Run" {
		r.render = draw
		r.run(until)
	} else {
		r.pollUntil(until, hostFrame, 13*ms, func(time.Duration) { draw(r.Frame()) })
	}
	return r, motionOf(frames, at)
}

// inTick makes RollUp return tasks in one game tick.
func (r *rig) inTick(game int64, tasks func() []task) {
	r.rollUp = func(k tick, _ []event) []task {
		if k.Game == game {
			return tasks()
		}
		return nil
	}
}

func (r *rig) coroutine(name string, steps int) task {
	return gametick.Coroutine(name, func(yield func() bool) error {
		for i := 0; i < steps && (i == 0 || yield()); i++ {
			r.spend(ms)
		}
		return nil
	})
}

func (r *rig) piece(name string) task { return do(name, func() { r.spend(ms) }) }

func TestTheWorldKeepsMovingWhateverHoldsTheGameTickUp(t *testing.T) {
	t.Parallel()
	once := func(tasks func(*rig) []task) func(*rig) {
		return func(r *rig) { r.inTick(4, func() []task { return tasks(r) }) }
	}
	spreads := func(work func(*rig) task) func(*rig) {
		return once(func(r *rig) []task {
			for range 100 {
				r.Spread(2, work(r), do("apply", func() {}))
			}
			return nil
		})
	}
	for name, c := range map[string]struct {
		still   time.Duration
		learned int64 // from this game tick on
		load    func(*rig)
	}{
		"2,000 new tasks": {50 * ms, 1, once(func(r *rig) []task { return slices.Repeat([]task{r.piece("new")}, 2000) })},
		"100 new Each":    {50 * ms, 1, once(func(r *rig) []task { return slices.Repeat([]task{r.steps("new", 20, ms)}, 100) })},
		"2,000 posts": {50 * ms, 1, once(func(r *rig) []task {
			for range 2000 {
				r.post(r.piece("input"))
			}
			return nil
		})},
		"numbered tasks": {50 * ms, 1, func(r *rig) {
			r.rollUp = func(k tick, _ []event) []task {
				return pluck(upTo(1000), func(i int) task { return r.piece(fmt.Sprint("task ", 1000*k.Game+int64(i))) })
			}
		}},
		"1,500 leave": {50 * ms, 1, func(r *rig) {
			r.addMany(1500, 0)
			r.onNotice = func() { r.spend(ms) }
			r.inTick(4, func() []task {
				return []task{gametick.Each("leave", upTo[id](1500), func(who id) error { r.Remove(who); return nil })}
			})
		}},
		"1,500 fault": {50 * ms, 1, func(r *rig) {
			r.onNotice = func() { r.spend(ms / 2) }
			for who := range id(1500) {
				r.add(who, func(t *turn) {
					if t.Tick().Game == 4 {
						panic(errBoom)
					}
				})
			}
		}},
		"1,500 join": {50 * ms, 1, once(func(r *rig) []task { r.addMany(1500, ms); return nil })},
		"1,000 background tasks": {50 * ms, 1, once(func(r *rig) []task {
			for range 1000 {
				r.endless("background", ms)
			}
			return nil
		})},
		"a new Coroutine":            {200 * ms, 1, once(func(r *rig) []task { return []task{r.coroutine("new", 2000)} })},
		"a new Coroutine that fits":  {50 * ms, 1, once(func(r *rig) []task { return []task{r.coroutine("new", 380)} })},
		"100 late spreads":           {200 * ms, 1, spreads(func(r *rig) task { return r.steps("work", 30, ms) })},
		"100 late spread coroutines": {200 * ms, 1, spreads(func(r *rig) task { return r.coroutine("work", 30) })},
		"slow pieces before many quick ones": {200 * ms, 1, once(func(r *rig) []task {
			return []task{r.steps("slow", 1000, ms), r.steps("quick", 100_000, time.Microsecond)}
		})},
		"wakers in every fourth": {200 * ms, 8, func(r *rig) {
			for who := range id(1000) {
				r.add(who, func(t *turn) { r.spend(ms); t.Emit(0); t.Sleep(3) })
			}
			r.rollUp = func(_ tick, events []event) []task { return []task{r.steps("act", len(events), ms)} }
		}},
		"steps in every second": {200 * ms, 4, func(r *rig) {
			r.addMany(450, ms)
			r.rollUp = func(k tick, _ []event) []task { return []task{r.steps("act", 1000*int(k.Game%2), ms)} }
		}},
		"a pattern that ends": {200 * ms, 4, func(r *rig) {
			r.addMany(400, ms)
			r.rollUp = func(k tick, _ []event) []task { return []task{r.steps("act", 1000*int(min(k.Game, 10)%2), ms)} }
		}},
		"halves that take turns": {70 * ms, 3, func(r *rig) {
			for who := range id(1000) {
				r.add(who, func(t *turn) { r.spend(ms/10 + 2*ms*time.Duration((int64(who/500)+t.Tick().Game)%2)) })
			}
		}},
	} {
		for _, driver := range []string{"Run", "Poll"} {
			r, m := watch(t, gametick.Smooth, driver, c.learned, 20, c.load)
			t.Logf("%s under %s: still for %v, a jump of %.3f, %v in all", name, driver, m.still.Round(ms), m.jump, r.now().Round(ms))
			assert.LessOrEqual(t, m.still, c.still, "%s under %s", name, driver)
			assert.LessOrEqual(t, m.jump, 0.1, "%s under %s", name, driver)
		}
	}
}

func TestSlowOwnersSlowTheMotionToo(t *testing.T) {
	t.Parallel()
	var r *rig
	r = newRig(t, config{Pacing: gametick.Smooth, FrameInterval: 16 * ms, Owner: func(id) uint64 { r.spend(ms); return 0 }})
	r.inTick(2, func() []task { r.addMany(1500, 0); return nil })
	r.run(5)
	m := motionOf(r.frames[40:], r.frameAt[40:])
	assert.LessOrEqual(t, m.still, 50*ms)
	assert.LessOrEqual(t, m.jump, 0.1)
}

// mixedLoad draws every kind of work afresh for each game tick, under names that
// are new, numbered or have been seen before.
func mixedLoad(r *rig, seed uint64) {
	random, next := rand.New(rand.NewPCG(seed, 41)), id(0)
	var cancels []func()
	r.onNotice = func() { r.spend(ms) }
	r.rollUp = func(k tick, _ []event) (tasks []task) {
		for range random.IntN(4) {
			n, naming := 1+random.IntN(600), random.IntN(3)
			name := func(i int) string {
				return []string{fmt.Sprint("new ", k.Game), fmt.Sprint(k.Game, " ", i), fmt.Sprint("old ", n%3)}[naming]
			}
			switch random.IntN(9) {
			case 0:
				tasks = append(tasks, pluck(upTo(n), func(i int) task { return r.piece(name(i)) })...)
			case 1:
				tasks = append(tasks, r.steps(name(0), n, ms))
			case 2:
				tasks = append(tasks, r.coroutine(name(0), n))
			case 3:
				for i := range n {
					_ = r.Post(r.piece(name(i))) // Close refuses them
				}
			case 4:
				r.AfterTicks(2, r.steps(name(0), n, ms))
			case 5:
				for i := range n / 20 {
					r.Spread(2, r.coroutine(name(i), 30), r.piece("apply"))
				}
			case 6:
				for range n / 2 {
					r.add(next, func(t *turn) { r.spend(ms); t.Sleep(n % 3) })
					next++
				}
			case 7:
				for who := range next {
					r.Remove(who)
				}
			case 8:
				for _, cancel := range cancels {
					cancel()
				}
				cancels = pluck(upTo(n/2), func(i int) func() { return r.Background(r.steps(name(i), 1000, ms)) })
			}
		}
		return tasks
	}
}

// Work that shows up when Alpha is nearly at 1 cannot be forecast, so a random load
// does stand still at times. It never jumps, and pays little time for that.
func TestAnyMixOfWorkMovesWithoutAJump(t *testing.T) {
	t.Parallel()
	const seeds, gameTicks = 30, 12
	for _, driver := range []string{"Run", "Poll"} {
		var stills []time.Duration
		var smooth, eager time.Duration
		for seed := range uint64(seeds) {
			r, m := watch(t, gametick.Smooth, driver, 1, gameTicks, func(r *rig) { mixedLoad(r, seed) })
			assert.LessOrEqual(t, m.jump, 0.1, "seed %d under %s", seed, driver)
			stills, smooth = append(stills, m.still), smooth+r.now()
			require.NoError(t, r.Close())

			r, unsteered := watch(t, gametick.Eager, driver, 1, gameTicks, func(r *rig) { mixedLoad(r, seed) })
			assert.LessOrEqual(t, m.still, unsteered.still, "seed %d under %s", seed, driver)
			eager += r.now()
			require.NoError(t, r.Close())
		}
		slices.Sort(stills)
		t.Logf("%s: still for %v in the median game and %v at worst, %.1f%% slower than Eager",
			driver, stills[seeds/2].Round(ms), stills[seeds-1].Round(ms), 100*(float64(smooth)/float64(eager)-1))
		assert.LessOrEqual(t, stills[seeds/2], 200*ms, driver)
		assert.Less(t, float64(smooth)/float64(eager), 1.02, driver)
	}
}
