package lockstep

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

const (
	// Packets are not stored, so they have a version of their own. Raise it when a peer that
	// ignores a new field would play differently.
	packetVersion = 1
	maxPacket     = 64 << 20 // bytes
)

// ErrTooFarAhead is wrapped for a packet that its sender cannot have reached yet.
var ErrTooFarAhead = errors.New("match: the game tick is too far ahead")

// A Packet holds a peer's inputs for one game tick. The peer sends it when it begins the game
// tick Delay before that one, with its checksum of the game tick that has just ended.
//
// Peer.nextPacket fills in each field, Peer.check refuses a wrong one, and Peer.take acts on it
// when its game tick begins. What must count as soon as it arrives belongs in Peer.keep. A packet
// that Asks reaches neither of those two, only Peer.Receive. Settings.Decode must count a new list.
type Packet struct {
	Version int               `json:"version"`
	Delay   int64             `json:"delay"`
	Rules   *format.Rules     `json:"rules"`
	JoinID  uint64            `json:"ticket,omitempty"`
	Game    int64             `json:"game"`
	Asks    bool              `json:"asks,omitempty"` // The sender only asks to play, and is beginning Game itself.
	Inputs  []json.RawMessage `json:"inputs,omitempty"`
	Admits  []admission       `json:"admits,omitempty"`
	Seats   []seatView        `json:"seats,omitempty"` // These are the seats as the sender begins its game tick.
	Sum     format.Checksum   `json:"sum"`
}

// Encode returns the bytes to broadcast.
func (p *Packet) Encode() []byte {
	data, _ := json.Marshal(p) // it holds only numbers, and JSON that has been checked
	return data
}

// An admission is a peer's vote that another may play. One vote is enough.
type admission struct {
	Peer   int    `json:"peer"`
	JoinID uint64 `json:"ticket"`
}

// A seatView is what a packet tells of a seat.
type seatView struct {
	Vacant  bool   `json:"vacant,omitempty"`
	JoinID  uint64 `json:"ticket,omitempty"`
	From    int64  `json:"from,omitempty"`    // The holder plays from this game tick on, which is still to come.
	Leaving bool   `json:"leaving,omitempty"` // No later packet of the holder counts.
	Until   int64  `json:"until,omitempty"`   // See seat.until.
	Lag     *int32 `json:"lag,omitempty"`     // See inStep. It is in microseconds.
}

func (v seatView) heldBy(joinID uint64) bool { return !v.Vacant && v.JoinID == joinID }

// A Delivery is a packet that has arrived.
type Delivery struct {
	packet  Packet
	from    int
	inputs  []*history.Input
	size    int
	crc     uint32
	arrived time.Time
}

// Settings are what a peer expects of every packet, before it is in a lockstep. Those of one lockstep are in Config.
type Settings struct {
	Rules     format.Rules
	Input     reflect.Type
	InboxSize int // A packet has at most so many inputs.
	MaxInput  int // An input has at most so many bytes.
}

// uncounted stands for any JSON value, and takes no memory.
type uncounted struct{}

func (*uncounted) UnmarshalJSON([]byte) error { return nil }

func badPacket(from int, err error) error {
	return fmt.Errorf("match: the packet from peer %d is bad: %w", from, err)
}

// Decode reads a packet that has just come from a peer. It counts the lists before it makes them.
func (s *Settings) Decode(from int, data []byte, now time.Time) (*Delivery, error) {
	if len(data) > maxPacket {
		return nil, badPacket(from, fmt.Errorf("it is over the limit of %d bytes", maxPacket))
	}
	var count struct {
		Version               int
		Inputs, Admits, Seats []uncounted
	}
	switch err := json.Unmarshal(data, &count); {
	case err != nil:
		return nil, badPacket(from, err)
	case count.Version != packetVersion:
		return nil, badPacket(from, fmt.Errorf("it has version %d, and this release reads version %d", count.Version, packetVersion))
	case len(count.Inputs) > s.InboxSize:
		return nil, fmt.Errorf("%w: peer %d has sent %d inputs for one game tick", gametick.ErrInboxFull, from, len(count.Inputs))
	case max(len(count.Admits), len(count.Seats)) > MaxPeers:
		return nil, badPacket(from, errors.New("it names too many peers"))
	}
	d := &Delivery{from: from, size: len(data), crc: crc32.ChecksumIEEE(data), arrived: now}
	if err := json.Unmarshal(data, &d.packet); err != nil {
		return nil, badPacket(from, err)
	}
	for _, value := range d.packet.Inputs {
		if len(value) > s.MaxInput {
			return nil, badPacket(from, fmt.Errorf("an input is over the limit of %d bytes", s.MaxInput))
		}
		line := format.Input{Game: d.packet.Game, Peer: from, Origin: format.Origin{Foreign: true, Ordered: true}, Value: value}
		in, err := history.ParseInput(&line, s.Input)
		if err != nil {
			return nil, badPacket(from, err)
		}
		d.inputs = append(d.inputs, in)
	}
	d.packet.Inputs = nil
	return d, nil
}

// check refuses a packet that no honest peer could have sent, or whose sender has other settings.
func (p *Peer) check(d *Delivery) error {
	packet, who := &d.packet, fmt.Sprint("peer ", d.from)
	switch own := p.own(); {
	case packet.Delay != p.cfg.Delay:
		return fmt.Errorf("match: %s has a Delay of %d, and this one of %d", who, packet.Delay, p.cfg.Delay)
	case packet.Game > format.MaxTick || own != nil && packet.Game-p.cfg.Delay > own.through: // it would have needed a packet that we have not sent
		return fmt.Errorf("%w: %s has sent inputs for %d", ErrTooFarAhead, who, packet.Game)
	case packet.Rules == nil:
		return fmt.Errorf("match: %s runs an older release of gametick", who)
	}
	if err := p.cfg.Rules.Check(*packet.Rules, who); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	switch {
	case !packet.Asks && len(packet.Seats) != len(p.seats):
		return fmt.Errorf("match: %s has a Count of %d, and this one of %d", who, len(packet.Seats), len(p.seats))
	case packet.Game < 0, packet.Asks && (packet.JoinID == 0 || len(d.inputs)+len(packet.Admits)+len(packet.Seats) > 0),
		!packet.Asks && !packet.Seats[d.from].heldBy(packet.JoinID):
		return badPacket(d.from, errors.New("it contradicts itself, or is another peer's"))
	}
	for _, a := range packet.Admits {
		if a.Peer < 0 || a.Peer >= len(p.seats) || a.JoinID == 0 || !packet.Seats[a.Peer].Vacant {
			return badPacket(d.from, fmt.Errorf("it admits peer %d", a.Peer))
		}
	}
	return nil
}

// An outbox holds our own inputs by game tick, from Send until the others' packets show that they have them.
type outbox struct {
	history.InputsByTick
	bytes map[int64]int
}

// add reports whether the packet of the input's game tick has room for it.
func (o *outbox) add(in *history.Input, maxInputs int) bool {
	const room = maxPacket - 1<<20
	size := o.bytes[in.Tick] + len(in.JSON) + len(",")
	if size > room || len(o.At(in.Tick)) >= maxInputs {
		return false
	}
	if o.bytes == nil {
		o.bytes = map[int64]int{}
	}
	o.bytes[in.Tick] = size
	o.Add(in)
	return true
}

func (o *outbox) forget(game int64) {
	o.Take(game)
	delete(o.bytes, game)
}
