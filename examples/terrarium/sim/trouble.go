package sim

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/gametick/gametick"
)

// Species that misbehave, to show what the loop does about them.
var (
	Slow = &Species{Name: "slow", NewMind: instinct(func(ctx context.Context, s Senses) Action {
		time.Sleep(80 * time.Millisecond)
		return rabbit(ctx, s)
	}).mind}
	Crashing = &Species{Name: "crashing", NewMind: instinct(func(context.Context, Senses) Action {
		panic("it tripped over its own feet")
	}).mind}
	Endless = &Species{Name: "endless", NewMind: instinct(func(ctx context.Context, _ Senses) Action {
		<-ctx.Done()
		return Action{}
	}).mind}
)

const busyStep = 2 * time.Millisecond

// SetBusywork adds idle work of length d to each game tick, half in turns and half
// in a task. The world does not notice. It is safe for concurrent use.
func (t *Terrarium) SetBusywork(d time.Duration) { t.busywork.Store(int64(max(0, d))) }

// Busywork returns what SetBusywork set. It is safe for concurrent use.
func (t *Terrarium) Busywork() time.Duration { return time.Duration(t.busywork.Load()) }

// Spike adds idle work of length d to the next game tick alone. It is safe for concurrent use.
func (t *Terrarium) Spike(d time.Duration) { t.spike.Store(int64(max(0, d))) }

// dawdle spins, because a turn's share is too short for a timer.
func dawdle(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

// Describe puts a fault on one line, with what the creature wrote made harmless.
func Describe(species string, f gametick.Fault) string {
	return Printable(fmt.Sprintf("%v %s #%d: %.400s", f.Tick, species, f.ID, strings.ReplaceAll(f.Err.Error(), "gametick: ", "")))
}

// Printable puts text on one line that a terminal cannot take for a command.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, strings.Join(strings.Fields(text), " "))
}
