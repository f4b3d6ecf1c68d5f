package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// If a stream has delivered almost nothing for streamPatience, a seek takes that for the stream's
// present end.
const streamPatience = 250 * time.Millisecond

// GoTo asks for a seek.
func (m *Match) GoTo(tick int64) <-chan error {
	if m.game.SetWorld == nil {
		return refusal(errNoSetWorld)
	}
	return m.ask(callMove, func() (*request, error) {
		if last := m.lastRequestLocked(kindGoTo); last != nil {
			last.cancel(fmt.Errorf("match: a later GoTo has replaced this one: %w", context.Canceled))
		}
		return m.newRequest(kindGoTo, func(r *request) error { return r.goTo(min(max(tick, -1), format.MaxTick)) }), nil
	})
}

// goTo is the procedure of GoTo. It finds a starting point, restarts there, plays to the goal, and
// lands. A cancelled goTo does not land. The GoTo that has cancelled it goes on from wherever the match
// stands.
func (r *request) goTo(tick int64) error {
	m := r.m
	if m.inLockstepLocked() {
		return errInLockstep
	}
	r.playThrough(stand)

	from, err := r.findStart(tick)
	if err == nil {
		err = r.freezePicture(from)
	}
	if err == nil && from.checkpoint != nil {
		err = r.restartFrom(from)
	}
	if err == nil {
		err = r.playTo(from.target)
	}
	if err := r.land(); err != nil {
		return err
	}
	r.resumeRecording()
	return err
}

// land ends a seek. It first waits for the tasks that the last game tick has queued, which take that
// game tick's keyframe and restore its debts.
func (r *request) land() error {
	m := r.m
	r.playThrough(stand)
	if r.cancelled != nil || r.between() != nil || r.cancelled != nil {
		return cmp.Or(r.cancelled, gametick.ErrClosed)
	}
	m.loop.FastForward(m.inputs.Next() - 1)
	if m.mode.seeking && !m.mode.readsRecording() {
		m.goLiveLocked() // it was a rewind
		m.dropForgottenCallersLocked()
	}
	m.mode.endSeek()
	m.picture = nil
	return nil
}

// A start is where a seek plays from.
type start struct {
	target     int64               // the game tick that was asked for, or the nearest game tick that the match has
	checkpoint *history.Checkpoint // nil if the seek plays on from where the match stands
	log        *history.LogReader  // nil unless the checkpoint is from the file
}

// findStart picks the starting point that is nearest to the goal: the present game tick, a keyframe in
// memory, or a keyframe in the file.
func (r *request) findStart(tick int64) (start, error) {
	m := r.m
	if err := r.between(); err != nil || r.cancelled != nil {
		return start{}, cmp.Or(err, r.cancelled)
	}
	replay := m.mode.replay
	first, _ := m.spanLocked()
	if err := m.obstacleBeforeLocked(first); tick < first && err != nil {
		return start{}, err
	}
	target, lastInMemory := max(tick, first), m.history.End()-1
	if !m.mode.readsRecording() {
		target = min(target, lastInMemory)
	}
	next, keyframe := m.nearestInMemoryLocked(target)
	if replay == nil || replay.index == nil || target <= lastInMemory && target-next < int64(max(1, m.game.Keyframes)) {
		return start{target: target, checkpoint: keyframe}, nil
	}

	inFile := new(start)
	err := r.read(replay.reader.Stream().Local(), func(wanted func() bool) error {
		route, err := replay.index.Find(target, next, wanted)
		inFile.target = route.Target
		if err == nil && route.Checkpoint != nil && wanted() {
			inFile.checkpoint, inFile.log, err = history.ReadKeyframe(route, m.game.Types)
		}
		return err
	})
	if err != nil {
		return start{}, err
	}
	if inFile.checkpoint == nil {
		_, inFile.checkpoint = m.nearestInMemoryLocked(inFile.target)
	}
	return *inFile, nil
}

// obstacleBeforeLocked returns the reason why a seek cannot go further back than the game tick first.
// It returns nil if first is simply the start of the recording, or the oldest keyframe of a live match.
func (m *Match) obstacleBeforeLocked(first int64) error {
	r, reads := m.mode.replay, m.mode.readsRecording()
	switch {
	case reads && (r.index != nil || first < r.start):
		return nil
	case m.keyframes.lost != nil:
		return m.keyframes.lost
	case reads:
		return fmt.Errorf("match: the replay cannot go back beyond game tick %d, because its reader cannot seek; use a file or a bytes.Reader", first)
	case m.game.Keyframes == 0:
		return errors.New("match: Game.Keyframes is 0, so the match has no keyframe to go back to")
	}
	return nil
}

// nearestInMemoryLocked returns the first game tick that would have to be played to reach target, and
// the keyframe before that game tick. The keyframe is nil if the match can play on from where it
// stands, or if target cannot be reached from memory.
func (m *Match) nearestInMemoryLocked(target int64) (next int64, keyframe *history.Checkpoint) {
	next = math.MinInt64 / 2
	if here := m.inputs.Next(); here == target+1 || here <= target && m.mode.halt == nil {
		next = here
	}
	if keyframe = m.history.Nearest(target); keyframe != nil && keyframe.Next > next {
		return keyframe.Next, keyframe
	}
	return next, nil
}

// restartFrom restarts the match at the checkpoint of from, and makes the log after that checkpoint the
// source.
func (r *request) restartFrom(from start) error {
	m := r.m
	if err := r.restart(from.checkpoint); err != nil {
		return err
	}
	m.mode.beginSeek()
	switch before := m.mode.replay; {
	case from.log != nil:
		m.startHistoryLocked()
		m.mode.playLog(m.newReplay(from.log, before.index))
	case before == nil:
		m.mode.playLog(m.newReplay(nil, nil))
	default:
		before.tookRest = false
	}
	return nil
}

// playTo plays up to the end of a game tick, or as far as the log goes.
func (r *request) playTo(target int64) error {
	m := r.m
	if r.cancelled != nil {
		return r.cancelled
	}
	m.mode.beginSeek()
	m.loop.FastForward(target)
	r.playThrough(target)
	replay := m.mode.replay
	if replay == nil {
		return nil // a live match is there already
	}
	live := false // live is true once the stream has been seen waiting for its writer. No end of the file is coming then.
	over := func() bool {
		return m.tick == nil && (m.mode.halt != nil || replay.hasReached(target) || live && m.inputs.Next() > target)
	}
	for !over() {
		if err := r.await(func() bool { return over() || replay.waitsForStream() }); err != nil || over() {
			break
		}
		// The stream may be delivering a game that is still being played. The seek ends once the stream
		// delivers game ticks only slightly faster than real time.
		before := m.history.End()
		if r.awaitFor(streamPatience, over) != nil {
			break
		}
		if replay.reader.Stream().Waiting() && m.history.End()-before <= 1+2*int64(streamPatience/m.cfg.Period) {
			target, live = min(target, m.history.End()-1), true
			r.playThrough(target)
		}
	}
	switch stopped := replay.stopped(); {
	case r.cancelled != nil:
		return r.cancelled
	case m.mode.halt != nil:
		return m.mode.halt.err
	case m.inputs.Next() > target || errors.Is(stopped, history.ErrEnd) || errors.Is(stopped, format.ErrCut):
		return nil
	default:
		return stopped
	}
}

// Seeking reports whether a GoTo, a Join or Persist has yet to be answered.
func (m *Match) Seeking() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.requests, func(r *request) bool { return r.kind.moves() && r.kind != kindReload && r.cancelled == nil })
}

// playsSeek reports whether the match is playing the game ticks of a seek.
func (m *Match) playsSeek() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.mode.seeking
}

// Span returns the first and the last game tick that GoTo can go to.
func (m *Match) Span() (first, last int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.mode.replay; r != nil && r.index != nil && r.reader.Stream().Local() {
		m.waitOnStoppedClockLocked(r.index.Built)
	}
	return m.spanLocked()
}

func (m *Match) spanLocked() (first, last int64) {
	last = m.history.End() - 1
	if r := m.mode.replay; r != nil && r.index != nil {
		first, lastInFile := r.index.Span()
		return first, max(last, lastInFile)
	}
	first = min(m.inputs.Next()-1, last)
	if oldest := m.history.Oldest(); oldest != nil {
		first = min(first, oldest.Next-1)
	}
	return first, last
}
