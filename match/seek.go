package match

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// A seek on a stream that has given next to nothing for so long has reached its end for now.
const patience = 250 * time.Millisecond

// A seek is a GoTo. While it is not playing, the match stands.
type seek struct {
	asked, target int64 // game ticks; the target is one that the match has
	stage         stage
	moved         bool // it has restarted the match or played
	watching      bool // a timer is looking whether the stream has more
}

type stage int

const (
	planning stage = iota // in a task of Between
	searching
	restarting
	playing
	landing // in a task of Between
)

// GoTo makes Latest and the frames show the snapshot that a game tick published. One that
// [Match.Span] does not have means its nearer end. It plays from the nearest checkpoint, in
// slices and in a pause too, with frames going on. OnFault is not called meanwhile, so a game
// that seeks must not change its world there.
//
// In a live match it is a rewind: inputs that were accepted later are forgotten, and recordings
// end whole. It needs Game.SetWorld. Without Game.Keyframes, only a file that can seek can go
// back at all. A lockstep refuses until it has stopped.
//
// The channel gets one value. If a checkpoint or the log is damaged, that names the line, and the
// match stays where it was. If the next call is a GoTo too, and comes before this one has
// arrived, it replaces this one, whose error then wraps context.Canceled.
func (m *Match[W, E, I]) GoTo(tick int64) <-chan error {
	r := newRequest()
	if m.game.SetWorld == nil {
		return r.refuse(errNoSetWorld)
	}
	tick = min(max(tick, -1), maxTick)
	r.seek = &seek{asked: tick}
	r.start = func() {
		if m.inLockstep() {
			m.requests.finish(errInLockstep)
			return
		}
		m.leavePeers(nil)
		m.requests.seek = r.seek
		m.planSoon()
	}
	answer := r.answer
	m.change(func() {
		q := m.requests.queue
		if len(q) == 0 || q[len(q)-1].seek == nil {
			m.enqueue(r)
			return
		}
		last := q[len(q)-1]
		last.answer <- fmt.Errorf("match: a later GoTo has replaced this one: %w", context.Canceled)
		last.answer, last.seek.asked = answer, tick
		if last.seek.stage == searching || last.seek.stage == playing || last.seek.stage == landing {
			m.planSoon()
		}
	})
	return answer
}

// Seeking reports whether a GoTo has yet to arrive, or a Join is catching up. Game ticks then
// rush by, and a game may want to stay silent.
func (m *Match[W, E, I]) Seeking() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.requests.queue, func(r *request) bool { return r.seek != nil }) || m.peers != nil && m.peers.joining()
}

func (m *Match[W, E, I]) isSeekUnderWay() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests.seek != nil && m.requests.seek.moved
}

// Span returns the first and the last game tick that GoTo can go to, as far as is known yet.
// The first may be the one before the match's start, and stands for the snapshot that it began with.
func (m *Match[W, E, I]) Span() (first, last int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for r := m.replay(); r != nil && r.index != nil && !r.index.done && r.stream.local && m.onFakeTime(); {
		m.changed.Wait() // so that a test is exact
	}
	first, last = m.spanInMemory()
	if r := m.replay(); r != nil && r.index != nil {
		first, last = r.index.start.next-1, max(last, r.index.next-1)
	}
	return first, last
}

// spanInMemory needs m.mu.
func (m *Match[W, E, I]) spanInMemory() (first, last int64) {
	last = m.history.end() - 1
	first = min(m.inputs.open-1, last)
	if len(m.history.keyframes) > 0 {
		first = min(first, m.history.keyframes[0].Next-1)
	}
	return first, last
}

// planSoon needs m.mu.
func (m *Match[W, E, I]) planSoon() {
	q := &m.requests
	s := q.seek
	s.stage, q.reading, q.reads = planning, nil, q.reads+1
	m.between(m.locked("GoTo", func() {
		if q.seek == s && s.stage == planning {
			m.plan(s)
		}
	}))
}

// plan picks where to play from: here, a keyframe in memory, or one in the file. It needs m.mu.
func (m *Match[W, E, I]) plan(s *seek) {
	r := m.replay()
	first, last := m.spanInMemory()
	if r != nil && r.index != nil {
		first = r.index.start.next - 1
	}
	s.target = max(s.asked, first)
	if r == nil || r.stream == nil {
		s.target = min(s.target, last)
	}
	from, cp := m.nearestInMemory(s.target)
	if r != nil && r.index != nil && (s.target > last || s.target-from >= int64(max(1, m.game.Keyframes))) {
		m.searchFile(s, r.index, from)
		return
	}
	m.playFrom(s, cp, func() {})
}

// nearestInMemory returns the first game tick that would have to be played to reach target, and
// the keyframe before it. That is nil if it is where the match stands, or if there is no way.
func (m *Match[W, E, I]) nearestInMemory(target int64) (from int64, cp *checkpoint[W, I]) {
	from = math.MinInt64 / 2
	if here := m.inputs.open; here == target+1 || here <= target && m.halted == nil {
		from = here
	}
	if cp = m.history.nearest(target); cp != nil && cp.Next > from {
		return cp.Next, cp
	}
	return from, nil
}

// searchFile looks for a keyframe that is nearer than the game tick from. It needs m.mu.
func (m *Match[W, E, I]) searchFile(s *seek, x *index, from int64) {
	s.stage = searching
	target, known, cut := s.target, x.before(s.target), x.cut
	m.readBeside(x.stream, func(wanted func() bool) func() {
		scan := x.scanFrom(known)
		k, nearest := scan.search(known, target, cut, wanted)
		var cp *checkpoint[W, I]
		var log *decoder
		err := scan.check(max(from, k.next), target)
		if err == nil && k.next > from && wanted() {
			cp, log, err = readKeyframe[W, I](x, k)
		}
		return func() {
			s.target = nearest
			switch {
			case err != nil:
				if errors.Is(err, ErrCut) {
					x.cut = k.next // so that another try goes by the one before
				}
				m.landSoon(s, err)
			case cp == nil:
				_, kept := m.nearestInMemory(nearest)
				m.playFrom(s, kept, func() {})
			default:
				m.playFrom(s, cp, func() {
					r := m.newReplay(x.stream, log, cp.Next)
					m.source, m.history, r.index = r, history[W, I]{first: cp.Next}, x
				})
			}
		}
	})
}

// playFrom goes to a checkpoint, unless that is nil, and plays on to the target. It needs m.mu.
func (m *Match[W, E, I]) playFrom(s *seek, cp *checkpoint[W, I], install func()) {
	play := func() {
		s.stage, s.moved = playing, true
		m.FastForward(s.target)
	}
	if cp == nil {
		play()
		return
	}
	asked := s.asked
	s.stage = restarting
	m.restart(cp, func() {
		s.moved = true
		if m.replay() == nil {
			m.source = &replay[W, E, I]{m: m, accept: m.accept}
		}
		m.replay().tookRest = false
		install()
	}, func(err error) {
		switch {
		case s.asked != asked:
			m.planSoon()
		case err != nil:
			m.landSoon(s, err)
		default:
			play()
		}
	})
}

// updateSeek sees whether a seek that plays has arrived. It needs m.mu.
func (m *Match[W, E, I]) updateSeek() {
	s, r := m.requests.seek, m.replay()
	if s == nil || s.stage != playing || m.tick != nil {
		return
	}
	arrived := m.inputs.open > s.target
	switch {
	case m.halted != nil && r != nil:
		m.landSoon(s, m.halted)
	case arrived && (r == nil || r.index == nil || !r.starved()): // a file's last inputs and debts come after its last game tick
		m.landSoon(s, nil)
	case r == nil || r.playedOut() && (r.stream == nil || errors.Is(r.ended, ErrEnd) || errors.Is(r.ended, ErrCut)):
		m.landSoon(s, nil)
	case r.stopped() != nil:
		m.landSoon(s, r.stopped())
	case r.starved() && r.index == nil && !r.stream.local && !s.watching:
		m.watchStream(s, r)
	}
}

// watchStream ends a seek once the stream brings game ticks little faster than they are
// played live. It needs m.mu.
func (m *Match[W, E, I]) watchStream(s *seek, r *replay[W, E, I]) {
	s.watching = true
	before := m.history.end()
	time.AfterFunc(patience, func() {
		m.change(func() {
			s.watching = false
			if s.stage == playing && r.stream.reading.Load() > 0 && m.history.end()-before <= 1+2*int64(patience/m.cfg.Period) {
				s.target = min(s.target, m.history.end()-1)
			}
		})
	})
}

// landSoon ends a seek once the chores of its last game tick are done. It needs m.mu.
func (m *Match[W, E, I]) landSoon(s *seek, err error) {
	s.stage = landing
	q := &m.requests
	reads := q.reads
	m.between(m.locked("GoTo", func() {
		if q.reads != reads {
			return // a later GoTo has taken over
		}
		m.FastForward(m.inputs.open - 1)
		if r := m.replay(); s.moved && (r == nil || r.stream == nil) {
			m.goLive()
		}
		q.finish(err)
	}))
}
