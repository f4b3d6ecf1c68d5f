package match

import (
	"cmp"
	"slices"
)

const keptKeyframes = 64

// A history is the part of the match that is in memory: the log from the oldest keyframe
// on, and in a replay as far as it has been read. A keyframe is a checkpoint along the log.
type history[W, I any] struct {
	first     int64 // the game tick of steps[0]
	steps     []*step[I]
	keyframes []*checkpoint[W, I] // the oldest first
	due       int64               // the next keyframe is to stand before this game tick
	starting  bool                // the first keyframe has been asked for
}

// end returns the game tick after the last step.
func (h *history[W, I]) end() int64 { return h.first + int64(len(h.steps)) }

func (h *history[W, I]) at(game int64) *step[I] {
	if game < h.first || game >= h.end() {
		return nil
	}
	return h.steps[game-h.first]
}

// add takes the step after the last one. Of one that it has, it notes what was accepted.
func (h *history[W, I]) add(s *step[I]) {
	switch had := h.at(s.game); {
	case had != nil:
		had.accepted = s.accepted
	case s.game == h.end():
		h.steps = append(h.steps, s)
	default:
		*h = history[W, I]{first: s.game, steps: []*step[I]{s}}
	}
}

// forgetFrom drops a game tick and all that comes after it.
func (h *history[W, I]) forgetFrom(game int64) {
	h.steps = slices.Delete(h.steps, int(min(max(0, game-h.first), int64(len(h.steps)))), len(h.steps))
	h.keyframes = slices.DeleteFunc(h.keyframes, func(cp *checkpoint[W, I]) bool { return cp.Next > game })
}

// trim drops what is not needed any more, given the next game tick. Keyframes also go by age,
// or the log would grow while closures keep new ones from being taken.
func (h *history[W, I]) trim(next, interval int64) {
	for len(h.keyframes) > keptKeyframes || len(h.keyframes) > 0 && next-h.keyframes[0].Next > 2*keptKeyframes*interval {
		h.keyframes = slices.Delete(h.keyframes, 0, 1)
	}
	if len(h.keyframes) > 0 {
		next = min(next, h.keyframes[0].Next)
	}
	if n := min(next, h.end()) - h.first; n > 0 {
		clear(h.steps[:n])
		h.first, h.steps = h.first+n, h.steps[n:]
	}
}

func (h *history[W, I]) find(next int64) (at int, found bool) {
	return slices.BinarySearchFunc(h.keyframes, next, func(cp *checkpoint[W, I], next int64) int { return cmp.Compare(cp.Next, next) })
}

func (h *history[W, I]) keep(cp *checkpoint[W, I]) {
	if at, found := h.find(cp.Next); !found {
		h.keyframes = slices.Insert(h.keyframes, at, cp)
	}
}

// nearest returns the last keyframe from which a game tick can be reached, or nil.
func (h *history[W, I]) nearest(game int64) *checkpoint[W, I] {
	if at, _ := h.find(game + 2); at > 0 {
		return h.keyframes[at-1]
	}
	return nil
}

// keepsHistory reports whether there is any use for keyframes in memory.
func (m *Match[W, E, I]) keepsHistory() bool { return m.game.Keyframes > 0 && m.game.SetWorld != nil }

// keyframeAfter returns the next multiple of Game.Keyframes.
func (m *Match[W, E, I]) keyframeAfter(game int64) int64 {
	interval := max(1, int64(m.game.Keyframes))
	return game - game%interval + interval
}

// forgetPast drops the keyframes, and asks for a first one. It needs m.mu.
func (m *Match[W, E, I]) forgetPast() {
	h := &m.history
	h.keyframes = nil
	if started, _ := m.MidTick(); started && m.keepsHistory() {
		h.due = 0 // a task of Between would make a paused game tick go on
		return
	}
	if h.starting || !m.keepsHistory() {
		return
	}
	h.starting = true
	wanted := func() bool { h.starting = false; return !m.requests.restarting && len(h.keyframes) == 0 }
	m.captureBetween(wanted, func(cp *checkpoint[W, I], changed bool, err error) {
		h.due = 0
		if err == nil && !changed {
			cp.waiting, m.inputs.recent = m.inputs.waiting.all(), nil
			h.due = m.keyframeAfter(cp.Next)
			h.keep(cp)
		}
	})
}

// keepKeyframes comes at the end of each game tick. It needs m.mu.
func (m *Match[W, E, I]) keepKeyframes() {
	h, next, interval := &m.history, m.inputs.open, int64(m.game.Keyframes)
	h.trim(next, interval)
	if interval == 0 || next < h.due || m.halted != nil {
		return
	}
	h.due = m.keyframeAfter(next)
	if _, kept := h.find(next); (kept || !m.keepsHistory()) && !m.recording() {
		return
	}
	restarts := m.requests.restarts
	wanted := func() bool { return !m.requests.restarting && restarts == m.requests.restarts }
	m.captureBetween(wanted, func(cp *checkpoint[W, I], changed bool, err error) {
		if err != nil || changed {
			h.due = next + max(1, interval/10)
			return
		}
		cp.waiting = m.inputs.waitingAtTickEnd()
		if m.keepsHistory() {
			h.keep(cp)
			h.trim(next, interval)
		}
		m.recordKeyframe(cp)
	})
}
