package core

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gametick/gametick/match/internal/history"
	"github.com/gametick/gametick/match/internal/record"
)

const (
	defaultFileTicks = 1000                   // the number of game ticks in a kept file if the Game does not say
	retryTime        = time.Second            // the game time between tries of a new file after a failure
	syncDelay        = 400 * time.Millisecond // the longest time from an input to the start of a sync, on the system clock
)

// A fileSchedule decides when a kept match begins a new file, and when the match syncs.
type fileSchedule struct {
	*record.Keeper
	asked         bool        // A request for a new file is under way.
	tried         int64       // The last new file was tried before this game tick.
	wait          int64       // The number of game ticks from tried to the next file. 0 means at once, even during a game tick.
	suspended     error       // If not nil, a panic may have left the world half changed, so no file is begun.
	rewound       bool        // The match has been rewound and has not played on. A new file would probably be rewound too.
	syncTimer     *time.Timer // nil unless an input waits for a sync that nobody has asked for
	finishThrough int64       // The last game tick that Persist plays for the waiting inputs of the last process.
	closed        bool
}

// updateKeptLocked asks for a new file if one is due.
func (m *Match) updateKeptLocked() {
	k := m.kept
	if k == nil || k.suspended != nil || m.mode.stage != open {
		return
	}
	if failure := k.TakeFailure(); failure != nil {
		m.driver.report(failure)
		k.wait = 0 // the first try comes at once, in a pause too
	}
	status, wait, since := k.Status(), k.wait, m.inputs.Next()-k.tried
	if status.Failure != nil {
		wait = min(wait, max(1, int64(retryTime/m.cfg.Period)))
	}
	due := status.Needed || wait == 0 || m.tick == nil && (since >= wait || since < 0)
	if due && (!k.rewound || status.Awaited) && !status.Busy && !m.movingLocked() {
		m.askForFileLocked()
	}
}

func (m *Match) askForFileLocked() {
	if k := m.kept; k != nil && !k.asked && k.suspended == nil && m.mode.stage != closed {
		k.asked = true
		m.requests = append(m.requests, m.newRequest(kindKeep, func(r *request) error {
			defer func() { k.asked = false }()
			return r.beginFile(k)
		}))
	}
}

// beginFile takes a checkpoint for a new file. If the world cannot be copied, the old file goes on.
func (r *request) beginFile(k *fileSchedule) error {
	m := r.m
	var c *capture
	err := k.Blocked()
	if err == nil {
		c, err = r.capture(func() {})
	}
	if k.suspended != nil {
		return nil
	}
	k.tried, k.wait = m.inputs.Next(), int64(cmp.Or(m.game.FileKeyframes, defaultFileTicks))
	switch {
	case errors.Is(err, history.ErrNoClone):
		k.Miss(err)
		return errors.Join(err, r.between(do("checkpoint", func() { m.recorder.WarnOfNoCheckpoint(k.tried, err) })))
	case err != nil:
		k.Miss(err)
		return err
	case m.spoiledLocked(c):
		k.wait = 1
		k.Miss(m.unlogged.err())
		return m.unlogged.err()
	}
	k.rewound = false
	k.Start(c.checkpoint, nil, nil)
	return nil
}

// Sync asks for the log so far to be made safe on disk.
func (m *Match) Sync() (answer <-chan error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kept == nil {
		return refusal(errors.New("match: Sync needs Persist"))
	}
	answer = m.syncLocked()
	if m.kept.Status().Needed {
		m.updateLocked()
	}
	return answer
}

// syncLocked asks for a sync. If the answer has to wait for a new file, the caller must call
// updateLocked afterwards.
func (m *Match) syncLocked() <-chan error {
	k := m.kept
	k.stopSyncTimer()
	answer := k.Sync()
	if k.suspended != nil {
		k.Miss(k.suspended)
	}
	return answer
}

// syncSoonLocked is called after each input. It starts a timer for a sync, so that a game that never
// calls Sync loses little in a power cut.
func (m *Match) syncSoonLocked() {
	k := m.kept
	if k == nil || k.syncTimer != nil || m.mode.seeking { // a seek's inputs are old ones
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(syncDelay, func() {
		m.change(func() {
			if k.syncTimer == timer {
				k.syncTimer = nil
				if k.Status().Failure == nil { // after a failure, a new file is being tried anyway
					m.syncLocked()
				}
			}
		})
	})
	k.syncTimer = timer
}

func (k *fileSchedule) stopSyncTimer() {
	if k.syncTimer != nil {
		k.syncTimer.Stop()
		k.syncTimer = nil
	}
}

// keptNeedsSumLocked reports whether the kept file needs a game tick's checksum. The file has a
// checksum for each game tick after which a player may have been answered, and for one further game
// tick in each second. A checksum for every game tick would take most of an idle server's CPU time.
func (m *Match) keptNeedsSumLocked(t *tickState) bool {
	if m.kept == nil {
		return false
	}
	isSent := func(in *history.Input) bool { return in.Peer >= 0 || in.Foreign }
	hasSent := len(t.inputs) > 0 && isSent(t.inputs[len(t.inputs)-1]) // the scheduled ones come first
	return hasSent || t.Game%max(1, int64(time.Second/m.cfg.Period)) == 0
}

// noteRestartLocked is called when a restart has ended the old file. Ending a file syncs it, so the
// timer is no longer needed.
func (m *Match) noteRestartLocked(isRewind bool) {
	if k := m.kept; k != nil {
		k.rewound = isRewind
		k.stopSyncTimer()
	}
}

// playOnAfterRewindLocked is called when a game tick begins. If the game tick is not part of a seek, a
// new file may begin again.
func (m *Match) playOnAfterRewindLocked() {
	if m.kept != nil && !m.mode.seeking && !m.mode.restarting {
		m.kept.rewound = false
	}
}

// suspendKeptLocked ends the kept file before the game tick in progress, which a panic has broken off.
// The snapshot is now out of date or half changed, so it must not become the only copy of the world.
func (m *Match) suspendKeptLocked() {
	if k := m.kept; k != nil && m.tick != nil {
		k.suspended = fmt.Errorf("game tick %d has panicked, so the folder keeps the match as it was before, with that game tick's inputs", m.tick.Game)
		k.GiveUp(k.suspended)
	}
}

// goOnAfterPanicLocked is called when a game tick begins. If the game plays on after a panic, the
// folder follows the game again. The game ticks that Close plays do not count, because the game has not
// chosen to play them.
func (m *Match) goOnAfterPanicLocked() {
	m.driver.panicked = false
	if m.kept != nil && m.mode.stage == open {
		m.kept.suspended = nil
	}
}

// closeKept is called after the recorder has closed. Its first call returns the reason why the match is
// not completely on disk, or nil.
func (m *Match) closeKept() error {
	m.mu.Lock()
	k := m.kept
	if rec := m.mode.recovery; rec != nil { // the recovery has differed, and was not accepted
		k = rec.files
	}
	if k == nil || k.closed {
		m.mu.Unlock()
		return nil
	}
	k.closed = true
	k.stopSyncTimer()
	m.mu.Unlock()
	return k.Close()
}
