package gametick

import (
	"github.com/gametick/gametick/internal/merge"
	"github.com/gametick/gametick/internal/roster"
)

// A typedGame does for the core everything that needs the types of the game's snapshots and events.
// Snapshots and events never leave the typedGame, because putting one into an interface would allocate.
type typedGame interface {
	// These methods call the game's hooks, and do nothing for a hook that is nil.
	begin(Tick)
	rollUp(Tick) []Task
	publish(Tick)
	render(_ Tick, alpha float64)

	showPublishedLocked() // makes the published snapshot the Latest
	advanceFramesLocked() // makes Cur the Prev, and Latest the Cur
	settleFramesLocked()  // makes Latest both Prev and Cur

	newWorker() typedWorker
	mergeEvents() (done bool) // merges one batch of the events that the workers have handed over
	freeEvents()
}

// A typedWorker holds a worker's Turn, and the events that its turns have emitted.
type typedWorker interface {
	newTurn() *turnState // makes the Turn on which the other methods act
	showWorld()
	forgetWorld()

	nextBuffer()
	commit(place int) // files the buffer's new events under a place in the lineup
	dropEventsFrom(mark int)
	detach() // gives the buffer up to a timed-out turn that is still running
	handOverEvents()
}

// An adapter is the typedGame of a Loop.
type adapter[W, E any] struct {
	hooks     Game[W, E]
	published W // Only the driver and the turns use this field.
	events    merge.Merger[Event[E]]

	// The driver writes these fields, and other goroutines read them, under the core's lock.
	prev, cur, latest W
}

func newAdapter[W, E any](game Game[W, E]) adapter[W, E] {
	first := game.Initial
	game.Initial = *new(W) // so that the first snapshot can be freed
	return adapter[W, E]{hooks: game, published: first, prev: first, cur: first, latest: first}
}

func (a *adapter[W, E]) begin(tick Tick) {
	if a.hooks.Begin != nil {
		a.hooks.Begin(tick)
	}
}

func (a *adapter[W, E]) rollUp(tick Tick) []Task {
	events := a.events.Take()
	if a.hooks.RollUp == nil {
		return nil
	}
	return a.hooks.RollUp(tick, events)
}

func (a *adapter[W, E]) publish(tick Tick) {
	if a.hooks.Publish != nil {
		a.published = a.hooks.Publish(tick)
	}
}

func (a *adapter[W, E]) render(tick Tick, alpha float64) { a.hooks.Render(a.frame(tick, alpha)) }

func (a *adapter[W, E]) frame(tick Tick, alpha float64) Frame[W] {
	return Frame[W]{tick, a.prev, a.cur, alpha}
}

func (a *adapter[W, E]) showPublishedLocked() { a.latest = a.published }
func (a *adapter[W, E]) advanceFramesLocked() { a.prev, a.cur = a.cur, a.latest }
func (a *adapter[W, E]) settleFramesLocked()  { a.prev, a.cur = a.latest, a.latest }

func (a *adapter[W, E]) newWorker() typedWorker { return &workerAdapter[W, E]{game: a} }
func (a *adapter[W, E]) mergeEvents() bool      { return a.events.Merge() }
func (a *adapter[W, E]) freeEvents()            { a.events = merge.Merger[Event[E]]{} }

// A workerAdapter is the typedWorker of an adapter.
type workerAdapter[W, E any] struct {
	game   *adapter[W, E]
	turn   *Turn[W, E]
	events merge.Log[Event[E]]
}

func (w *workerAdapter[W, E]) newTurn() *turnState {
	t := new(Turn[W, E])
	t.state.run = func(code roster.Code) error { return code.(Creature[W, E])(t) }
	w.turn = t
	return &t.state
}

func (w *workerAdapter[W, E]) showWorld()       { w.turn.world = w.game.published }
func (w *workerAdapter[W, E]) forgetWorld()     { w.turn.world = *new(W) }
func (w *workerAdapter[W, E]) nextBuffer()      { w.setBuffer(w.events.NextBuffer()) }
func (w *workerAdapter[W, E]) commit(place int) { w.events.Commit(place, w.turn.events) }
func (w *workerAdapter[W, E]) detach()          { w.events.Detach() }

func (w *workerAdapter[W, E]) dropEventsFrom(mark int) {
	clear(w.turn.events[mark:])
	w.setBuffer(w.turn.events[:mark])
}

func (w *workerAdapter[W, E]) handOverEvents() {
	w.setBuffer(nil)
	w.game.events.Add(&w.events)
}

func (w *workerAdapter[W, E]) setBuffer(events []Event[E]) {
	w.turn.events, w.turn.state.buffered, w.turn.state.capacity = events, len(events), cap(events)
}

// code returns c in the form that the roster stores, or nil if c is nil.
func (c Creature[W, E]) code() roster.Code {
	if c == nil {
		return nil
	}
	return c
}
