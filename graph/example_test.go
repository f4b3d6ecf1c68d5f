package graph_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/gametick/gametick/graph"
)

type Thing interface{ Name() string }

type Hunter struct {
	prey  Thing
	shout func() string
}

type Deer struct{ legs int }

func (*Hunter) Name() string { return "hunter" }
func (*Deer) Name() string   { return "deer" }

func Example() {
	type World struct {
		things []Thing
		dice   *rand.Rand
	}
	shouts := map[string]func() string{"horn": func() string { return "Tally-ho!" }}
	codec := graph.New[*World](graph.Types(&Hunter{}, &Deer{}), graph.Assets(shouts))

	deer := &Deer{legs: 4}
	world := &World{[]Thing{&Hunter{deer, shouts["horn"]}, deer}, rand.New(rand.NewPCG(1, 2))}
	save, err := codec.Marshal(world)
	if err != nil {
		panic(err)
	}
	loaded, err := codec.Unmarshal(save)
	if err != nil {
		panic(err)
	}

	hunter := loaded.things[0].(*Hunter)
	fmt.Println(hunter.shout(), hunter.prey == loaded.things[1], loaded.dice.Int() == world.dice.Int())
	// Output: Tally-ho! true true
}
