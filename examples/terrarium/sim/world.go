package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"image"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gametick/gametick"
)

// MaxPlant is the height of a plant that is fully grown.
const MaxPlant = 4

// A World is a snapshot: a walled field with a plant and at most one animal in
// each cell. Once published it never changes.
type World struct {
	Field   image.Rectangle
	Animals []Animal // by rising ID

	plants []uint8
	cells  []int32 // 1 + an index into Animals; 0 if the cell is empty

	// What else a saved game needs.
	seed   uint64
	random rand.PCG
	lastID gametick.CreatureID
	guests []*Species
	limits gametick.Limits
}

// An Animal is the body of a creature.
type Animal struct {
	ID          gametick.CreatureID
	Species     *Species
	Pos         image.Point
	Energy, Age int

	dead bool
}

// Animal finds an animal by ID, or returns nil.
func (w *World) Animal(id gametick.CreatureID) *Animal {
	i, ok := slices.BinarySearchFunc(w.Animals, id, func(a Animal, id gametick.CreatureID) int { return cmp.Compare(a.ID, id) })
	if !ok || w.Animals[i].dead {
		return nil
	}
	return &w.Animals[i]
}

// Plant returns the height of the plant in a cell of the field.
func (w *World) Plant(p image.Point) int { return int(w.plants[w.cell(p)]) }

// A Census counts what lives.
type Census struct{ Plants, Herbivores, Carnivores int }

// Census counts the animals, and the plants that are tall enough to eat.
func (w *World) Census() (c Census) {
	for _, height := range w.plants {
		if height >= edible {
			c.Plants++
		}
	}
	for _, a := range w.Animals {
		if a.Species.Carnivore {
			c.Carnivores++
		} else {
			c.Herbivores++
		}
	}
	return c
}

// Hash sums up the whole world.
func (w *World) Hash() uint64 {
	data := slices.Clone(w.plants)
	for _, a := range w.Animals {
		data = fmt.Appendln(data, a.ID, a.Species.Name, a.Pos, a.Energy, a.Age)
	}
	h := fnv.New64a()
	h.Write(data)
	return h.Sum64()
}

func (w *World) cell(p image.Point) int { return p.Y*w.Field.Dx() + p.X }

// at returns the animal in a cell, or nil.
func (w *World) at(p image.Point) *Animal {
	if !p.In(w.Field) || w.cells[w.cell(p)] == 0 {
		return nil
	}
	return &w.Animals[w.cells[w.cell(p)]-1]
}

func (w *World) vacant(p image.Point) bool { return p.In(w.Field) && w.at(p) == nil }

// snapshot clears away the dead, and returns a copy that shares nothing with w that can change.
func (w *World) snapshot() *World {
	w.Animals = slices.DeleteFunc(w.Animals, func(a Animal) bool { return a.dead })
	for i, a := range w.Animals {
		w.cells[w.cell(a.Pos)] = int32(i + 1)
	}
	return w.clone()
}

func (w *World) clone() *World {
	c := *w
	c.Animals, c.plants, c.cells = slices.Clone(w.Animals), slices.Clone(w.plants), slices.Clone(w.cells)
	return &c
}

// newWorld returns a field with plants, and with room for the animals to come.
func newWorld(o Options) *World {
	unit := int(math.Sqrt(float64(max(o.Creatures, 100)) * 1.5))
	w := &World{Field: image.Rect(0, 0, 3*unit, 2*unit), seed: o.Seed, random: *rand.NewPCG(o.Seed, 0), guests: o.Guests}
	w.plants, w.cells = make([]uint8, 6*unit*unit), make([]int32, 6*unit*unit)
	random := rand.New(&w.random)
	for i := range w.plants {
		w.plants[i] = uint8(random.IntN(MaxPlant + 1))
	}
	return w
}
