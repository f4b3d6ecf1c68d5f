package core

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/folder"
)

// Persist keeps the match in a directory.
func (m *Match) Persist(dir string) error {
	dir, err := absolutePath(dir, "Persist needs the path of a folder")
	if err != nil {
		return err
	}
	return m.PersistOn(folder.Dir(dir), dir)
}

// PersistOn is Persist on any disk. dir is the disk's name in errors. PersistOn acts as a driver: it
// opens the folder, recovers the match that is there, and begins a new file.
func (m *Match) PersistOn(disk folder.Disk, dir string) error {
	if m.game.SetWorld == nil {
		return errors.New("match: Game.SetWorld is nil, so the match could not be recovered")
	}
	return m.drive(func() (err error) {
		m.change(func() {
			if err = m.refusalLocked(callPersist); err == nil {
				m.mode.beginPersist()
			}
		})
		if err != nil {
			return err
		}
		defer m.change(m.mode.endPersist)

		opened, err := folder.Open(disk)
		if err != nil {
			return fmt.Errorf("match: %w", err)
		}
		k := &fileSchedule{Keeper: m.recorder.NewKeeper(opened)}
		found, err := m.readKept(opened, dir)
		defer func() {
			if m.kept == nil && (found == nil || !found.awaitsGoLive) {
				_ = k.Close() // err already says what has failed
			}
		}()
		if found != nil {
			found.files = k
			err = m.serve(kindPersist, func(r *request) error { return r.recover(found) })
		}
		if err != nil {
			return err
		}
		return m.keep(k, found)
	})
}

// acceptRecovery is GoLive for a recovery that has differed. It can be called again after an error.
func (m *Match) acceptRecovery() error {
	return m.drive(func() error {
		var rec *recovery
		m.change(func() {
			if m.mode.persist == differing && m.mode.stage == open {
				rec = m.mode.recovery
				m.mode.beginPersist()
			}
		})
		if rec == nil { // another call has come first
			return nil
		}
		defer m.change(m.mode.endPersist)
		name, err := rec.folder.Preserve()
		if err != nil {
			return fmt.Errorf("match: %s cannot be copied, so the recovery is not accepted: %w", rec.path, err)
		}
		if err := m.keep(rec.files, rec); err != nil {
			return err
		}
		slog.Warn("match: a recovery that differed has been accepted", "tick", rec.differsAt, "copy", filepath.Join(filepath.Dir(rec.path), name))
		return nil
	})
}

// keep is the part of Persist that follows the recovery. It begins a new file, waits until that file is
// safe, and plays the inputs that the last process has left waiting.
func (m *Match) keep(k *fileSchedule, found *recovery) error {
	err := m.serve(kindPersist, func(r *request) error {
		err := r.beginSafeFile(k)
		if err != nil && found != nil && len(found.ticks) > 0 { // The recovered world may be one that cannot be stored, so store the old checkpoint and its log.
			k.Start(found.first, found.ticksToKeep(), found.rest)
			err = r.awaitFile(k)
		}
		if err != nil {
			return err
		}
		_ = k.TakeFailure() // a later try has succeeded, so no driver should return that failure
		m.kept, k.finishThrough = k, stand
		m.mode.finishPersist()
		for _, in := range m.inputs.Waiting() {
			if found != nil && in.Tick < m.inputs.Next()+2 {
				k.finishThrough = in.Tick
			}
		}
		return nil
	})
	if err == nil && k.finishThrough != stand {
		err = m.serve(kindKeep, (*request).finishPersist)
	}
	if err == nil {
		m.change(m.mode.startAfresh)
	}
	return err
}

func (r *request) beginSafeFile(k *fileSchedule) error {
	if err := r.beginFile(k); err != nil {
		return err
	}
	return r.awaitFile(k)
}

func (r *request) awaitFile(k *fileSchedule) error {
	return cmp.Or(r.await(func() bool { return !k.Status().Busy }), k.Status().Failure)
}

// finishPersist plays the inputs of the last process, so that they do not arrive after the program has
// set itself up. It then makes those game ticks safe on disk, so that their effects do not happen
// again. The game has started by now, so a failure here is not Persist's error. The first driver call
// returns it.
func (r *request) finishPersist() error {
	m, k := r.m, r.m.kept
	r.stepAside() // a task may wait for a Sync, and the Sync may wait for a new file
	m.loop.FastForward(k.finishThrough)
	err := r.await(func() bool { return m.tick == nil && m.inputs.Next() > k.finishThrough })
	if err == nil {
		err = r.await(func() bool { return !k.asked && !k.Status().Busy })
	}
	if err != nil || k.suspended != nil {
		return err
	}
	k.asked = true
	_ = r.beginSafeFile(k) // k.Status has the error
	k.asked = false
	if status := k.Status(); status.Failure == nil && status.Obstacle != nil { // The old file goes on.
		m.driver.report(status.Obstacle)
		safe := m.syncLocked()
		_ = r.read(false, func(func() bool) error { return <-safe }) // a driver returns the sync's failure
	}
	return nil
}

// serve drives the loop until a procedure has ended. It goes on after errors and panics of the game's
// code.
//
// In a recovery, that repeats what happened when the game ticks were first played, and the checksums
// show whether the result is the same. If the procedure fails, the last of those errors may be the
// cause, so serve adds that error to the answer. In the live game ticks that follow the recovery, serve
// logs each error of a task.
func (m *Match) serve(k kind, procedure func(*request) error) error {
	r := m.newRequest(k, procedure)
	m.change(func() { m.requests = append(m.requests, r) })
	var last error
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(r.answer) == 0 {
		seen := m.updates
		var err error
		m.unlocked(func() { err = m.gameTickPastPanics() })
		// The mode decides, and not the procedure: the driver call that ends keep's first procedure may
		// already play a live game tick.
		if m.mode.persist == finishing && errors.As(err, new(*gametick.TaskError)) {
			m.unlocked(func() {
				slog.Warn("match: a task has failed while Persist played the inputs that were waiting", "err", err)
			})
		}
		if err != nil && !atHorizon(err) {
			last = err
		}
		for atHorizon(err) && m.updates == seen {
			m.changed.Wait()
		}
	}
	err := <-r.answer
	if err != nil && last != nil {
		return errors.Join(err, last)
	}
	return err
}

func (m *Match) gameTickPastPanics() (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicked("the game", p)
			slog.Warn("match: the game has panicked during a recovery", "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
		}
	}()
	return m.loop.GameTick()
}
