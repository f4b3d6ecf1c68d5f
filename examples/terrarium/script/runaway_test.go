package script_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick"
	"github.com/gametick/gametick/examples/terrarium/sim"
)

// None of these would end, or fit in memory, on any machine.
var runaways = map[string]string{
	"backtracking":  `string.find(("a"):rep(100), ("a*"):rep(30) .. "b")`,
	"a huge string": `local s = ("x"):rep(1e11)`,
	"doubling":      `local s = "x" while true do s = s .. s end`,
	"huge arrays":   `local t = {} while true do t[#t + 1] = {[6e7] = 1} end`,
	"tail calls":    `local function f() return f() end f()`,
	"a handler":     `local function f() return f() end while true do xpcall(f, f) end`,
}

func TestARunawayInThinkTakesOnlyItsSpecies(t *testing.T) {
	for name, code := range runaways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			species, err := load(t, header+"function think() "+code+" end")
			require.NoError(t, err)
			var faults []gametick.Fault
			world, err := sim.New(sim.Options{Guests: species, OnFault: func(_ string, f gametick.Fault) { faults = append(faults, f) }},
				gametick.Config{Limits: gametick.Limits{Timeout: time.Second}})
			require.NoError(t, err)
			require.NoError(t, world.Release(sim.Rabbit))
			require.NoError(t, world.GameTick())
			require.NoError(t, world.GameTick())
			require.NotEmpty(t, faults)
			assert.ErrorIs(t, faults[0].Err, gametick.ErrTimeout)
			assert.ErrorContains(t, faults[0].Err, "own.lua")
			require.Len(t, world.Latest().Animals, 1)
			assert.Equal(t, sim.Rabbit, world.Latest().Animals[0].Species)
		})
	}
}

func TestARunawayAtTheTopLevelIsRefusedByName(t *testing.T) {
	for name, code := range map[string]string{"backtracking": runaways["backtracking"], "a huge string": runaways["a huge string"]} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := load(t, header+code+" function think() end")
			assert.ErrorContains(t, err, "own.lua: the ")
		})
	}
}

func TestAScriptThatHoardsMemoryIsRemoved(t *testing.T) {
	species, err := load(t, header+`local all = {} function think() all[#all + 1] = ("x"):rep(1e7) end`)
	require.NoError(t, err)
	mind := species[0].NewMind()
	for turn := 0; err == nil && turn < 400; turn++ {
		_, err = mind.Think(context.Background(), sim.Senses{})
	}
	assert.ErrorIs(t, err, sim.ErrExtinct)
	assert.ErrorContains(t, err, "own.lua: the script needed over 256 MiB")
}

func TestAScriptSeesTheSameInEveryRun(t *testing.T) {
	source := header + `function think()
		local seen, t = {}, {}
		for _, library in ipairs{_G, string, table, math} do
			for name in pairs(library) do seen[#seen + 1] = name end
		end
		assert(tostring(t) == tostring(t) and tostring(t) ~= tostring({}))
		assert(tostring(setmetatable({}, {__tostring = function() return "own" end})) == "own")
		local function fail() local none; return none[t] end
		error(table.concat({
			tostring(t), tostring(think), tostring(newproxy()), ("%s %v %p %d"):format(t, t, t, t), ("%p"):format(nil),
			select(2, pcall(fail)), select(2, xpcall(fail, string.upper)), select(2, xpcall(fail, fail)), table.concat(seen, " "),
		}, "|"), 0)
	end`
	species, err := load(t, source)
	require.NoError(t, err)
	var seen []string
	for range 3 {
		_, err := species[0].NewMind().Think(t.Context(), sim.Senses{})
		require.ErrorContains(t, err, "table: 0x00000001|function: 0x00000003|")
		seen = append(seen, err.Error())
	}
	assert.Equal(t, []string{seen[0], seen[0], seen[0]}, seen)
	assert.Equal(t, 3, strings.Count(strings.ToLower(seen[0]), "with key 'table'"))
}
