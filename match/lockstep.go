package match

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
)

// A lockstep is the source that takes each game tick's inputs from peers.
type lockstep[W, E, I any] struct {
	m         *Match[W, E, I]
	self      int
	delay     int64
	broadcast func([]byte)
	ticket    uint64 // our own

	seats  []seat[I]
	next   int64              // the first game tick whose packets have not been taken
	sums   map[int64]checksum // our own, of the last game ticks
	newest *packet            // that has come from anybody
	slower float64            // how much we are giving way
	plays  bool               // we have started, or have been admitted
	queued bool               // its Join waits for earlier requests, which must not take it for a lockstep
	left   bool               // we take no further part

	// Our own inputs that have been applied here, and that others may lack.
	unconfirmed []*entry[I]
	join        *join // nil unless we are still to be admitted
}

func (l *lockstep[W, E, I]) start(sum checksum, waiting []*entry[I]) {
	m := l.m
	for i, e := range waiting {
		waiting[i] = l.adopt(e)
		waiting[i].Common = true
	}
	m.inputs.start(m.inputs.open, m.inputs.scheduled, waiting)
	l.next, l.sums[m.inputs.open-1] = m.inputs.open, sum
	for i := range l.seats {
		l.seats[i].admit(0, l.next+l.delay)
		l.seats[i].playing.heard = true
	}
	m.source, m.peers, l.plays = l, l, true
	m.forgetPast()
}

// adopt returns a copy of an input from a file, as this peer sees it.
func (l *lockstep[W, E, I]) adopt(e *entry[I]) *entry[I] {
	adopted := *e
	adopted.Foreign = e.Peer != l.self
	return &adopted
}

// own returns our stint, or nil until we are admitted.
func (l *lockstep[W, E, I]) own() *stint[I] {
	if t := l.seats[l.self].playing; t != nil && t.ticket == l.ticket {
		return t
	}
	return nil
}

// window is for how many game ticks what a joiner needs is kept.
func (l *lockstep[W, E, I]) window() int64 { return 4*l.delay + 64 }

func (l *lockstep[W, E, I]) receive(from int, d *delivery[I]) error {
	if err := l.check(from, d); err != nil {
		return err
	}
	s := &l.seats[from]
	if !d.Asks && d.Game < l.next {
		return nil
	}
	if s.find(d.Ticket) == nil {
		if err := s.makeRoom(); err != nil {
			return fmt.Errorf("match: the packet from peer %d is bad: %w", from, err)
		}
	}
	t := s.stint(d.Ticket)
	switch had := t.packets[d.Game]; {
	case t.gone || t.differs != nil:
	case d.Asks:
		t.heard, t.asked = true, max(t.asked, d.Game)
	case had != nil && had.crc != d.crc:
		return fmt.Errorf("match: peer %d has sent two different packets for game tick %d", from, d.Game)
	case had == nil && l.plays && !t.admitted && int64(len(t.packets)) > 2*l.delay:
		return fmt.Errorf("match: peer %d plays without having been admitted", from)
	case had == nil && (!t.admitted || t == s.playing && d.Game >= t.from):
		t.heard, t.packets[d.Game] = true, d
		t.advance()
		s.hear(d.Game, d.Seats[l.self].Lag)
		if l.newest == nil || d.Game > l.newest.Game {
			l.newest = &d.packet
		}
		l.hold(d)
	}
	return nil
}

func (l *lockstep[W, E, I]) repeats() bool           { return true }
func (l *lockstep[W, E, I]) recorded(int64) *step[I] { return nil }

func (l *lockstep[W, E, I]) admit() (int64, int, error) {
	if !l.plays {
		return 0, 0, errJoining
	}
	return l.m.inputs.open + l.delay, l.self, nil
}

func (l *lockstep[W, E, I]) stopped() error {
	if l.left {
		return nil
	}
	for i := range l.seats {
		if s := &l.seats[i]; s.awaited() && s.playing.differs != nil {
			return s.playing.differs
		}
	}
	return l.dropped()
}

// dropped says which peer has gone on without us, if any. The word of one that we have
// dropped does not count, or one wrong peer could stop all the others.
func (l *lockstep[W, E, I]) dropped() error {
	for i := range l.seats {
		if s := &l.seats[i]; s.awaited() && s.playing.droppedUs != nil {
			return s.playing.droppedUs
		}
	}
	return nil
}

func (l *lockstep[W, E, I]) update() int64 {
	if l.joining() {
		l.updateJoin()
	}
	if l.left || l.next < l.m.inputs.open {
		return min(l.next, l.m.inputs.open) - 1
	}
	return l.horizon()
}

// horizon returns the last game tick for which all packets are in.
func (l *lockstep[W, E, I]) horizon() int64 {
	horizon := int64(math.MaxInt64)
	for i := range l.seats {
		if s := &l.seats[i]; s.awaited() && !l.neverCame(i) {
			horizon = min(horizon, s.playing.through)
		}
	}
	return horizon
}

func (l *lockstep[W, E, I]) begin(game int64) func() {
	for _, e := range l.take(game) {
		l.m.accept(e)
	}
	dropped := l.dropped() != nil
	confirmed := func(e *entry[I]) bool { return e.Tick <= game-l.delay && !dropped } // or the others could not have come this far
	if l.plays {
		l.unconfirmed = append(slices.DeleteFunc(l.unconfirmed, confirmed), l.ownInputs(game)...)
	}
	out := l.nextPacket(game)
	if out == nil || l.left {
		return nil
	}
	return func() {
		data, _ := json.Marshal(out) // it holds only numbers, and JSON that has been checked
		l.broadcast(data)
	}
}

// take uses up a game tick's packets, and returns the other peers' inputs. Every peer comes to
// the same seats by it.
func (l *lockstep[W, E, I]) take(game int64) (inputs []*entry[I]) {
	period := l.period()
	for i := range l.seats {
		if t := l.seats[i].playing; t != nil && i != l.self && game >= t.from && game <= t.through {
			l.measureLag(&l.seats[i], t.packets[game], period)
		}
	}
	var admits []admission
	for i := range l.seats {
		d := l.seats[i].take(game)
		if d == nil {
			continue
		}
		t := l.seats[i].playing
		inputs, admits = append(inputs, d.entries...), append(admits, d.Admits...)
		own, seat := l.own(), d.Seats[l.self]
		if own != nil && game >= own.from && (seat.Vacant || seat.Ticket != l.ticket) && t.droppedUs == nil {
			t.droppedUs = fmt.Errorf("%w, which has dropped this one; Join again, or Drop that peer", &DesyncError{Tick: game - l.delay, Peer: i})
		}
		if sum, known := l.sums[game-l.delay-1]; known && sum != d.Sum {
			t.differs, t.through = &DesyncError{Tick: game - l.delay - 1, Peer: i}, game
		}
	}
	for _, a := range admits {
		if s := &l.seats[a.Peer]; s.playing == nil && (s.find(a.Ticket) == nil || !s.find(a.Ticket).admitted) {
			s.admit(a.Ticket, game+l.delay)
		}
	}
	l.next = game + 1
	l.giveWay(period)
	return inputs
}

// ownInputs returns those for a game tick that go by packet.
func (l *lockstep[W, E, I]) ownInputs(game int64) (own []*entry[I]) {
	for _, e := range l.m.inputs.waiting.byTick[game] {
		if !e.Foreign && !e.Common {
			own = append(own, e)
		}
	}
	return own
}

// nextPacket returns what to broadcast as a game tick begins, or nil.
func (l *lockstep[W, E, I]) nextPacket(game int64) *packet {
	out := &packet{Version: packetVersion, Delay: l.delay, Rules: &l.m.rules, Ticket: l.ticket, Game: game + l.delay, Sum: l.sums[game-1]}
	own := l.own()
	switch {
	case own == nil && l.horizon() > game+l.delay:
		return nil // it has yet to catch up
	case own == nil:
		out.Asks, out.Game = true, game
		return out
	case l.joining():
		l.admitted(game)
	}
	for i := range l.seats {
		s := &l.seats[i]
		out.Seats = append(out.Seats, s.line(game))
		asks := func(t *stint[I]) bool { return !t.gone && !t.admitted && t.asked >= max(0, game-l.window()) }
		if at := slices.IndexFunc(s.known, asks); at >= 0 && s.playing == nil {
			out.Admits = append(out.Admits, admission{i, s.known[at].ticket})
		}
	}
	own.packets[out.Game] = &delivery[I]{packet: *out, arrived: l.m.now()}
	own.advance()
	for _, e := range l.ownInputs(out.Game) {
		out.Inputs = append(out.Inputs, e.json)
	}
	return out
}

func (l *lockstep[W, E, I]) end(s *step[I]) {
	l.sums[s.game] = s.sum
	delete(l.sums, s.game-l.window()-l.delay-2)
}
