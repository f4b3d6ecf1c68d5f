// Package sim is an ecosystem of plants, herbivores and carnivores, on gametick.
// This file has all the wiring: snapshot, turns, events, tasks, next snapshot.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

// The terrarium's game tick, and the largest population to start with.
const (
	Period       = 500 * time.Millisecond
	EngineTicks  = 10
	MaxCreatures = 1_000_000
)

// Options say what lives in a Terrarium and who watches.
type Options struct {
	Seed      uint64
	Creatures int        // rabbits and foxes to start with; the field is sized for them
	Guests    []*Species // each starts with three animals
	Speed     float64    // 0 means 1
	Render    func(gametick.Frame[*World])
	OnFault   func(species string, f gametick.Fault)
}

// A Terrarium is a loop, and the world that its tasks work on.
type Terrarium struct {
	*gametick.Loop[*World, Action]

	seed     uint64
	busywork atomic.Int64

	// These belong to the driving goroutine.
	world   *World
	random  *rand.Rand
	lastID  gametick.CreatureID
	minds   map[gametick.CreatureID]Mind
	faulted []gametick.CreatureID
}

// New returns a Terrarium that runs by cfg. It sets the length of the ticks,
// Shuffle, OnFault and OnRemove itself.
func New(o Options, cfg gametick.Config) (*Terrarium, error) {
	if o.Creatures < 0 || o.Creatures > MaxCreatures {
		return nil, fmt.Errorf("%d creatures asked for; it must be from 0 to %d", o.Creatures, MaxCreatures)
	}
	unit := int(math.Sqrt(float64(max(o.Creatures, 100)) * 1.5))
	field := image.Rect(0, 0, 3*unit, 2*unit)
	t := &Terrarium{
		seed: o.Seed, random: rand.New(rand.NewPCG(o.Seed, 0)), minds: map[gametick.CreatureID]Mind{},
		world: &World{Field: field, plants: make([]uint8, field.Dx()*field.Dy()), cells: make([]int32, field.Dx()*field.Dy())},
	}
	for i := range t.world.plants {
		t.world.plants[i] = uint8(t.random.IntN(MaxPlant + 1))
	}

	cfg.Period, cfg.EngineTicks = Period, EngineTicks
	cfg.Shuffle = o.Seed | 1 // or the oldest would win every race for food
	cfg.OnFault = func(f gametick.Fault) {
		if f.Removed {
			t.faulted = append(t.faulted, f.ID)
		}
		o.OnFault(t.world.Animal(f.ID).Species.Name, f)
	}
	cfg.OnRemove = func(id gametick.CreatureID) {
		t.minds[id].Close()
		delete(t.minds, id)
	}
	var err error
	t.Loop, err = gametick.New(gametick.Game[*World, Action]{
		Initial: t.world.snapshot(),
		RollUp:  t.rollUp,
		Publish: func(gametick.Tick) *World { return t.world.snapshot() },
		Render:  o.Render,
	}, cfg)
	if err == nil {
		err = t.SetSpeed(cmp.Or(o.Speed, 1))
	}
	if err != nil {
		return nil, err
	}
	foxes := o.Creatures / 12
	return t, t.Release(slices.Concat(
		slices.Repeat([]*Species{Rabbit}, o.Creatures-foxes), slices.Repeat([]*Species{Fox}, foxes), slices.Repeat(o.Guests, 3),
	)...)
}

// Play runs in real time until ctx ends, and returns the last whole world.
func (t *Terrarium) Play(ctx context.Context) (*World, error) {
	err := t.Run(ctx)
	if err == context.Cause(ctx) { //nolint:errorlint // if it is joined with step errors, those matter
		err = nil
	}
	err = errors.Join(err, t.Close())
	return t.Latest(), err
}

// Release sets an animal of each species free in the next game tick. It is safe
// for concurrent use.
func (t *Terrarium) Release(species ...*Species) error {
	return t.Post(gametick.Each("release", species, t.scatter))
}

// creature is an animal's turn. It reads only the snapshot, so turns can run side by side.
func (t *Terrarium) creature(mind Mind) gametick.Creature[*World, Action] {
	return func(turn *gametick.Turn[*World, Action]) error {
		w := turn.World()
		me := w.Animal(turn.ID())
		random := rand.NewPCG(t.seed+uint64(turn.Tick().Game), uint64(me.ID)).Uint64()
		action, err := mind.Think(turn.Context(), w.sense(me, uint32(random)))
		turn.Emit(action)
		dawdle(t.Busywork() / 2 / time.Duration(len(w.Animals)))
		return err
	}
}

func (t *Terrarium) rollUp(_ gametick.Tick, events []gametick.Event[Action]) []gametick.Task {
	faulted := t.faulted
	t.faulted = nil
	return []gametick.Task{
		gametick.Each("bury", faulted, func(id gametick.CreatureID) error { t.kill(t.world.Animal(id)); return nil }),
		gametick.Each("act", events, t.act),
		gametick.Each("age", t.Latest().Animals, t.age),
		gametick.Each("grow", slices.Collect(slices.Chunk(t.world.plants, t.world.Field.Dx())), t.grow),
		gametick.Each("busywork", make([]struct{}, t.Busywork()/2/busyStep), func(struct{}) error { dawdle(busyStep); return nil }),
	}
}
