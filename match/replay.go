package match

import (
	"cmp"
	"errors"
	"math"

	"github.com/gametick/gametick"
)

// The ways in which a replay ends, besides a [*DesyncError] and an error that names a damaged line.
var (
	// ErrEnd says that the whole recording has been played.
	ErrEnd = errors.New("match: the recording has ended")
	// ErrCut is wrapped, with the line, when a file stops before its end. Every
	// whole game tick before that has been played, and Waiting has the inputs that were not.
	ErrCut = errors.New("the file is cut off")
)

// How far a replay reads ahead. It goes further for a seek, and for a stream whose writer
// would otherwise wait.
const (
	nearSteps, farSteps = 64, 4096
	maxAheadBytes       = 8 << 20
)

// A replay is the source that plays the log in the match's history. A reader may add to that.
type replay[W, E, I any] struct {
	m      *Match[W, E, I]
	stream *stream       // nil in the rewind of a live match
	index  *index        // nil unless the stream can seek
	reader *logReader[I] // belongs to the goroutine while that runs
	accept func(*entry[I])

	reading  bool
	ended    error       // the reader has stopped for this reason
	rest     []*entry[I] // the inputs after the last game tick
	tookRest bool
}

// Replay returns a match that plays a recording, with the same worlds, lost turns
// and timeouts under any workers, pacing and speed. It waits for no timeout. The
// file gives Game.Initial, Config.FirstTick, Config.Shuffle and the creatures. The
// rules, Owner and Limits must be as they were, and Replay refuses what it can tell is not.
//
// The recording may still be being written: Run and Poll wait at the horizon while the reader
// has nothing. The drivers return [ErrEnd] or [ErrCut] at the end, and a [*DesyncError] after
// the first game tick whose checksum differs.
func Replay[W, E, I any](f *File[W], game Game[W, E, I], cfg gametick.Config) (*Match[W, E, I], error) {
	own := rulesOf(game.Version, cfg)
	o, err := use(f, &game, &own)
	if err != nil {
		return nil, err
	}
	cp, err := decodeInputs[W, I](o.start)
	if err != nil {
		return nil, err
	}
	m, err := newMatchAt(cp, game, cfg)
	if err != nil {
		return nil, err
	}
	m.change(func() {
		r := m.newReplay(o.stream, o.decoder, cp.Next)
		m.source = r
		if o.stream.seeker != nil && game.SetWorld != nil {
			r.index = m.startIndex(o.stream, o.decoder, cp.Next)
		}
		m.awaitLog()
	})
	return m, nil
}

func (m *Match[W, E, I]) newReplay(s *stream, d *decoder, next int64) *replay[W, E, I] {
	return &replay[W, E, I]{m: m, stream: s, reader: &logReader[I]{decoder: d, next: next}, accept: m.accept}
}

// GoLive ends a replay where it stands, also after it has stopped, and lets the
// game go on with inputs and verdicts of its own. Inputs that had been accepted by then stay.
// Nobody owes more than in the match, and at a keyframe or a whole recording's end just as much.
//
// It lifts the horizon, and does nothing else to a match that is live. It fails with
// [ErrMidTick]. A Run that has met the end of the recording still returns, and can be called again.
func (m *Match[W, E, I]) GoLive() (err error) {
	m.change(func() {
		switch started, _ := m.MidTick(); {
		case m.closed:
			err = gametick.ErrClosed
		case started || m.requests.seek != nil || m.requests.restarting:
			err = ErrMidTick
		default:
			m.horizon = math.MaxInt64
			if m.replay() != nil {
				m.goLive()
			}
		}
	})
	return err
}

// replay returns the source if that is a replay, or else nil. It needs m.mu.
func (m *Match[W, E, I]) replay() *replay[W, E, I] {
	r, _ := m.source.(*replay[W, E, I])
	return r
}

func (r *replay[W, E, I]) repeats() bool                { return true }
func (r *replay[W, E, I]) recorded(game int64) *step[I] { return r.m.history.at(game) }
func (r *replay[W, E, I]) end(*step[I])                 {}

func (r *replay[W, E, I]) admit() (int64, int, error) {
	return 0, 0, errors.New("match: a replay takes no input until GoLive")
}

func (r *replay[W, E, I]) begin(game int64) func() {
	for _, e := range r.recorded(game).accepted {
		r.accept(e)
	}
	return nil
}

// playedOut reports whether the match stands after the last step that has been read.
func (r *replay[W, E, I]) playedOut() bool {
	return r.m.inputs.open >= r.m.history.end() && r.m.tick == nil
}

// starved reports whether the match can go on only when the reader has more.
func (r *replay[W, E, I]) starved() bool { return r.stream != nil && r.ended == nil && r.playedOut() }

func (r *replay[W, E, I]) stopped() error {
	if r.playedOut() {
		return r.ended
	}
	return nil
}

func (r *replay[W, E, I]) update() int64 {
	if r.stopped() != nil && !r.tookRest && !r.m.requests.restarting {
		r.tookRest = true
		for _, e := range r.rest {
			r.accept(e)
		}
	}
	if r.stream != nil && !r.reading && r.ended == nil && r.wantsMore(2) {
		r.reading = true
		r.m.goRead(r.stream, r.read)
	}
	return r.m.history.end() - 1
}

// wantsMore reports whether what has been read ahead is under a fraction of the limits.
func (r *replay[W, E, I]) wantsMore(fraction int64) bool {
	m, steps := r.m, int64(farSteps)
	if r.stream.local && m.requests.seek == nil {
		steps = nearSteps
	}
	next, last := m.history.at(m.inputs.open), m.history.at(m.history.end()-1)
	return !m.closed && (next == nil || last.game-next.game < steps/fraction && last.offset-next.offset < maxAheadBytes/fraction)
}

// read is the goroutine. It ends when it is far enough ahead.
func (r *replay[W, E, I]) read() {
	for more := true; more; {
		s, mark, err := r.reader.read()
		if errors.Is(err, ErrEnd) && r.stream.local { // another reader may stay open after the end
			err = cmp.Or(r.reader.checkEnd(), err)
		}
		r.m.change(func() {
			if more = r.m.following() == r; more {
				r.deliver(s, mark, err)
			}
			more = more && err == nil && r.wantsMore(1)
			r.reading = more
		})
	}
}

// following returns the replay whose log the match plays, by itself or to join a lockstep. It needs m.mu.
func (m *Match[W, E, I]) following() *replay[W, E, I] {
	if j, ok := m.source.(*joiner[W, E, I]); ok {
		return j.replay
	}
	return m.replay()
}

func (r *replay[W, E, I]) deliver(s *step[I], mark *markLine, err error) {
	m := r.m
	switch {
	case err != nil:
		r.ended, r.rest = err, r.reader.accepted
	case s != nil:
		m.history.add(s)
	case len(mark.Creatures)+len(mark.Owners) > 0:
		if before := m.history.at(mark.Game - 1); before != nil {
			before.debts = mark
		}
		if m.inputs.open == mark.Game && m.tick == nil {
			m.restoreDebts(mark)
		}
	}
}

// awaitLog makes a replay from memory or a disk exact on fake time: the next game tick has
// always been read. It needs m.mu.
func (m *Match[W, E, I]) awaitLog() {
	for r := m.replay(); r != nil && r == m.replay() && r.starved() && r.stream.local && m.onFakeTime() && !m.closed; m.changed.Wait() {
		r.update()
	}
}

// expectsLog reports whether the match stands only for want of something that is being read. It needs m.mu.
func (m *Match[W, E, I]) expectsLog() bool {
	r := m.replay()
	if r == nil || m.closed {
		return false
	}
	return m.requests.reading != nil || r.starved() && (m.requests.seek != nil || m.halted == nil && m.inputs.open <= m.horizon)
}
