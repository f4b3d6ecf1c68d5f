// Package sim is a colony of units that find their way through walls. It knows
// nothing of Ebitengine, so its tests need no display.
package sim

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gametick/gametick"
)

// Period is the colony's game tick, in which a unit goes one cell.
const Period = 100 * time.Millisecond

// So many searches start in a game tick, and land so many game ticks later. Pick
// them so that your slowest machine has the spare time: what is left of a search
// when it is due slows the game down.
const searchesPerTick, searchTicks = 8, 3

// A Unit is part of a snapshot, which is a slice of them by creature ID.
type Unit struct {
	Pos     image.Point
	Ordered bool          // until then it strolls and rests
	Path    []image.Point // what is left to go; snapshots share it, so it is only ever resliced
}

// An Order sends a unit to a cell.
type Order struct {
	Unit int
	To   image.Point
}

// A Colony is a loop whose creatures emit the cell that they step to.
type Colony struct {
	*gametick.Loop[[]Unit, image.Point]
	Map *Map // never changes, so searches may read it at any time

	units     []Unit
	waiting   []Order  // for their search to start
	searching []func() // by unit: cancels its search
}

// New scatters units over a map that depends on the seed. It sets cfg's Period.
func New(seed uint64, units int, cfg gametick.Config) (*Colony, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	c := &Colony{Map: newMap(random), searching: make([]func(), units)}
	for range units {
		c.units = append(c.units, Unit{Pos: c.Map.nearestOpen(image.Pt(random.IntN(Width), random.IntN(Height)))})
	}
	cfg.Period = Period
	var err error
	c.Loop, err = gametick.New(gametick.Game[[]Unit, image.Point]{
		Initial: slices.Clone(c.units),
		RollUp: func(_ gametick.Tick, steps []gametick.Event[image.Point]) []gametick.Task {
			return []gametick.Task{gametick.Each("walk", steps, c.walk), gametick.Do("plan", c.plan)}
		},
		Publish: func(gametick.Tick) []Unit { return slices.Clone(c.units) },
	}, cfg)
	for id := 0; id < units && err == nil; id++ {
		err = c.Add(gametick.CreatureID(id), c.think)
	}
	return c, err
}

// think is a unit's turn. One that has nothing to do sleeps, and costs nothing.
func (c *Colony) think(t *gametick.Turn[[]Unit, image.Point]) error {
	me, day := t.World()[t.ID()], uint64(t.Tick().Game)+7*uint64(t.ID())
	switch {
	case len(me.Path) > 0:
		t.Emit(me.Path[0])
	case me.Ordered:
		t.Sleep(math.MaxInt) // until a path wakes it
	case day%60 >= 30:
		t.Sleep(59 - int(day%60))
	default:
		if way := ways[rand.NewPCG(uint64(t.ID()), day/6).Uint64()%8]; c.Map.canGo(me.Pos, way) {
			t.Emit(me.Pos.Add(way))
		}
	}
	return nil
}

func (c *Colony) walk(step gametick.Event[image.Point]) error {
	// A new order or a new path may have come since the unit's turn.
	switch u := &c.units[step.From]; {
	case !u.Ordered:
		u.Pos = step.Value
	case len(u.Path) > 0 && u.Path[0] == step.Value:
		u.Pos, u.Path = step.Value, u.Path[1:]
	}
	return nil
}

// Command posts orders, each for another unit. They go ahead of older ones. With
// inOneGo, all the searches are one step, as they would be in a plain game loop.
func (c *Colony) Command(orders []Order, inOneGo bool) error {
	return c.Post(gametick.Do("command", func() error {
		ordered := make([]bool, len(c.units))
		for _, o := range orders {
			if cancel := c.searching[o.Unit]; cancel != nil {
				cancel()
			}
			u := &c.units[o.Unit]
			u.Ordered, u.Path, ordered[o.Unit] = true, nil, true
			if inOneGo {
				c.setPath(o.Unit, c.Map.findPath(u.Pos, o.To, func() bool { return true }))
			}
		}
		c.waiting = slices.DeleteFunc(c.waiting, func(o Order) bool { return ordered[o.Unit] })
		if !inOneGo {
			c.waiting = slices.Concat(orders, c.waiting)
		}
		return nil
	}))
}

// plan starts the next searches. Each runs in spare time, and only its result
// touches the world, in a game tick that is fixed now.
func (c *Colony) plan() error {
	n := min(len(c.waiting), searchesPerTick)
	for _, o := range c.waiting[:n] {
		from := c.units[o.Unit].Pos
		var path []image.Point
		search := gametick.Coroutine("search", func(yield func() bool) error {
			path = c.Map.findPath(from, o.To, yield)
			return nil
		})
		c.searching[o.Unit] = c.Spread(searchTicks, search, gametick.Do("set path", func() error {
			c.setPath(o.Unit, path)
			return nil
		}))
	}
	c.waiting = c.waiting[n:]
	return nil
}

func (c *Colony) setPath(unit int, path []image.Point) {
	c.units[unit].Path = path
	c.Wake(gametick.CreatureID(unit))
}
