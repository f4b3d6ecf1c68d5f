package script

import (
	"context"
	"fmt"
	"image"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/gametick/gametick/examples/terrarium/sim"
)

var verbs = map[lua.LValue]sim.Verb{
	lua.LNil: sim.Rest, lua.LString("rest"): sim.Rest, lua.LString("move"): sim.Move,
	lua.LString("eat"): sim.Eat, lua.LString("breed"): sim.Breed,
}

// A mind is one animal's Lua state. It is made in the animal's first turn, so
// that the script's top level runs under the turn's limits too.
type mind struct {
	proto *lua.FunctionProto
	state *lua.LState
	think lua.LValue
}

func (m *mind) Think(ctx context.Context, s sim.Senses) (sim.Action, error) {
	if err := m.wake(ctx); err != nil {
		return sim.Action{}, err
	}
	if err := m.state.CallByParam(lua.P{Fn: m.think, NRet: 3, Protect: true}, m.senses(s)); err != nil {
		return sim.Action{}, err
	}
	defer m.state.Pop(3)
	verb, known := verbs[m.state.Get(-3)]
	first, second := m.state.Get(-2), m.state.Get(-1)
	if place, ok := first.(*lua.LTable); ok && second == lua.LNil && place.RawGetString("x") != lua.LNil {
		first, second = place.RawGetString("x"), place.RawGetString("y")
	}
	x, okX := coordinate(first)
	y, okY := coordinate(second)
	switch {
	case !known:
		return sim.Action{}, fmt.Errorf(`%s: think returned %.40q, not "rest", "move", "eat" or "breed"`, m.proto.SourceName, m.state.Get(-3).String())
	case !okX || !okY:
		return sim.Action{}, fmt.Errorf("%s: think returned a place that is not two numbers", m.proto.SourceName)
	}
	return sim.Action{Verb: verb, Toward: image.Pt(x, y)}, nil
}

// try runs the top level, and checks that it has made a species.
func (m *mind) try(ctx context.Context) (carnivore bool, err error) {
	if err := m.wake(ctx); err != nil {
		return false, err
	}
	diet := m.global("diet")
	if diet != lua.LString("herbivore") && diet != lua.LString("carnivore") {
		return false, fmt.Errorf(`%s must set diet to "herbivore" or "carnivore"`, m.proto.SourceName)
	}
	if m.think.Type() != lua.LTFunction {
		return false, fmt.Errorf("%s has no function think", m.proto.SourceName)
	}
	return diet == lua.LString("carnivore"), nil
}

// wake makes ctx stop the script, and starts the script if it is new.
func (m *mind) wake(ctx context.Context) error {
	if m.state != nil {
		m.state.SetContext(ctx)
		return nil
	}
	m.state = newState()
	m.state.SetContext(ctx)
	err := m.state.CallByParam(lua.P{Fn: m.state.NewFunctionFromProto(m.proto), Protect: true})
	m.think = m.global("think")
	return err
}

// global runs no metamethod, which could fail outside a protected call.
func (m *mind) global(name string) lua.LValue { return m.state.G.Global.RawGetString(name) }

func (m *mind) senses(s sim.Senses) *lua.LTable {
	me := m.state.NewTable()
	me.RawSetString("energy", lua.LNumber(s.Energy))
	me.RawSetString("age", lua.LNumber(s.Age))
	me.RawSetString("plenty", lua.LNumber(s.Plenty))
	me.RawSetString("kin", lua.LNumber(s.Kin))
	me.RawSetString("random", lua.LNumber(s.Random))
	me.RawSetString("food", m.place(s.Food))
	me.RawSetString("threat", m.place(s.Threat))
	return me
}

func (m *mind) place(p *image.Point) lua.LValue {
	if p == nil {
		return lua.LNil
	}
	place := m.state.NewTable()
	place.RawSetString("x", lua.LNumber(p.X))
	place.RawSetString("y", lua.LNumber(p.Y))
	return place
}

// coordinate takes a missing number for 0.
func coordinate(v lua.LValue) (int, bool) {
	n, ok := v.(lua.LNumber)
	if !ok || math.IsNaN(float64(n)) {
		return 0, v == lua.LNil
	}
	return int(math.Round(min(max(float64(n), -sim.Stride), sim.Stride))), true
}
