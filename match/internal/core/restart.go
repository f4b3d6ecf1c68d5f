package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
)

// restarts holds what the rest of the match needs to know about request.restart.
type restarts struct {
	needsJobsThrough int64 // The target checkpoint needs the values of the jobs that are due up to this age.
	count            int   // The number of restarts that have come too far to be undone.
}

// noRestartSinceLocked reports whether no restart has happened or begun since restarts.count had the
// given value.
func (m *Match) noRestartSinceLocked(count int) bool {
	return !m.mode.restarting && m.restarts.count == count
}

// restart puts the match at a checkpoint, and leaves the match's recordings and its lockstep. The
// caller must then give the match a source. The caller must also start a new history, unless the
// checkpoint is from the present history. If restart fails, nothing has changed.
//
// The old creatures must be removed before SetWorld is called, and Game.Creature may need the new
// world. So the old game is gone before those two functions have run, and restart puts the old game
// back if one of them fails.
func (r *request) restart(to *history.Checkpoint) error {
	m := r.m
	before := m.restarts.count
	m.restarts.needsJobsThrough = to.NeedsJobsThrough()
	m.mode.beginRestart()
	defer func() {
		m.mode.endRestart(m.restarts.count > before)
		if m.history.Oldest() == nil {
			m.forgetPastLocked()
		}
	}()

	// Store the present state, in case it has to be put back. The game gets a clone of the checkpoint's
	// snapshot, because the checkpoint may be needed again.
	var old history.State
	var inputs history.Pending
	target := to.State
	err := r.between(gametick.Coroutine("restart", func(yield func() bool) error {
		old, _ = m.loop.State(yield)
		inputs = to.Pending(func() { yield() })
		return nil
	}))
	empty := old
	empty.Creatures, empty.Owners = nil, nil
	if err == nil { // If the present world cannot be copied, the game must still be able to load a good world.
		err = r.call("Game.Clone", func() error { _ = m.clone(&old); return nil })
	}
	if err == nil {
		err = r.call("Game.Clone", func() error { return m.clone(&target) })
	}
	if err == nil {
		err = r.reset(empty, nil) // this also waits for the checkpoint's jobs
	}
	if err != nil {
		return err
	}

	code, err := r.setUp(target)
	if err != nil {
		r.putBack(old, target, code)
		return err
	}

	// Nothing can be put back after this.
	m.recorder.Leave(m.presentLocked(&old), r.kind == kindGoTo && !m.mode.readsRecording())
	m.leavePeersLocked()
	if r.kind != kindGoTo && r.kind != kindPersist {
		m.leaveCallersLocked(errors.New("the match has gone to another game, by Reload or Join"))
	}
	m.noteRestartLocked(r.kind == kindGoTo)
	m.restarts.count++
	m.latest, m.inputs = target.Snapshot, inputs
	m.history.ForgetUnfinished()
	return r.reset(target, code)
}

// creatureCode holds what Game.Creature has returned.
type creatureCode map[gametick.CreatureID]Code

// reset puts the loop at s, and waits until the loop is there.
func (r *request) reset(s history.State, code creatureCode) error {
	defer func() { r.m.holdsNext = s.Held }()
	if err := r.m.loop.Reset(s, func(id gametick.CreatureID) Code { return code[id] }); err != nil {
		return err
	}
	return r.between()
}

// setUp calls Game.SetWorld and Game.Creature for s. After an error, it returns the code of the
// creatures that it has made so far.
func (r *request) setUp(s history.State) (creatureCode, error) {
	game, code := &r.m.game, creatureCode{}
	if err := r.call("Game.SetWorld", func() error { game.SetWorld(s.Snapshot); return nil }); err != nil {
		return code, err
	}
	var missing error
	err := r.between(gametick.Each("Creature", s.Creatures, func(c gametick.CreatureState) error {
		defer func() { // also after a panic
			if code[c.ID] == nil && missing == nil {
				missing = fmt.Errorf("match: Game.Creature has no code for creature %d", c.ID)
			}
		}()
		if game.Creature != nil {
			code[c.ID] = game.Creature(c.ID)
		}
		return nil
	}))
	return code, cmp.Or(err, missing)
}

// putBack restores the old game after setUp has failed for target. If an old creature cannot be
// restored, the driver returns that error.
func (r *request) putBack(old, target history.State, made creatureCode) {
	onRemove := r.m.cfg.OnRemove
	_ = r.between(gametick.Each("OnRemove", target.Creatures, func(c gametick.CreatureState) error {
		if made[c.ID] != nil && onRemove != nil {
			onRemove(c.ID)
		}
		return nil
	}))
	code, _ := r.setUp(old)
	_ = r.reset(old, code) // if the loop is closed, there is nothing to put back
}

// startHistoryLocked forgets the log and the keyframes from before the present game tick.
func (m *Match) startHistoryLocked() {
	m.history = history.New(m.inputs.Next())
	m.forgetPastLocked()
}
