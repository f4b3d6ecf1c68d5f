package solo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/match"
)

// This file drives the match. A step is one of its game ticks.

// rules leave the zero input out of the log, since in most steps no key is down.
func (g *Game[W, I]) rules(o Options[W]) match.Game[*snapshot, struct{}, I] {
	var input I
	rules := rulesFor[W, I](&g.bridge, o)
	rules.Begin = func(gametick.Tick) { input = *new(I) }
	rules.Apply = func(in match.Input[I]) gametick.Task {
		return gametick.Do("input", func() error { input = in.Value; return nil })
	}
	update := []gametick.Task{gametick.Do("update", func() error { g.callUpdate(input); return nil })}
	rules.RollUp = func(gametick.Tick, []gametick.Event[struct{}]) []gametick.Task { return update }
	return rules
}

// isZero is false for a -0, which reflect takes for zero.
func isZero(input any) bool {
	if !reflect.ValueOf(input).Elem().IsZero() {
		return false
	}
	text, err := json.Marshal(input)
	return err == nil && !bytes.Contains(text, []byte("-0"))
}

func (g *Game[W, I]) callUpdate(input I) {
	if g.bridge.lost != nil {
		return
	}
	g.bridge.stored = nil
	if !g.seeking {
		g.updateErr = g.update(g.bridge.world, input)
		return
	}
	defer func() { // A rewind or a recovery goes past a step in which update has panicked.
		if p := recover(); p != nil {
			if g.panics = append(g.panics, p); len(g.panics) == 1 {
				slog.Warn("solo: update has panicked in a step that was played again", "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			}
		}
	}()
	_ = g.update(g.bridge.world, input) // Step has returned its error before
}

// do runs the body of a method. Between two calls the match stands at its horizon, so only Step plays a game tick.
func (g *Game[W, I]) do(body func() error) error {
	switch {
	case g.busy:
		return errInUpdate
	case g.match == nil && !g.seeking:
		return errClosed
	}
	g.busy = true
	defer func() { g.busy, g.seeking, g.bridge.repeats, g.panics = false, false, false, nil }()
	var err error
	if g.match != nil {
		g.match.SetHorizon(math.MinInt64)
		if started, _ := g.match.MidTick(); started { // update has panicked
			err = g.idle()
		}
	}
	return g.bridge.explain(errors.Join(err, body()))
}

// idle lets the match do what it has been asked for.
func (g *Game[W, I]) idle() error {
	if err := g.match.GameTick(); errors.Is(err, match.ErrRecording) {
		return err
	}
	return nil // It is at its horizon or at the end of a replay, or the answer has the error too.
}

func (g *Game[W, I]) await(answer <-chan error) (err error) {
	for {
		err = errors.Join(err, g.idle())
		select {
		case result := <-answer:
			return errors.Join(err, result)
		case <-time.After(time.Millisecond):
		}
	}
}
