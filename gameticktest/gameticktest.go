// Package gameticktest helps to test games that run on gametick.
package gameticktest

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick"
)

// A Clock is a [gametick.Clock] that costs no real time. It moves only when the
// game spends time or the loop waits, so Run plays as fast as the CPU allows, on
// one goroutine, with exact timings.
//
// The zero Clock is ready, and stands at the Unix epoch. It is safe for
// concurrent use; what several workers spend adds up.
type Clock struct {
	elapsed atomic.Int64
}

// Spend moves the clock on by d, as work that takes the time d would. A negative d
// sets it back.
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

// Turn gives c one turn on world, under the given ID and in the given game tick,
// and returns what it emitted. If the turn would have removed c from a game with
// the default limits, Turn returns no events and the fault's error.
func Turn[W, E any](c gametick.Creature[W, E], id gametick.CreatureID, gameTick int64, world W) ([]E, error) {
	events, _, err := TurnWithin(gametick.Limits{}, c, id, gameTick, world)
	return events, err
}

// TurnWithin is [Turn] under the given limits, and also returns the creature's
// account after the turn. A Debt over MaxDebt means that it would lose turns.
//
// The turn is timed on the system clock, unless it calls Charge. With a Timeout
// it runs on a worker, so one that never returns is left behind.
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
