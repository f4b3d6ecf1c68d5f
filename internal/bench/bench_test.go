package main

import (
	"bytes"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryLoopDoesTheSameWork(t *testing.T) {
	for _, l := range loops {
		for _, percent := range loads {
			synctest.Test(t, func(t *testing.T) {
				var spent time.Duration
				s := newScene(percent, 6, func(d time.Duration) { spent += d; time.Sleep(d) })
				require.NoError(t, l.play(s))
				assert.Equal(t, 6*period*time.Duration(percent)/100, spent, "%s at %d%%", l.name, percent)
			})
		}
	}
}

func TestTheTablesAndThePictureTellWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		b := bench{out: &out, progress: io.Discard, spend: time.Sleep, ticks: 2, svg: filepath.Join(t.TempDir(), "t.svg"), idleLoops: 3}
		require.NoError(t, b.run(""))
		assert.Regexp(t, `\n0% +time.Ticker +20.0 +50.0 ms +0% +\+0.0 ms`, out.String())
		assert.Regexp(t, `\n150% +time.Ticker +1.3 +750.0 ms +100% +\+250.0 ms`, out.String())
		assert.Regexp(t, `\n80% +gametick Smooth +20.0 +50.0 ms +0% +\+0.0 ms`, out.String())
		assert.Regexp(t, `\ngametick Precise +0.0 µs`, out.String())
		assert.Contains(t, out.String(), "\n3 loops")
		assert.Regexp(t, `\ntime.Ticker +1000.0 ms +1000.0 ms\na goroutine +50.0 ms +5\d\d.0 ms\n.*\ngametick +5\d.\d ms +5\d.\d ms`, out.String())
		assert.Regexp(t, `bursts .*\n.*\na goroutine +50.0 ms +1\d\d\d.0 ms\n.*\ngametick +5\d.\d ms +5\d.\d ms`, out.String())

		data, err := os.ReadFile(b.svg)
		require.NoError(t, err)
		var picture struct {
			Texts []string `xml:"text"`
		}
		require.NoError(t, xml.Unmarshal(data, &picture))
		assert.Subset(t, picture.Texts, []string{"80% load", "gametick Smooth", "750 ms"})
	})
}

func TestBadFlagsAreRefused(t *testing.T) {
	require.ErrorContains(t, (&bench{ticks: 2}).run("all"), `-only is "all"`)
	require.ErrorContains(t, (&bench{ticks: 1}).run(""), "-ticks is 1")
}
