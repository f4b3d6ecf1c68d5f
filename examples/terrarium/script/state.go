package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// newState has the base, table, string and math libraries, without anything that
// reaches a file or the terminal, or that differs from run to run.
func newState() *lua.LState {
	state := lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: 200, RegistrySize: 256, RegistryMaxSize: 1 << 16, MinimizeStackMemory: true})
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath} {
		state.Pop(open(state))
	}
	for _, name := range []string{"dofile", "loadfile", "load", "loadstring", "require", "module", "print", "_printregs", "collectgarbage"} {
		state.SetGlobal(name, lua.LNil)
	}
	for _, name := range []string{"random", "randomseed"} {
		state.SetField(state.GetGlobal("math"), name, lua.LNil)
	}
	hideAddresses(state)
	for _, library := range []string{"_G", "table", "string", "math"} {
		sortKeys(state, state.GetGlobal(library).(*lua.LTable))
	}
	return state
}

// sortKeys fixes the order of pairs, which is that of insertion. gopher-lua fills
// its libraries from Go maps.
func sortKeys(state *lua.LState, table *lua.LTable) {
	values := map[string]lua.LValue{}
	table.ForEach(func(key, value lua.LValue) { values[key.String()] = value })
	*table = *state.CreateTable(0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		table.RawSetString(key, values[key])
	}
}

var address = regexp.MustCompile(`(table|function|userdata): 0x[0-9a-f]+`)

// hideAddresses closes the ways by which a script can learn where a value lies in
// memory. tostring numbers the values instead, in the order in which it meets them.
func hideAddresses(state *lua.LState) {
	numbers := map[lua.LValue]int{}
	name := func(v lua.LValue) lua.LValue {
		switch v.(type) {
		case lua.LString, lua.LNumber, lua.LBool:
			return v
		case *lua.LNilType:
			return lua.LString("nil")
		}
		numbers[v] = cmp.Or(numbers[v], len(numbers)+1)
		return lua.LString(fmt.Sprintf("%v: 0x%08x", v.Type(), numbers[v]))
	}
	// An error's message may name the key that was looked up.
	scrub := func(v lua.LValue) lua.LValue {
		if text, ok := v.(lua.LString); ok {
			return lua.LString(address.ReplaceAllString(string(text), "$1"))
		}
		return v
	}

	wrap(state.G.Global, "tostring", func(tostring lua.LGFunction) int {
		if v := state.CheckAny(1); state.GetMetaField(v, "__tostring").Type() != lua.LTFunction {
			state.Replace(1, name(v))
		}
		return tostring(state)
	})
	wrap(state.GetGlobal("string").(*lua.LTable), "format", func(format lua.LGFunction) int {
		for i := 2; i <= state.GetTop(); i++ {
			state.Replace(i, name(state.Get(i)))
		}
		return format(state)
	})
	wrap(state.G.Global, "pcall", func(pcall lua.LGFunction) int {
		results := pcall(state)
		if state.Get(-results) == lua.LFalse {
			state.Replace(-1, scrub(state.Get(-1)))
		}
		return results
	})
	wrap(state.G.Global, "xpcall", func(xpcall lua.LGFunction) int {
		handler := state.CheckFunction(2)
		state.Replace(2, state.NewFunction(func(*lua.LState) int {
			state.Push(handler)
			state.Push(scrub(state.Get(1)))
			state.Call(1, 1)
			return 1
		}))
		results := xpcall(state)
		if state.Get(-results) == lua.LFalse { // the handler may have failed too
			state.Replace(-1, scrub(state.Get(-1)))
		}
		return results
	})
}

// wrap puts a function around a builtin.
func wrap(library *lua.LTable, name string, around func(builtin lua.LGFunction) int) {
	fn := library.RawGetString(name).(*lua.LFunction)
	builtin := fn.GFunction
	fn.GFunction = func(*lua.LState) int { return around(builtin) }
}

// compile gives every error as "file:line: what is wrong".
func compile(path string, source []byte) (*lua.FunctionProto, error) {
	chunk, err := parse.Parse(bytes.NewReader(source), path)
	var proto *lua.FunctionProto
	if err == nil {
		mendAssignments(reflect.ValueOf(chunk))
		proto, err = lua.Compile(chunk, path)
	}
	var syntax *parse.Error
	var meaning *lua.CompileError
	switch {
	case errors.As(err, &syntax) && syntax.Pos.Line == parse.EOF:
		lines := bytes.Count(bytes.TrimRight(source, "\n"), []byte("\n")) + 1
		return nil, fmt.Errorf("%s:%d: %s at the end of the file", path, lines, syntax.Message)
	case syntax != nil:
		return nil, fmt.Errorf("%s:%d: %s near %.40q", path, syntax.Pos.Line, syntax.Message, syntax.Token)
	case errors.As(err, &meaning):
		return nil, fmt.Errorf("%s:%d: %s", path, meaning.Line, meaning.Message)
	}
	return proto, err
}
