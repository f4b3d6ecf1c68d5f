package match

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gametick/gametick"
)

var (
	errNoSetWorld = errors.New("match: Game.SetWorld is nil, so the match cannot be put at another game tick")
	errInLockstep = errors.New("match: a lockstep cannot go to another game tick until it has stopped")
)

// Reload puts a save into the running match, at any moment. The driver, the speed and a
// pause stay. The old creatures get OnRemove, SetWorld and Creature are called, and frames
// show the save at once. Recordings end whole, and a replay becomes a live match.
//
// The rest of the file is read on another goroutine, so its reader must stay open until the
// channel has its one value. A file that cannot be loaded changes nothing. A lockstep
// refuses until it has stopped.
func (m *Match[W, E, I]) Reload(f *File[W]) <-chan error {
	r := newRequest()
	if m.game.SetWorld == nil {
		return r.refuse(errNoSetWorld)
	}
	m.change(func() {
		if m.inLockstep() {
			r.refuse(errInLockstep)
			return
		}
		o, err := use(f, &m.game, nil)
		if err != nil {
			r.refuse(err)
			return
		}
		r.start = func() {
			m.readBeside(o.stream, func(func() bool) func() {
				cp, err := readSave[W, I](o)
				return func() { m.reload(cp, err) }
			})
		}
		m.enqueue(r)
	})
	return r.answer
}

// reload needs m.mu.
func (m *Match[W, E, I]) reload(cp *checkpoint[W, I], err error) {
	if err == nil && m.inLockstep() {
		err = errInLockstep
	}
	if err != nil {
		m.requests.finish(err)
		return
	}
	m.restart(cp, func() {
		m.history, m.played = history[W, I]{first: cp.Next}, false
		m.goLive()
	}, m.requests.finish)
}

// goLive makes the game its own source, from the next game tick on. It needs m.mu.
func (m *Match[W, E, I]) goLive() {
	m.leavePeers(nil)
	m.source, m.halted = live[I]{&m.inputs}, nil
	m.history.forgetFrom(m.inputs.open)
}

// A restart puts a match at a checkpoint, in tasks of Between.
//
// The old creatures must have left before SetWorld, and Game.Creature may need the new
// world. So if that has no code for a creature, the old world is put back.
type restart[W, E, I any] struct {
	*Match[W, E, I]
	to      *checkpoint[W, I]
	install func()      // called under the lock when there is no way back
	done    func(error) // called under the lock at the end

	old       gametick.State[W]
	scheduled agenda[I]
	code      map[gametick.CreatureID]gametick.Creature[W, E]
}

// restart needs m.mu.
func (m *Match[W, E, I]) restart(to *checkpoint[W, I], install func(), done func(error)) {
	r := &restart[W, E, I]{Match: m, to: to, install: install, done: done}
	m.requests.restarting, m.requests.needsJobsThrough = true, to.lastDue
	m.between(
		gametick.Coroutine("restart", func(yield func() bool) error {
			r.old, _ = m.State(yield)
			r.scheduled = to.scheduled.clone(func() { yield() })
			return nil
		}),
		gametick.Do("Clone", func() error { r.old.Snapshot = m.clone(r.old.Snapshot); return nil }),
		gametick.Do("restart", r.removeCreatures),
	)
}

func (r *restart[W, E, I]) removeCreatures() error {
	empty := r.old
	empty.Snapshot, empty.Creatures, empty.Owners = r.Latest(), nil, nil
	err := r.Reset(empty, nil)
	r.setUp(r.to.State, true, r.commit)
	return err
}

// setUp makes the working world and the creatures' code for s, and then calls then.
func (r *restart[W, E, I]) setUp(s gametick.State[W], clone bool, then func(gametick.State[W]) error) {
	r.code = map[gametick.CreatureID]gametick.Creature[W, E]{}
	r.between(
		gametick.Do("Clone", func() error {
			if clone {
				s.Snapshot = r.clone(s.Snapshot)
			}
			return nil
		}),
		gametick.Do("SetWorld", func() error { r.game.SetWorld(s.Snapshot); return nil }),
		gametick.Each("Creature", s.Creatures, func(c gametick.CreatureState) error {
			if r.game.Creature == nil {
				return nil
			}
			if code := r.game.Creature(c.ID); code != nil {
				r.code[c.ID] = code
			}
			return nil
		}),
		gametick.Do("restart", func() error { return then(s) }),
	)
}

func (r *restart[W, E, I]) commit(s gametick.State[W]) error {
	if len(r.code) < len(s.Creatures) {
		r.putBack(s.Creatures)
		return nil
	}
	r.change(func() {
		r.endRecordings(&r.old)
		r.requests.restarts++
		r.jobs, r.halted, r.outside.cancelled = map[*job]struct{}{}, nil, 0
		r.inputs.start(s.Next, r.scheduled, r.to.waiting)
		r.history.keyframes = slices.DeleteFunc(r.history.keyframes, func(cp *checkpoint[W, I]) bool { return cp.unfinished > 0 })
		r.install()
		r.history.due = r.keyframeAfter(s.Next)
	})
	return r.finish(s, nil)
}

func (r *restart[W, E, I]) putBack(creatures []gametick.CreatureState) {
	made := r.code
	missing := creatures[slices.IndexFunc(creatures, func(c gametick.CreatureState) bool { return made[c.ID] == nil })].ID
	r.between(gametick.Each("OnRemove", creatures, func(c gametick.CreatureState) error {
		if made[c.ID] != nil && r.cfg.OnRemove != nil {
			r.cfg.OnRemove(c.ID)
		}
		return nil
	}))
	r.setUp(r.old, false, func(old gametick.State[W]) error {
		return r.finish(old, fmt.Errorf("match: Game.Creature has no code for creature %d", missing))
	})
}

func (r *restart[W, E, I]) finish(s gametick.State[W], result error) error {
	code := r.code
	err := r.Reset(s, func(id gametick.CreatureID) gametick.Creature[W, E] { return code[id] })
	r.between(r.locked("restart", func() {
		r.requests.restarting = false
		if len(r.history.keyframes) == 0 {
			r.forgetPast()
		}
		r.done(result)
	}))
	return err
}
