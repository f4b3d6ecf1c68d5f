package lockstep

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gametick/gametick/match/internal/history"
)

// A joiner holds up to maxHeld bytes of packets until it plays by them.
const maxHeld = 64 << 20

// A join is what a peer needs on its way into a running lockstep.
type join struct {
	packets    map[int64][]*Packet // the packets that describe the seats, by the game tick that their sender was beginning
	held       int                 // the total bytes of the packets that have come
	replayedTo int64               // The recording has brought the game ticks before this one.
	unsure     []*history.Input    // We sent these in an earlier membership, and they may not have counted.
	unsureOf   earlier
	err        error
}

// earlier is what a peer remembers of an earlier membership.
type earlier struct {
	joinID   uint64
	names    []uint64 // Its lockstep had one of these names, if any was known.
	founding uint64
}

// Join returns a peer that is Waiting. Its joinID must be above 0, and not have been used in this
// lockstep. Unless before is nil, this player was that peer, and its inputs that did not count are sent again.
func Join(cfg Config, joinID uint64, before *Peer) *Peer {
	p := newPeer(cfg)
	p.joinID, p.next, p.join.packets = joinID, math.MinInt64+1, map[int64][]*Packet{}
	if before != nil && before.cfg.Self == cfg.Self {
		p.join.unsure = slices.Concat(before.join.unsure, before.outbox.All())
		p.join.unsureOf = earlier{before.joinID, before.names, before.founding}
		if before.join.unsure != nil { // it was never admitted
			p.join.unsureOf = before.join.unsureOf
		}
	}
	return p
}

// JoinErr returns why the peer will never be admitted, or nil.
func (p *Peer) JoinErr() error { return p.join.err }

// hold notes a packet that has come before the peer plays by packets.
func (j *join) hold(d *Delivery) {
	j.packets[d.packet.sent()] = append(j.packets[d.packet.sent()], &d.packet)
	j.held += d.size
	if j.held > maxHeld {
		j.err = fmt.Errorf("match: the join has not caught up within %d bytes of packets", maxHeld)
	}
}

// StartReplaying tells a Waiting peer that the game has the recording's world.
func (p *Peer) StartReplaying() { p.state = max(p.state, Replaying) }

// SwitchToPackets moves a Replaying peer on to CatchingUp, if it can, and reports whether it has.
// The recording has brought the game ticks before next.
func (p *Peer) SwitchToPackets(next int64) bool {
	for game := next; p.state == Replaying && game > next-p.window(); game-- {
		if seats := p.seatsAt(game - 1); seats != nil && p.canStartAt(game, seats) {
			p.takeSeats(game, seats)
			p.state, p.next, p.join.replayedTo, p.join.packets = CatchingUp, game, next, nil
			p.settle()
			return true
		}
	}
	return false
}

// seatsAt returns the seats as a game tick began, or nil. It does not go by a peer with another
// world. If that has a shorter delay than the others, it plays on for a while after they have cut it off.
func (p *Peer) seatsAt(game int64) []seatView {
	for _, packet := range slices.Backward(p.join.packets[game]) {
		if sum, known := p.sums[game-1]; known && sum == packet.Sum {
			return packet.Seats
		}
	}
	return nil
}

// canStartAt reports whether the packets from a game tick on will bring us to the same seats as the
// others. We need each holder's packet for it, since its later ones are then sure to come. And we must
// see every desync when the others do, because that decides which of a peer's packets count.
func (p *Peer) canStartAt(game int64, seats []seatView) bool {
	for i, v := range seats {
		if v.Vacant {
			continue
		}
		m := p.seats[i].find(v.JoinID)
		if v.Leaving || v.From > game || m == nil || m.packets[game] == nil {
			return false
		}
		for summed := range m.packets[game].packet.sums {
			if _, known := p.sums[summed]; !known {
				return false
			}
		}
	}
	return true
}

func (p *Peer) takeSeats(game int64, seats []seatView) {
	for i, v := range seats {
		s := &p.seats[i]
		for _, m := range s.known {
			maps.DeleteFunc(m.packets, func(of int64, _ *Delivery) bool { return of < game })
		}
		s.until, s.past, s.plays = v.Until, v.Past, !v.Vacant && v.From == 0
		if !v.Vacant {
			s.admit(v.JoinID, game, 0)
		}
	}
}

// settle draws the conclusions from a change. The packets of game ticks that the recording has
// brought are taken here, because only their effect on the seats is needed.
func (p *Peer) settle() {
	if p.state != CatchingUp && p.state != Playing {
		return
	}
	p.checkUnheard()
	for p.next < p.join.replayedTo && p.next <= p.complete() && p.Dispute() == nil {
		p.take()
		p.checkUnheard()
	}
	if p.state == CatchingUp && p.complete() < p.next && !slices.ContainsFunc(p.seats, func(s seat) bool { return s.awaited() }) {
		p.join.err = errors.New("match: no peer is left to join")
	}
}

// checkUnheard is for a membership that was admitted, though it had left before we could hear of it.
// That may be an earlier one of our own. Nobody will call Drop for it, but the packets that the others
// have sent since its first game tick show whether they went on without it.
func (p *Peer) checkUnheard() {
	for i := range p.seats {
		m := p.seats[i].holder
		if m == nil || m.standing != unheard {
			continue
		}
		switch told, played := p.hasPlayed(i, m); {
		case told && !played:
			m.raise(gone, nil)
		case told && i == p.cfg.Self:
			p.join.err = errors.New("match: an earlier holder of this peer's number was still playing")
		}
	}
}

// hasPlayed reports whether any packet tells how m has fared in its first game tick, and if so whether it may have played it.
func (p *Peer) hasPlayed(peer int, m *membership) (told, played bool) {
	for d := range p.heldPackets {
		if d.packet.sent() < m.from {
			continue
		}
		if v := d.packet.Seats[peer]; !v.heldBy(m.joinID) && v.Until <= m.from {
			return true, false
		}
		told = true
	}
	return told, told
}

// heldPackets yields the packets whose game ticks have not begun.
func (p *Peer) heldPackets(yield func(*Delivery) bool) {
	for i := range p.seats {
		for _, m := range p.seats[i].known {
			for _, d := range m.packets {
				if !yield(d) {
					return
				}
			}
		}
	}
}

// sendAgain sends the inputs of an earlier membership that did not count, and returns them. Another
// lockstep, such as that of a host that has restarted, cannot tell which did count, so it gets none.
func (p *Peer) sendAgain() (again []*history.Input) {
	was, s := p.join.unsureOf, &p.seats[p.cfg.Self]
	// A founder that has not learned the name has played no packet, so the lockstep's start tells enough.
	if was.founding != p.founding || was.names != nil && !slices.Contains(was.names, p.name()) {
		p.join.unsure = nil
	}
	until, known := s.past.until(was.joinID)
	if !known { // Too many others have had the seat since. An input is rather lost than doubled.
		until = s.until
	}
	first := p.own().from
	for _, in := range p.join.unsure {
		if in.Tick < until {
			continue
		}
		moved := *in
		moved.Tick = max(in.Tick, first)
		for !p.Send(&moved) {
			moved.Tick++
			first = moved.Tick
		}
		again = append(again, &moved)
	}
	p.join.unsure = nil
	return again
}
