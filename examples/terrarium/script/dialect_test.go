package script_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gametick/gametick/examples/terrarium/script"
)

// resultOf runs a function's body at a script's top level, and returns the error that its result is raised as.
func resultOf(t *testing.T, body string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.lua"), []byte("error('<' .. tostring((function() "+body+" end)()) .. '>')"), 0o600))
	_, err := script.Load(dir)
	require.Error(t, err)
	return err.Error()
}

func TestAnAssignmentToSeveralPlacesIsAsInLua51(t *testing.T) {
	for body, want := range map[string]string{
		"local a, b = 1, 2; a, b = b, a; return a .. b":                                     "<21>",
		"local a, b, c = 1, 2, 3; for i = 1, 2 do a, b, c = b, c, a end return a .. b .. c": "<312>",
		"local a, b = 0, 1; for i = 1, 9 do a, b = b, a + b end return a":                   "<34>",
		"local t, i = {}, 1; t[i], i = 'x', 2; i, t[i] = 3, 'y'; return t[1] .. t[2] .. i":  "<xy3>",
		"local t = {1, 2}; t[1], t[2] = t[2], t[1]; return t[1] .. t[2]":                    "<21>",
		"local a, b, c = 1, 2, 3; a, b, c = unpack({b, a}); return a .. b .. tostring(c)":   "<21nil>",
		"local a, b = 1, 2; (function() a, b = b, a end)(); g, a = a, 5; return g .. a":     "<25>",
		"local a, b = 1, 2; local a, b = b, a; return a .. b":                               "<21>",
	} {
		assert.Contains(t, resultOf(t, body), want, body)
	}
}

func TestTheDifferencesFromLua51AreAsTheManualLists(t *testing.T) {
	const recursion = "local function f(n) if n == 0 then return 0 end return 1 + f(n - 1) end "
	for body, want := range map[string]string{
		`return tostring(tonumber("1e2")) .. " " .. tonumber("1.0e2")`:                        "<nil 100>",
		"local n = 0; local function add() n = n + 1 end; pcall(error, 'x'); add(); return n": "<0>",
		recursion + "return f(190)":                                   "<190>",
		recursion + "return f(200)":                                   "stack overflow",
		`return (0.1 + 0.2) .. " " .. 1/0`:                            "<0.30000000000000004 +Inf>",
		"return math.huge < 1/0":                                      "<true>",
		`return "010" + 0`:                                            "<8>",
		"return #setmetatable({}, {__len = function() return 7 end})": "<7>",
		"local goto = 1":                                              "goto",
		"print('hello')":                                              "attempt to call a non-function object",
	} {
		assert.Contains(t, resultOf(t, body), want, body)
	}
}
