package match

import (
	"fmt"
	"reflect"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/core"
	"github.com/gametick/gametick/match/internal/history"
)

// This file is all that stands between the game's types and package core, to which a snapshot
// is a *W, an input's value a *I, and a creature's code a gametick.Creature[W, E].

func snapshotOf[W any](s history.Snapshot) W { return *s.(*W) }

func inputOf[I any](tick int64, peer int, value history.Value) Input[I] {
	return Input[I]{tick, peer, *value.(*I)}
}

// build makes a match of the core that start returns.
func build[W, E, I any](game Game[W, E, I], start func(core.Game) (*core.Match, error)) (*Match[W, E, I], error) {
	m := &Match[W, E, I]{codec: game.Codec}
	g := game.untyped()
	g.NewLoop = func(c *core.Match, first history.Snapshot, cfg gametick.Config) (_ core.Loop, err error) {
		m.core, m.hasQuantum = c, cfg.Limits.Quantum > 0
		m.loop, err = gametick.New(m.hooks(game.Game, snapshotOf[W](first)), cfg)
		m.controls = m.loop
		return m.untypedLoop(), err
	}
	if _, err := start(g); err != nil {
		return nil, err
	}
	return m, nil
}

// untyped leaves NewLoop to the caller. What it returns does not keep g.Initial alive.
func (g Game[W, E, I]) untyped() core.Game {
	apply, creature, checksum, setWorld, clone := g.Apply, g.Creature, g.Checksum, g.SetWorld, g.Clone
	u := core.Game{
		Types:     history.Types{Snapshot: reflect.TypeFor[W](), Input: reflect.TypeFor[I](), Codec: untypedCodec(g.Codec), OwnChecksum: checksum != nil},
		Version:   string([]rune(g.Version)), // as JSON would have it
		Keyframes: g.Keyframes, FileKeyframes: g.FileKeyframes, MaxInput: g.MaxInput, HasPublish: g.Publish != nil, Desync: newDesyncError,
	}
	if apply != nil {
		u.Apply = func(tick int64, peer int, value history.Value) gametick.Task {
			return apply(inputOf[I](tick, peer, value))
		}
	}
	if creature != nil {
		u.Creature = func(id gametick.CreatureID) core.Code {
			if code := creature(id); code != nil {
				return code
			}
			return nil
		}
	}
	if checksum != nil {
		u.Checksum = func(s history.Snapshot) uint64 { return checksum(snapshotOf[W](s)) }
	}
	if presence := g.Presence; presence != nil {
		u.Presence = func(peer int, plays bool) history.Value {
			value := presence(peer, plays)
			return &value
		}
	}
	if setWorld != nil {
		u.SetWorld = func(s history.Snapshot) { setWorld(snapshotOf[W](s)) }
	}
	if clone != nil {
		u.Clone = untypedClone(clone)
	}
	if migrate := g.Migrate; migrate != nil {
		u.Migrate = func(version string, s history.Snapshot) (history.Snapshot, error) {
			migrated, err := migrate(version, snapshotOf[W](s))
			return &migrated, err
		}
	}
	return u
}

func untypedClone[W any](clone func(W) W) func(history.Snapshot) history.Snapshot {
	return func(s history.Snapshot) history.Snapshot {
		cloned := clone(snapshotOf[W](s))
		return &cloned
	}
}

func untypedCodec[W any](c Codec[W]) *history.Codec {
	if c == nil {
		return nil
	}
	u := &history.Codec{
		Name:     fmt.Sprintf("%T", c),
		Marshal:  func(s history.Snapshot) ([]byte, error) { return c.Marshal(snapshotOf[W](s)) },
		Checksum: func(s history.Snapshot) uint64 { return c.Checksum(snapshotOf[W](s)) },
		Unmarshal: func(data []byte) (history.Snapshot, error) {
			snapshot, err := c.Unmarshal(data)
			return &snapshot, err
		},
	}
	if cloner, ok := c.(interface{ Clone(W) W }); ok {
		u.Clone = untypedClone(cloner.Clone)
	}
	return u
}

// pictureOr returns the picture that a GoTo keeps, or else f.
func (m *Match[W, E, I]) pictureOr(f gametick.Frame[W]) gametick.Frame[W] {
	if frozen := m.core.Picture(); frozen != nil {
		return *frozen.(*gametick.Frame[W])
	}
	return f
}

func newDesyncError(tick int64, peer int) error { return &DesyncError{tick, peer} }

// hooks returns the game's own hooks with the match's part around them.
func (m *Match[W, E, I]) hooks(own gametick.Game[W, E], first W) gametick.Game[W, E] {
	begin, rollUp, publish, render := own.Begin, own.RollUp, own.Publish, own.Render
	hooks := gametick.Game[W, E]{
		Initial: first,
		Begin: func(tick gametick.Tick) {
			m.core.BeginGameTick(tick.Game)
			if begin != nil {
				begin(tick)
			}
		},
		RollUp: func(tick gametick.Tick, events []gametick.Event[E]) []gametick.Task {
			return m.core.WithInputs(func() (tasks []gametick.Task) {
				if rollUp != nil {
					tasks = rollUp(tick, events)
				}
				return tasks
			})
		},
		Publish: func(tick gametick.Tick) W {
			snapshot, published := m.Latest(), false
			defer func() { m.core.EndGameTick(&snapshot, published) }() // a Publish that panics counts as run
			snapshot, published = publish(tick), true
			return snapshot
		},
	}
	if render != nil {
		hooks.Render = func(f gametick.Frame[W]) {
			if m.core.Draws() {
				render(m.pictureOr(f))
			}
		}
	}
	return hooks
}

// metered makes a turn that does not call Charge cost nothing in lockstep, where time must decide nothing.
// The charge comes last, so that a turn that works until Left runs out still ends.
func (m *Match[W, E, I]) metered(c gametick.Creature[W, E]) gametick.Creature[W, E] {
	if c == nil || !m.hasQuantum {
		return c
	}
	return func(t *gametick.Turn[W, E]) error {
		if m.core.InLockstep() {
			defer t.Charge(0)
		}
		return c(t)
	}
}

func (m *Match[W, E, I]) untypedLoop() core.Loop {
	l := m.loop
	return core.Loop{
		UntypedLoop: l,
		Latest: func() history.Snapshot {
			latest := l.Latest()
			return &latest
		},
		Frame: func() (_ core.Picture, prev, cur history.Snapshot) {
			frame := l.Frame()
			return &frame, &frame.Prev, &frame.Cur
		},
		State: func(yield func() bool) (u history.State, ok bool) {
			s, ok := l.State(yield)
			snapshot := s.Snapshot
			u.Next, u.Shuffle, u.Snapshot, u.Creatures, u.Owners, u.Held = s.Next, s.Shuffle, &snapshot, s.Creatures, s.Owners, s.Held
			s.Snapshot = *new(W) // a checkpoint may keep only a clone
			u.Original = s
			return u, ok
		},
		Reset: func(u history.State, code func(gametick.CreatureID) core.Code) error {
			s, _ := u.Original.(gametick.State[W])
			s.Next, s.Shuffle, s.Snapshot, s.Creatures, s.Owners = u.Next, u.Shuffle, snapshotOf[W](u.Snapshot), u.Creatures, u.Owners
			s.Held = u.Held
			return l.Reset(s, func(id gametick.CreatureID) gametick.Creature[W, E] {
				c, _ := code(id).(gametick.Creature[W, E])
				return m.metered(c)
			})
		},
	}
}

func (f *File[W]) untyped() core.File {
	if f == nil {
		return core.File{}
	}
	snapshot := f.Snapshot
	return core.File{Opened: f.opened, Snapshot: &snapshot}
}
