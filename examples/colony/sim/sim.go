// Package sim is a colony of units that find their way through walls. It knows
// nothing of Ebitengine, so its tests need no display.
package sim

import (
	"cmp"
	"fmt"
	"image"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// Period is the colony's game tick, in which a unit goes one cell.
const Period = 100 * time.Millisecond

// These are the number of searches that start in a game tick, and the game ticks that each may take. Pick
// them so that your slowest machine has the spare time: what is left of a search
// when it is due slows the game down.
const searchesPerTick, searchTicks = 8, 3

// A Unit is part of a snapshot, which is a slice of them by creature ID.
type Unit struct {
	Pos     image.Point
	Ordered bool  `json:",omitzero"` // until then it strolls and rests
	Path    Route `json:",omitzero"` // what is left to go; snapshots share it, so it is only ever resliced
	Player  int   `json:",omitzero"`

	// Of its last order.
	Goal   image.Point `json:",omitzero"`
	Rank   int         `json:",omitzero"` // a higher one is searched for sooner, and no two orders have the same
	Queued bool        `json:",omitzero"` // its search has yet to start
}

// An Order sends a unit to a cell.
type Order struct {
	Unit int
	To   image.Point
}

// An Input is a player's orders, a hold or release of the world, a player who has come or gone, or the result of a search.
type Input struct {
	Orders  [][3]int `json:",omitzero"` // the unit, x and y
	InOneGo bool     `json:",omitzero"`
	Hold    *bool    `json:",omitzero"`
	Seat    *Seat    `json:",omitzero"`

	Unit, Rank int   `json:",omitzero"`
	Path       Route `json:",omitzero"`
}

// A Seat tells whether a player plays.
type Seat struct {
	Player int
	Plays  bool
}

// A Colony is a match whose creatures emit the cell that they step to.
type Colony struct {
	*match.Match[[]Unit, image.Point, Input]
	Map *Map // never changes, so searches may read it at any time

	version string
	units   []Unit
	// These follow from the units.
	queue    []int // of those that are Queued, the highest Rank last
	lastRank int
}

// New scatters units over a map that depends on the seed. It sets cfg's Period.
func New(seed uint64, units int, cfg gametick.Config) (*Colony, error) {
	return NewShared(seed, units, 1, cfg)
}

// NewShared is New with the units dealt out among the given number of players.
func NewShared(seed uint64, units, players int, cfg gametick.Config) (c *Colony, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	c, first := newColony(seed, random), make([]Unit, units)
	for i := range first {
		first[i] = Unit{Pos: c.Map.nearestOpen(image.Pt(random.IntN(Width), random.IntN(Height))), Player: i % players}
	}
	c.Match, err = match.New(c.rules(first, cfg))
	for id := 0; id < units && err == nil; id++ {
		err = c.Add(gametick.CreatureID(id), c.think)
	}
	return c, err
}

// Open returns a colony that goes on from a save, or with replay plays a recording.
func Open(seed uint64, r io.Reader, replay bool, cfg gametick.Config) (*Colony, error) {
	c := newColony(seed, rand.New(rand.NewPCG(seed, 0)))
	f, err := match.Open[[]Unit](r)
	if err != nil {
		return nil, err
	}
	game, cfg := c.rules(nil, cfg)
	if replay {
		c.Match, err = match.Replay(f, game, cfg)
	} else {
		c.Match, err = match.Load(f, game, cfg)
	}
	return c, err
}

func newColony(seed uint64, random *rand.Rand) *Colony {
	return &Colony{Map: newMap(random), version: fmt.Sprint("colony 1 on map ", seed)}
}

// rules serve a new game, a load and a replay alike.
func (c *Colony) rules(first []Unit, cfg gametick.Config) (match.Game[[]Unit, image.Point, Input], gametick.Config) {
	cfg.Period = Period
	return match.Game[[]Unit, image.Point, Input]{
		Game: gametick.Game[[]Unit, image.Point]{
			Initial: first,
			RollUp: func(_ gametick.Tick, steps []gametick.Event[image.Point]) []gametick.Task {
				return []gametick.Task{gametick.Each("walk", steps, c.walk), gametick.Do("plan", c.plan)}
			},
			Publish: func(gametick.Tick) []Unit { return slices.Clone(c.units) },
		},
		Apply:     c.apply,
		Creature:  c.creature,
		Presence:  func(player int, plays bool) Input { return Input{Seat: &Seat{player, plays}} },
		SetWorld:  c.setWorld,
		Checksum:  checksum,
		Version:   c.version,
		Keyframes: int(10 * time.Second / Period),
		MaxInput:  4 << 20,
	}, cfg
}

func (c *Colony) setWorld(units []Unit) {
	c.units, c.queue, c.lastRank = slices.Clone(units), nil, 0
	for i, u := range units {
		c.lastRank = max(c.lastRank, u.Rank)
		if u.Queued {
			c.queue = append(c.queue, i)
		}
	}
	slices.SortFunc(c.queue, func(a, b int) int { return cmp.Compare(units[a].Rank, units[b].Rank) })
}

func (c *Colony) creature(id gametick.CreatureID) gametick.Creature[[]Unit, image.Point] {
	if id >= gametick.CreatureID(len(c.units)) {
		return nil // the file is wrong, and the match will refuse it
	}
	return c.think
}

// checksum leaves out the cells of the paths, which are most of a snapshot. A difference
// there shows when the unit gets to it.
func checksum(units []Unit) (sum uint64) {
	for _, u := range units {
		for _, n := range [...]int{u.Pos.X, u.Pos.Y, len(u.Path), u.Rank} {
			sum = (sum ^ uint64(n)) * 1099511628211
		}
	}
	return sum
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
		if len(u.Path) == 0 {
			u.Path = nil
		}
	}
	return nil
}

// Command sends orders, each for another unit of one's own. They go ahead of older ones. With
// inOneGo, all the searches are one step, as they would be in a plain game loop.
func (c *Colony) Command(orders []Order, inOneGo bool) error {
	in := Input{InOneGo: inOneGo}
	for _, o := range orders {
		in.Orders = append(in.Orders, [3]int{o.Unit, o.To.X, o.To.Y})
	}
	_, err := c.Send(in)
	return err
}

// AskHold asks for the world to be held or released, for all players. Orders can be given meanwhile.
func (c *Colony) AskHold(on bool) error {
	_, err := c.Send(Input{Hold: &on})
	return err
}

func (c *Colony) apply(in match.Input[Input]) gametick.Task {
	if on := in.Value.Hold; on != nil {
		return gametick.Do("hold", func() error { c.Hold(*on); return nil })
	}
	if in.Peer >= 0 {
		return gametick.Do("command", func() error { c.command(in.Peer, in.Value); return nil })
	}
	if seat := in.Value.Seat; seat != nil {
		return gametick.Do("seat", func() error { c.seat(*seat); return nil })
	}
	return gametick.Do("set path", func() error {
		if found := in.Value; c.has(found.Unit) && c.units[found.Unit].Ordered && c.units[found.Unit].Rank == found.Rank { // or its order is out of date
			c.setPath(found.Unit, found.Path)
		}
		return nil
	})
}

// seat lets the units of a player who has left stroll again.
func (c *Colony) seat(s Seat) {
	for i := range c.units {
		if u := &c.units[i]; !s.Plays && u.Player == s.Player && u.Ordered {
			u.Ordered, u.Queued = false, false
			c.setPath(i, nil)
		}
	}
	c.queue = slices.DeleteFunc(c.queue, func(unit int) bool { return !c.units[unit].Queued })
}

// Ahead returns the latest units, with the goals of the orders that are still on their way. It is for drawing.
func (c *Colony) Ahead() []Unit {
	units, _, upcoming := c.Upcoming()
	inputs := slices.Concat(upcoming...)
	if slices.ContainsFunc(inputs, func(in match.Input[Input]) bool { return in.Value.Orders != nil }) {
		units = slices.Clone(units)
	}
	for _, in := range inputs {
		for _, o := range in.Value.Orders {
			if o[0] >= 0 && o[0] < len(units) && units[o[0]].Player == in.Peer {
				units[o[0]].Ordered, units[o[0]].Goal = true, image.Pt(o[1], o[2])
			}
		}
	}
	return units
}

func (c *Colony) has(unit int) bool { return unit >= 0 && unit < len(c.units) }

func (c *Colony) command(player int, in Input) {
	before, queued := c.lastRank, len(c.queue)
	for _, o := range slices.Backward(in.Orders) {
		if !c.has(o[0]) || c.units[o[0]].Player != player || c.units[o[0]].Rank > before {
			continue
		}
		c.lastRank++
		u := &c.units[o[0]]
		u.Ordered, u.Path, u.Goal, u.Rank, u.Queued = true, nil, image.Pt(o[1], o[2]), c.lastRank, !in.InOneGo
		if in.InOneGo {
			c.setPath(o[0], c.Map.findPath(u.Pos, u.Goal, func() bool { return true }))
		} else {
			c.queue = append(c.queue, o[0])
		}
	}
	added := slices.Clone(c.queue[queued:])
	c.queue = append(slices.DeleteFunc(c.queue[:queued], func(unit int) bool { return c.units[unit].Rank > before }), added...)
}

// plan starts the next searches. Each runs in spare time, and only its result
// touches the world, in a game tick that is fixed now. None starts in a hold,
// or they would all fall due together.
func (c *Colony) plan() error {
	for n := 0; n < searchesPerTick && len(c.queue) > 0 && !c.Held(); n++ {
		id := c.queue[len(c.queue)-1]
		c.queue, c.units[id].Queued = c.queue[:len(c.queue)-1], false
		u := c.units[id]
		err := c.Compute(searchTicks, "search", func(yield func() bool) Input {
			return Input{Unit: id, Rank: u.Rank, Path: c.Map.findPath(u.Pos, u.Goal, yield)}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Colony) setPath(unit int, path Route) {
	c.units[unit].Path = path
	c.Wake(gametick.CreatureID(unit))
}
