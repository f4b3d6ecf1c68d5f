// Package crew gives creatures their turns, on the calling goroutine or on
// workers, holds them to their limits, and gathers their events in order.
//
// T is the type that a creature is handed, W the snapshot and V the event.
package crew

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/mono"
	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/watch"
)

// Config is what a Crew works by.
type Config struct {
	Workers                   int
	Quantum, MaxDebt, DebtCap time.Duration
	MaxEvents                 int
	Learn                     bool // keep each member's Cost

	Gate   *pace.Gate
	Clock  *mono.Clock
	Dog    *watch.Dog  // nil without a timeout
	System *mono.Clock // the Dog's clock; nil if that is Clock
}

// A Mishap is a turn that was lost or went wrong.
type Mishap struct {
	Place  int // in the lineup
	Engine int

	InDebt, Flooded, TimedOut, LeftBehind bool

	Err   error  // what the creature returned
	Panic any    // what it panicked with
	Stack []byte // nil unless it panicked or ended its goroutine
}

// A Tally sums up turns.
type Tally struct {
	Turns     int
	Costliest uint64
	Cost      time.Duration // of the costliest turn
}

// A Crew works through one lineup in each game tick. It belongs to the driving
// goroutine, and holds no goroutine between calls but those left behind.
type Crew[T, W, V any] struct {
	Tally   Tally    // of the game tick so far
	Mishaps []Mishap // in lineup order, for the caller to take

	cfg     Config
	newTurn func() (*T, *Seat[W, V])
	lineup  roster.Lineup[T]
	game    int64
	engine  int
	world   W
	events  []V
	end     int
	shift   sync.WaitGroup

	mu       sync.Mutex
	hands    []*hand[T, W, V]
	lost     []*hand[T, W, V] // left behind in this Run
	returned []uint64
	anyBack  atomic.Bool

	_    cacheLine
	next atomic.Int64 // the first place that nobody has claimed
	_    cacheLine
}

// Init must be called first. The function newTurn makes a T and gives the Seat in it.
func (c *Crew[T, W, V]) Init(cfg Config, newTurn func() (*T, *Seat[W, V])) {
	if cfg.Quantum == 0 {
		cfg.Quantum = math.MaxInt64 // no turn runs into debt
	}
	c.cfg, c.newTurn = cfg, newTurn
}

// Start begins a game tick.
func (c *Crew[T, W, V]) Start(lineup roster.Lineup[T], game int64, world W) {
	c.lineup, c.game, c.world = lineup, game, world
	c.next.Store(0)
}

// Lineup returns the game tick's lineup.
func (c *Crew[T, W, V]) Lineup() *roster.Lineup[T] { return &c.lineup }

// Done returns how many places of the lineup have had their turn.
func (c *Crew[T, W, V]) Done() int { return int(c.next.Load()) }

// Events returns the game tick's events so far.
func (c *Crew[T, W, V]) Events() []V { return slices.Clip(c.events) }

// Release takes the events back, and lets go of the snapshot.
func (c *Crew[T, W, V]) Release() {
	for _, h := range c.hands {
		h.seat.World = *new(W)
	}
	clear(c.events)
	c.events = c.events[:0]
}

// Run gives turns up to place end, for as long as the gate admits them.
// Without workers it also stops after a mishap.
func (c *Crew[T, W, V]) Run(engine, end int) {
	c.engine, c.end = engine, end
	n := min(max(1, c.cfg.Workers), end-c.Done())
	for len(c.hands) < n {
		c.hands = append(c.hands, c.newHand(len(c.hands)))
	}
	if dog := c.cfg.Dog; dog != nil {
		dog.Start()
		defer dog.Stop()
	}
	if c.cfg.Workers == 0 {
		c.hands[0].solo()
		return
	}
	c.shift.Add(n)
	c.mu.Lock()
	for _, h := range c.hands[:n] {
		go h.work()
	}
	c.mu.Unlock()
	c.shift.Wait()
	c.gather(c.hands[:n])
}

// TakeMishap removes and returns the first of Mishaps.
func (c *Crew[T, W, V]) TakeMishap() Mishap {
	m := c.Mishaps[0]
	c.Mishaps[0], c.Mishaps = Mishap{}, c.Mishaps[1:]
	return m
}

// Returned appends the IDs of the turns left behind that have since returned.
func (c *Crew[T, W, V]) Returned(ids []uint64) []uint64 {
	if !c.anyBack.Load() {
		return ids
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ids = append(ids, c.returned...)
	c.returned = c.returned[:0]
	c.anyBack.Store(false)
	return ids
}

// replace leaves a hand behind with its turn, and lets a new one finish its shift.
func (c *Crew[T, W, V]) replace(h *hand[T, W, V]) {
	h.count(c.cfg.Clock.Now() - h.now)
	h.report(Mishap{TimedOut: true, LeftBehind: true})
	fresh := c.newHand(h.index)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hands[h.index], c.lost = fresh, append(c.lost, h)
	go fresh.work()
}

func (c *Crew[T, W, V]) noteReturn(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned = append(c.returned, id)
	c.anyBack.Store(true)
}

// gather merges what the workers did. Each took its places in rising order.
func (c *Crew[T, W, V]) gather(present []*hand[T, W, V]) {
	all := slices.Concat(present, c.lost)
	c.lost = nil
	for {
		var first *hand[T, W, V]
		for _, h := range all {
			if h.merged < len(h.batches) && (first == nil || h.batches[h.merged].place < first.batches[first.merged].place) {
				first = h
			}
		}
		if first == nil {
			break
		}
		b := first.batches[first.merged]
		c.events = append(c.events, first.kept[b.from:b.to]...)
		first.merged++
	}
	for _, h := range all {
		c.collect(h)
	}
	slices.SortFunc(c.Mishaps, func(a, b Mishap) int { return a.Place - b.Place })
	for _, h := range present {
		h.seat.truncate(0)
		h.kept, h.batches, h.merged = nil, h.batches[:0], 0
	}
}

func (c *Crew[T, W, V]) collect(h *hand[T, W, V]) {
	c.Tally.Turns += h.tally.Turns
	if h.tally.Cost > c.Tally.Cost {
		c.Tally.Costliest, c.Tally.Cost = h.tally.Costliest, h.tally.Cost
	}
	c.Mishaps = append(c.Mishaps, h.mishaps...)
	h.tally, h.mishaps = Tally{}, nil
}
