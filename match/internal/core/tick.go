package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"reflect"
	"slices"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
	"github.com/gametick/gametick/internal/faultlog"
	"github.com/gametick/gametick/match/internal/format"
	"github.com/gametick/gametick/match/internal/history"
)

// A source is where each game tick's inputs come from. There are four: live, replay, joiner and peers.
type source interface {
	// update is called after every change of the match.
	update()
	// horizon returns the last game tick whose inputs the source has.
	horizon() int64
	// stopped returns why there will be no further game tick, or nil.
	stopped() error
	// firstOpen returns the first game tick that Send may use, or none.
	firstOpen() int64
	// recorded returns the record that a game tick must repeat, or nil if the game tick is played for
	// the first time.
	recorded(game int64) *history.TickRecord
	// begin adds a game tick's inputs to the waiting inputs. If it returns a function, the match calls
	// that function after releasing the lock.
	begin(game int64) (then func())
	// needsSum reports whether the source needs a game tick's checksum.
	needsSum(game int64) bool
	// end is called with the result of each game tick.
	end(*history.TickRecord)
}

// none stands for no game tick.
const none = -1

// live is the source of a game that has only its own inputs.
type live struct{ m *Match }

func (live) update()                            {}
func (live) horizon() int64                     { return math.MaxInt64 }
func (live) stopped() error                     { return nil }
func (live) recorded(int64) *history.TickRecord { return nil }
func (live) begin(int64) func()                 { return nil }
func (live) needsSum(int64) bool                { return false }
func (live) end(*history.TickRecord)            {}

func (l live) firstOpen() int64 { return l.m.inputs.Next() }

// goLiveLocked makes the game its own source, from the next game tick on.
func (m *Match) goLiveLocked() {
	m.leavePeersLocked()
	m.mode.goLive(live{m})
	m.history.ForgetFrom(m.inputs.Next())
}

// A tickState describes the game tick in progress. Only the driver writes its fields, except for those
// that the lock guards.
type tickState struct {
	history.TickRecord
	recorded    *history.TickRecord // the record that this game tick repeats, or nil
	inputs      []*history.Input
	live        bool
	inLockstep  bool
	needsValues bool // The history or Upcoming will use the inputs' values, so the game must get copies.

	// The match's lock guards these fields.
	started []*history.Input // The scheduled inputs that have started, and that therefore can no longer be dropped in this game tick.
	replyTo *history.Input   // The input of the Call whose Apply or task is running, or nil.
}

// Live reports whether the game tick in progress is played for the first time. Between two game ticks,
// it reports on the next one.
func (m *Match) Live() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tick != nil {
		return m.tick.live
	}
	return m.liveLocked()
}

// BeginGameTick fixes a game tick's inputs. It is called before the game's Begin.
func (m *Match) BeginGameTick(game int64) {
	var then func()
	m.change(func() {
		m.goOnAfterPanicLocked()
		m.playOnAfterRewindLocked()
		m.mode.beginGameTick()
		m.tick = &tickState{TickRecord: history.TickRecord{Game: game}, recorded: m.mode.source.recorded(game)}
		m.tick.inLockstep = m.mode.peers != nil
		m.inLockstep.Store(m.tick.inLockstep)
		m.tick.live, m.tick.needsValues = m.liveLocked(), m.usesKeyframes() || m.upcomingCalled
		then = m.mode.source.begin(game)
		m.tick.inputs = m.inputs.Take(game, m.loop.Held())
	})
	if then != nil {
		then()
	}
}

var errSumPanicked = errors.New("the checksum panicked")

// EndGameTick adds the game tick to the log. It is called after the game's Publish. If Publish has
// panicked, published is false, and the snapshot is that of the previous game tick.
func (m *Match) EndGameTick(snapshot history.Snapshot, published bool) {
	m.mu.Lock()
	if !published {
		m.suspendKeptLocked()
	}
	t := m.tick
	needsSum := m.mode.source.needsSum(t.Game) || m.recorder.NeedsEverySum() || m.keptNeedsSumLocked(t)
	m.mu.Unlock()

	differs, err := false, errSumPanicked
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.latest = snapshot
		m.logGameTickLocked(differs, err)
		m.answerCallersLocked(t)
		m.updateLocked()
		m.awaitLogLocked()
	}()
	if needsSum {
		differs, err = m.sumUp(t, snapshot)
	} else {
		err = nil
	}
}

// sumUp computes a game tick's checksum, and compares it with the recorded checksum if there is one.
func (m *Match) sumUp(t *tickState, snapshot history.Snapshot) (differs bool, err error) {
	defer m.sumEnded(m.sumStarted())
	if t.Sum, err = m.checksum(&m.summer, snapshot); err != nil {
		return false, err
	}
	t.HasSum = true
	switch {
	case t.recorded == nil || !t.recorded.HasSum:
		return false, nil
	case t.recorded.Version == 2 && m.game.Checksum == nil:
		sum, err := m.checksum(&m.summer2, snapshot)
		return sum != t.recorded.Sum, err
	case t.recorded.Version != 1 || m.game.Checksum != nil:
		return t.Sum != t.recorded.Sum, nil
	}
	hash := fnv.New64a() // the default checksum of version 1
	err = json.NewEncoder(hash).Encode(reflect.ValueOf(snapshot).Elem().Interface())
	return format.Checksum(hash.Sum64()) != t.recorded.Sum, err
}

func (m *Match) checksum(summer *deep.Summer, snapshot history.Snapshot) (format.Checksum, error) {
	if m.game.Checksum != nil {
		return format.Checksum(m.game.Checksum(snapshot)), nil
	}
	if m.game.Codec != nil {
		return format.Checksum(m.game.Codec.Checksum(snapshot)), nil
	}
	sum, err := summer.Sum("snapshot", snapshot)
	return format.Checksum(sum), err
}

// logGameTickLocked ends the game tick in progress. If sumErr is not nil, the game tick has no
// checksum.
func (m *Match) logGameTickLocked(differs bool, sumErr error) {
	record, repeated := m.tick.TickRecord, m.tick.recorded
	m.tick, record.Accepted = nil, m.inputs.TakeRecent()
	if sumErr != nil {
		sumErr = fmt.Errorf("game tick %d has no checksum: %w", record.Game, sumErr)
		m.recorder.Stop(sumErr)
	}
	m.recorder.AddTick(&record)
	switch {
	case (differs || sumErr != nil) && m.mode.recovery != nil: // A recovery plays on, so that no input is lost.
		m.mode.recovery.noteDifference(record.Game)
	case sumErr != nil && m.mode.source.needsSum(record.Game):
		m.mode.stop(halt{err: fmt.Errorf("match: %w", sumErr)})
	case differs:
		m.mode.stop(halt{m.game.Desync(record.Game, -1), true})
	}
	m.history.Add(&record)
	m.mode.source.end(&record)
	if repeated != nil && repeated.Debts != nil {
		m.restoreDebtsLocked(repeated.Debts)
	}
	m.takeDueKeyframesLocked()
	if m.mode.stage == closing {
		m.noteTheEndLocked()
	}
}

// Verdicts returns the verdicts that a replay imposes on the game tick in progress.
func (m *Match) Verdicts() []gametick.Verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	recorded := m.mode.source.recorded(m.inputs.Next())
	if m.tick != nil {
		recorded = m.tick.recorded
	}
	if recorded == nil {
		return nil
	}
	return slices.Clone(recorded.Verdicts)
}

// verdictsFor is the loop's Config.Verdicts.
func (m *Match) verdictsFor(game int64) ([]gametick.Verdict, bool) {
	m.mu.Lock()
	recorded := m.mode.source.recorded(game)
	m.mu.Unlock()
	switch {
	case recorded != nil:
		return recorded.Verdicts, true
	case m.cfg.Verdicts != nil:
		return m.cfg.Verdicts(game)
	}
	return nil, false
}

func (m *Match) onVerdict(v gametick.Verdict) {
	m.tick.Verdicts = append(m.tick.Verdicts, v)
	if m.cfg.OnVerdict != nil {
		m.cfg.OnVerdict(v)
	}
}

// InLockstep reports whether the game tick in progress takes its inputs from peers.
func (m *Match) InLockstep() bool { return m.inLockstep.Load() }

// onFault calls Config.OnFault whether or not the game tick is live, because OnFault may change the
// world. Without an OnFault it logs the fault, except during a seek.
func (m *Match) onFault(f gametick.Fault) {
	if f.Removed && !m.loop.Has(f.ID) { // if the loop has the ID, the ID is another creature's by now
		m.mu.Lock()
		m.inputs.CreatureLeft(f.ID)
		m.mu.Unlock()
	}
	switch panicked, _ := f.Err.(*gametick.PanicError); { //nolint:errorlint // a creature's own error is untrusted code
	case m.cfg.OnFault != nil:
		m.cfg.OnFault(f)
	case m.playsSeek():
	case panicked != nil:
		faultlog.Log(uint64(f.ID), f.Tick.String(), f.Err, panicked.Stack, f.Removed)
	default:
		faultlog.Log(uint64(f.ID), f.Tick.String(), f.Err, nil, f.Removed)
	}
}
