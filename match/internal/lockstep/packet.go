package lockstep

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"time"

	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

const (
	// Packets are not stored, so they have a version of their own. Raise it with any change to Packet.fields.
	packetVersion = 3
	maxPacket     = 64 << 20 // bytes
)

// ErrTooFarAhead is wrapped for a packet that its sender cannot have reached yet.
var ErrTooFarAhead = errors.New("match: the game tick is too far ahead")

// A Packet holds a peer's inputs for one game tick. The peer sends it when it begins the game
// tick Delay+Extra before that one, with its checksum of the game tick that has just ended.
//
// Peer.newPacket and nextPackets fill in each field, Peer.check refuses a wrong one, and Peer.take acts on it
// when its game tick begins. What must count as soon as it arrives belongs in Peer.keep. A packet
// that Asks reaches neither of those two, only Peer.Receive. A new field also goes into Packet.fields.
type Packet struct {
	Delay int64
	Intro *Intro // It is nil while the sender knows that everybody has had one.

	JoinID     uint64
	Game       int64
	Extra      int64
	At         time.Duration // It was sent then, by the sender's clock. See echo.
	Asks       bool          // The sender only asks to play, and is beginning Game itself.
	Inputs     []input
	Admits     []admission
	Seats      []seatView // These are the seats as the sender begins its game tick.
	Sum        format.Checksum
	EarlierSum *format.Checksum // It is of the game tick before Sum's, if no packet has had that.
}

// An Intro has the sender's settings, and tells which lockstep this is.
type Intro struct {
	MaxDelay int64
	Period   time.Duration
	Presence bool
	Rules    format.Rules
	Start    *Start // Only a founder has one.
	Lockstep uint64 // This is the lockstep's name, once the sender knows that.
	Founding uint64 // It sums up where the lockstep was founded. It comes with the name.
}

type input struct {
	JSON []byte
	Call bool // It is from Call.
}

func (p *Packet) delay() int64 { return p.Delay + p.Extra }

// sent returns the game tick that the sender was beginning.
func (p *Packet) sent() int64 { return p.Game - p.delay() }

// sums yields the checksums by rising game tick.
func (p *Packet) sums(yield func(game int64, _ format.Checksum) bool) {
	if p.EarlierSum == nil || yield(p.sent()-2, *p.EarlierSum) {
		yield(p.sent()-1, p.Sum)
	}
}

// A Start is where a lockstep was founded. All founders must have the same game tick and inputs.
type Start struct {
	Game    int64
	Opening int64 // This is the first game tick that has packets.
	// Name is random, and differs between founders. The lockstep gets that of the first one whose first packet counts.
	Name uint64
	// These sum up the inputs. Scheduled is 0 if a job of Compute has yet to find its value, and is then not compared.
	Waiting   format.Checksum
	Scheduled format.Checksum
}

// founding sums up a Start, but for the name. A host that has restarted with any input of the old lockstep has another.
func (s *Start) founding() uint64 { return uint64(s.Waiting) + uint64(s.Game)*0x9e3779b97f4a7c15 }

// An admission is a peer's vote that another may play. One vote is enough.
type admission struct {
	Peer   int
	JoinID uint64
	Extra  int64 // It is to start with a delay of Delay+Extra.
}

// A seatView is what a packet tells of a seat.
type seatView struct {
	Vacant  bool
	JoinID  uint64
	From    int64 // The holder plays from this game tick on, which is still to come.
	Leaving bool  // No later packet of the holder counts.
	Until   int64 // See seat.until.
	Past    past
	Lag     *int32 // See inStep. It is in microseconds.
	Echo    *echo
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
	InboxSize int // the most inputs that a packet may have
	MaxInput  int // the most bytes that an input may have
}

func badPacket(from int, err error) error {
	return fmt.Errorf("match: the packet from peer %d is bad: %w", from, err)
}

// Decode reads a packet that has just come from a peer.
func (s *Settings) Decode(from int, data []byte, now time.Time) (*Delivery, error) {
	if len(data) > maxPacket {
		return nil, badPacket(from, fmt.Errorf("it is over the limit of %d bytes", maxPacket))
	}
	switch version := versionOf(data); {
	case version < 1:
		return nil, badPacket(from, errors.New("it has no version"))
	case version != packetVersion:
		age := map[bool]string{true: "an older", false: "a newer"}[version < packetVersion]
		return nil, fmt.Errorf("match: peer %d runs %s release of gametick: its packets have version %d, and ours %d", from, age, version, packetVersion)
	}
	d := &Delivery{from: from, size: len(data), crc: crc32.ChecksumIEEE(data), arrived: now}
	if err := d.packet.Parse(data, s.InboxSize); err != nil {
		return nil, badPacket(from, err)
	}
	for _, sent := range d.packet.Inputs {
		if len(sent.JSON) > s.MaxInput {
			return nil, badPacket(from, fmt.Errorf("an input is over the limit of %d bytes", s.MaxInput))
		}
		if !json.Valid(sent.JSON) {
			return nil, badPacket(from, errors.New("an input is no JSON"))
		}
		line := format.Input{Game: d.packet.Game, Peer: from, Origin: format.Origin{Foreign: true, Ordered: true, Call: sent.Call}, Value: sent.JSON}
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
	packet := &d.packet
	if err := p.checkSettings(packet, d.from); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	maxExtra := p.cfg.longestDelay() - p.cfg.Delay
	switch own := p.own(); {
	case packet.Extra < 0 || packet.Extra > maxExtra:
		return badPacket(d.from, errors.New("its delay is out of range"))
	case packet.Game > format.MaxTick || own != nil && packet.sent() > own.through: // it would have needed a packet that we have not sent
		return fmt.Errorf("%w: peer %d has sent inputs for %d", ErrTooFarAhead, d.from, packet.Game)
	case packet.Intro == nil && (packet.Asks || packet.Game == p.opening()):
		return badPacket(d.from, errors.New("it has no rules"))
	case !packet.Asks && len(packet.Seats) != len(p.seats):
		return fmt.Errorf("match: peer %d has a Count of %d, and this one of %d", d.from, len(packet.Seats), len(p.seats))
	case packet.Game < 0, packet.Asks && (packet.JoinID == 0 || len(d.inputs)+len(packet.Admits)+len(packet.Seats) > 0),
		!packet.Asks && !packet.Seats[d.from].heldBy(packet.JoinID):
		return badPacket(d.from, errors.New("it contradicts itself, or is another peer's"))
	}
	for _, a := range packet.Admits {
		if a.Peer < 0 || a.Peer >= len(p.seats) || a.JoinID == 0 || !packet.Seats[a.Peer].Vacant || a.Extra < 0 || a.Extra > maxExtra {
			return badPacket(d.from, fmt.Errorf("it admits peer %d", a.Peer))
		}
	}
	return nil
}

// checkSettings names the first in which a packet's sender differs.
func (p *Peer) checkSettings(packet *Packet, from int) error {
	if packet.Delay != p.cfg.Delay {
		return fmt.Errorf("peer %d has a Delay of %d, and this one of %d", from, packet.Delay, p.cfg.Delay)
	}
	if packet.Intro == nil {
		return nil
	}
	return p.checkIntro(packet.Intro, fmt.Sprint("peer ", from))
}

func (p *Peer) checkIntro(intro *Intro, who string) error {
	if err := p.cfg.Rules.Check(intro.Rules, who); err != nil {
		return err
	}
	theirs, ours, set := intro.Start, p.start, map[bool]string{false: "unset", true: "set"}
	switch {
	case intro.MaxDelay != p.cfg.MaxDelay:
		return fmt.Errorf("%s has a MaxDelay of %d, and this one of %d", who, intro.MaxDelay, p.cfg.MaxDelay)
	case intro.Period != p.cfg.Period:
		return fmt.Errorf("%s has a Config.Period of %v, and this one of %v", who, intro.Period, p.cfg.Period)
	case intro.Presence != (p.cfg.Presence != nil):
		return fmt.Errorf("%s has Game.Presence %s, and this game has it %s", who, set[intro.Presence], set[!intro.Presence])
	case theirs == nil || ours == nil:
	case theirs.Game != ours.Game:
		return fmt.Errorf("%s has the first game tick %d, and this one %d; all must load the same save", who, theirs.Game, ours.Game)
	case theirs.Waiting != ours.Waiting, theirs.Scheduled != ours.Scheduled && min(theirs.Scheduled, ours.Scheduled) != 0:
		return fmt.Errorf("%s has other starting inputs, waiting or scheduled; all must load the same save", who)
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
	size := o.bytes[in.Tick] + len(in.JSON) + 6 // with its length and its flag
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
