package match

import (
	"errors"
	"slices"
)

// A seat remembers so many stints, so that it knows their late packets.
const keptStints = 8

// A seat is a peer's number, and those who have had it or asked for it.
type seat[I any] struct {
	playing *stint[I]   // nil while it is vacant
	known   []*stint[I] // the oldest first
	until   int64       // the game tick after the last one for which an earlier stint's packet counted
	inStep
}

// A stint is one stay of a peer in a match. Its ticket is 0 if it has played from the start.
type stint[I any] struct {
	ticket  uint64
	packets map[int64]*delivery[I] // by game tick, until that begins
	asked   int64                  // the game tick in which it last asked to play; -1 if it has not
	heard   bool                   // it is known to exist, so Drop will be called if it leaves
	gone    bool

	// Either of these stops the match until it is gone.
	differs   *DesyncError
	droppedUs error

	// Once it is admitted.
	admitted bool
	from     int64 // its first game tick
	through  int64 // every packet from there up to this game tick is in
}

func (s *seat[I]) find(ticket uint64) *stint[I] {
	if at := slices.IndexFunc(s.known, func(t *stint[I]) bool { return t.ticket == ticket }); at >= 0 {
		return s.known[at]
	}
	return nil
}

// stint returns the one with a ticket, which may be new.
func (s *seat[I]) stint(ticket uint64) *stint[I] {
	t := s.find(ticket)
	if t == nil {
		t = &stint[I]{ticket: ticket, packets: map[int64]*delivery[I]{}, asked: -1}
		s.known = append(s.known, t)
	}
	return t
}

// makeRoom forgets a stint that is over, if a new one needs its place.
func (s *seat[I]) makeRoom() error {
	if len(s.known) < keptStints {
		return nil
	}
	at := slices.IndexFunc(s.known, func(t *stint[I]) bool { return t != s.playing && (t.gone || t.admitted) })
	if at < 0 {
		return errors.New("it has asked to join too often without being dropped")
	}
	s.known = slices.Delete(s.known, at, at+1)
	return nil
}

// admit seats a stint, whose packets count from a game tick on.
func (s *seat[I]) admit(ticket uint64, from int64) {
	t := s.stint(ticket)
	s.playing, s.inStep = t, inStep{}
	t.admitted, t.from, t.through = true, from, from-1
	t.advance()
}

func (t *stint[I]) advance() {
	for t.admitted && t.differs == nil && t.packets[t.through+1] != nil {
		t.through++
	}
}

// take returns the packet for a game tick that begins, or nil. A stint that has none has left.
func (s *seat[I]) take(game int64) *delivery[I] {
	t := s.playing
	switch {
	case t == nil || game < t.from:
		return nil
	case game <= t.through:
		d := t.packets[game]
		delete(t.packets, game)
		return d
	case t.through >= t.from:
		s.until = t.through + 1
	}
	s.playing = nil
	clear(t.packets)
	return nil
}

// awaited reports whether the match cannot go past the stint's packets.
func (s *seat[I]) awaited() bool { return s.playing != nil && !s.playing.gone }

func (s *seat[I]) line(game int64) seatLine {
	l := seatLine{Vacant: s.playing == nil, Until: s.until}
	if t := s.playing; t != nil {
		l.Ticket, l.Lag = t.ticket, s.report()
		if t.from > game {
			l.From = t.from
		}
	}
	return l
}
