//go:build unix

package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The child is stuck reading a save that never ends, where one interrupt cannot reach it.
func TestASecondInterruptEndsTheProgram(t *testing.T) {
	if os.Getenv("TERRARIUM_STUCK") != "" {
		os.Args = []string{"terrarium", "-load", "/dev/stdin"}
		main()
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TERRARIUM_STUCK=1")
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	_, err = stdin.Write(bytes.Repeat([]byte("\n"), 1<<20)) // more than a pipe holds, so the child is reading
	require.NoError(t, err)
	go func() {
		for child.Process.Signal(os.Interrupt) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	assert.EqualError(t, child.Wait(), "exit status 130")
}

func TestARunWhoseReaderLeavesStillSaves(t *testing.T) {
	if save := os.Getenv("TERRARIUM_SAVE"); save != "" {
		os.Args = []string{"terrarium", "-speed", "inf", "-creatures", "12", "-save", save}
		main()
		os.Exit(0)
	}
	save := filepath.Join(t.TempDir(), "save")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TERRARIUM_SAVE="+save)
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	_, err = stdout.Read(make([]byte, 10))
	require.NoError(t, errors.Join(err, stdout.Close(), child.Wait()))
	assert.Len(t, lines(t, "-ticks 1 -load "+save, time.Hour), 2)
}
