package match

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/gametick/gametick"
)

// A step is one game tick of the log.
type step[I any] struct {
	game     int64
	accepted []*entry[I] // after the game tick before it ended, and before this one did
	verdicts []gametick.Verdict
	sum      checksum
	summed   bool

	// Of a step from a file.
	version1 bool      // its default checksum is that of version 1
	offset   int64     // of its end
	debts    *markLine // after it; nil unless the file has them
}

func (s *step[I]) line() *tickLine {
	l := &tickLine{Game: s.game, Sum: s.sum}
	for _, v := range s.verdicts {
		if v.TimedOut {
			l.TimedOut = append(l.TimedOut, v.ID)
		} else {
			l.Lost = append(l.Lost, v.ID)
		}
	}
	return l
}

// A logReader reads the log of a file, and passes over the checkpoints along it.
type logReader[I any] struct {
	*decoder
	next     int64       // game tick
	accepted []*entry[I] // since the last step
}

// How the lines of a checkpoint along the log start.
var checkpointLines = []string{checkpointPrefix, `{"shared":`, `{"creature":`, `{"owner":`, `{"scheduled":`, `{"waiting":`}

const checkpointPrefix = `{"checkpoint":`

// read returns the next step or mark, or else the error that ends the log: ErrEnd, if it is whole.
func (r *logReader[I]) read() (*step[I], *markLine, error) {
	for inCheckpoint := false; ; {
		text, err := r.nextChecked()
		if err != nil {
			return nil, nil, err
		}
		kind := slices.IndexFunc(checkpointLines, func(start string) bool { return bytes.HasPrefix(text, []byte(start)) })
		if inCheckpoint = r.version > 1 && (kind == 0 || kind > 0 && inCheckpoint); inCheckpoint {
			continue
		}
		l, err := r.parse(text)
		if r.version == 1 {
			l.Input = l.Waiting
		}
		switch {
		case err != nil:
		case l.Input != nil && l.Input.Game >= r.next:
			err = r.accept(l.Input)
		case l.Tick != nil && l.Tick.Game == r.next:
			s, err := r.step(l.Tick)
			return s, nil, err
		case l.Mark != nil && l.Mark.Game == r.next && l.Mark.valid():
			return nil, l.Mark, nil
		case l.End != nil:
			err = ErrEnd
		default:
			err = r.fail(errOutOfPlace)
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

func (r *logReader[I]) accept(l *inputLine) error {
	e, err := entryOf[I](l)
	if err != nil {
		return r.fail(err)
	}
	r.accepted = append(r.accepted, e)
	return nil
}

func (r *logReader[I]) step(l *tickLine) (*step[I], error) {
	for i := range l.Inputs {
		if l.Inputs[i].Game != l.Game {
			return nil, r.fail(errOutOfPlace)
		}
		if err := r.accept(&l.Inputs[i]); err != nil {
			return nil, err
		}
	}
	s := &step[I]{game: l.Game, accepted: r.accepted, sum: l.Sum, summed: true, version1: r.version == 1, offset: r.offset}
	for _, id := range l.Lost {
		s.verdicts = append(s.verdicts, gametick.Verdict{ID: id})
	}
	for _, id := range l.TimedOut {
		s.verdicts = append(s.verdicts, gametick.Verdict{ID: id, TimedOut: true})
	}
	r.next, r.accepted = r.next+1, nil
	return s, nil
}

// markOf takes long for many creatures, so it is for a recorder's goroutine.
func markOf[W any](s *gametick.State[W]) *markLine {
	mark := &markLine{Game: s.Next}
	for _, c := range s.Creatures {
		if c.Debt > 0 && !c.HasOwner {
			mark.Creatures = append(mark.Creatures, accountLineOf(uint64(c.ID), c.Account))
		}
	}
	for _, o := range s.Owners {
		if o.Debt > 0 {
			mark.Owners = append(mark.Owners, accountLineOf(o.ID, o.Account))
		}
	}
	slices.SortFunc(mark.Owners, func(a, b *accountLine) int { return cmp.Compare(a.ID, b.ID) })
	return mark
}

func (m *markLine) valid() bool {
	return !slices.ContainsFunc(slices.Concat(m.Creatures, m.Owners), func(a *accountLine) bool { return a == nil || !a.valid() })
}

// restoreDebts gives a replay the debts that the match had. Its own are never higher, since
// it charges no time. It needs m.mu.
func (m *Match[W, E, I]) restoreDebts(mark *markLine) {
	restarts := m.requests.restarts
	restore := func(ledger gametick.Ledger) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if restarts == m.requests.restarts && !m.requests.restarting {
			_ = m.Restore(ledger) // a creature that is missing shows as a desync
		}
		return nil
	}
	m.requests.chores++
	m.between(
		gametick.Each("debts", mark.Creatures, func(a *accountLine) error {
			return restore(gametick.Ledger{Creatures: map[gametick.CreatureID]gametick.Account{gametick.CreatureID(a.ID): a.account()}})
		}),
		gametick.Each("debts", mark.Owners, func(a *accountLine) error {
			return restore(gametick.Ledger{Owners: map[uint64]gametick.Account{a.ID: a.account()}})
		}),
		m.locked("debts", func() { m.requests.chores-- }),
	)
}
