package gameticktest

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"sync"
	"time"

	"github.com/gametick/gametick"
)

// A setting is one way to play a game that should make no difference to it.
type setting struct {
	workers int
	pacing  gametick.Pacing
	stall   time.Duration // the most that passes at a reading of the clock
	poll    bool          // so that spare time is used
}

var settings = []setting{
	{},
	{pacing: gametick.Classic, stall: time.Millisecond, poll: true},
	{stall: 40 * time.Millisecond},
	{workers: 1, pacing: gametick.Smooth, stall: 50 * time.Microsecond, poll: true},
	{workers: 2, pacing: gametick.Classic, stall: 5 * time.Millisecond},
	{workers: 4, pacing: gametick.Smooth, stall: 300 * time.Millisecond},
}

// A trace is what one play has shown, as hashes.
type trace struct {
	ticks  []tickTrace
	states []uint64 // that the probe has seen, each different from the one before
	stats  gametick.Stats
}

type tickTrace struct {
	game                                int64
	afterBegin, afterRollUp, afterTasks uint64 // the world
	events                              []event
	tasks                               []string
	published                           uint64
	changedSnapshot                     bool
}

type event struct {
	from  gametick.CreatureID
	value uint64
}

// A probe looks at something after every turn and step of one game tick. Those
// cannot be wrapped, but the loop reads the clock after each, so the clock does
// the looking. To learn who made a change, it lets that piece take very long.
type probe struct {
	tick   int // counted from 0
	of     target
	markAt int // the index in trace.states of the change to mark; 0 for none
}

type target int

const (
	nothing target = iota
	theSnapshot
	theWorld
)

const mark = 1000 * time.Hour

// A probingClock stalls at random whenever it is read, and serves a probe.
type probingClock struct {
	Clock
	mu     sync.Mutex
	random *rand.Rand
	stall  time.Duration
	look   func() uint64 // nil while there is nothing to look at
	markAt int
	states []uint64
}

func (c *probingClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Spend(time.Duration(c.random.Int64N(int64(c.stall) + 1)))
	if c.look != nil {
		if state := c.look(); state != c.states[len(c.states)-1] {
			if len(c.states) == c.markAt {
				c.Spend(mark)
			}
			c.states = append(c.states, state)
		}
	}
	return c.Clock.Now()
}

// watch starts to look at something, or stops if look is nil.
func (c *probingClock) watch(look func() uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.look = look; look != nil {
		c.states = []uint64{look()}
	}
}

// play builds the game and traces so many game ticks of it.
func (f finder[W, E]) play(s setting, gameTicks int, p probe) (*trace, error) {
	t, attached := &trace{}, false
	clock := &probingClock{random: rand.New(rand.NewPCG(1, uint64(s.stall))), stall: s.stall, markAt: p.markAt}
	loop, err := f.build(func(game *gametick.Game[W, E], cfg *gametick.Config, world any) {
		attached = true
		cfg.Workers, cfg.Pacing, cfg.Clock, cfg.Precise = s.workers, s.pacing, clock, false
		cfg.Verdicts = func(int64) ([]gametick.Verdict, bool) { return nil, true }
		traceHooks(game, world, t, clock, p)
	})
	if err != nil {
		return nil, err
	}
	if !attached || loop == nil {
		return nil, errors.New("gameticktest: build must call its Attach, and return the loop")
	}
	defer func() { _ = loop.Close() }()
	for ended := int64(0); ended < int64(gameTicks); ended = t.stats.GameTicks {
		var failed *gametick.TaskError
		if s.poll {
			_ = loop.Poll(20 * time.Millisecond) // EngineTick below returns any error that lasts
		}
		if _, err := loop.EngineTick(); err != nil && !errors.As(err, &failed) {
			return nil, err
		}
		t.stats = loop.Stats()
	}
	t.states = clock.states
	return t, nil
}

// traceHooks wraps a game's hooks so that they fill in t.
func traceHooks[W, E any](game *gametick.Game[W, E], world any, t *trace, clock *probingClock, p probe) {
	own, snapshot := *game, game.Initial
	// A game that publishes its one mutable world may change it in tasks.
	mutable := reflect.ValueOf(world).Kind() == reflect.Pointer && any(game.Initial) == world
	var now tickTrace
	var atBegin uint64
	probing := func(of target) bool { return p.of == of && p.tick == len(t.ticks) }

	game.Begin = func(tick gametick.Tick) {
		atBegin = hash(snapshot)
		if probing(theSnapshot) {
			clock.watch(func() uint64 { return hash(snapshot) })
		}
		if own.Begin != nil {
			own.Begin(tick)
		}
		if mutable {
			atBegin = hash(snapshot)
		}
		now = tickTrace{game: tick.Game, afterBegin: hash(world)}
	}
	game.RollUp = func(tick gametick.Tick, events []gametick.Event[E]) (tasks []gametick.Task) {
		now.changedSnapshot = hash(snapshot) != atBegin
		for _, e := range events {
			now.events = append(now.events, event{e.From, hash(e.Value)})
		}
		if own.RollUp != nil {
			tasks = own.RollUp(tick, events)
		}
		for _, task := range tasks {
			now.tasks = append(now.tasks, task.Name())
		}
		now.afterRollUp = hash(world)
		if probing(theWorld) {
			clock.watch(func() uint64 { return hash(world) })
		}
		return tasks
	}
	game.Publish = func(tick gametick.Tick) W {
		clock.watch(nil)
		now.afterTasks = hash(world)
		old := snapshot
		if own.Publish != nil {
			snapshot = own.Publish(tick)
		}
		now.changedSnapshot = now.changedSnapshot || !mutable && hash(old) != atBegin
		now.published = hash(snapshot)
		t.ticks = append(t.ticks, now)
		return snapshot
	}
}
