package manual_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

type (
	Farm    struct{ Growing, Barn []string }
	Command struct{ Verb, Crop string }
)

func (f Farm) clone() Farm { return Farm{slices.Clone(f.Growing), slices.Clone(f.Barn)} }

func crow(*gametick.Turn[Farm, Action]) error { return nil }

type farming struct {
	*match.Match[Farm, Action, Command] // the snapshot, the event and the input

	farm Farm // the world
}

func (g *farming) rules() match.Game[Farm, Action, Command] {
	return match.Game[Farm, Action, Command]{
		Game:     gametick.Game[Farm, Action]{Publish: func(gametick.Tick) Farm { return g.farm.clone() }},
		SetWorld: func(f Farm) { g.farm = f.clone() },
		Creature: func(gametick.CreatureID) gametick.Creature[Farm, Action] { return crow },
		Apply: func(in match.Input[Command]) gametick.Task {
			return gametick.Do(in.Value.Verb, func() error {
				if in.Value.Verb == "sow" {
					g.farm.Growing = append(g.farm.Growing, in.Value.Crop)
					return g.Schedule(3, Command{"reap", in.Value.Crop})
				}
				g.farm.Growing, g.farm.Barn = g.farm.Growing[1:], append(g.farm.Barn, in.Value.Crop)
				return nil
			})
		},
	}
}

func TestAFirstMatchIsRecordedAndReplayed(t *testing.T) {
	file := new(bytes.Buffer)

	g := &farming{}
	g.Match = must(match.New(g.rules(), gametick.Config{}))
	check(g.Add(1, crow))
	check(g.Record(file))
	must(g.Send(Command{"sow", "rye"}))

	for range 4 {
		check(g.GameTick())
	}
	check(g.Close())
	assert.Equal(t, Farm{Growing: []string{}, Barn: []string{"rye"}}, g.Latest())

	again := &farming{}
	again.Match = must(match.Replay(must(match.Open[Farm](file)), again.rules(), gametick.Config{}))
	require.ErrorIs(t, playOut(again.GameTick), match.ErrEnd)
	assert.Equal(t, g.Latest(), again.Latest())
	assert.EqualValues(t, 4, again.Stats().Turns, "the file has the crow")
}

func playOut(gameTick func() error) (err error) {
	for err == nil {
		err = gameTick()
	}
	return err
}
