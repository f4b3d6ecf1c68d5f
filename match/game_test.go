package match_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/gameticktest"
	"github.com/gametick/gametick/match"
)

const ms = time.Millisecond

// A world is a hash of everything that has happened, in order.
type world struct {
	Hash   uint64
	Events int
}

func (w *world) mix(values ...int64) {
	for _, v := range values {
		w.Hash = (w.Hash^uint64(v))*1099511628211 + 1
	}
}

// An order mixes N into the world. With In, it also schedules N+1 for In game ticks later.
type order struct {
	N    int64  `json:"n"`
	In   int    `json:"in,omitempty"`
	Note string `json:"note,omitempty"`
}

type (
	turn      = gametick.Turn[world, int64]
	testMatch = match.Match[world, int64, order]
)

// A game keeps a history of its match.
type game struct {
	*testMatch
	live    world
	worlds  []world
	applied []match.Input[order]
	faults  []string
	think   func(*turn)         // optional
	tamper  func(int64, *world) // optional; it runs in Publish
	onApply func()              // optional; it runs in an input's task

	onEngineTick func() // optional
}

func (g *game) rules() match.Game[world, int64, order] {
	return match.Game[world, int64, order]{
		Game: gametick.Game[world, int64]{
			RollUp: func(_ gametick.Tick, events []gametick.Event[int64]) []gametick.Task {
				return []gametick.Task{gametick.Each("mix", events, func(e gametick.Event[int64]) error {
					g.live.mix(int64(e.From), e.Value)
					g.live.Events++
					return nil
				})}
			},
			Publish: func(tick gametick.Tick) world {
				if g.tamper != nil {
					g.tamper(tick.Game, &g.live)
				}
				g.worlds = append(g.worlds, g.live)
				return g.live
			},
		},
		Apply: func(in match.Input[order]) gametick.Task {
			return gametick.Do("order", func() error {
				if g.onApply != nil {
					g.onApply()
				}
				g.applied = append(g.applied, in)
				if g.live.mix(in.Tick, int64(in.Peer), in.Value.N); in.Value.In > 0 {
					return g.Schedule(in.Value.In, order{N: in.Value.N + 1})
				}
				return nil
			})
		},
		Creature: func(gametick.CreatureID) gametick.Creature[world, int64] { return g.creature },
		SetWorld: func(w world) { g.live = w },
	}
}

func (g *game) creature(t *turn) error {
	if g.think != nil {
		g.think(t)
	}
	t.Emit(int64(t.World().Hash%1000) + 1000*int64(t.Missed()))
	return nil
}

func (g *game) config(cfg gametick.Config) gametick.Config {
	if cfg.Clock == nil {
		cfg.Clock = &gameticktest.Clock{}
	}
	if cfg.OnEngineTick == nil {
		cfg.OnEngineTick = func(gametick.Report) {
			if g.onEngineTick != nil {
				g.onEngineTick()
			}
		}
	}
	cfg.OnFault = func(f gametick.Fault) {
		reason := "other"
		for _, known := range []error{gametick.ErrInDebt, gametick.ErrTimeout} {
			if errors.Is(f.Err, known) {
				reason = known.Error()
			}
		}
		g.faults = append(g.faults, fmt.Sprint(f.Tick.Game, " ", f.ID, " ", reason))
	}
	return cfg
}

// newGame has the creatures 1 to 3.
func newGame(t testing.TB, cfg gametick.Config) *game {
	g := &game{}
	var err error
	g.testMatch, err = match.New(g.rules(), g.config(cfg))
	require.NoError(t, err)
	for id := range gametick.CreatureID(3) {
		require.NoError(t, g.Add(id+1, g.creature))
	}
	return g
}

type opener func(*match.File[world], match.Game[world, int64, order], gametick.Config) (*testMatch, error)

func openGame(r io.Reader, open opener, cfg gametick.Config) (*game, error) {
	f, err := match.Open[world](r)
	if err != nil {
		return nil, err
	}
	g := &game{}
	g.testMatch, err = open(f, g.rules(), g.config(cfg))
	return g, err
}

func replayOf(t testing.TB, text []byte, cfg gametick.Config) *game {
	g, err := openGame(bytes.NewReader(text), match.Replay, cfg)
	require.NoError(t, err)
	return g
}

// replayAll returns the worlds of a file's game ticks, and what ended the replay.
func replayAll(text []byte) ([]world, error) {
	g, err := openGame(bytes.NewReader(text), match.Replay, gametick.Config{})
	if err != nil {
		return nil, err
	}
	err = g.playOut()
	return g.worlds, err
}

func (g *game) playOut() (err error) {
	for err == nil {
		err = g.GameTick()
	}
	return err
}

func (g *game) play(t testing.TB, gameTicks int) {
	for range gameTicks {
		require.NoError(t, g.GameTick())
	}
}

func (g *game) send(t testing.TB, o order) int64 {
	tick, err := g.Send(o)
	require.NoError(t, err)
	return tick
}

// recorded plays a match with an order in two game ticks out of three.
func recorded(t testing.TB, gameTicks int) (*game, []byte) {
	g := newGame(t, gametick.Config{})
	var file bytes.Buffer
	require.NoError(t, g.Record(&file))
	for i := range gameTicks {
		if i%3 > 0 {
			g.send(t, order{N: int64(i), In: i % 4})
		}
		g.play(t, 1)
	}
	require.NoError(t, g.Close())
	return g, file.Bytes()
}

// worldless returns a game that has inputs, and a world that never changes.
func worldless[W, I any](apply func(match.Input[I]) gametick.Task) match.Game[W, int, I] {
	return match.Game[W, int, I]{
		Game:  gametick.Game[W, int]{Publish: func(gametick.Tick) (nothing W) { return nothing }},
		Apply: apply, SetWorld: func(W) {},
	}
}

func ignore[I any](match.Input[I]) gametick.Task {
	return gametick.Do("input", func() error { return nil })
}
