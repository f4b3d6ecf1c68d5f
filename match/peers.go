package match

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gametick/gametick/internal/deep"
)

const (
	maxPeers = 256
	maxDelay = 1024
)

// Peers say who plays a match in lockstep.
type Peers struct {
	// Count is how many there can be, up to 256. Self is this one, from 0 to Count-1.
	Count, Self int
	// Delay, from 1 to 1,024, is how many game ticks an input waits. The game
	// keeps its speed if that is longer than a packet takes to reach a peer.
	Delay int
	// Broadcast hands a packet to every other peer's [Match.Receive]. Each must
	// arrive, in any order, and may arrive twice. It is called once in each game
	// tick, on the driving goroutine, and must not wait.
	Broadcast func(packet []byte)
}

func (m *Match[W, E, I]) newLockstep(p Peers) (*lockstep[W, E, I], error) {
	switch {
	case p.Count < 1 || p.Count > maxPeers:
		return nil, fmt.Errorf("match: Peers.Count is %d; it must be from 1 to %d", p.Count, maxPeers)
	case p.Self < 0 || p.Self >= p.Count:
		return nil, fmt.Errorf("match: Peers.Self is %d; it must be from 0 to %d", p.Self, p.Count-1)
	case p.Delay < 1 || p.Delay > maxDelay:
		return nil, fmt.Errorf("match: Peers.Delay is %d; it must be from 1 to %d", p.Delay, maxDelay)
	case p.Broadcast == nil:
		return nil, errors.New("match: Peers.Broadcast is nil")
	case m.rules.Timeout > 0:
		return nil, errors.New("match: Limits.Timeout is set, and peers would not agree on who reaches it")
	}
	return &lockstep[W, E, I]{m: m, self: p.Self, delay: int64(p.Delay), broadcast: p.Broadcast, seats: make([]seat[I], p.Count), sums: map[int64]checksum{}}, nil
}

// Lockstep makes each game tick wait until every peer's inputs for it are in. They
// are applied by peer, and then in the order sent. A peer that is ahead of another slows down
// by up to 6% until it is not. Peers compare checksums, and a difference stops the match with a
// [*DesyncError], Delay+1 game ticks later. So play that many past the game tick that decides the result.
//
// All peers must call it on the same game, new or loaded from the same save, before any of
// them sends anything or starts. To keep a number free for [Match.Join], each calls Drop for it.
// Time must decide nothing, so there can be no Timeout, and with a Quantum every turn must call Charge.
func (m *Match[W, E, I]) Lockstep(p Peers) error {
	l, err := m.newLockstep(p)
	if err != nil {
		return err
	}
	sum, sumErr := m.checksum(new(deep.Summer), m.Latest())
	m.change(func() {
		started, _ := m.MidTick()
		waiting := m.inputs.waiting.all()
		switch {
		case m.source.repeats() || m.played || started || m.inLockstep() || m.requests.moving():
			err = errors.New("match: Lockstep must come once, before the first game tick, and not in a replay")
		case slices.ContainsFunc(waiting, func(e *entry[I]) bool { return !e.fromFile }):
			err = errors.New("match: Lockstep must come before Send, or the peers would lack those inputs")
		case sumErr != nil:
			err = fmt.Errorf("match: the snapshot has no checksum: %w", sumErr)
		default:
			l.start(sum, waiting)
		}
	})
	return err
}

// inLockstep reports whether others may be waiting for this match. It needs m.mu.
func (m *Match[W, E, I]) inLockstep() bool {
	return m.peers != nil && !m.peers.left && !m.peers.queued && m.peers.stopped() == nil && (m.halted == nil || m.peers.joining())
}

// leavePeers ends our part in a lockstep. Without a cause it spares a Join that is still to come. It needs m.mu.
func (m *Match[W, E, I]) leavePeers(cause error) {
	if l := m.peers; l != nil && !l.left && (cause != nil || !l.queued) {
		l.left = true
		l.nudge(0)
		l.answerJoin(cmp.Or(cause, errors.New("match: the match has gone elsewhere")))
	}
}

// Receive takes a packet that the transport has got from a peer. It refuses one that the peer
// cannot have made by the rules, or that has other settings, and ignores one that it has had.
func (m *Match[W, E, I]) Receive(from int, data []byte) error {
	d, err := m.decodePacket(from, data)
	if err != nil {
		return err
	}
	d.arrived = m.now()
	m.change(func() {
		if err = m.checkPeer(from); err == nil && !m.peers.left {
			err = m.peers.receive(from, d)
		}
	})
	return err
}

// Drop stops waiting for a peer that has left, or whose checksum differs. Its inputs count up to the
// first packet that is missing, and not past the game tick in which the difference showed. So the
// peers that stay must have received the same packets from it, as they have if one relay passes
// on both packets and departures. It may come back by [Match.Join].
func (m *Match[W, E, I]) Drop(peer int) (err error) {
	m.change(func() {
		if err = m.checkPeer(peer); err == nil {
			for _, t := range m.peers.seats[peer].known {
				t.gone = true
			}
		}
	})
	return err
}

// checkPeer needs m.mu.
func (m *Match[W, E, I]) checkPeer(n int) error {
	if m.peers == nil {
		return errors.New("match: Lockstep has not been called")
	}
	if n < 0 || n >= len(m.peers.seats) || n == m.peers.self {
		return fmt.Errorf("match: %d is not another peer", n)
	}
	return nil
}

// Awaited returns the peers whose inputs the next game tick lacks. One that is paused is among them.
func (m *Match[W, E, I]) Awaited() (peers []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l, ok := m.source.(*lockstep[W, E, I]); ok && !l.left {
		for i := range l.seats {
			if s := &l.seats[i]; i != l.self && s.awaited() && s.playing.through < m.inputs.open {
				peers = append(peers, i)
			}
		}
	}
	return peers
}

// received returns the peers' inputs that are sure to count, and are not waiting yet. It needs m.mu.
func (m *Match[W, E, I]) received() (entries []*entry[I]) {
	l, ok := m.source.(*lockstep[W, E, I])
	for i := 0; ok && i < len(l.seats); i++ {
		if t := l.seats[i].playing; t != nil {
			for game := max(t.from, m.inputs.open); game <= t.through; game++ {
				entries = append(entries, t.packets[game].entries...)
			}
		}
	}
	return entries
}
