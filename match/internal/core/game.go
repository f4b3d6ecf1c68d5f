package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// This file has what package match hands over: the game and its loop, without their type parameters.

// Code is a creature's function.
type Code any

// A Picture points to a gametick.Frame.
type Picture any

// A Game is a match.Game without its type parameters. A function is nil if the same function of the
// match.Game is nil.
type Game struct {
	history.Types
	Version                            string
	Keyframes, FileKeyframes, MaxInput int
	HasPublish                         bool

	Apply    func(tick int64, peer int, value history.Value) gametick.Task
	Creature func(gametick.CreatureID) Code // returns nil if the game has no code for the creature
	Checksum func(history.Snapshot) uint64
	SetWorld func(history.Snapshot)
	Clone    func(history.Snapshot) history.Snapshot
	Migrate  func(version string, s history.Snapshot) (history.Snapshot, error)
	Presence func(peer int, plays bool) history.Value

	// NewLoop makes the loop. Its hooks must call m's BeginGameTick, WithInputs and EndGameTick.
	NewLoop func(m *Match, first history.Snapshot, cfg gametick.Config) (Loop, error)
	// Desync makes a *match.DesyncError.
	Desync func(tick int64, peer int) error
}

func (g *Game) rules(cfg gametick.Config) format.Rules {
	return format.RulesOf(g.Version, g.Codec != nil, cfg)
}

// A Loop is what a match needs of its gametick.Loop.
type Loop struct {
	UntypedLoop
	Latest func() history.Snapshot
	Frame  func() (_ Picture, prev, cur history.Snapshot) // The snapshots point into the Picture.
	State  func(yield func() bool) (history.State, bool)
	Reset  func(history.State, func(gametick.CreatureID) Code) error
}

// An UntypedLoop has the methods of a gametick.Loop that need no adapter.
type UntypedLoop interface {
	Run(context.Context) error
	Poll(time.Duration) error
	EngineTick() (gametick.Report, error)
	GameTick() error
	Close() error

	Between(gametick.Task) error
	Spread(n int, work, apply gametick.Task) (cancel func())
	Restore(gametick.Ledger) error
	MidTick() (started, working bool)
	Held() bool
	Hold(bool)
	Has(gametick.CreatureID) bool
	Remove(gametick.CreatureID)
	For(gametick.CreatureID, gametick.Task) gametick.Task
	Stats() gametick.Stats

	SetHorizon(int64)
	FastForward(int64)
	FinishSpreads(int64)
	Speed() float64
	Nudge(float64)
}

const (
	maxKeyframes = 1 << 30
	maxMaxInput  = 32 << 20
)

// check returns an error if a field of the Game is missing or out of range.
func (g *Game) check() error {
	switch {
	case g.Apply == nil:
		return errors.New("match: Game.Apply is nil; it must turn an input into a task")
	case !g.HasPublish:
		return errors.New("match: Game.Publish is nil; it must return the world, or every save would hold Game.Initial")
	case g.Keyframes < 0 || g.Keyframes > maxKeyframes:
		return fmt.Errorf("match: Game.Keyframes is %d; it must be from 0 to %d", g.Keyframes, maxKeyframes)
	case g.FileKeyframes < 0 || g.FileKeyframes > maxKeyframes:
		return fmt.Errorf("match: Game.FileKeyframes is %d; it must be from 0 to %d", g.FileKeyframes, maxKeyframes)
	case g.MaxInput < 0 || g.MaxInput > maxMaxInput:
		return fmt.Errorf("match: Game.MaxInput is %d; it must be from 0 to %d", g.MaxInput, maxMaxInput)
	}
	return nil
}
