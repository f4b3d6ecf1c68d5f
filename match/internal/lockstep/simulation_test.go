package lockstep_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/internal/sweep"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/lockstep"
)

const maxSeats = 5

// A world is a hash of the inputs. Each player numbers its own, and applied counts them.
type world struct {
	next    int64
	hash    uint64
	applied [maxSeats]int
}

// A frame is a part of a recording: the world that it starts with, or a game tick's inputs and its result.
type frame struct {
	inputs []*history.Input
	after  world
}

// A message is on its way to the relay, or from there to a player. It is a packet, a frame for
// one joiner, or else the departure of its sender.
type message struct {
	packet *lockstep.Delivery // It is decoded once for all, since that takes most of the time.
	frame  *frame
	to     *link
}

func (m message) isDeparture() bool { return m.packet == nil && m.frame == nil }

// A link is one connection to the relay. What goes up keeps its order. Packets that come down
// overtake each other and come twice, but a departure comes after all that its peer has sent.
type link struct {
	up      []message
	down    [maxSeats][]message
	frames  []*frame
	source  *link   // This one sends it the recording.
	joiners []*link // It sends them a recording.
}

type player struct {
	*lockstep.Peer
	number  int
	link    *link // It is nil while the player is away.
	world   world
	wrong   bool // Its world has been tampered with, or comes from one that was.
	waiting history.InputsByTick
	sent    int
	nextDue int
	slow    bool // It gets few turns to act.
}

// A simulation plays the protocol with no loop and no goroutine. In each step one random thing happens.
type simulation struct {
	*testing.T
	seed     uint64
	random   *rand.Rand
	settings lockstep.Settings
	delay    int64
	players  []*player
	joinIDs  uint64
	steps    int
	wrongs   map[uint64]bool // These hashes are of worlds that were tampered with.
}

func (s *simulation) must(ok bool, format string, args ...any) {
	if !ok {
		s.Helper()
		s.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
	}
}

func (s *simulation) config(self int) lockstep.Config {
	return lockstep.Config{Settings: s.settings, Count: len(s.players), Self: self, Delay: s.delay}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), wrongs: map[uint64]bool{}}
	s.settings = lockstep.Settings{Input: reflect.TypeFor[int](), InboxSize: 3, MaxInput: 100}
	s.delay, s.players = 1+s.random.Int64N(3), make([]*player, 2+s.random.IntN(maxSeats-1))
	founders := 1 + s.random.IntN(len(s.players))
	for i := range s.players {
		p := &player{number: i}
		s.players[i] = p
		if i < founders {
			p.Peer, p.link = lockstep.Found(s.config(i), 0, 0), &link{}
			for free := founders; free < len(s.players); free++ {
				require.NoError(t, p.Drop(free))
			}
		}
	}
	return s
}

func (p *player) String() string {
	if p.link == nil {
		return "\naway"
	}
	return fmt.Sprintf("\nstate %d, wrong %v, sent %d, %+v, awaits %v", p.State(), p.wrong, p.sent, p.world, p.Awaited(p.world.next))
}

func (p *player) plays() bool { return p.link != nil && p.State() == lockstep.Playing }

// othersAreRight reports whether the match would have a right world without p.
func (s *simulation) othersAreRight(p *player) bool {
	return slices.ContainsFunc(s.players, func(other *player) bool { return other != p && other.plays() && !other.wrong })
}

func (s *simulation) leave(p *player) {
	p.link = nil
	p.Leave()
	for _, to := range s.players {
		if to.link != nil {
			to.link.down[p.number] = append(to.link.down[p.number], message{})
		}
	}
}

func (s *simulation) join(p *player) {
	by := s.players[s.random.IntN(len(s.players))]
	notDropped := func(other *player) bool { return other.link != nil && len(other.link.down[p.number]) > 0 }
	if !by.plays() || slices.ContainsFunc(s.players, notDropped) {
		return
	}
	s.joinIDs++
	p.Peer, p.link = lockstep.Join(s.config(p.number), s.joinIDs, p.Peer), &link{source: by.link}
	by.link.joiners = append(by.link.joiners, p.link)
	by.link.up = append(by.link.up, message{frame: &frame{after: by.world}, to: p.link})
}

// relay passes on the first message of a player to those who are connected now.
func (s *simulation) relay(p *player) {
	if len(p.link.up) == 0 {
		return
	}
	m := p.link.up[0]
	p.link.up = p.link.up[1:]
	if m.frame != nil {
		m.to.frames = append(m.to.frames, m.frame)
		return
	}
	for _, to := range s.players {
		if to != p && to.link != nil {
			to.link.down[p.number] = append(to.link.down[p.number], m)
		}
	}
}

func (s *simulation) deliver(p *player, from int) {
	queue := &p.link.down[from]
	if len(*queue) == 0 {
		return
	}
	at := s.random.IntN(min(3, len(*queue)))
	if slices.ContainsFunc((*queue)[:at+1], message.isDeparture) {
		at = 0
	}
	m := (*queue)[at]
	if m.isDeparture() || s.random.IntN(20) > 0 {
		*queue = slices.Delete(*queue, at, at+1)
	}
	if m.isDeparture() {
		s.must(p.Drop(from) == nil, "Drop has failed")
		return
	}
	err := p.Receive(m.packet)
	s.must(err == nil, "player %d: %v", p.number, err)
}

func (s *simulation) send(p *player) {
	number := p.sent
	in, err := history.NewInput(&number, 100)
	s.must(err == nil, "%v", err)
	in.Tick, in.Peer = p.FirstOpen(), p.number
	if waiting := p.waiting.All(); len(waiting) > 0 {
		in.Tick = max(in.Tick, waiting[len(waiting)-1].Tick)
	}
	if p.Send(in) {
		p.waiting.Add(in)
		p.sent++
	}
}

// apply plays a game tick. In a right world, each player's inputs come once and in order.
func (s *simulation) apply(p *player, inputs []*history.Input) {
	w := &p.world
	for _, in := range inputs {
		number := *in.Value.(*int)
		s.must(p.wrong || number == w.applied[in.Peer], "player %d gets input %d of player %d in game tick %d, after %d", p.number, number, in.Peer, w.next, w.applied[in.Peer])
		w.applied[in.Peer]++
		w.hash = w.hash*1099511628211 + uint64(number*maxSeats+in.Peer)
	}
	w.hash = w.hash*31 + 1
	s.wrongs[w.hash] = s.wrongs[w.hash] || p.wrong
	p.End(w.next, format.Checksum(w.hash))
	w.next++
	for _, joiner := range p.link.joiners {
		p.link.up = append(p.link.up, message{frame: &frame{inputs, *w}, to: joiner})
	}
}

// replay plays a frame of the recording.
func (s *simulation) replay(p *player) {
	l := p.link
	if len(l.frames) == 0 {
		if !slices.ContainsFunc(s.players, func(other *player) bool { return other.link == l.source }) {
			s.leave(p) // the recording is cut off
		}
		return
	}
	f := l.frames[0]
	l.frames = l.frames[1:]
	if p.State() == lockstep.Waiting {
		p.world, p.wrong, p.waiting = f.after, s.wrongs[f.after.hash], history.InputsByTick{}
		p.StartReplaying()
		return
	}
	s.apply(p, f.inputs)
	if p.world != f.after {
		s.leave(p)
	}
}

// act lets a player do what a match would.
func (s *simulation) act(p *player) {
	switch dispute := p.Dispute(); {
	case p.JoinErr() != nil:
		s.must(p.wrong, "the join of player %d has failed: %v", p.number, p.JoinErr())
		s.leave(p)
	case dispute != nil:
		other := s.players[dispute.Peer]
		switch {
		case len(p.link.down[other.number]) > 0 || other.link == nil: // a departure may be on its way
		case p.wrong:
			s.leave(p)
		default:
			s.must(other.wrong, "player %d is right, and has a dispute with one that is right too: %+v", p.number, dispute)
			s.leave(other)
		}
	case p.State() <= lockstep.Replaying:
		if !p.SwitchToPackets(p.world.next) {
			s.replay(p)
		}
	case p.plays() && s.steps < p.nextDue: // the game has a pace, or no joiner could catch up
	case p.Horizon() >= p.world.next:
		p.nextDue = s.steps + 10*len(s.players)
		accepted, packet := p.Begin(time.Time{}, time.Second)
		for _, in := range accepted {
			p.waiting.Add(in)
		}
		if packet != nil {
			d, err := s.settings.Decode(p.number, packet.Encode(), time.Time{})
			s.must(err == nil, "%v", err)
			p.link.up = append(p.link.up, message{packet: d})
		}
		s.apply(p, slices.SortedStableFunc(slices.Values(p.waiting.Take(p.world.next)), func(a, b *history.Input) int { return a.Peer - b.Peer }))
	}
}

func (s *simulation) step(calm bool) {
	s.steps++
	p := s.players[s.random.IntN(len(s.players))]
	switch dice := s.random.IntN(200); {
	case p.link == nil:
		s.join(p)
	case dice < 50:
		s.relay(p)
	case p.slow && !calm && s.random.IntN(8) > 0:
	case dice < 140:
		for from := range s.players {
			if s.random.IntN(2) == 0 {
				s.deliver(p, from)
			}
		}
	case dice < 180:
		s.act(p)
	case calm:
	case dice < 192 && p.plays():
		s.send(p)
	case dice == 192 || dice == 193:
		p.slow = !p.slow
	case dice == 194 && s.othersAreRight(p), dice == 195 && !p.plays():
		s.leave(p)
	case dice == 196 && p.plays() && !p.wrong && s.othersAreRight(p) && s.random.IntN(2) == 0:
		p.world.hash, p.wrong = s.random.Uint64(), true
		s.wrongs[p.world.hash] = true
	}
}

// settled reports whether everybody plays in the right world, and has everybody's inputs.
func (s *simulation) settled(from int64) bool {
	for _, p := range s.players {
		if !p.plays() || p.wrong || p.world.next < from {
			return false
		}
		for _, sender := range s.players {
			if p.world.applied[sender.number] != sender.sent {
				return false
			}
		}
	}
	return true
}

// calmDown plays with no further mishap, until everybody has reached a game tick and settled.
func (s *simulation) calmDown(tick int64) {
	for steps := 0; !s.settled(tick); steps++ {
		s.must(steps < 100_000, "it does not settle: %v", s.players)
		s.step(true)
	}
}

func TestPeersAgreeWhateverHappensAndLoseNoInput(t *testing.T) {
	sweep.Seeds(t, 2000, func(t *testing.T, seed uint64) {
		s := newSimulation(t, seed)
		for range 500 * len(s.players) {
			s.step(false)
		}
		s.calmDown(0)
		s.calmDown(s.players[0].world.next + 3*s.delay + 2) // a difference would show by then
	})
}
