package match

import (
	"cmp"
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
)

// A source is where each game tick's inputs come from: the game itself, a log, or
// peers. Its methods need the match's lock.
type source[I any] interface {
	// update acts on whatever has changed, and returns the last game tick that may start.
	update() (horizon int64)
	// stopped returns why there will be no further game tick, or nil.
	stopped() error
	// repeats reports whether the game must come out as another play of it does.
	repeats() bool
	// admit returns the first game tick that Send may use, and who is sending.
	admit() (first int64, peer int, err error)
	// recorded returns what a game tick is to repeat, or nil if it is played for the first time.
	recorded(game int64) *step[I]
	// begin makes a game tick's inputs wait. What it returns is called with no lock held, unless it is nil.
	begin(game int64) (then func())
	// end is told what has come of a game tick.
	end(*step[I])
}

// live is the source of a game that has only its own inputs.
type live[I any] struct{ inputs *inputs[I] }

func (live[I]) update() int64                { return math.MaxInt64 }
func (live[I]) stopped() error               { return nil }
func (live[I]) repeats() bool                { return false }
func (l live[I]) admit() (int64, int, error) { return l.inputs.open, 0, nil }
func (live[I]) recorded(int64) *step[I]      { return nil }
func (live[I]) begin(int64) func()           { return nil }
func (live[I]) end(*step[I])                 {}

// A tickState is the game tick in progress. What it holds belongs to the driver.
type tickState[I any] struct {
	step[I]
	recorded        *step[I]
	scheduled, sent []*entry[I]
}

// wrap returns the hooks and the Config that the loop gets.
func (m *Match[W, E, I]) wrap(hooks gametick.Game[W, E], cfg gametick.Config) (gametick.Game[W, E], gametick.Config) {
	hooks.Begin, hooks.RollUp, hooks.Publish = m.begin, m.rollUp, m.publish
	if hooks.Render != nil {
		hooks.Render = m.render
	}
	cfg.Verdicts, cfg.OnVerdict, cfg.OnFault = m.verdicts, m.onVerdict, m.onFault
	return hooks, cfg
}

// begin fixes the game tick's inputs.
func (m *Match[W, E, I]) begin(tick gametick.Tick) {
	var then func()
	m.change(func() {
		m.checkCancelled()
		m.played, m.tick = true, &tickState[I]{step: step[I]{game: tick.Game}, recorded: m.source.recorded(tick.Game)}
		then = m.source.begin(tick.Game)
		m.tick.scheduled, m.tick.sent = m.inputs.take(tick.Game)
	})
	if then != nil {
		then()
	}
	if m.game.Begin != nil {
		m.game.Begin(tick)
	}
}

func (m *Match[W, E, I]) rollUp(tick gametick.Tick, events []gametick.Event[E]) (tasks []gametick.Task) {
	if m.game.RollUp != nil {
		tasks = m.game.RollUp(tick, events)
	}
	due := m.tick.scheduled
	if len(due) == 0 {
		due = m.tick.sent
	} else {
		due = append(slices.Clip(due), m.tick.sent...)
	}
	if len(due) == 0 {
		return tasks
	}
	return append([]gametick.Task{gametick.Lazy("Apply", due, m.apply)}, tasks...)
}

func (m *Match[W, E, I]) apply(e *entry[I]) gametick.Task {
	fail := func(err error) gametick.Task { return gametick.Do("Apply", func() error { return err }) }
	if e.json == nil { // its job has failed, or panicked
		return fail(e.err)
	}
	input := e.Input
	if m.keepsHistory() { // the game may change a value that it is given, and the log needs it again
		input.Value = *new(I)
		if err := json.Unmarshal(e.json, &input.Value); err != nil {
			return fail(err)
		}
	}
	if task := m.game.Apply(input); !reflect.ValueOf(&task).Elem().IsZero() {
		return task
	}
	return fail(errors.New("match: Game.Apply returned the zero Task"))
}

func (m *Match[W, E, I]) publish(tick gametick.Tick) W {
	snapshot := m.Latest()
	defer func() { m.endGameTick(snapshot) }() // a Publish that panics counts as run
	if m.game.Publish != nil {
		snapshot = m.game.Publish(tick)
	}
	return snapshot
}

// endGameTick adds the game tick to the log.
func (m *Match[W, E, I]) endGameTick(snapshot W) {
	m.mu.Lock()
	t, needed := m.tick, m.source.repeats() || m.recording()
	m.mu.Unlock()
	err := errors.New("the checksum panicked")
	differs := false
	defer m.change(func() {
		m.tick = nil
		m.logGameTick(t, differs, err)
		m.awaitLog()
	})
	if !needed {
		err = nil
		return
	}
	var sumErr error
	t.sum, sumErr = m.checksum(&m.summer, snapshot)
	if sumErr == nil && t.recorded != nil {
		differs, sumErr = m.differs(t, snapshot)
	}
	err, t.summed = sumErr, sumErr == nil
}

// logGameTick needs m.mu. If flaw is not nil, the game tick has no checksum.
func (m *Match[W, E, I]) logGameTick(t *tickState[I], differs bool, flaw error) {
	s := t.step
	s.accepted, m.inputs.recent = m.inputs.recent, nil
	if flaw != nil {
		flaw = fmt.Errorf("game tick %d has no checksum: %w", s.game, flaw)
		m.stopRecordings(flaw)
	}
	for _, r := range m.outputs.active() {
		r.addTick(s.line())
	}
	switch {
	case flaw != nil && m.source.repeats():
		m.halted = cmp.Or(m.halted, fmt.Errorf("match: %w", flaw))
	case differs:
		m.halted = cmp.Or[error](m.halted, &DesyncError{Tick: s.game, Peer: -1})
	}
	m.history.add(&s)
	m.source.end(&s)
	if t.recorded != nil && t.recorded.debts != nil {
		m.restoreDebts(t.recorded.debts)
	}
	m.keepKeyframes()
	if m.closing > 0 {
		m.noteFinalDebts()
	}
}

func (m *Match[W, E, I]) checksum(summer *deep.Summer, snapshot W) (checksum, error) {
	if m.game.Checksum != nil {
		return checksum(m.game.Checksum(snapshot)), nil
	}
	sum, err := summer.Sum("snapshot", &snapshot)
	return checksum(sum), err
}

// differs holds a game tick against the one that it repeats.
func (m *Match[W, E, I]) differs(t *tickState[I], snapshot W) (bool, error) {
	if !t.recorded.version1 || m.game.Checksum != nil {
		return t.recorded.summed && t.sum != t.recorded.sum, nil
	}
	hash := fnv.New64a() // the default checksum of version 1
	err := json.NewEncoder(hash).Encode(snapshot)
	return checksum(hash.Sum64()) != t.recorded.sum, err
}

// Verdicts returns those that a replay imposes on the game tick in progress, and
// nil in a live match. A turn that is said to time out is not started. If that
// timeout stopped other creatures too, say by killing a process that they share,
// look here in Begin, and keep those from running as well.
func (m *Match[W, E, I]) Verdicts() []gametick.Verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	recorded := m.source.recorded(m.inputs.open)
	if m.tick != nil {
		recorded = m.tick.recorded
	}
	if recorded == nil {
		return nil
	}
	return slices.Clone(recorded.verdicts)
}

func (m *Match[W, E, I]) verdicts(game int64) ([]gametick.Verdict, bool) {
	m.mu.Lock()
	recorded := m.source.recorded(game)
	m.mu.Unlock()
	switch {
	case recorded != nil:
		return recorded.verdicts, true
	case m.cfg.Verdicts != nil:
		return m.cfg.Verdicts(game)
	}
	return nil, false
}

func (m *Match[W, E, I]) onVerdict(v gametick.Verdict) {
	m.tick.verdicts = append(m.tick.verdicts, v)
	if m.cfg.OnVerdict != nil {
		m.cfg.OnVerdict(v)
	}
}

// onFault is silent while a seek plays.
func (m *Match[W, E, I]) onFault(f gametick.Fault) {
	m.mu.Lock()
	silent := m.requests.seek != nil && m.requests.seek.moved
	m.mu.Unlock()
	switch panicked, _ := f.Err.(*gametick.PanicError); { //nolint:errorlint // a creature's own error is untrusted code
	case silent:
	case m.cfg.OnFault != nil:
		m.cfg.OnFault(f)
	case panicked != nil:
		faultlog.Log(uint64(f.ID), f.Tick.String(), f.Err, panicked.Stack, f.Removed)
	default:
		faultlog.Log(uint64(f.ID), f.Tick.String(), f.Err, nil, f.Removed)
	}
}

// render draws nothing while Close finishes a seek.
func (m *Match[W, E, I]) render(f gametick.Frame[W]) {
	m.mu.Lock()
	settling := m.requests.settling
	m.mu.Unlock()
	if !settling {
		m.game.Render(f)
	}
}
