package match

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gametick/gametick"
)

// A joiner holds up to so many bytes of packets while it catches up.
const maxHeld = 64 << 20

var errJoining = fmt.Errorf("%w: this peer has not been admitted", ErrTooLate)

// A join is a peer's way into a running lockstep. It has three parts.
//
//  1. It plays another peer's recording, and keeps the packets that come meanwhile. Each says who plays.
//  2. Once it has everybody's packet for a game tick that it has reached, it plays by packets. When
//     it has caught up, it asks for its seat. Up to here nobody waits for it.
//  3. Those who hear that put an admission in their next packet. It plays from Delay game ticks after
//     the first game tick that has one.
type join struct {
	answer  chan<- error
	seats   map[int64][]seatLine // by the game tick that their sender was beginning
	hurries bool                 // it has started to catch up
	held    int                  // bytes
}

// Join makes this match a peer of a lockstep that is running, as one who is new or who comes back
// after the others have dropped it. It reads from r what a peer writes with [Match.RecordSoon], and
// catches up with frames going on. The others wait for it only from then on. Whatever the match was
// doing ends as in [Match.Reload], so it needs Game.SetWorld.
//
// From the call on, pass every peer's packets to Receive and every departure to Drop, with none
// missing after the first. The others must have dropped whoever had the number p.Self.
//
// The channel gets nil once the peer plays and Send works, and r can then be closed. Inputs that it
// had sent before it was dropped, and that did not count, are sent again. After an error,
// Join can be called again. A match that had left a lockstep or taken the recording's world stands still
// until then, and another goes on as it was. The others call Drop for a joiner
// that leaves, as for any peer.
func (m *Match[W, E, I]) Join(r io.Reader, p Peers) <-chan error {
	req := newRequest()
	l, err := m.newLockstep(p)
	switch {
	case err != nil:
		return req.refuse(err)
	case m.game.SetWorld == nil:
		return req.refuse(errNoSetWorld)
	}
	answer := req.answer
	l.ticket, l.next, l.join = 1+rand.Uint64N(1<<53-1), math.MinInt64, &join{answer: answer, seats: map[int64][]seatLine{}}
	req.answer, req.joins, l.queued = nil, true, true
	req.start = func() {
		l.queued = false
		if l.left {
			m.requests.finish(nil)
			return
		}
		m.readBeside(&stream{}, func(func() bool) func() { return l.open(r) })
	}
	m.change(func() {
		if m.closed || m.closing > 0 {
			answer <- gametick.ErrClosed
			return
		}
		m.leavePeers(errors.New("match: a later Join has replaced this one"))
		m.requests.stopReadingForJoin()
		m.peers = l
		m.enqueue(req)
	})
	return answer
}

// open reads the start of the recording. What it returns puts the match there.
func (l *lockstep[W, E, I]) open(r io.Reader) (then func()) {
	m := l.m
	var o opened[W]
	var cp *checkpoint[W, I]
	f, err := Open[W](r)
	if err == nil {
		o, err = use(f, &m.game, &m.rules)
	}
	if err == nil {
		cp, err = decodeInputs[W, I](o.start)
	}
	done := func(err error) {
		m.requests.finish(nil)
		if err != nil {
			l.fail(err)
		} else if !l.left {
			l.join.hurries = true
			m.FastForward(math.MaxInt64)
		}
	}
	if err != nil {
		return func() { done(err) }
	}
	j := &joiner[W, E, I]{m.newReplay(o.stream, o.decoder, cp.Next), l, agenda[I]{}}
	j.replay.accept = j.accept
	waiting := cp.waiting
	cp.waiting = nil
	return func() {
		l.takeOver()
		m.restart(cp, func() {
			m.source, m.history, m.played = j, history[W, I]{first: cp.Next}, true
			for _, e := range waiting {
				j.accept(e)
			}
		}, done)
	}
}

// takeOver keeps our own inputs of the lockstep before, which the others may lack.
func (l *lockstep[W, E, I]) takeOver() {
	before, _ := l.m.source.(*lockstep[W, E, I])
	if j, ok := l.m.source.(*joiner[W, E, I]); ok {
		before = j.peers
	}
	if before == nil || before.self != l.self {
		return
	}
	l.unconfirmed = slices.Clone(before.unconfirmed)
	for _, e := range l.m.inputs.waiting.all() {
		if !e.Foreign && !e.Common && before.plays {
			l.unconfirmed = append(l.unconfirmed, e)
		}
	}
}

func (l *lockstep[W, E, I]) joining() bool { return l.join != nil && !l.left }

func (l *lockstep[W, E, I]) answerJoin(err error) {
	if l.join == nil {
		return
	}
	if l.join.hurries {
		l.m.FastForward(math.MinInt64) // it has caught up, or never will
	}
	l.join.answer <- err
	l.join = nil
}

func (l *lockstep[W, E, I]) fail(err error) {
	if l != l.m.peers {
		return
	}
	l.m.leavePeers(err)
	l.m.requests.stopReadingForJoin()
}

// hold notes a packet that has been kept in the first part.
func (l *lockstep[W, E, I]) hold(d *delivery[I]) {
	if !l.joining() || l.join.seats == nil {
		return
	}
	l.join.seats[d.Game-l.delay] = d.Seats
	l.join.held += d.size
	if l.join.held > maxHeld {
		l.fail(fmt.Errorf("match: the join has not caught up within %d bytes of packets", maxHeld))
	}
}

// A joiner is the source in the first part of a join.
type joiner[W, E, I any] struct {
	*replay[W, E, I]
	peers *lockstep[W, E, I]
	ahead agenda[I] // inputs of the recording that are not due yet, and may come by packet too
}

func (j *joiner[W, E, I]) admit() (int64, int, error) { return 0, 0, errJoining }
func (j *joiner[W, E, I]) stopped() error             { return nil }

func (j *joiner[W, E, I]) accept(e *entry[I]) {
	if e = j.peers.adopt(e); e.Common {
		j.m.accept(e)
	} else {
		j.ahead.add(e)
	}
}

func (j *joiner[W, E, I]) begin(game int64) func() {
	j.replay.begin(game)
	for _, e := range j.ahead.take(game) {
		j.m.accept(e)
	}
	return nil
}

func (j *joiner[W, E, I]) end(s *step[I]) {
	j.peers.end(s)
	j.trySwitch()
}

func (j *joiner[W, E, I]) update() int64 {
	m, l := j.m, j.peers
	switch {
	case !l.joining() || m.requests.restarting:
	case m.halted != nil:
		l.fail(m.halted)
	case j.playedOut() && j.trySwitch(): // otherwise the loop may have started a game tick of the recording
		return l.update()
	case j.replay.stopped() != nil:
		l.fail(fmt.Errorf("match: the recording ended before the join had caught up: %w", j.replay.stopped()))
	}
	if l.left {
		return m.inputs.open - 1
	}
	return j.replay.update()
}

// trySwitch starts the second part, if there is a game tick that it can start from.
func (j *joiner[W, E, I]) trySwitch() bool {
	m, l := j.m, j.peers
	if !l.joining() || m.halted != nil {
		return false
	}
	for game := m.inputs.open; game > m.inputs.open-l.window(); game-- {
		if seats := l.join.seats[game-1]; seats != nil && l.hasPackets(game, seats) {
			l.takeSeats(game, seats)
			m.source = l
			m.history.forgetFrom(m.inputs.open)
			return true
		}
	}
	return false
}

// hasPackets reports whether everybody who is seated before a game tick has been heard for it.
// Their later packets are then sure to come.
func (l *lockstep[W, E, I]) hasPackets(game int64, seats []seatLine) bool {
	for i, line := range seats {
		if t := l.seats[i].find(line.Ticket); !line.Vacant && (line.From > game || t == nil || t.packets[game] == nil) {
			return false
		}
	}
	return true
}

func (l *lockstep[W, E, I]) takeSeats(game int64, seats []seatLine) {
	l.next, l.join.seats = game, nil
	for i, line := range seats {
		s := &l.seats[i]
		for _, t := range s.known {
			maps.DeleteFunc(t.packets, func(of int64, _ *delivery[I]) bool { return of < game })
		}
		s.until = line.Until
		if !line.Vacant {
			s.admit(line.Ticket, game)
		}
	}
}

// updateJoin is for the second part. The packets for game ticks that the recording has brought
// are only needed for the seats.
func (l *lockstep[W, E, I]) updateJoin() {
	for l.next < l.m.inputs.open && l.next <= l.horizon() && l.stopped() == nil {
		l.take(l.next)
	}
	switch {
	case l.m.halted != nil:
		l.fail(l.m.halted)
	case l.horizon() == math.MaxInt64:
		l.fail(errors.New("match: no peer is left to join"))
	}
}

// admitted ends the join as a game tick begins, and sends again what did not count before.
func (l *lockstep[W, E, I]) admitted(game int64) {
	again := l.unconfirmed
	l.unconfirmed, l.plays = nil, true
	first := game + l.delay
	for _, e := range again {
		if e.Tick < l.seats[l.self].until {
			continue
		}
		moved := *e
		moved.Tick = max(e.Tick, first)
		for len(l.m.inputs.waiting.byTick[moved.Tick]) >= l.m.cfg.InboxSize || !l.m.fitsPacket(&moved) {
			moved.Tick++
			first = moved.Tick
		}
		l.m.accept(&moved)
	}
	l.answerJoin(nil)
}

// neverCame is for a stint that was admitted, though it had left before this peer could hear of
// it. Nobody will call Drop for that, but the others' packets show that they went on without it.
func (l *lockstep[W, E, I]) neverCame(peer int) bool {
	t := l.seats[peer].playing
	if t.heard || peer == l.self || l.newest == nil || l.newest.Game-l.delay < t.from {
		return false
	}
	line := l.newest.Seats[peer]
	t.gone = (line.Vacant || line.Ticket != t.ticket) && line.Until <= t.from
	return t.gone
}
