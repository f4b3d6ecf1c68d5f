package match_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A Farm is a snapshot, and a Command is an input. Both come back equal from JSON.
type (
	Farm    struct{ Fields, Wheat int }
	Command struct{ Verb string }
)

type farming struct {
	*match.Match[Farm, int, Command]
	farm Farm
}

// rules serve a new game, a replay and a load alike.
func (g *farming) rules(first Farm) match.Game[Farm, int, Command] {
	return match.Game[Farm, int, Command]{
		Game:      gametick.Game[Farm, int]{Initial: first, Publish: func(gametick.Tick) Farm { return g.farm }},
		SetWorld:  func(f Farm) { g.farm = f },
		Keyframes: 20,
		Apply: func(in match.Input[Command]) gametick.Task {
			return gametick.Do(in.Value.Verb, func() error {
				if in.Value.Verb == "sow" {
					g.farm.Fields++
					return g.Schedule(3, Command{"reap"})
				}
				g.farm.Fields, g.farm.Wheat = g.farm.Fields-1, g.farm.Wheat+10
				return nil
			})
		},
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A match is recorded, and then played again from the file.
func Example() {
	var file bytes.Buffer
	g := &farming{}
	g.Match = must(match.New(g.rules(Farm{}), gametick.Config{}))
	check(g.Record(&file))
	fmt.Println("sowing in game tick", must(g.Send(Command{"sow"})))
	for range 5 {
		check(g.GameTick())
	}
	check(g.Close())
	fmt.Printf("played:   %+v\n", g.Latest())

	f := must(match.Open[Farm](&file))
	g.Match = must(match.Replay(f, g.rules(f.Snapshot), gametick.Config{}))
	for err := g.GameTick(); !errors.Is(err, match.ErrEnd); err = g.GameTick() {
		check(err)
	}
	fmt.Printf("replayed: %+v\n", g.Latest())
	// Output:
	// sowing in game tick 0
	// played:   {Fields:0 Wheat:10}
	// replayed: {Fields:0 Wheat:10}
}

// The harvest is scheduled before the save, and comes on time after the load.
func ExampleLoad() {
	var file bytes.Buffer
	g := &farming{}
	g.Match = must(match.New(g.rules(Farm{}), gametick.Config{}))
	check(g.SendAt(0, Command{"sow"}))
	check(g.GameTick())
	check(g.Save(&file))

	f := must(match.Open[Farm](&file))
	g.Match = must(match.Load(f, g.rules(f.Snapshot), gametick.Config{}))
	for range 3 {
		check(g.GameTick())
		fmt.Printf("game tick %d: %+v\n", g.Frame().Tick.Game, g.Latest())
	}
	// Output:
	// game tick 1: {Fields:1 Wheat:0}
	// game tick 2: {Fields:1 Wheat:0}
	// game tick 3: {Fields:0 Wheat:10}
}

// Two peers in one process. A real Broadcast hands the packet to a transport.
func ExampleMatch_Lockstep() {
	var peers [2]farming
	for self := range peers {
		peers[self].Match = must(match.New(peers[self].rules(Farm{}), gametick.Config{}))
		check(peers[self].Lockstep(match.Peers{Count: 2, Self: self, Delay: 2, Broadcast: func(packet []byte) {
			check(peers[1-self].Receive(self, packet))
		}}))
	}
	fmt.Println("sowing in game tick", must(peers[0].Send(Command{"sow"})))
	for range 3 {
		check(peers[0].GameTick())
		check(peers[1].GameTick())
	}
	fmt.Printf("the other peer has %+v\n", peers[1].Latest())
	// Output:
	// sowing in game tick 2
	// the other peer has {Fields:1 Wheat:0}
}

// A quick-save and a quick-load, at any moment of a running match.
func ExampleMatch_SaveSoon() {
	var file bytes.Buffer
	g := &farming{}
	g.Match = must(match.New(g.rules(Farm{Wheat: 5}), gametick.Config{}))
	check(g.SendAt(0, Command{"sow"}))
	saved := g.SaveSoon(&file)
	check(g.GameTick()) // or Poll, or Run
	check(<-saved)
	fmt.Printf("played on: %+v\n", g.Latest())

	loaded := g.Reload(must(match.Open[Farm](&file)))
	check(g.GameTick())
	check(<-loaded)
	fmt.Printf("loaded:    %+v\n", g.Latest())
	// Output:
	// played on: {Fields:1 Wheat:5}
	// loaded:    {Fields:0 Wheat:5}
}

// A live match is rewound to before the harvest.
func ExampleMatch_GoTo() {
	g := &farming{}
	g.Match = must(match.New(g.rules(Farm{}), gametick.Config{}))
	check(g.SendAt(40, Command{"sow"}))
	for range 50 {
		check(g.GameTick())
	}
	fmt.Println(g.Span())
	arrived := g.GoTo(41)
	check(g.GameTick()) // or Poll, or Run
	check(<-arrived)
	fmt.Printf("%+v\n", g.Latest())
	// Output:
	// -1 49
	// {Fields:1 Wheat:0}
}

// A match keeps itself in a folder, and the next run goes on from there.
func ExampleMatch_Persist() {
	dir := must(os.MkdirTemp("", "farm"))
	defer func() { check(os.RemoveAll(dir)) }()
	for range 2 {
		g := &farming{}
		g.Match = must(match.New(g.rules(Farm{}), gametick.Config{}))
		check(g.Persist(dir))
		must(g.Send(Command{"sow"}))
		check(g.GameTick())
		check(<-g.Sync()) // from here on, no crash can undo it
		fmt.Println("game tick", g.LatestTick(), "has", g.Latest().Fields, "sown")
		check(g.Close())
	}
	// Output:
	// game tick 0 has 1 sown
	// game tick 1 has 2 sown
}

// A game draws an order before the match has applied it.
func ExampleMatch_Upcoming() {
	g := &farming{}
	g.Match = must(match.New(g.rules(Farm{}), gametick.Config{}))
	must(g.Send(Command{"sow"}))

	drawn, _, upcoming := g.Upcoming()
	for _, in := range slices.Concat(upcoming...) {
		if in.Value.Verb == "sow" {
			drawn.Fields++
		}
	}
	fmt.Println("the match has", g.Latest().Fields, "and the picture", drawn.Fields)
	// Output: the match has 0 and the picture 1
}
