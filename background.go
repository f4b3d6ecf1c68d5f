package gametick

import (
	"context"
	"runtime/trace"
	"time"

	"github.com/gametick/gametick/internal/inbox"
	"github.com/gametick/gametick/internal/mono"
)

// Background runs t in the time that Run would spend waiting and in what is left
// of Poll's budget, but not while the loop is paused. Background tasks take
// turns, and even under overload each gets one step in every game tick. They
// are never drained, do not count as load, and must not change the world.
//
// After cancel, t starts no further step. Close drops what is unfinished.
// Background panics if t is the zero Task. It and cancel are safe for concurrent use.
func (l *Loop[W, E]) Background(t Task) (cancel func()) {
	if t.zero() {
		panic(errZeroTask)
	}
	if t.count == 0 {
		return func() {}
	}
	cancel = l.background.rota.Join(&chore{job: job{Task: t}})
	l.clock.alarm.Ring()
	return cancel
}

// A chore is a background task.
type chore struct {
	job
	served int64         // the round of its last step
	cost   time.Duration // of its last step
}

// background gives chores their steps. A round is a game tick.
type background struct {
	rota    inbox.Rota[*chore]
	clock   *mono.Clock
	round   int64
	owed    int           // chores that repay has yet to look at; negative until it starts
	longest time.Duration // step since Stats last took it
}

func (b *background) startRound() { b.round, b.owed = b.round+1, -1 }

// forgive ends the round with no further step.
func (b *background) forgive() { b.owed = 0 }

// fill runs the next step that is expected to take no longer than room, and
// reports whether there was one.
func (b *background) fill(tick Tick, room time.Duration) (bool, error) {
	for range b.rota.Len() {
		if p, ok := b.rota.Next(); ok && p.Value.cost <= room {
			return true, b.step(tick, p)
		}
	}
	return false, nil
}

// repay gives a step to each chore that has had none in this round, starting
// none from until on. It reports whether it is done with them, as it is when ctx ends.
func (b *background) repay(ctx context.Context, tick Tick, until time.Duration) (bool, error) {
	if b.owed < 0 {
		b.owed = b.rota.Len()
	}
	for b.owed > 0 && ctx.Err() == nil {
		if b.clock.Now() >= until {
			return false, nil
		}
		b.owed--
		if p, ok := b.rota.Next(); ok && p.Value.served != b.round {
			if err := b.step(tick, p); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (b *background) step(tick Tick, p inbox.Place[*chore]) error {
	c, start := p.Value, b.clock.Now()
	defer trace.StartRegion(context.Background(), c.name).End()
	defer func() {
		c.served, c.cost = b.round, b.clock.Now()-start
		b.longest = max(b.longest, c.cost)
		if c.finished() {
			p.Leave()
		}
	}()
	if err := c.step(); err != nil {
		return &TaskError{c.name, tick, err}
	}
	return nil
}
