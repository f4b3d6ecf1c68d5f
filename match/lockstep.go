package match

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gametick/gametick"
)

const (
	maxPeers = 256
	maxDelay = 1024
)

// Peers say who plays a match in lockstep.
type Peers struct {
	// Count is how many there are, up to 256. Self is this one, from 0 to Count-1.
	Count, Self int
	// Delay, from 1 to 1,024, is how many game ticks an input waits. The game
	// keeps its speed if that is longer than a packet takes to reach a peer.
	Delay int
	// Broadcast hands a packet to every other peer's [Match.Receive]. Each must
	// arrive, in any order, and may arrive twice. It is called once in each game
	// tick, on the driving goroutine, and must not wait.
	Broadcast func(packet []byte)
}

// A packet holds a peer's inputs for one game tick, and its checksum of the game
// tick Delay+1 before that one.
type packet struct {
	Version int               `json:"version"`
	Delay   int64             `json:"delay"`
	Game    int64             `json:"game"`
	Inputs  []json.RawMessage `json:"inputs,omitempty"`
	Sum     checksum          `json:"sum"`
}

type lockstep[I any] struct {
	self      int
	delay     int64
	broadcast func([]byte)
	first     int64 // the first game tick that has packets
	peers     []peer
	received  agenda[I]
	sums      []checksum // our own that have yet to be compared, the oldest first
}

type peer struct {
	through int64              // every packet up to this game tick is in
	sums    map[int64]checksum // by the game tick of the packet, until that starts
	gone    bool
}

// Lockstep makes each game tick wait until every peer's inputs for it are in. They
// are applied by peer, and then in the order sent. Peers compare checksums, and
// a difference ends the match with a [*DesyncError], Delay+1 game ticks later. So
// play that many past the game tick that decides the result.
//
// All peers must call it on the same game, new or loaded from the same save,
// before any of them sends anything or starts. Time must decide nothing, so there can be
// no Timeout, and with a Quantum every turn must call Charge.
func (m *Match[W, E, I]) Lockstep(p Peers) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case p.Count < 1 || p.Count > maxPeers:
		return fmt.Errorf("match: Peers.Count is %d; it must be from 1 to %d", p.Count, maxPeers)
	case p.Self < 0 || p.Self >= p.Count:
		return fmt.Errorf("match: Peers.Self is %d; it must be from 0 to %d", p.Self, p.Count-1)
	case p.Delay < 1 || p.Delay > maxDelay:
		return fmt.Errorf("match: Peers.Delay is %d; it must be from 1 to %d", p.Delay, maxDelay)
	case p.Broadcast == nil:
		return errors.New("match: Peers.Broadcast is nil")
	case m.hasTimeout:
		return errors.New("match: Limits.Timeout is set, and peers would not agree on who reaches it")
	case m.lockstep != nil || m.replay != nil || m.next > m.first:
		return errors.New("match: Lockstep must come once, before the first game tick, and not in a replay")
	case slices.ContainsFunc(m.waiting.all(), func(e entry[I]) bool { return !e.loaded }):
		return errors.New("match: Lockstep must come before Send, or the peers would lack those inputs")
	}
	sum, err := m.checksum(m.snapshot)
	if err != nil {
		return fmt.Errorf("match: the snapshot has no checksum: %w", err)
	}
	l := &lockstep[I]{self: p.Self, delay: int64(p.Delay), broadcast: p.Broadcast, first: m.next + int64(p.Delay), sums: []checksum{sum}}
	for i := range p.Count {
		l.peers = append(l.peers, peer{through: l.first - 1, sums: map[int64]checksum{}, gone: i == p.Self})
	}
	m.lockstep = l
	m.updateHorizon()
	return nil
}

// Receive takes a packet that the transport has got from a peer. It refuses one
// that the peer cannot have made by the rules, and ignores one that it has had.
func (m *Match[W, E, I]) Receive(from int, data []byte) error {
	p, entries, err := decodePacket[I](from, data)
	if err != nil {
		return fmt.Errorf("match: the packet from peer %d is bad: %w", from, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	sender, err := m.peer(from)
	if err != nil {
		return err
	}
	l := m.lockstep
	_, had := sender.sums[p.Game]
	switch {
	case p.Delay != l.delay:
		return fmt.Errorf("match: peer %d has a Delay of %d, and this one of %d", from, p.Delay, l.delay)
	case len(entries) > m.maxWaiting:
		return fmt.Errorf("%w: peer %d has sent %d inputs for one game tick", gametick.ErrInboxFull, from, len(entries))
	case p.Game >= m.next+2*l.delay: // it would have needed a packet that we have not sent
		return fmt.Errorf("%w: peer %d has sent inputs for %d", ErrTooFarAhead, from, p.Game)
	case sender.gone || had || p.Game <= sender.through:
		return nil
	}
	sender.sums[p.Game] = p.Sum
	for _, e := range entries {
		l.received.add(e)
	}
	for next := true; next; {
		if _, next = sender.sums[sender.through+1]; next {
			sender.through++
		}
	}
	m.updateHorizon()
	return nil
}

func decodePacket[I any](from int, data []byte) (p packet, entries []entry[I], err error) {
	if len(data) > maxLine {
		return p, nil, fmt.Errorf("it is over the limit of %d bytes", maxLine)
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return p, nil, err
	}
	if p.Version != version {
		return p, nil, fmt.Errorf("it has version %d, and this release reads version %d", p.Version, version)
	}
	lines := make([]inputLine, len(p.Inputs))
	for i, value := range p.Inputs {
		if len(value) > maxInput {
			return p, nil, fmt.Errorf("an input is over the limit of %d bytes", maxInput)
		}
		lines[i] = inputLine{p.Game, from, value}
	}
	entries, err = entriesOf[I](lines...)
	return p, entries, err
}

// Drop stops waiting for a peer that has left. Its inputs count up to the first
// packet that is missing. So the peers that stay must have received the same
// packets from it, as they have if one relay passes on both packets and departures.
func (m *Match[W, E, I]) Drop(peer int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, err := m.peer(peer)
	if err != nil {
		return err
	}
	p.gone = true
	received := m.lockstep.received.all()
	m.lockstep.received = agenda[I]{}
	for _, e := range received {
		if e.Peer != peer || e.Tick <= p.through {
			m.lockstep.received.add(e)
		}
	}
	m.updateHorizon()
	return nil
}

// peer needs m.mu.
func (m *Match[W, E, I]) peer(n int) (*peer, error) {
	l := m.lockstep
	if l == nil {
		return nil, errors.New("match: Lockstep has not been called")
	}
	if n < 0 || n >= len(l.peers) || n == l.self {
		return nil, fmt.Errorf("match: %d is not another peer", n)
	}
	return &l.peers[n], nil
}

// horizon returns the last game tick for which all inputs are in.
func (l *lockstep[I]) horizon() int64 {
	horizon := int64(math.MaxInt64)
	for _, p := range l.peers {
		if !p.gone {
			horizon = min(horizon, p.through)
		}
	}
	return horizon
}

// exchange begins a game tick. It returns everyone's inputs for it, and a function
// that broadcasts our own for the game tick Delay later. It needs m.mu.
func (m *Match[W, E, I]) exchange(game int64, own []entry[I]) (inputs []entry[I], broadcast func()) {
	l := m.lockstep
	out := packet{Version: version, Delay: l.delay, Game: game + l.delay, Sum: l.sums[len(l.sums)-1]}
	for _, e := range m.waiting.byTick[out.Game] {
		if !e.loaded {
			out.Inputs = append(out.Inputs, e.json)
		}
	}
	if game >= l.first {
		for i, p := range l.peers {
			if sum, ok := p.sums[game]; ok && game <= p.through && sum != l.sums[0] {
				m.halt(&DesyncError{Tick: game - l.delay - 1, Peer: i})
			}
			delete(p.sums, game)
		}
		l.sums = l.sums[1:]
	}
	inputs = append(own, l.received.take(game)...)
	slices.SortStableFunc(inputs, inAgreedOrder)
	return inputs, func() {
		data, _ := json.Marshal(out) // it holds only numbers, and JSON that has been checked
		l.broadcast(data)
	}
}

// inAgreedOrder is for a stable sort. A peer's inputs from a save are the first of
// its own everywhere, because every peer has them before any packet.
func inAgreedOrder[I any](a, b entry[I]) int {
	return cmp.Or(cmp.Compare(a.Tick, b.Tick), cmp.Compare(a.Peer, b.Peer))
}
