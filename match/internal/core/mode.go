package core

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/lockstep"
)

// A mode says what the match is doing. Any file may read the mode, but only the methods in this file
// change it. This file also decides what follows from the mode: which calls are refused, whether a game
// tick is live, and how far the loop may play.
//
// The source changes as this diagram shows. A seek, a Reload and a Join also restart the match from a
// checkpoint.
//
//	live ──Lockstep──▶ peers        live ──a rewind, a recovery──▶ replay ──it lands──▶ live
//	any ──Join──▶ joiner ──▶ peers  replay, or a lockstep that was left ──GoLive, Reload──▶ live
type mode struct {
	source source
	// At most one of the next three fields is not nil, and that field is the source. All three are nil
	// while the source is live.
	replay *replay
	joiner *joiner
	peers  *peers

	stage      stage
	halt       *halt // nil unless a checksum has stopped the match
	played     bool  // A game tick has begun since the match was made, reloaded or recovered.
	restarting bool  // The match is being put at a checkpoint. The source is not asked, and no game tick starts.
	seeking    bool  // A GoTo or a recovery has moved the match, and has not landed yet.
	migrating  bool  // Game.Migrate is running, and the match is about to drop the present game.
	persist    persistStage
	recovery   *recovery // set during a recovery; after a recovery that has differed, set until GoLive
}

// A persistStage says how far Persist has come. GoLive does the rest of a Persist whose recovery has differed.
type persistStage int

const (
	notPersisting persistStage = iota
	recovering                 // Persist reads the folder, plays its game ticks again, and begins a new file.
	differing                  // The recovery has differed. The match stands still and keeps the lock, until GoLive or Close.
	finishing                  // The match is kept, and Persist plays the inputs that the last process has left waiting.
)

// A stage says how far Close has come.
type stage int

const (
	open     stage = iota
	settling       // Close is finishing the requests that move the match.
	closing        // Close is closing the loop.
	closed
)

// A halt says that a game tick's checksum differs from the recording's, or could not be computed.
type halt struct {
	err      error
	isDesync bool
}

func (d *mode) setSource(s source) {
	d.source = s
	d.replay, _ = s.(*replay)
	d.joiner, _ = s.(*joiner)
	d.peers, _ = s.(*peers)
}

// goLive makes the game its own source.
func (d *mode) goLive(l live) { d.setSource(l); d.halt = nil }

// playLog makes a log the source. The log is a recording, or the match's own past in a rewind or a
// recovery.
func (d *mode) playLog(r *replay) { d.setSource(r) }

// catchUp makes another peer's recording the source. After that, Lockstep and Persist are refused.
func (d *mode) catchUp(j *joiner) { d.setSource(j); d.played = true }

// playWith makes a lockstep the source.
func (d *mode) playWith(p *peers) { d.setSource(p) }

func (d *mode) beginGameTick() { d.played = true }

// startAfresh lets a match that was reloaded or recovered be set up like a new match, with Add,
// Schedule and Lockstep.
func (d *mode) startAfresh() { d.played = false }

// stop keeps further game ticks from starting, until the match restarts or goes live.
func (d *mode) stop(h halt) { d.halt, d.played = &h, true }

func (d *mode) beginRestart() { d.restarting = true }

// endRestart ends a restart. moved is true if the match stands at the new checkpoint, and false if the
// old world was put back.
func (d *mode) endRestart(moved bool) {
	d.restarting = false
	if moved {
		d.halt = nil
	}
}

func (d *mode) setMigrating(is bool) { d.migrating = is }

func (d *mode) beginSeek() { d.seeking = true }
func (d *mode) endSeek()   { d.seeking = false }

func (d *mode) beginPersist()               { d.persist = recovering }
func (d *mode) beginRecovery(rec *recovery) { d.recovery = rec }
func (d *mode) finishPersist()              { d.persist, d.recovery, d.halt = finishing, nil, nil }

// endPersist is called when Persist returns, and when the GoLive that finishes Persist returns. If the
// recovery has differed and has not been accepted, endPersist stops the match.
func (d *mode) endPersist() {
	if rec := d.recovery; rec != nil && rec.awaitsGoLive {
		d.persist = differing
		d.stop(halt{rec.desync, true})
	} else {
		d.persist, d.recovery = notPersisting, nil
	}
}

// inPersist reports whether the driver is Persist, or the GoLive that finishes Persist.
func (d *mode) inPersist() bool { return d.persist == recovering || d.persist == finishing }

// setStage changes the stage, unless the match is closed.
func (d *mode) setStage(s stage) {
	if d.stage != closed {
		d.stage = s
	}
}

// repeats reports whether the game must come out the same as a recording or as a peer's game.
func (d *mode) repeats() bool { return d.replay != nil || d.joiner != nil || d.peers != nil }

// follows reports whether r is the replay that the match is playing, either as the source or as a part
// of a Join.
func (d *mode) follows(r *replay) bool {
	return d.replay == r || d.joiner != nil && d.joiner.replay == r
}

// readsRecording reports whether the source is a recording, and not the match's own past.
func (d *mode) readsRecording() bool { return d.replay != nil && d.replay.reader != nil }

// isStranded reports whether the source is a lockstep that the match has left. The match then stands
// still.
func (d *mode) isStranded() bool {
	p := d.peers
	if d.joiner != nil {
		p = d.joiner.peers
	}
	return p != nil && p.State() == lockstep.Left
}

// isDesynced reports whether the match has stopped because it differs from a recording or a peer.
func (d *mode) isDesynced() bool {
	if d.halt != nil {
		return d.halt.isDesync
	}
	return d.peers != nil && d.peers.Dispute() != nil
}

// draws reports whether Render should be called. There are no frames during Persist, or while Close
// finishes a seek.
func (d *mode) draws() bool { return !d.inPersist() && d.stage != settling }

// liveLocked reports whether the next game tick is played for the first time.
func (m *Match) liveLocked() bool {
	switch d := &m.mode; {
	case d.seeking || d.restarting && !m.servesLocked(kindReload):
		return false
	case d.peers != nil:
		return d.peers.State() != lockstep.CatchingUp
	default:
		return !d.repeats()
	}
}

// rushesLocked reports whether the match is in a seek, a recovery or a join's catching up.
func (m *Match) rushesLocked() bool {
	return !m.liveLocked() && (m.mode.seeking || m.mode.restarting || m.mode.replay == nil)
}

// stand is the horizon at which no game tick starts.
const stand = math.MinInt64

// horizonLocked returns the last game tick that may start.
func (m *Match) horizonLocked() int64 {
	d := &m.mode
	switch r := m.servedLocked(); {
	case d.restarting || d.halt != nil || d.source.stopped() != nil:
		return stand
	case r != nil && r.horizon != nil:
		return min(d.source.horizon(), *r.horizon)
	case d.persist == finishing:
		return m.kept.finishThrough
	case d.persist == recovering || d.stage == settling || m.readsLocallyLocked():
		return stand
	}
	return min(d.source.horizon(), m.userHorizon)
}

// stopLocked returns the reason why no further game tick can start. It returns nil if there is no such
// reason, or if a request is about to move the match.
func (m *Match) stopLocked() error {
	switch {
	case m.movingLocked() || m.pendingRestores > 0:
		return nil
	case m.mode.halt != nil:
		return m.mode.halt.err
	}
	return m.mode.source.stopped()
}

// A call is one of the match's methods that some modes refuse.
type call int

const (
	callSend          call = iota
	callScheduleFirst      // Schedule or Compute from outside the game's hooks and tasks, to set up a new game
	callAddFirst           // Add from outside the game's hooks and tasks
	callWrite              // the saves and the recordings
	callMove               // GoTo and Reload
	callJoin
	callLockstep
	callPersist
	callGoLive
)

var (
	errMoving     = fmt.Errorf("%w: the match is on its way to another game tick", ErrTooLate)
	errJoining    = fmt.Errorf("%w: this peer has not been admitted", ErrTooLate)
	errInReplay   = errors.New("match: a replay takes no input until GoLive")
	errInLockstep = errors.New("match: a lockstep cannot go to another game tick until it has stopped")
	errOutside    = errors.New("was called outside the game's hooks and tasks, where it would not be repeated; use SendAt")
	errLateAdd    = errors.New("match: a creature from outside would cause a desync; add it before Record, or in an input's task")
	errInMigrate  = errors.New("match: Game.Migrate can change only the snapshot; to add a creature or a timer, Send an input afterwards, and let its task do that")
	errLatePeers  = errors.New("match: Lockstep must come once, before the first game tick, and not in a replay")
	errLateFolder = errors.New("match: Persist must come once, before Lockstep, Record and the first game tick, and not in a replay")
)

// refusalLocked returns why the mode does not allow a call, or nil.
func (m *Match) refusalLocked(c call) error {
	d := &m.mode
	if d.stage == closed {
		return gametick.ErrClosed
	}
	if d.persist == differing && c != callWrite && c != callGoLive {
		return fmt.Errorf("match: the recovery has differed, so the match stands still until GoLive: %w", d.halt.err)
	}
	if d.migrating && (c == callScheduleFirst || c == callAddFirst) {
		return errInMigrate
	}
	begun := func() bool {
		started, _ := m.loop.MidTick()
		return started || d.played || d.repeats()
	}
	switch c {
	case callSend:
		unseated := d.joiner != nil || d.peers != nil && d.peers.State() != lockstep.Playing
		return cmp.Or(errIf(m.movingLocked(), errMoving), errIf(d.replay != nil, errInReplay), errIf(unseated, errJoining))
	case callScheduleFirst:
		return errIf(begun() || d.restarting || m.recorder.Recording(), errOutside)
	case callAddFirst: // Until a lockstep has played a game tick, its first peers may each add the same creatures.
		return errIf(d.stage == open && (m.recordsLocked() || d.repeats() && (d.played || d.peers == nil)), errLateAdd)
	case callWrite:
		return errIf(d.persist == recovering, gametick.ErrBusy)
	case callMove: // A Join that is waiting would be served first, so it counts as a lockstep too.
		awaited := m.inLockstepLocked() || m.peers != nil && m.peers.State() == lockstep.Waiting
		return cmp.Or(m.refusalLocked(callJoin), errIf(awaited, errInLockstep))
	case callJoin:
		return cmp.Or(errIf(d.stage != open, gametick.ErrClosed), errIf(d.inPersist(), gametick.ErrBusy))
	case callLockstep:
		return errIf(begun() || m.movingLocked(), errLatePeers)
	case callPersist:
		return errIf(begun() || m.movingLocked() || m.recordsLocked(), errLateFolder)
	case callGoLive:
		started, _ := m.loop.MidTick()
		return errIf(started || d.restarting || m.servesLocked(kindGoTo) || d.inPersist(), ErrMidTick)
	}
	return nil
}

func errIf(holds bool, err error) error {
	if holds {
		return err
	}
	return nil
}
