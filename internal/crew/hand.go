package crew

import (
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gametick/gametick/internal/pace"
	"github.com/gametick/gametick/internal/roster"
	"github.com/gametick/gametick/internal/watch"
)

// A hand takes turns one after another on one goroutine.
//
// It may be left behind at any moment of a turn. So from the start of a turn
// until the watchdog's verdict it writes only to its seat and its own flags,
// and the crew reads only its ledger and its seat's ID.
type hand[T, W, V any] struct {
	crew  *Crew[T, W, V]
	index int
	turn  *T
	seat  *Seat[W, V]

	inTurn, leftBehind bool
	ledger[V]

	_ cacheLine
}

// A ledger is what a hand has done in one Run, up to the start of its last turn.
type ledger[V any] struct {
	place   int
	now     time.Duration
	tally   Tally
	mishaps []Mishap
	kept    []V     // the events of finished turns
	batches []batch // whose they are
	merged  int
}

type batch struct{ place, from, to int }

func (c *Crew[T, W, V]) newHand(index int) *hand[T, W, V] {
	h := &hand[T, W, V]{crew: c, index: index}
	h.turn, h.seat = c.newTurn()
	h.seat.maxEvents = c.cfg.MaxEvents
	if c.cfg.Dog != nil {
		var leave func()
		if c.cfg.Workers > 0 {
			leave = func() { c.replace(h) }
		}
		h.seat.post = c.cfg.Dog.NewPost(leave)
	}
	return h
}

// solo runs on the driving goroutine, and emits straight into the crew's events.
func (h *hand[T, W, V]) solo() {
	c := h.crew
	h.seat.events, h.place = c.events, c.Done()-1
	defer func() { // also when a creature ends the goroutine
		c.events, h.seat.events = h.seat.events, nil
		c.next.Store(int64(h.place + 1))
		c.collect(h)
	}()
	h.takeTurns()
}

// work is a worker's shift.
func (h *hand[T, W, V]) work() {
	finished := false
	defer func() {
		switch {
		case h.leftBehind:
			h.crew.noteReturn(h.seat.ID)
		case finished:
			h.crew.shift.Done()
		default: // a creature called runtime.Goexit
			go h.work()
		}
	}()
	for !finished && !h.leftBehind {
		finished = h.takeTurns()
	}
}

// takeTurns is the hot loop: one clock read for each turn, and one deferred
// call for all of them. It returns false if a mishap cut it short.
func (h *hand[T, W, V]) takeTurns() (finished bool) {
	c, s := h.crew, h.seat
	defer func() {
		if h.inTurn {
			h.endSlowly(Mishap{Panic: recover(), Stack: debug.Stack()})
		}
	}()
	cfg, shared := &c.cfg, c.cfg.Workers > 0
	plain := cfg.Quantum // the longest turn that leaves nothing to book
	if shared || cfg.Learn {
		plain = -1
	}
	s.Game, s.Engine, s.World = c.game, c.engine, c.world
	h.now = cfg.Clock.Now()
	for {
		// Workers claim one place at a time, so those taken are always the first ones.
		place := h.place + 1
		if shared {
			place = c.Done()
		}
		if place >= c.end {
			return true
		}
		m := c.lineup.At(place)
		if !cfg.Gate.Open(h.now) || cfg.Gate.Holds(h.now, pace.Cost(atomic.LoadInt32(&m.Cost))) {
			return true
		}
		if shared && !c.next.CompareAndSwap(int64(place), int64(place+1)) {
			continue
		}
		if h.place = place; m.Debt > cfg.MaxDebt {
			if h.forfeit(m) {
				return false
			}
			continue
		}
		s.ID, s.Missed, s.mark = m.ID, int(m.Missed), len(s.events)
		run := m.Run
		if s.post != nil {
			s.post.Begin(h.system(h.now))
		}
		h.inTurn = true
		err := run(h.turn)
		h.inTurn = false
		if err != nil || s.flooded || s.post != nil {
			if !h.endSlowly(Mishap{Err: err}) {
				return false
			}
			continue
		}
		now := cfg.Clock.Now()
		took := now - h.now
		h.now = now
		h.count(took)
		if took > plain || m.Debt > 0 || m.Missed > 0 {
			h.book(m, took)
		}
	}
}

// forfeit makes a debtor pay with its turn, and reports whether that is news.
func (h *hand[T, W, V]) forfeit(m *roster.Member[T]) bool {
	m.Debt = max(0, m.Debt-h.crew.cfg.Quantum)
	if m.Missed++; m.Missed > 1 {
		return false
	}
	h.report(Mishap{InDebt: true})
	return true
}

// book keeps a turn's debt, cost and events.
func (h *hand[T, W, V]) book(m *roster.Member[T], took time.Duration) {
	cfg, s := &h.crew.cfg, h.seat
	// A member is written only when it changes: its neighbours share its cache line.
	if took > cfg.Quantum || m.Debt > 0 || m.Missed > 0 {
		m.Debt, m.Missed = min(max(0, m.Debt+took-cfg.Quantum), cfg.DebtCap), 0
	}
	if cfg.Learn {
		atomic.StoreInt32(&m.Cost, int32(pace.Cost(m.Cost).After(took)))
	}
	if cfg.Workers > 0 && len(s.events) > s.mark {
		h.kept, h.batches = s.events, append(h.batches, batch{h.place, s.mark, len(s.events)})
	}
}

// endSlowly books a turn that was watched or went wrong, and reports whether it
// went well.
func (h *hand[T, W, V]) endSlowly(mishap Mishap) bool {
	c, s := h.crew, h.seat
	h.inTurn = false
	now := c.cfg.Clock.Now()
	var verdict watch.Verdict
	if s.post != nil {
		verdict = s.post.End(h.system(now))
	}
	if verdict.LeftBehind {
		h.leftBehind = true
		return false
	}
	took := now - h.now
	if took >= verdict.Stalled { // otherwise the game's clock did not see the stall
		took -= verdict.Stalled
	}
	mishap.TimedOut, mishap.Flooded, s.flooded = verdict.TimedOut, s.flooded, false
	well := mishap.Err == nil && mishap.Stack == nil && !mishap.TimedOut && !mishap.Flooded
	if !well {
		s.truncate(s.mark)
		h.report(mishap)
	}
	h.now = now
	h.count(took)
	h.book(c.lineup.At(h.place), took)
	return well
}

// system returns the time on the system clock, given the time on the game's.
func (h *hand[T, W, V]) system(now time.Duration) time.Duration {
	if system := h.crew.cfg.System; system != nil {
		return system.Now()
	}
	return now
}

func (h *hand[T, W, V]) report(m Mishap) {
	m.Place, m.Engine = h.place, h.crew.engine
	h.mishaps = append(h.mishaps, m)
}

func (h *hand[T, W, V]) count(took time.Duration) {
	if h.tally.Turns++; took > h.tally.Cost {
		h.tally.Costliest, h.tally.Cost = h.seat.ID, took
	}
}
