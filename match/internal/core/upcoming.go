package core

import (
	"slices"

	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// Upcoming returns the latest snapshot, the next game tick, and the known inputs of each game tick from
// the next one up to the game tick that Send would use.
func (m *Match) Upcoming() (_ history.Snapshot, next int64, inputs [][]*history.Input) {
	m.mu.Lock()
	latest, tick := m.latest, m.tick
	next, inputs = m.upcomingLocked()
	m.upcomingCalled = true
	m.mu.Unlock()
	if tick != nil && !tick.needsValues { // In the first call of Upcoming, the game has the original values, and may be changing them.
		for i, in := range inputs[0] {
			value, _ := in.CopyOfValue() // the JSON has been decoded successfully before
			inputs[0][i] = &history.Input{Peer: in.Peer, Value: value}
		}
	}
	return latest, next, inputs
}

func (m *Match) upcomingLocked() (next int64, inputs [][]*history.Input) {
	next = m.inputs.Next()
	if t := m.tick; t != nil {
		dropped := func(in *history.Input) bool { return m.inputs.Dropped(in) && !slices.Contains(t.started, in) }
		next, inputs = t.Game, append(inputs, slices.DeleteFunc(slices.Clone(t.inputs), dropped))
	}
	var expected history.InputsByTick
	if p := m.mode.peers; p != nil && p.State() == lockstep.Playing {
		for _, in := range append(p.ExpectedPresence(), m.receivedLocked()...) {
			expected.Add(in)
		}
	}
	last := m.mode.source.firstOpen()
	if m.inputs.Own() > 0 && m.mode.replay == nil {
		last = max(last, m.inputs.LastOrdered())
	}
	inputs = append(inputs, m.inputs.Peek(last, m.holdsNext, &expected)...)
	for i := range inputs { // A job's value is not known yet.
		inputs[i] = slices.DeleteFunc(slices.Clone(inputs[i]), func(in *history.Input) bool { return in.JSON == nil })
	}
	return next, inputs
}
