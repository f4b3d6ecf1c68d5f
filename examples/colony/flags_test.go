package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each of these is refused before a window opens, so the test needs no display.
func TestABadCommandLineIsRefusedAndLosesNoFile(t *testing.T) {
	dir := t.TempDir()
	program, old := filepath.Join(dir, "colony.exe"), filepath.Join(dir, "old")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, os.WriteFile(old, []byte("a user's file\n"), 0o600))

	for args, cause := range map[string]string{
		"stray":                         `unexpected argument "stray"`,
		"-units 0":                      "-units is 0",
		"-load old -replay old":         "go with neither",
		"-join localhost:0 -record new": "-record cannot go with -join",
		"-record new -save ./new":       "-save names the recording",
		"-replay old -save " + old:      "-save names the recording",
		"-web .":                        "-web needs -host",
		"-host localhost:0 -units 1":    "player 2 would have no unit",
		"-record old":                   "exists",
		"-load old":                     "line 1",
	} {
		colony := exec.CommandContext(t.Context(), program, strings.SplitN(args, " ", 4)...)
		colony.Dir = dir
		out, err := colony.CombinedOutput()
		require.Error(t, err, args)
		assert.Contains(t, string(out), cause, args)
	}
	kept, err := os.ReadFile(old)
	require.NoError(t, err)
	assert.Equal(t, "a user's file\n", string(kept))
	assert.NoFileExists(t, filepath.Join(dir, "new"))
}
