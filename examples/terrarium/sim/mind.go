package sim

import (
	"context"
	"errors"
	"image"
	"slices"
)

// A Species is a kind of animal.
type Species struct {
	Name      string
	Carnivore bool
	NewMind   func() Mind
	// Script is a digest of the species' script, if it has one. Such a species
	// dies out when one of its animals times out.
	Script string
}

// ErrExtinct is what a Mind wraps when no animal of its species can think any more.
var ErrExtinct = errors.New("the species is removed")

// A Mind decides for one animal. It runs in the animal's turn, maybe on a worker.
// If it has a method Took() time.Duration, the turn is charged that for Think.
type Mind interface {
	Think(context.Context, Senses) (Action, error)
	Close()
}

// Senses are what an animal knows. Places are relative to it, and nil if there
// is nothing of the kind in sight.
type Senses struct {
	Energy, Age  int
	Food, Threat *image.Point // the nearest
	Plenty, Kin  int          // how much food is in sight, and how many that eat the same
	Random       uint32       // depends only on the seed, the animal and the game tick
}

// An Action is the event that an animal emits.
type Action struct {
	Verb   Verb
	Toward image.Point
}

// A Verb is something that an animal can do.
type Verb int

// Move and Eat go up to Stride cells Toward a place. Eat then takes the plant
// there, or a herbivore next to it.
const (
	Rest Verb = iota
	Move
	Eat
	Breed
)

// How far an animal goes in a turn and how far it sees, in cells.
const (
	Stride = 2
	Sight  = 4
)

// The built-in species.
var (
	Rabbit = &Species{Name: "rabbit", NewMind: instinct(rabbit).mind}
	Fox    = &Species{Name: "fox", Carnivore: true, NewMind: instinct(fox).mind}
)

func rabbit(_ context.Context, s Senses) Action {
	switch {
	case s.Threat != nil && distance(*s.Threat) <= Stride+1 && s.Energy > 10:
		return Action{Move, s.Threat.Mul(-Stride)}
	case s.Energy >= breedAt && s.Kin < 14:
		return Action{Verb: Breed}
	case s.Food != nil:
		return Action{Eat, *s.Food}
	}
	return wander(s)
}

// A fox breeds only on rich ground of its own, which saves the rabbits from being eaten up.
func fox(_ context.Context, s Senses) Action {
	switch {
	case s.Energy >= breedAt && s.Kin == 0 && s.Plenty >= 10 && s.Random%4 == 0:
		return Action{Verb: Breed}
	case s.Energy < breedAt && s.Food != nil:
		return Action{Eat, *s.Food}
	}
	return wander(s)
}

func wander(s Senses) Action {
	return Action{Move, image.Pt(int(s.Random%5)-2, int(s.Random/5%5)-2)}
}

// An instinct is a Mind with no memory.
type instinct func(context.Context, Senses) Action

func (i instinct) mind() Mind { return i }
func (instinct) Close()       {}

func (i instinct) Think(ctx context.Context, s Senses) (Action, error) { return i(ctx, s), nil }

// around holds every place in sight, the nearest first.
var around = func() (all []image.Point) {
	for y := -Sight; y <= Sight; y++ {
		for x := -Sight; x <= Sight; x++ {
			all = append(all, image.Pt(x, y))
		}
	}
	slices.SortStableFunc(all, func(a, b image.Point) int { return a.X*a.X + a.Y*a.Y - b.X*b.X - b.Y*b.Y })
	return all
}()

func distance(p image.Point) int { return max(p.X, -p.X, p.Y, -p.Y) }

func (w *World) sense(me *Animal, random uint32) Senses {
	s, hunts := Senses{Energy: me.Energy, Age: me.Age, Random: random}, me.Species.Carnivore
	side := int(random>>31)*2 - 1 // or all would drift to the corner that is looked at first
	for _, offset := range around {
		offset = offset.Mul(side)
		p := me.Pos.Add(offset)
		switch other := w.at(p); {
		case other == nil || other == me:
			if !hunts && p.In(w.Field) && w.Plant(p) >= edible {
				s.seeFood(offset)
			}
		case other.Species.Carnivore == hunts:
			s.Kin++
		case hunts:
			s.seeFood(offset)
		case s.Threat == nil:
			s.Threat = &image.Point{offset.X, offset.Y}
		}
	}
	return s
}

func (s *Senses) seeFood(at image.Point) {
	s.Plenty++
	if s.Food == nil {
		s.Food = &image.Point{at.X, at.Y}
	}
}
