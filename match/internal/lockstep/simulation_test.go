package lockstep_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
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
	plays   [maxSeats]bool
	told    int // the number of inputs of Presence that it has had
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
	number     int
	link       *link // It is nil while the player is away.
	world      world
	wrong      bool // Its world has been tampered with, or comes from one that was.
	waiting    history.InputsByTick
	sent       int
	nextDue    int
	hashes     map[int64]uint64 // It has had these worlds since it last joined.
	playsSince int64
	slow       bool // It gets few turns to act.
}

// A simulation plays the protocol with no loop and no goroutine. In each step one random thing happens.
type simulation struct {
	*testing.T
	seed            uint64
	random          *rand.Rand
	settings        lockstep.Settings
	inputType       *history.InputType
	delay, maxDelay int64
	presence        [][2]*history.Input
	seen            *seen
	players         []*player
	joinIDs         uint64
	steps           int
	wrongs          map[uint64]bool // These hashes are of worlds that were tampered with.
}

func (s *simulation) must(ok bool, format string, args ...any) {
	if !ok {
		s.Helper()
		s.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
	}
}

func (s *simulation) config(self int) lockstep.Config {
	return lockstep.Config{Settings: s.settings, Count: len(s.players), Self: self, Delay: s.delay, MaxDelay: s.maxDelay, Presence: s.presence}
}

// now passes by a period in each few steps, so that the delays follow the queues.
func (s *simulation) now() time.Time {
	return time.Unix(0, 0).Add(time.Duration(s.steps) * period / time.Duration(20*len(s.players)))
}

const period = time.Second

// seen counts what the simulations have met, so that none of it goes untested.
type seen struct{ rises, falls, lateJoins, desyncs atomic.Int64 }

func newSimulation(t *testing.T, seed uint64, seen *seen) *simulation {
	s := &simulation{T: t, seed: seed, seen: seen, random: rand.New(rand.NewPCG(seed, 1)), wrongs: map[uint64]bool{}}
	s.settings = lockstep.Settings{Input: reflect.TypeFor[int](), InboxSize: 3, MaxInput: 100}
	s.inputType = history.NewInputType(s.settings.Input, s.settings.MaxInput)
	s.delay, s.players = 1+s.random.Int64N(3), make([]*player, 2+s.random.IntN(maxSeats-1))
	if seed%3 > 0 {
		s.maxDelay = s.delay + 1 + s.random.Int64N(6)
	}
	for peer := range s.players {
		gone, come := 2*peer, 2*peer+1
		s.presence = append(s.presence, [2]*history.Input{{Value: &gone}, {Value: &come}})
	}
	founders := 1 + s.random.IntN(len(s.players))
	for i := range s.players {
		p := &player{number: i, hashes: map[int64]uint64{}}
		s.players[i] = p
		if i < founders {
			p.Peer, p.link = lockstep.Found(s.config(i), lockstep.Start{Name: uint64(1 + i)}, 0), &link{}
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
	clear(p.hashes)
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
	err := p.Receive(m.packet.ArrivedAt(s.now()))
	s.must(err == nil, "player %d: %v", p.number, err)
}

func (s *simulation) send(p *player) {
	number := p.sent
	in, err := s.inputType.New(&number)
	s.must(err == nil, "%v", err)
	in.Tick, in.Peer, in.Call = p.FirstOpen(), p.number, number%3 == 1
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
		if in.Peer < 0 {
			peer, plays := number/2, number%2 == 1
			first := w.told < len(s.players)
			s.must(p.wrong || first && peer == w.told && w.next == s.delay || !first && plays != w.plays[peer], "player %d is told %d in %+v", p.number, number, w)
			w.plays[peer], w.told, w.hash = plays, w.told+1, w.hash*37+uint64(number)
			continue
		}
		s.must(p.wrong || w.plays[in.Peer], "player %d gets an input of player %d, who does not play", p.number, in.Peer)
		s.must(p.wrong || number == w.applied[in.Peer], "player %d gets input %d of player %d in game tick %d, after %d", p.number, number, in.Peer, w.next, w.applied[in.Peer])
		s.must(in.Call == (number%3 == 1), "player %d is wrong about whether input %d is from Call", p.number, number)
		w.applied[in.Peer]++
		w.hash = w.hash*1099511628211 + uint64(number*maxSeats+in.Peer)
	}
	w.hash = w.hash*31 + 1
	s.wrongs[w.hash] = s.wrongs[w.hash] || p.wrong
	p.End(w.next, format.Checksum(w.hash))
	p.hashes[w.next] = w.hash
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
			s.checkDispute(p, other, dispute)
			s.leave(other)
		}
	case p.State() <= lockstep.Replaying:
		if !p.SwitchToPackets(p.world.next) {
			s.replay(p)
		}
	case p.plays() && s.steps < p.nextDue: // the game has a pace, or no joiner could catch up
	case p.Horizon() >= p.world.next:
		p.nextDue = s.steps + 10*len(s.players)
		joins := !p.plays()
		accepted, packets := p.Begin(s.now(), s.speedOf(p))
		s.note(p, packets, joins)
		for _, in := range accepted {
			p.waiting.Add(in)
		}
		for _, packet := range packets {
			d, err := s.settings.Decode(p.number, packet.Encode(), s.now())
			s.must(err == nil, "%v", err)
			p.link.up = append(p.link.up, message{packet: d})
		}
		s.apply(p, slices.SortedStableFunc(slices.Values(p.waiting.Take(p.world.next)), func(a, b *history.Input) int { return a.Peer - b.Peer }))
	}
}

// speedOf returns the length of a player's game ticks. It changes now and then, which drives each one's delay up and down.
func (s *simulation) speedOf(p *player) time.Duration {
	if (s.steps/(150*len(s.players))+p.number)%3 == 0 {
		return period / 16
	}
	return 16 * period
}

func (s *simulation) note(p *player, packets []*lockstep.Packet, joins bool) {
	if !p.plays() {
		return
	}
	if joins {
		p.playsSince = p.world.next
	}
	delay := p.FirstOpen() - p.world.next - 1
	s.must(len(packets) <= 2 && delay >= s.delay && delay <= max(s.delay, s.maxDelay), "player %d sends %d packets with a delay of %d", p.number, len(packets), delay)
	switch {
	case len(packets) == 2:
		s.seen.rises.Add(1)
	case len(packets) == 0:
		s.seen.falls.Add(1)
	case joins && delay > s.delay:
		s.seen.lateJoins.Add(1)
	}
}

// checkDispute holds the game tick that a dispute names against the two players' worlds.
func (s *simulation) checkDispute(p, other *player, d *lockstep.Dispute) {
	differ := func(game int64) bool {
		ours, known := p.hashes[game]
		theirs, knownToo := other.hashes[game]
		return known && knownToo && ours != theirs
	}
	if !d.DroppedUs && other.plays() {
		s.seen.desyncs.Add(1)
		s.must(differ(d.Tick) && (!differ(d.Tick-1) || d.Tick <= other.playsSince), "player %d names game tick %d of player %d", p.number, d.Tick, other.number)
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
			if p.world.applied[sender.number] != sender.sent || !p.world.plays[sender.number] {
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
	seen := new(seen)
	t.Cleanup(func() {
		t.Log(seen.rises.Load(), seen.falls.Load(), seen.lateJoins.Load(), seen.desyncs.Load())
		require.Positive(t, min(seen.rises.Load(), seen.falls.Load(), seen.lateJoins.Load(), seen.desyncs.Load()))
	})
	sweep.Seeds(t, 1500, func(t *testing.T, seed uint64) {
		s := newSimulation(t, seed, seen)
		for step := range 900 * len(s.players) {
			s.step(seed%2 == 0 && step/len(s.players)%300 < 200) // a delay falls only after a calm time
		}
		s.calmDown(0)
		s.calmDown(s.players[0].world.next + 3*max(s.delay, s.maxDelay) + 2) // a difference would show by then
	})
}
