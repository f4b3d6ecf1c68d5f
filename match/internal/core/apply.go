package core

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime/debug"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match/internal/history"
)

// This file turns the inputs of the game tick in progress into tasks.

// WithInputs calls the game's RollUp, and puts the tasks of the game tick's inputs in front of RollUp's
// tasks.
//
// If RollUp panics, the inputs must still be applied. So WithInputs recovers the panic, and returns a
// first task that panics again.
func (m *Match) WithInputs(rollUp func() []gametick.Task) (tasks []gametick.Task) {
	if len(m.tick.inputs) == 0 {
		return rollUp()
	}
	inputs := gametick.Lazy("Apply", m.tick.inputs, m.taskOf)
	defer func() {
		if p := recover(); p != nil {
			slog.Error("match: RollUp has panicked", "panic", fmt.Sprint(p), "stack", string(debug.Stack())) // the next panic lacks this stack
			tasks = []gametick.Task{do("RollUp", func() { panic(p) }).Catch(panicAgain), inputs}
		}
	}()
	return append([]gametick.Task{inputs}, rollUp()...)
}

func (m *Match) taskOf(in *history.Input) gametick.Task {
	switch {
	case in.Call:
		return m.callTask(in)
	case in.Timing != nil && (in.Timing.Key != "" || in.Timing.For != nil):
		return m.droppableTask(in)
	}
	return m.apply(in)
}

// apply calls Game.Apply for an input. If the input has no value, or Apply returns the zero Task, apply
// returns a task that fails.
func (m *Match) apply(in *history.Input) gametick.Task {
	if in.JSON == nil { // the input's job has failed or panicked
		return failing(in.Err)
	}
	value := in.Value
	if m.tick.needsCopy(in) {
		var err error
		if value, err = m.copier.Copy(in.Value); err != nil {
			value, err = in.CopyOfValue()
		}
		if err != nil {
			return failing(err)
		}
	}
	if task := m.game.Apply(m.tick.Game, in.Peer, value); !isZero(&task) {
		return task
	}
	return failing(errors.New("match: Game.Apply returned the zero Task"))
}

// needsCopy reports whether the match will use an input's value again. The game then gets a copy,
// because the game may change the value that it is given.
func (t *tickState) needsCopy(in *history.Input) bool {
	maySendAgain, isPresence := in.Peer >= 0 && !in.Foreign, in.Peer < 0 && in.Foreign
	repeats := in.Timing != nil && in.Timing.Every > 0
	return t.needsValues || repeats || t.inLockstep && (maySendAgain || isPresence)
}

func isZero(t *gametick.Task) bool { return t.Name() == "" && reflect.ValueOf(*t).IsZero() }

func failing(err error) gametick.Task { return gametick.Do("Apply", func() error { return err }) }

// nothing is a task with no step.
func nothing() gametick.Task { return gametick.Each("", nil, func(struct{}) error { return nil }) }

// droppableTask is apply for a scheduled value that has a key or is tied to creatures. After Apply has
// been called, the loop's For drops the task if one of the creatures leaves. An earlier task of the
// same game tick can still cancel the key, so the key is checked again just before the task's first
// step.
func (m *Match) droppableTask(in *history.Input) gametick.Task {
	hasKey := in.Timing.Key != ""
	if !m.stillWaits(in, !hasKey) {
		return nothing()
	}
	returned := false
	defer func() {
		if !returned && hasKey {
			m.stillWaits(in, true) // Apply has panicked, so the task will never start
		}
	}()
	task := m.apply(in)
	returned = true
	for _, id := range in.Timing.For {
		task = m.loop.For(id, task)
	}
	if !hasKey {
		return task
	}
	return gametick.Lazy("Key", []keyedTask{{m, in, task}}, keyedTask.start)
}

// A keyedTask is the task of a value that has a key.
type keyedTask struct {
	m    *Match
	in   *history.Input
	task gametick.Task
}

func (k keyedTask) start() gametick.Task {
	if !k.m.stillWaits(k.in, true) {
		return nothing()
	}
	return k.task
}

// stillWaits reports whether a scheduled value of this game tick has not been dropped. If starts is
// true, stillWaits also marks the value as started, so that Cancel can no longer drop it.
func (m *Match) stillWaits(in *history.Input, starts bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inputs.Dropped(in) {
		return false
	}
	if starts {
		m.inputs.Started(in)
		m.tick.started = append(m.tick.started, in)
	}
	return true
}

// A codePanic is the error for a panic of the game's code that the match has recovered. Its text has no
// stack, because the text may be sent to a player.
type codePanic struct {
	where string
	err   *gametick.PanicError
}

func (p *codePanic) Unwrap() error { return p.err }
func (p *codePanic) Error() string { return fmt.Sprintf("%s panicked: %v", p.where, p.err.Value) }

// panicked turns what recover has just returned into an error.
func panicked(where string, value any) error {
	return &codePanic{where, &gametick.PanicError{Value: value, Stack: debug.Stack()}}
}
