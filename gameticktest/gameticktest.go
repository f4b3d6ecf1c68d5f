// Package gameticktest helps you test a game that runs on gametick.
//
//   - [Clock] is a fake clock on which Run plays without waiting.
//   - [Turn] and [TurnWithin] test one creature by itself.
//   - [FindDesync] and [FindDesyncIn] check that a game depends only on its inputs, as saves, replays
//     and online play require.
//
// To test a game's rules you need none of these: call GameTick, and check Latest.
package gameticktest

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

// A Clock is a fake [gametick.Clock]. It moves only when the game calls Spend, or when the loop waits.
// So Run plays as fast as the CPU allows, on the test's own goroutine, with exact timings. End such a
// Run by cancelling its context from a hook, a task or a callback.
//
// The zero Clock is ready to use, and stands at the Unix epoch. A Clock is safe for concurrent use. If
// several workers call Spend, their times add up.
type Clock struct {
	elapsed atomic.Int64
}

// Spend moves the clock forward by d. Call it in a creature, a task or a hook to give that code a cost.
// A negative d sets the clock back.
func (c *Clock) Spend(d time.Duration) { c.elapsed.Add(int64(d)) }

// Elapsed returns how far the clock has moved.
func (c *Clock) Elapsed() time.Duration { return time.Duration(c.elapsed.Load()) }

// Now returns the present.
func (c *Clock) Now() time.Time { return time.Unix(0, c.elapsed.Load()).UTC() }

// After moves the clock on by d, and returns a channel that is ready.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	c.Spend(max(0, d))
	ready := make(chan time.Time, 1)
	ready <- c.Now()
	return ready
}

// Turn gives the creature c one turn, with the given ID, game tick and snapshot, and returns the events
// that c emitted. If a game with the default limits would have removed c for that turn, Turn returns no
// events and the fault's error.
func Turn[W, E any](c gametick.Creature[W, E], id gametick.CreatureID, gameTick int64, world W) ([]E, error) {
	events, _, err := TurnWithin(gametick.Limits{}, c, id, gameTick, world)
	return events, err
}

// TurnWithin is like [Turn], but applies the given limits, and also returns the creature's account
// after the turn. If the account's Debt is over MaxDebt, the creature would lose turns.
//
// The turn is timed on the system clock, unless the creature calls Charge. With a Timeout, the turn
// runs on a worker, so TurnWithin returns even if the creature never does.
func TurnWithin[W, E any](limits gametick.Limits, c gametick.Creature[W, E], id gametick.CreatureID, gameTick int64, world W) ([]E, gametick.Account, error) {
	var events []E
	var fault error
	cfg := gametick.Config{FirstTick: gameTick, Limits: limits, OnFault: func(f gametick.Fault) { fault = f.Err }}
	if limits.Timeout > 0 {
		cfg.Workers = 1
	}
	loop, err := gametick.New(gametick.Game[W, E]{
		Initial: world,
		RollUp: func(_ gametick.Tick, emitted []gametick.Event[E]) []gametick.Task {
			for _, e := range emitted {
				events = append(events, e.Value)
			}
			return nil
		},
	}, cfg)
	if err == nil {
		err = loop.Add(id, c)
	}
	if err == nil {
		err = loop.GameTick()
	}
	if err != nil {
		return nil, gametick.Account{}, err
	}
	ledger, err := loop.Ledger()
	return events, ledger.Creatures[id], cmp.Or(fault, err)
}
