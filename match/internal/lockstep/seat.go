package lockstep

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

// A seat remembers the last maxMemberships memberships, so that it recognizes their late packets.
const maxMemberships = 8

// A seat is a peer's number, and those who have had it or asked for it.
type seat struct {
	holder *membership   // It is nil while the seat is vacant.
	known  []*membership // The oldest comes first.
	until  int64         // The packets of earlier holders counted up to the game tick before this one.
	past   past
	plays  bool // The last game tick that began had a packet for this seat.
	trips  roundTrips
	inStep
}

// A past tells how the last memberships of a seat have ended, the oldest first. Each has its joinID and the first game
// tick for which no packet of it counted, in eight bytes each. A player who comes back learns from it which inputs to send again.
type past []byte

const pastEntry = 16

func (p past) with(joinID uint64, until int64) past {
	recent := p[max(0, len(p)-(maxMemberships-1)*pastEntry):]
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(slices.Clone(recent), joinID), uint64(until))
}

func (p past) until(joinID uint64) (game int64, known bool) {
	for ; len(p) >= pastEntry; p = p[pastEntry:] {
		if binary.BigEndian.Uint64(p) == joinID {
			return int64(binary.BigEndian.Uint64(p[8:])), true
		}
	}
	return 0, false
}

// A standing is what we know of a membership.
type standing int

const (
	unheard   standing = iota // We know of it only by another peer's vote. If it has left already, nobody will call Drop.
	present                   // It is asking to play, or playing.
	droppedUs                 // It has gone on without us. That stops the match until it is gone.
	differs                   // Its checksum differs. That stops the match too, and no later packet of it counts.
	gone                      // The match does not wait for it, but the packets that have come still count.
)

// A membership is one stay of a peer in a match. Its joinID is 0 if it has played from the start.
type membership struct {
	joinID   uint64
	standing standing
	dispute  *Dispute            // It tells why the standing is droppedUs or differs.
	packets  map[int64]*Delivery // by game tick; each is dropped when its game tick begins
	asked    int64               // It last asked to play in this game tick. That is -1 if it never has.
	heard    *heard              // It is nil until a packet has come.
	delay    int64               // It had this one when it was last heard of.

	// These count once it holds the seat.
	since   int64 // It was admitted as this game tick began.
	from    int64 // It plays from this game tick on.
	through int64 // Every packet from there up to this game tick is in.
	sent    int64 // Only our own has this: the game tick of its last packet.
}

// heard is the latest of a membership's packets.
type heard struct {
	game    int64
	at      time.Duration // This is the packet's At.
	arrived time.Time
}

func (m *membership) hear(d *Delivery) {
	if m.heard == nil || d.packet.Game > m.heard.game {
		m.heard, m.delay = &heard{d.packet.Game, d.packet.At, d.arrived}, d.packet.delay()
	}
}

// raise changes the standing, which never goes back.
func (m *membership) raise(to standing, why *Dispute) {
	if to > m.standing {
		m.standing, m.dispute = to, why
	}
}

// advance moves through past the packets that are in.
func (m *membership) advance() {
	for m.packets[m.through+1] != nil {
		m.through++
	}
}

func (s *seat) find(joinID uint64) *membership {
	if at := slices.IndexFunc(s.known, func(m *membership) bool { return m.joinID == joinID }); at >= 0 {
		return s.known[at]
	}
	return nil
}

// membership returns the one with a joinID, which may be new.
func (s *seat) membership(joinID uint64) *membership {
	m := s.find(joinID)
	if m == nil {
		m = &membership{joinID: joinID, packets: map[int64]*Delivery{}, asked: -1}
		s.known = append(s.known, m)
	}
	return m
}

// makeRoomFor forgets a membership that is over, if a new one needs its place.
func (s *seat) makeRoomFor(joinID uint64) error {
	if len(s.known) < maxMemberships || s.find(joinID) != nil {
		return nil
	}
	at := slices.IndexFunc(s.known, func(m *membership) bool { return m != s.holder && m.standing == gone })
	if at < 0 {
		return errors.New("it has asked to join too often without being dropped")
	}
	s.known = slices.Delete(s.known, at, at+1)
	return nil
}

// admit gives the seat to a membership as a game tick begins. Its packets count after a delay.
func (s *seat) admit(joinID uint64, game, delay int64) *membership {
	m := s.membership(joinID)
	s.holder, s.inStep, s.trips = m, inStep{}, roundTrips{}
	m.since, m.from, m.delay = game, game+delay, max(m.delay, delay)
	m.through, m.sent = m.from-1, m.from-1
	m.advance()
	return m
}

// take returns the packet for a game tick that begins, or nil. A holder that has none has left.
func (s *seat) take(game int64) *Delivery {
	m := s.holder
	switch {
	case m == nil || game < m.from:
		return nil
	case game <= m.through:
		d := m.packets[game]
		delete(m.packets, game)
		return d
	case m.through >= m.from:
		s.until = m.through + 1
	}
	s.past, s.holder = s.past.with(m.joinID, m.through+1), nil
	clear(m.packets)
	return nil
}

// awaited reports whether the match cannot go past the holder's packets.
func (s *seat) awaited() bool { return s.holder != nil && s.holder.standing != gone }

// applicant returns a membership that has asked for the vacant seat since a game tick, or nil.
func (s *seat) applicant(since int64) *membership {
	at := slices.IndexFunc(s.known, func(m *membership) bool { return m.standing == present && m.asked >= max(0, since) })
	if at < 0 || s.holder != nil {
		return nil
	}
	return s.known[at]
}

// view tells of the seat as a game tick begins.
func (s *seat) view(game int64) seatView {
	v := seatView{Vacant: s.holder == nil, Until: s.until, Past: s.past}
	if m := s.holder; m != nil {
		v.JoinID, v.Lag, v.Leaving = m.joinID, s.report(), m.standing >= differs && m.through <= game
		if m.from > game {
			v.From = m.from
		}
	}
	return v
}
