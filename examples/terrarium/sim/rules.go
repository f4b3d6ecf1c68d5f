package sim

import (
	"errors"
	"image"

	"github.com/gametick/gametick"
)

// The rules are the steps of tasks, the only code that changes the world.

const (
	edible     = 2 // the height from which a plant can be eaten
	growthOdds = 9 // a plant grows in one of growthOdds game ticks
	plantMeal  = 2 // energy for each unit of height
	preyMeal   = 40
	biteOdds   = 2  // one of biteOdds bites kills
	birthGift  = 30 // the energy that passes to the young
	breedAt    = 70
	maxEnergy  = 100
	lifespan   = 150
)

func (t *Terrarium) act(e gametick.Event[Action]) error {
	a := t.world.Animal(e.From)
	if a == nil { // it was eaten earlier in this game tick
		return nil
	}
	switch e.Value.Verb {
	case Rest:
	case Move:
		t.move(a, e.Value.Toward)
	case Eat:
		t.move(a, e.Value.Toward)
		t.eat(a)
	case Breed:
		if p := a.Pos.Add(around[1+t.random.IntN(8)]); a.Energy >= breedAt && t.world.vacant(p) {
			a.Energy -= birthGift + 10
			return t.spawn(a.Species, p, birthGift, 0)
		}
	}
	return nil
}

// move goes a cell at a time, and stops before a wall or an animal.
func (t *Terrarium) move(a *Animal, toward image.Point) {
	w := t.world
	for range Stride {
		step := image.Pt(min(max(toward.X, -1), 1), min(max(toward.Y, -1), 1))
		to := a.Pos.Add(step)
		if !w.vacant(to) {
			return
		}
		w.cells[w.cell(to)], w.cells[w.cell(a.Pos)] = w.cells[w.cell(a.Pos)], 0
		a.Pos, toward = to, toward.Sub(step)
	}
}

func (t *Terrarium) eat(a *Animal) {
	w := t.world
	if !a.Species.Carnivore {
		a.Energy = min(maxEnergy, a.Energy+plantMeal*w.Plant(a.Pos))
		w.plants[w.cell(a.Pos)] = 0
		return
	}
	for _, offset := range around[1:9] {
		if prey := w.at(a.Pos.Add(offset)); prey != nil && !prey.Species.Carnivore && t.random.IntN(biteOdds) == 0 {
			a.Energy = min(maxEnergy, a.Energy+preyMeal)
			t.kill(prey)
			return
		}
	}
}

// age takes the ID from a snapshot's animal, and ages the live one.
func (t *Terrarium) age(was Animal) error {
	if a := t.world.Animal(was.ID); a != nil {
		a.Age, a.Energy = a.Age+1, a.Energy-1
		if a.Energy <= 0 || a.Age > lifespan {
			t.kill(a)
		}
	}
	return nil
}

func (t *Terrarium) grow(row []uint8) error {
	for x := range row {
		if row[x] < MaxPlant && t.random.IntN(growthOdds) == 0 {
			row[x]++
		}
	}
	return nil
}

// scatter puts a new animal in a random vacant cell, if there is one.
func (t *Terrarium) scatter(s *Species) error {
	w := t.world
	start := t.random.IntN(len(w.cells))
	for n := range w.cells {
		if i := (start + n) % len(w.cells); w.cells[i] == 0 {
			return t.spawn(s, image.Pt(i%w.Field.Dx(), i/w.Field.Dx()), birthGift+t.random.IntN(birthGift), t.random.IntN(lifespan/2))
		}
	}
	return nil
}

func (t *Terrarium) spawn(s *Species, p image.Point, energy, age int) error {
	w := t.world
	w.lastID++
	w.Animals = append(w.Animals, Animal{ID: w.lastID, Species: s, Pos: p, Energy: energy, Age: age})
	w.cells[w.cell(p)] = int32(len(w.Animals))
	return t.Add(w.lastID, t.creature(w.lastID))
}

// bury takes away an animal that the loop has removed. A script that has timed out
// has lost its process, and so all its animals go.
func (t *Terrarium) bury(f gametick.Fault) error {
	a := t.world.Animal(f.ID)
	if a == nil { // it has gone with its species
		return nil
	}
	t.kill(a)
	if a.Species.Script != "" && (errors.Is(f.Err, gametick.ErrTimeout) || errors.Is(f.Err, ErrExtinct)) {
		for i := range t.world.Animals {
			if kin := &t.world.Animals[i]; kin.Species == a.Species && !kin.dead {
				t.kill(kin)
			}
		}
	}
	return nil
}

func (t *Terrarium) kill(a *Animal) {
	a.dead, t.world.cells[t.world.cell(a.Pos)] = true, 0
	t.Remove(a.ID)
}
