package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// crash returns a folder as a kill would leave dir now.
func crash(t *testing.T, dir string) string {
	left := t.TempDir()
	require.NoError(t, os.CopyFS(left, os.DirFS(dir)))
	return left
}

func TestAnAnswerSurvivesACrashAndALookupCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lookups atomic.Int32
		dir := t.TempDir()
		for life, want := range []struct{ gold, lookups int }{{1, 1}, {102, 2}, {103, 2}} {
			s, err := open(dir, func(string) int { lookups.Add(1); time.Sleep(time.Second); return 100 })
			require.NoError(t, err)
			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { ended <- s.run(ctx) }()
			time.Sleep(2 * time.Second)
			gold, err := s.dig(ctx, "ann")
			require.NoError(t, err)
			synctest.Wait()
			dir = crash(t, dir) // in the first life, its lookup is under way
			assert.Equal(t, []int{want.gold, want.lookups}, []int{gold, int(lookups.Load())}, "life %d", life)
			stop()
			require.NoError(t, <-ended)
			time.Sleep(2 * time.Second)
		}
	})
}

func TestTheProgramGoesOnAfterAKill(t *testing.T) {
	if dir := os.Getenv("SERVER_KEEP"); dir != "" {
		os.Args = []string{"server", "-keep", dir, "-listen", "127.0.0.1:0"}
		main()
		return
	}
	dir, last := t.TempDir(), 0
	for range 3 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
		child.Env = append(os.Environ(), "SERVER_KEEP="+dir)
		out, err := child.StdoutPipe()
		require.NoError(t, errors.Join(err, child.Start()))
		line, err := bufio.NewReader(out).ReadString('\n')
		require.NoError(t, err)
		response, err := http.Post("http://"+strings.Fields(line)[2]+"/dig/ann", "", nil)
		require.NoError(t, err)
		gold := 0
		_, err = fmt.Fscan(response.Body, &gold)
		require.NoError(t, errors.Join(err, response.Body.Close(), child.Process.Kill()))
		assert.Contains(t, []int{last + 1, last + 31}, gold, "the bonus may have come")
		last = gold
		require.Error(t, child.Wait())
	}
}
