// Package lockstep is the protocol by which peers play the same game ticks with the same inputs.
//
// A Peer has no lock, clock or I/O. Packets, departures and its own inputs go in, by Receive, Drop
// and Send. Horizon then says how far the game may go, and Begin returns a game tick's inputs and
// the packets to broadcast: one as a rule, two when the peer's delay rises, and none when it falls.
//
// Who plays is decided by the packets alone, as each game tick begins, so that all peers agree. A
// seat is given by a vote in a packet, and is lost with the first packet that is missing.
package lockstep

import (
	"fmt"
	"math"
	"time"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// The limits of a Config.
const (
	MaxPeers   = 256
	DelayLimit = 1024
)

// A Config is one peer's view of a lockstep.
type Config struct {
	Settings
	Count, Self int
	Delay       int64
	MaxDelay    int64 // The delay is fixed unless this is above Delay.
	Period      time.Duration
	// Presence has two inputs for each seat: that its peer has gone, and that it has come. It is nil if the game is not told.
	Presence [][2]*history.Input
}

func (c *Config) longestDelay() int64 { return max(c.Delay, c.MaxDelay) }

func (c *Config) adapts() bool { return c.MaxDelay > c.Delay }

// A State is a peer's own part in a lockstep. It only ever rises.
type State int

// A founder starts at Playing. Nobody waits for a joiner until then.
const (
	Waiting    State = iota // It keeps the packets that come, and has no world yet.
	Replaying               // It plays another peer's recording, until it has everybody's packets for a game tick.
	CatchingUp              // It plays by packets, and asks for its seat once it is level with the others.
	Playing                 // It has been admitted.
	Left                    // It takes no further part.
)

// A Dispute stops a peer until it drops the other one.
type Dispute struct {
	Peer      int
	Tick      int64 // This is the first game tick that differs.
	DroppedUs bool  // The other has gone on without this peer. Otherwise their checksums differ.
}

// A Peer is one player's side of the protocol. It is not safe for concurrent use.
type Peer struct {
	cfg      Config
	state    State
	joinID   uint64
	seats    []seat
	next     int64                     // The packets of this game tick are the next to be taken.
	sums     map[int64]format.Checksum // These are our own, of the last game ticks.
	outbox   outbox
	join     join
	names    []uint64 // The first is the lockstep's name. See learnName for the others.
	founding uint64   // See Start.founding. A joiner learns it with the name.
	start    *Start   // It is nil for a joiner.

	delay   int64     // the number of game ticks by which this peer sends its packets ahead
	epoch   time.Time // The times in our packets count from this one.
	changes changes
	skipped bool // No packet was sent as the last game tick began.
}

func newPeer(cfg Config) *Peer {
	return &Peer{cfg: cfg, delay: cfg.Delay, seats: make([]seat, cfg.Count), sums: map[int64]format.Checksum{}}
}

// Found returns a peer of a new lockstep, in which every seat is taken. The game stands at
// start, with the checksum sum. The opening comes after the Delay, or later if start says so.
func Found(cfg Config, start Start, sum format.Checksum) *Peer {
	p := newPeer(cfg)
	start.Opening, p.founding = max(start.Opening, start.Game+cfg.Delay), start.founding()
	p.state, p.start, p.next, p.sums[start.Game-1] = Playing, &start, start.Game, sum
	for i := range p.seats {
		p.seats[i].admit(0, start.Game, start.Opening-start.Game).raise(present, nil)
		p.seats[i].holder.delay = cfg.Delay
	}
	return p
}

// State returns the peer's own.
func (p *Peer) State() State { return p.state }

// Self returns the peer's number.
func (p *Peer) Self() int { return p.cfg.Self }

// Leave ends the peer's part. It may still Begin a game tick that Horizon had allowed.
func (p *Peer) Leave() { p.state = Left }

// own returns our membership, or nil until we have the seat.
func (p *Peer) own() *membership {
	if m := p.seats[p.cfg.Self].holder; m != nil && m.joinID == p.joinID {
		return m
	}
	return nil
}

// window returns the number of game ticks for which a peer holds on to what a joiner needs.
func (p *Peer) window() int64 { return 4*p.cfg.longestDelay() + 64 }

func (p *Peer) checkOther(peer int) error {
	if peer < 0 || peer >= len(p.seats) || peer == p.cfg.Self {
		return fmt.Errorf("match: %d is not another peer", peer)
	}
	return nil
}

// Receive takes a packet. It ignores one that it has had, and one that it refuses changes nothing.
func (p *Peer) Receive(d *Delivery) error {
	if err := p.checkOther(d.from); err != nil || p.state == Left {
		return err
	}
	packet, s := &d.packet, &p.seats[d.from]
	if err := p.check(d); err != nil || !packet.Asks && packet.Game < p.next {
		return err
	}
	if err := s.makeRoomFor(packet.JoinID); err != nil {
		return badPacket(d.from, err)
	}
	m := s.membership(packet.JoinID)
	switch had := m.packets[packet.Game]; {
	case m.standing >= differs:
	case packet.Asks:
		m.asked = max(m.asked, packet.Game)
		m.raise(present, nil)
	case had != nil && had.crc != d.crc:
		return fmt.Errorf("match: peer %d has sent two different packets for game tick %d", d.from, packet.Game)
	case had != nil, m == s.holder && packet.Game < m.from:
	case p.state == Playing && m != s.holder && int64(len(m.packets)) > 2*p.cfg.longestDelay():
		return fmt.Errorf("match: peer %d plays without having been admitted", d.from)
	default:
		p.keep(m, d)
	}
	p.settle()
	return nil
}

// keep holds a new packet until its game tick begins.
func (p *Peer) keep(m *membership, d *Delivery) {
	s := &p.seats[d.from]
	m.packets[d.packet.Game] = d
	m.raise(present, nil)
	if m == s.holder {
		m.advance()
	}
	ours := d.packet.Seats[p.cfg.Self]
	s.hear(d.packet.Game, ours.Lag)
	m.hear(d)
	if ours.Echo != nil && ours.heldBy(p.joinID) && p.state == Playing && m == s.holder {
		s.trips.add(*ours.Echo, d.arrived.Sub(p.epoch))
	}
	if p.state <= Replaying {
		p.join.hold(d)
	}
}

// Drop stops waiting for a peer.
func (p *Peer) Drop(peer int) error {
	if err := p.checkOther(peer); err != nil {
		return err
	}
	for _, m := range p.seats[peer].known {
		m.raise(gone, nil)
	}
	p.settle()
	return nil
}

// FirstOpen returns the first game tick whose packet a Playing peer has not sent.
func (p *Peer) FirstOpen() int64 { return max(p.next+p.delay, p.opening()) }

// Send takes an own input for FirstOpen or later, and reports whether its packet has room for it.
func (p *Peer) Send(in *history.Input) bool { return p.outbox.add(in, p.cfg.InboxSize) }

// Horizon returns the last game tick that may begin, once the peer plays by packets.
func (p *Peer) Horizon() int64 {
	if p.state == Left || p.next < p.join.replayedTo || p.Dispute() != nil {
		return p.next - 1
	}
	return p.complete()
}

// complete returns the last game tick for which all packets are in.
func (p *Peer) complete() int64 {
	awaited, left := int64(math.MaxInt64), p.next-1
	for i := range p.seats {
		if s := &p.seats[i]; s.awaited() {
			awaited = min(awaited, s.holder.through)
		} else if s.holder != nil {
			left = max(left, s.holder.through)
		}
	}
	if awaited == math.MaxInt64 {
		return left // Only a joiner awaits nobody. The packets of those who have left may still admit someone.
	}
	return awaited
}

// Dispute returns what has stopped the peer, or nil. The word of a peer that we have dropped does
// not count, or one wrong peer could stop all the others.
func (p *Peer) Dispute() *Dispute {
	if p.state == Left {
		return nil
	}
	if m := p.firstThat(differs); m != nil {
		return m.dispute
	}
	if m := p.firstThat(droppedUs); m != nil {
		return m.dispute
	}
	return nil
}

func (p *Peer) firstThat(has standing) *membership {
	for i := range p.seats {
		if m := p.seats[i].holder; m != nil && m.standing == has {
			return m
		}
	}
	return nil
}

// Alone reports whether no other peer plays or has asked to.
func (p *Peer) Alone() bool {
	for i := range p.seats {
		if s := &p.seats[i]; i != p.cfg.Self && (s.awaited() || s.applicant(p.next-p.window()) != nil) {
			return false
		}
	}
	return true
}

// Awaited returns the other peers whose packets for a game tick are missing.
func (p *Peer) Awaited(game int64) (peers []int) {
	for i := range p.seats {
		if s := &p.seats[i]; p.state != Left && i != p.cfg.Self && s.awaited() && s.holder.through < game {
			peers = append(peers, i)
		}
	}
	return peers
}

// Received returns the other peers' inputs that are sure to count, from a game tick on that has not begun.
func (p *Peer) Received(from int64) (inputs []*history.Input) {
	for i := range p.seats {
		if m := p.seats[i].holder; m != nil {
			for game := max(m.from, from); game <= m.through; game++ {
				inputs = append(inputs, m.packets[game].inputs...)
			}
		}
	}
	return inputs
}

// End is told the checksum of each game tick, also of one from a recording.
func (p *Peer) End(game int64, sum format.Checksum) {
	p.sums[game] = sum
	delete(p.sums, game-p.window()-p.cfg.longestDelay()-3)
}
