package core

import (
	"errors"
	"fmt"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/lockstep"
)

const maxAhead = 1 << 16 // game ticks

// ErrTooLate is match.ErrTooLate.
var ErrTooLate = errors.New("match: the game tick's inputs are fixed already")

// Send accepts an input for the game tick *at. If at is nil, Send picks the first game tick that can
// take the input.
func (m *Match) Send(value history.Value, at *int64) (tick int64, _ error) {
	in, err := m.inputType.New(value)
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.sendLocked(in, at); err != nil {
		return 0, err
	}
	return in.Tick, nil
}

func (m *Match) sendLocked(in *history.Input, at *int64) error {
	if err := m.refusalLocked(callSend); err != nil {
		return err
	}
	if err := m.placeLocked(in, at); err != nil {
		return err
	}
	if p := m.mode.peers; p != nil {
		if in.Peer = p.Self(); !p.Send(in) {
			return gametick.ErrInboxFull
		}
	}
	m.acceptLocked(in)
	return nil
}

// placeLocked sets an input's game tick, and checks that the game tick can take the input. at is the
// caller's choice, or nil.
func (m *Match) placeLocked(in *history.Input, at *int64) error {
	first := m.mode.source.firstOpen()
	// After a crash, the game tick that is now in progress would take inputs again. Ordered stops those
	// later inputs from overtaking this input.
	in.Tick, in.Ordered = max(first, m.inputs.LastOrdered()), at == nil && (first > m.inputs.Next() || m.tick != nil)
	if at != nil {
		in.Tick = *at
	}
	switch {
	case in.Tick < first:
		return fmt.Errorf("%w: %d is before %d", ErrTooLate, in.Tick, first)
	case in.Tick-first > maxAhead:
		return fmt.Errorf("%w: %d is after %d", lockstep.ErrTooFarAhead, in.Tick, first+maxAhead)
	case m.inputs.Own() >= m.cfg.InboxSize:
		return gametick.ErrInboxFull
	}
	return nil
}

// acceptLocked adds inputs to the waiting inputs and to the log.
func (m *Match) acceptLocked(inputs ...*history.Input) {
	for _, in := range inputs {
		m.inputs.Accept(in)
		m.recorder.AddInput(in)
		m.syncSoonLocked()
	}
}

// Waiting returns this peer's inputs that have not been applied yet. In a replay, it returns the inputs
// of all peers.
func (m *Match) Waiting() (inputs []*history.Input) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, in := range m.inputs.Waiting() {
		if !in.Foreign || m.mode.replay != nil {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

// waitingLocked returns the number of inputs that Waiting would return.
func (m *Match) waitingLocked() int {
	if m.mode.replay != nil {
		return m.inputs.Len()
	}
	return m.inputs.Own()
}
