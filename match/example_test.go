package match_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// A Farm is a snapshot, and a Command is an input. Both come back equal from JSON.
type (
	Farm    struct{ Fields, Wheat int }
	Command struct{ Verb string }

	farmMatch = match.Match[Farm, int, Command]
)

// farmGame returns the rules for a farm that starts as given. The match is made
// from the rules, so they reach it through a pointer that is set afterwards.
func farmGame(farm Farm, m **farmMatch) match.Game[Farm, int, Command] {
	return match.Game[Farm, int, Command]{
		Game: gametick.Game[Farm, int]{Initial: farm, Publish: func(gametick.Tick) Farm { return farm }},
		Apply: func(in match.Input[Command]) gametick.Task {
			return gametick.Do(in.Value.Verb, func() error {
				if in.Value.Verb == "sow" {
					farm.Fields++
					return (*m).Schedule(3, Command{"reap"})
				}
				farm.Fields, farm.Wheat = farm.Fields-1, farm.Wheat+10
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
	var m *farmMatch
	m = must(match.New(farmGame(Farm{}, &m), gametick.Config{}))
	check(m.Record(&file))
	fmt.Println("sowing in game tick", must(m.Send(Command{"sow"})))
	for range 5 {
		check(m.GameTick())
	}
	check(m.Close())
	fmt.Printf("played:   %+v\n", m.Latest())

	f := must(match.Open[Farm](&file))
	m = must(match.Replay(f, farmGame(f.Snapshot, &m), gametick.Config{}))
	for err := m.GameTick(); !errors.Is(err, match.ErrEnd); err = m.GameTick() {
		check(err)
	}
	fmt.Printf("replayed: %+v\n", m.Latest())
	// Output:
	// sowing in game tick 0
	// played:   {Fields:0 Wheat:10}
	// replayed: {Fields:0 Wheat:10}
}

// The harvest is scheduled before the save, and comes on time after the load.
func ExampleLoad() {
	var file bytes.Buffer
	var m *farmMatch
	m = must(match.New(farmGame(Farm{}, &m), gametick.Config{}))
	check(m.SendAt(0, Command{"sow"}))
	check(m.GameTick())
	check(m.Save(&file))

	f := must(match.Open[Farm](&file))
	m = must(match.Load(f, farmGame(f.Snapshot, &m), gametick.Config{}))
	for range 3 {
		check(m.GameTick())
		fmt.Printf("game tick %d: %+v\n", m.Frame().Tick.Game, m.Latest())
	}
	// Output:
	// game tick 1: {Fields:1 Wheat:0}
	// game tick 2: {Fields:1 Wheat:0}
	// game tick 3: {Fields:0 Wheat:10}
}

// Two peers in one process. A real Broadcast hands the packet to a transport.
func ExampleMatch_Lockstep() {
	var peers [2]*farmMatch
	for self := range peers {
		peers[self] = must(match.New(farmGame(Farm{}, &peers[self]), gametick.Config{}))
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
