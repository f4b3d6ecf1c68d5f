package match

import (
	"errors"
	"fmt"
	"math"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/internal/deep"
)

const (
	maxAhead     = 1 << 16 // game ticks
	maxScheduled = 1 << 20
)

// The reasons for which an input is refused, besides the loop's ErrInboxFull and ErrClosed.
var (
	ErrTooLate     = errors.New("match: the game tick's inputs are fixed already")
	ErrTooFarAhead = errors.New("match: the game tick is too far ahead")
)

// An Input is a value and the game tick in which it is applied.
type Input[I any] struct {
	Tick  int64
	Peer  int // who sent it: 0 outside lockstep, and -1 if it was scheduled
	Value I
}

// newEntry copies a value by way of its JSON, so that the sender may go on to change it.
func (m *Match[W, E, I]) newEntry(value I) (*entry[I], error) {
	data, back, err := deep.Copy("input", &value, m.game.MaxInput)
	if err != nil {
		return nil, fmt.Errorf("match: the input cannot be stored: %w", err)
	}
	return &entry[I]{Input: Input[I]{Value: *back.(*I)}, json: data}, nil
}

// Send queues an input for the first game tick that can still take one, and
// returns that game tick. It never waits for the game, and works while that is
// paused. It is for what comes from outside: a task uses Schedule.
//
// It fails with gametick.ErrInboxFull if Config.InboxSize inputs are waiting, with
// gametick.ErrClosed, with [ErrTooLate] while the match is going to another game tick or
// joining, during a replay, or if the value's JSON is over Game.MaxInput or would not
// come back equal.
func (m *Match[W, E, I]) Send(value I) (tick int64, err error) { return m.send(value, nil) }

// SendAt is Send for a given game tick. It also fails with [ErrTooLate] if that one takes
// no more inputs, or with [ErrTooFarAhead] beyond 65,536 game ticks.
func (m *Match[W, E, I]) SendAt(tick int64, value I) error {
	_, err := m.send(value, &tick)
	return err
}

func (m *Match[W, E, I]) send(value I, at *int64) (int64, error) {
	e, err := m.newEntry(value)
	if err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	first, peer, err := m.source.admit()
	e.Tick, e.Peer, e.Ordered = max(first, m.inputs.lastOrdered), peer, at == nil && first > m.inputs.open
	if at != nil {
		e.Tick = *at
	}
	switch {
	case m.closed:
		return 0, gametick.ErrClosed
	case m.requests.restarting || m.requests.seek != nil && m.requests.seek.moved:
		return 0, fmt.Errorf("%w: the match is on its way to another game tick", ErrTooLate)
	case err != nil:
		return 0, err
	case e.Tick < first:
		return 0, fmt.Errorf("%w: %d is before %d", ErrTooLate, e.Tick, first)
	case e.Tick-first > maxAhead:
		return 0, fmt.Errorf("%w: %d is after %d", ErrTooFarAhead, e.Tick, first+maxAhead)
	case m.inputs.own >= m.cfg.InboxSize || m.source.repeats() && !m.fitsPacket(e):
		return 0, gametick.ErrInboxFull
	}
	m.accept(e)
	return e.Tick, nil
}

// accept makes an input wait, and puts it in the log. It needs m.mu.
func (m *Match[W, E, I]) accept(e *entry[I]) {
	m.inputs.add(e)
	m.inputs.recent = append(m.inputs.recent, e)
	for _, r := range m.outputs.active() {
		r.addInput(e.line())
	}
}

// Waiting lists the inputs that were sent here and are not applied yet, by game
// tick. In a replay those are everybody's. Their values must not be changed.
func (m *Match[W, E, I]) Waiting() []Input[I] {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, replaying := m.source.(*replay[W, E, I])
	var inputs []Input[I]
	for _, e := range m.inputs.waiting.all() {
		if replaying || !e.Foreign {
			inputs = append(inputs, e.Input)
		}
	}
	return inputs
}

// Schedule is a timer that survives a save: the value is applied n game ticks
// after the one that began last, ahead of that game tick's inputs. An n below 1
// counts as 1. To cancel it, let its task look at the world and do nothing.
//
// It is for the game's own hooks and tasks, whose calls a replay makes again. It
// may also set up a new match before Record, and the file then holds the value.
// It refuses a value as Send does, and fails with gametick.ErrInboxFull if
// 1,048,576 are scheduled.
func (m *Match[W, E, I]) Schedule(n int, value I) error {
	e, err := m.newEntry(value)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.schedule("Schedule", n, e)
}

// schedule needs m.mu.
func (m *Match[W, E, I]) schedule(call string, n int, e *entry[I]) error {
	started, working := m.MidTick()
	inside := m.tick != nil && working
	switch {
	case m.closed:
		return gametick.ErrClosed
	case !inside && (started || m.played || m.source.repeats() || m.recording() || m.requests.restarting):
		return fmt.Errorf("match: %s was called outside the game's hooks and tasks, where it would not be repeated; use SendAt", call)
	case m.inputs.scheduled.len >= maxScheduled:
		return gametick.ErrInboxFull
	case !inside:
		m.changedFromOutside(call)
	}
	open := m.inputs.open
	e.Tick, e.Peer = open+min(int64(max(1, n))-1, math.MaxInt64-open), -1
	m.inputs.scheduled.add(e)
	return nil
}

// A job finds the value of a scheduled input.
type job struct {
	due  int64
	then []func() // called under the match's lock when it has ended
}

// Compute is [Match.Schedule] for a value that takes long to find. Until the value is
// due, work runs in spare time, as the Coroutine of a Spread does. It must read only what
// does not change, and return once yield is false. Unlike a Spread it is no obstacle to
// SaveSoon, which waits for the value and stores that.
//
// A value that Schedule would refuse is an error from the driver when it is due.
func (m *Match[W, E, I]) Compute(n int, name string, work func(yield func() bool) I) error {
	if work == nil {
		return fmt.Errorf("match: Compute(%q) with a nil function", name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e := &entry[I]{}
	if err := m.schedule("Compute", n, e); err != nil {
		return err
	}
	j := &job{due: e.Tick}
	m.jobs[j] = struct{}{}
	var cancel func()
	cancel = m.Loop.Spread(n, gametick.Coroutine(name, func(yield func() bool) error {
		var found *entry[I]
		var err error
		defer m.change(func() { // also after a panic
			cancel() // so that the loop's timers are the unfinished jobs, and the game's own closures
			m.endJob(j, e, found, err)
		})
		if found, err = m.newEntry(work(yield)); err != nil {
			err = fmt.Errorf("the value of %q: %w", name, err)
		}
		return nil
	}), nothing())
	return nil
}

// endJob needs m.mu.
func (m *Match[W, E, I]) endJob(j *job, e, found *entry[I], err error) {
	if _, wanted := m.jobs[j]; !wanted || m.closed {
		return
	}
	delete(m.jobs, j)
	if found != nil {
		e.Value, e.json = found.Value, found.json
	}
	e.err = err
	for _, then := range j.then {
		then()
	}
}

// nothing returns a task that has no step.
func nothing() gametick.Task { return gametick.Each("", nil, func(struct{}) error { return nil }) }
