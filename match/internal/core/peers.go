package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gametick/gametick/internal/deep"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// Peers is match.Peers.
type Peers struct {
	Count, Self int
	Delay       int
	Broadcast   func(packet []byte)
	MaxDelay    int
}

const defaultMaxDelay = 64

// peers is the source that takes each game tick's inputs from a lockstep.
type peers struct {
	*lockstep.Peer
	m         *Match
	broadcast func([]byte)
	slowdown  float64  // The share by which the loop has been told to slow down.
	join      *request // the request of Join, or nil for a peer that has called Lockstep
}

func (m *Match) lockstepConfig(p Peers) (cfg lockstep.Config, err error) {
	switch {
	case p.Count < 1 || p.Count > lockstep.MaxPeers:
		return cfg, fmt.Errorf("match: Peers.Count is %d; it must be from 1 to %d", p.Count, lockstep.MaxPeers)
	case p.Self < 0 || p.Self >= p.Count:
		return cfg, fmt.Errorf("match: Peers.Self is %d; it must be from 0 to %d", p.Self, p.Count-1)
	case p.Delay < 1 || p.Delay > lockstep.DelayLimit:
		return cfg, fmt.Errorf("match: Peers.Delay is %d; it must be from 1 to %d", p.Delay, lockstep.DelayLimit)
	case p.MaxDelay != 0 && (p.MaxDelay < p.Delay || p.MaxDelay > lockstep.DelayLimit):
		return cfg, fmt.Errorf("match: Peers.MaxDelay is %d; it must be 0, or from Delay to %d", p.MaxDelay, lockstep.DelayLimit)
	case p.Broadcast == nil:
		return cfg, errors.New("match: Peers.Broadcast is nil")
	case m.rules.Timeout > 0:
		return cfg, errors.New("match: Limits.Timeout is set, and peers would not agree on who reaches it")
	}
	cfg = lockstep.Config{Settings: m.packetSettings(), Count: p.Count, Self: p.Self, Delay: int64(p.Delay), Period: m.cfg.Period}
	cfg.MaxDelay = int64(cmp.Or(p.MaxDelay, max(defaultMaxDelay, p.Delay)))
	cfg.Presence, err = m.presenceInputs(p.Count)
	return cfg, err
}

// presenceInputs calls Game.Presence for every possible argument now, so that Presence never has to run
// under the lock.
func (m *Match) presenceInputs(seats int) (inputs [][2]*history.Input, err error) {
	if m.game.Presence == nil {
		return nil, nil
	}
	inputs = make([][2]*history.Input, seats)
	for peer := range inputs {
		for i, plays := range []bool{false, true} {
			if inputs[peer][i], err = m.inputType.New(m.game.Presence(peer, plays)); err != nil {
				return nil, fmt.Errorf("%w, as Game.Presence(%d, %v) returns it", err, peer, plays)
			}
		}
	}
	return inputs, nil
}

func (m *Match) packetSettings() lockstep.Settings {
	return lockstep.Settings{Rules: m.rules, Input: m.game.Input, InboxSize: m.cfg.InboxSize, MaxInput: m.game.MaxInput}
}

// Lockstep starts a lockstep, with this match as one of its first peers.
func (m *Match) Lockstep(p Peers) error {
	cfg, err := m.lockstepConfig(p)
	if err != nil {
		return err
	}
	sum, sumErr := m.checksum(new(deep.Summer), m.loop.Latest())
	m.change(func() {
		waiting := m.inputs.Waiting()
		switch err = m.refusalLocked(callLockstep); {
		case err != nil:
		case slices.ContainsFunc(waiting, func(in *history.Input) bool { return !in.FromFile }):
			err = errors.New("match: Lockstep must come before Send, or the peers would lack those inputs")
		case sumErr != nil:
			err = fmt.Errorf("match: the snapshot has no checksum: %w", sumErr)
		default:
			for i, in := range waiting {
				waiting[i] = in.SeenBy(p.Self)
				waiting[i].Common = true
			}
			m.inputs.ReplaceWaiting(waiting)
			start := lockstep.Start{Game: m.inputs.Next(), Name: newID()}
			for _, in := range waiting { // Game.Presence announces the peers only after the last inputs of the old lockstep.
				if in.Ordered && cfg.Presence != nil {
					start.Opening = min(in.Tick+1, start.Game+2*lockstep.DelayLimit)
				}
			}
			start.Waiting, start.Scheduled = m.inputs.Sums()
			m.peers = &peers{Peer: lockstep.Found(cfg, start, sum), m: m, broadcast: p.Broadcast}
			m.mode.playWith(m.peers)
			m.forgetPastLocked()
		}
	})
	return err
}

func (p *peers) update()                            {}
func (p *peers) horizon() int64                     { return p.Horizon() }
func (p *peers) recorded(int64) *history.TickRecord { return nil }
func (p *peers) needsSum(int64) bool                { return true }
func (p *peers) end(r *history.TickRecord)          { p.End(r.Game, r.Sum) }

func (p *peers) stopped() error {
	switch d := p.Dispute(); {
	case d == nil:
		return nil
	case d.DroppedUs:
		return fmt.Errorf("%w, which has dropped this one; Join again, or Drop that peer", p.m.game.Desync(d.Tick, d.Peer))
	default:
		return p.m.game.Desync(d.Tick, d.Peer)
	}
}

func (p *peers) firstOpen() int64 {
	if p.State() != lockstep.Playing {
		return none
	}
	return p.FirstOpen()
}

func (p *peers) begin(int64) func() {
	period := time.Duration(min(float64(p.m.cfg.Period)/p.m.loop.Speed(), float64(time.Hour)))
	inputs, packets := p.Begin(p.m.now(), period)
	p.m.acceptLocked(inputs...)
	p.giveWay(p.Slowdown(period))
	return func() {
		for _, packet := range packets {
			p.broadcast(packet.Encode())
		}
	}
}

func (p *peers) giveWay(share float64) {
	if share != p.slowdown {
		p.slowdown = share
		p.m.loop.Nudge(-share)
	}
}

// leave ends this peer's part in the lockstep. If the peer's Join has not been answered, the Join gets
// cause as its answer.
func (p *peers) leave(cause error) {
	p.Leave()
	p.giveWay(0)
	if p.join != nil {
		p.join.cancel(cause)
	}
}

// leavePeersLocked leaves the lockstep, because the match is going to another game tick or is closing.
// It does not cancel a Join that has not changed the match yet.
func (m *Match) leavePeersLocked() {
	if m.peers != nil && m.peers.State() != lockstep.Waiting {
		m.peers.leave(errors.New("match: the match has gone elsewhere"))
	}
}

// inLockstepLocked reports whether other peers may be waiting for this match, now or soon.
func (m *Match) inLockstepLocked() bool {
	if m.peers == nil || m.peers.Dispute() != nil {
		return false
	}
	switch m.peers.State() {
	case lockstep.Replaying, lockstep.CatchingUp:
		return true
	case lockstep.Playing:
		return m.mode.halt == nil && !m.peers.Alone()
	}
	return false
}

var errNoLockstep = errors.New("match: Lockstep has not been called")

// Receive passes a packet to the lockstep.
func (m *Match) Receive(from int, data []byte) error {
	settings := m.packetSettings()
	d, err := settings.Decode(from, data, m.now())
	if err != nil {
		return err
	}
	return m.tellPeers(func(p *peers) error { return p.Receive(d) })
}

// Drop passes a departure to the lockstep.
func (m *Match) Drop(peer int) error {
	return m.tellPeers(func(p *peers) error { return p.Drop(peer) })
}

func (m *Match) tellPeers(tell func(*peers) error) error {
	err := errNoLockstep
	m.change(func() {
		if m.peers == nil {
			return
		}
		err = tell(m.peers)
		if failed := m.peers.JoinErr(); failed != nil { // the Join's procedure may be waiting for a reader
			m.peers.leave(failed)
		}
	})
	return err
}

// Awaited returns the peers whose inputs the next game tick lacks.
func (m *Match) Awaited() []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.mode.peers; p != nil {
		return p.Awaited(m.inputs.Next())
	}
	return nil
}

// receivedLocked returns the other peers' inputs that have arrived and are certain to be applied, but
// that are not among the waiting inputs yet.
func (m *Match) receivedLocked() []*history.Input {
	if p := m.mode.peers; p != nil {
		return p.Received(m.inputs.Next())
	}
	return nil
}
