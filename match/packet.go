package match

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/gametick/gametick"
)

const (
	// Packets are not stored, so they have a version of their own.
	packetVersion = 1
	maxPacket     = 64 << 20 // bytes
)

// A packet holds a peer's inputs for one game tick. The peer sends it when it begins the game
// tick Delay before that one, with its checksum of the game tick that has just ended.
type packet struct {
	Version int               `json:"version"`
	Delay   int64             `json:"delay"`
	Rules   *rules            `json:"rules"`
	Ticket  uint64            `json:"ticket,omitempty"`
	Game    int64             `json:"game"`
	Asks    bool              `json:"asks,omitempty"` // the sender only asks to play, in the game tick Game
	Inputs  []json.RawMessage `json:"inputs,omitempty"`
	Admits  []admission       `json:"admits,omitempty"`
	Seats   []seatLine        `json:"seats,omitempty"` // who plays, as the sender begins its game tick
	Sum     checksum          `json:"sum"`
}

// An admission is a peer's vote that another may play. One vote is enough.
type admission struct {
	Peer   int    `json:"peer"`
	Ticket uint64 `json:"ticket"`
}

type seatLine struct {
	Vacant bool   `json:"vacant,omitempty"`
	Ticket uint64 `json:"ticket,omitempty"`
	From   int64  `json:"from,omitempty"`  // if that game tick is still to come
	Until  int64  `json:"until,omitempty"` // as in seat
	Lag    *int32 `json:"lag,omitempty"`   // as in inStep, in microseconds
}

// A delivery is a packet that has arrived.
type delivery[I any] struct {
	packet
	entries []*entry[I]
	size    int
	crc     uint32
	arrived time.Time
}

// uncounted stands for any JSON value, and takes no memory.
type uncounted struct{}

func (*uncounted) UnmarshalJSON([]byte) error { return nil }

// decodePacket counts a packet's lists before it makes them.
func (m *Match[W, E, I]) decodePacket(from int, data []byte) (*delivery[I], error) {
	bad := func(err error) error { return fmt.Errorf("match: the packet from peer %d is bad: %w", from, err) }
	if len(data) > maxPacket {
		return nil, bad(fmt.Errorf("it is over the limit of %d bytes", maxPacket))
	}
	var count struct {
		Version               int
		Inputs, Admits, Seats []uncounted
	}
	switch err := json.Unmarshal(data, &count); {
	case err != nil:
		return nil, bad(err)
	case count.Version != packetVersion:
		return nil, bad(fmt.Errorf("it has version %d, and this release reads version %d", count.Version, packetVersion))
	case len(count.Inputs) > m.cfg.InboxSize:
		return nil, fmt.Errorf("%w: peer %d has sent %d inputs for one game tick", gametick.ErrInboxFull, from, len(count.Inputs))
	case max(len(count.Admits), len(count.Seats)) > maxPeers:
		return nil, bad(errors.New("it names too many peers"))
	}
	d := &delivery[I]{size: len(data), crc: crc32.ChecksumIEEE(data)}
	if err := json.Unmarshal(data, &d.packet); err != nil {
		return nil, bad(err)
	}
	for _, value := range d.Inputs {
		if len(value) > m.game.MaxInput {
			return nil, bad(fmt.Errorf("an input is over the limit of %d bytes", m.game.MaxInput))
		}
		e, err := entryOf[I](&inputLine{d.Game, from, origin{Foreign: true, Ordered: true}, value})
		if err != nil {
			return nil, bad(err)
		}
		d.entries = append(d.entries, e)
	}
	d.Inputs = nil
	return d, nil
}

// fitsPacket reports whether a game tick's inputs leave room for e. It needs m.mu.
func (m *Match[W, E, I]) fitsPacket(e *entry[I]) bool {
	const room = maxPacket - 1<<20
	others, size := m.inputs.waiting.byTick[e.Tick], len(e.json)
	if len(others) < room/(m.game.MaxInput+1) {
		return true
	}
	for _, other := range others {
		size += len(other.json) + 1
	}
	return size <= room
}

// check refuses a packet that no honest peer could have sent. It needs the match's lock.
func (l *lockstep[W, E, I]) check(from int, d *delivery[I]) error {
	who := fmt.Sprint("peer ", from)
	switch own := l.own(); {
	case d.Delay != l.delay:
		return fmt.Errorf("match: %s has a Delay of %d, and this one of %d", who, d.Delay, l.delay)
	case d.Game > maxTick || own != nil && d.Game-l.delay > own.through: // it would have needed a packet that we have not sent
		return fmt.Errorf("%w: %s has sent inputs for %d", ErrTooFarAhead, who, d.Game)
	case d.Rules == nil:
		return fmt.Errorf("match: %s runs an older release of gametick", who)
	}
	if err := l.m.rules.check(*d.Rules, who); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	switch {
	case !d.Asks && len(d.Seats) != len(l.seats):
		return fmt.Errorf("match: %s has a Count of %d, and this one of %d", who, len(d.Seats), len(l.seats))
	case d.Game < 0, d.Asks && (d.Ticket == 0 || len(d.entries)+len(d.Admits)+len(d.Seats) > 0),
		!d.Asks && (d.Seats[from].Vacant || d.Seats[from].Ticket != d.Ticket):
		return fmt.Errorf("match: the packet from %s is bad: it contradicts itself, or is another peer's", who)
	}
	for _, a := range d.Admits {
		if a.Peer < 0 || a.Peer >= len(l.seats) || a.Ticket == 0 || !d.Seats[a.Peer].Vacant {
			return fmt.Errorf("match: the packet from %s is bad: it admits peer %d", who, a.Peer)
		}
	}
	return nil
}
