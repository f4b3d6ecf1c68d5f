package match

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// An entry is an input with its JSON. Checkpoints and the log share entries, so one never
// changes, except that a job fills in its value.
type entry[I any] struct {
	Input[I]
	origin
	json     json.RawMessage // nil until its job has ended, and if that has failed
	err      error           // of its job
	fromFile bool
}

// An origin is what a lockstep needs to know of an input. Files hold it.
type origin struct {
	Foreign bool `json:"foreign,omitempty"` // another peer has sent it
	Ordered bool `json:"ordered,omitempty"` // what that peer sends later must not overtake it
	Common  bool `json:"common,omitempty"`  // every peer had it from the start, so no packet holds it
}

// An agenda holds inputs by game tick, in the order in which they came.
type agenda[I any] struct {
	byTick map[int64][]*entry[I]
	len    int
}

func (a *agenda[I]) add(e *entry[I]) {
	if a.byTick == nil {
		a.byTick = map[int64][]*entry[I]{}
	}
	a.byTick[e.Tick] = append(a.byTick[e.Tick], e)
	a.len++
}

func (a *agenda[I]) take(tick int64) []*entry[I] {
	entries := a.byTick[tick]
	delete(a.byTick, tick)
	a.len -= len(entries)
	if a.len == 0 {
		a.byTick = nil
	}
	return entries
}

func (a *agenda[I]) all() (entries []*entry[I]) {
	for _, tick := range slices.Sorted(maps.Keys(a.byTick)) {
		entries = append(entries, a.byTick[tick]...)
	}
	return entries
}

// clone calls pause after each game tick's inputs.
func (a *agenda[I]) clone(pause func()) agenda[I] {
	c := agenda[I]{byTick: map[int64][]*entry[I]{}}
	for tick, entries := range a.byTick {
		c.byTick[tick], c.len = slices.Clip(entries), c.len+len(entries)
		pause()
	}
	return c
}

// inputs are those of a match that are not applied yet.
type inputs[I any] struct {
	open               int64 // the first game tick whose inputs are not fixed
	waiting, scheduled agenda[I]
	recent             []*entry[I] // accepted since the last game tick ended
	own                int         // of the waiting ones, those that are not foreign
	lastOrdered        int64       // the game tick of the last of those that is ordered
}

// start replaces all inputs.
func (in *inputs[I]) start(open int64, scheduled agenda[I], waiting []*entry[I]) {
	*in = inputs[I]{open: open, scheduled: scheduled}
	for _, e := range waiting {
		in.add(e)
	}
}

func (in *inputs[I]) add(e *entry[I]) {
	in.waiting.add(e)
	if e.Foreign {
		return
	}
	in.own++
	if e.Ordered {
		in.lastOrdered = max(in.lastOrdered, e.Tick)
	}
}

// take fixes a game tick's inputs. Those that were sent go by peer, and then in the order sent.
func (in *inputs[I]) take(game int64) (scheduled, sent []*entry[I]) {
	in.open, sent = game+1, in.waiting.take(game)
	for _, e := range sent {
		if !e.Foreign {
			in.own--
		}
	}
	byPeer := func(a, b *entry[I]) int { return cmp.Compare(a.Peer, b.Peer) }
	if !slices.IsSortedFunc(sent, byPeer) {
		sent = slices.SortedStableFunc(slices.Values(sent), byPeer)
	}
	return in.scheduled.take(game), sent
}

// waitingAtTickEnd leaves the recent inputs out.
func (in *inputs[I]) waitingAtTickEnd() []*entry[I] {
	a := in.waiting.clone(func() {})
	for _, e := range in.recent {
		a.byTick[e.Tick] = a.byTick[e.Tick][:len(a.byTick[e.Tick])-1]
	}
	return a.all()
}
